"""The README's chart: each model's weights, decode step and prefill, beside llama.cpp's."""

from collections.abc import Iterator
from html import escape

from .record import Cell, Record
from .tables import number
from .tested_gpus import TITLES, columns

# Each contender's label and colour.
BARS = {
    "12bit": ("Glyd, lossless", "#0b6bcb"),
    "llama.cpp bf16": ("llama.cpp bf16", "#7d8793"),
    "llama.cpp Q8_0": ("llama.cpp Q8_0, lossy", "#c4cad2"),
}
LEFT, PANEL, LONGEST, TOP, ROW, GAP = 280, 200, 135, 54, 18, 10
GROUP = len(BARS) * ROW + GAP
BOLD = ' font-weight="bold"'


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style}>{escape(words)}</text>'


def bars(cells: tuple[Cell | None, ...], left: int, top: int) -> Iterator[str]:
    """One for each contender, scaled to the longest."""
    longest = max(cell.median or 0 if cell else 0 for cell in cells)
    for cell, (_, colour) in zip(cells, BARS.values(), strict=True):
        length, words = 0.0, cell.status.replace("_", " ") if cell else "not run"
        if cell and cell.median:
            length, words = LONGEST * cell.median / longest, number(cell.median)
        yield f'<rect x="{left}" y="{top}" width="{length:.1f}" height="14" fill="{colour}"/>'
        yield text(left + length + 6, top + 12, words)
        top += ROW


def group(record: Record, model: str, top: int) -> Iterator[str]:
    yield text(12, top + 12, model, BOLD)
    weights = "synthetic weights" if record.synthetic[model] else "its own weights"
    yield text(12, top + ROW + 12, weights)
    for row, (label, _) in enumerate(BARS.values()):
        yield text(LEFT - 10, top + row * ROW + 12, label, ' text-anchor="end"')
    panels = zip(*(columns(record, model, name) for name in BARS), strict=True)
    for panel, cells in enumerate(panels):
        yield from bars(cells, LEFT + panel * PANEL, top)


def chart(record: Record, models: list[str]) -> str:
    width, height = LEFT + len(TITLES) * PANEL + 10, TOP + len(models) * GROUP
    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'width="{width}" font-family="sans-serif" font-size="12" fill="#222">'
        ),
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
        text(12, 20, f"{record.device}. Shorter is better."),
    ]
    for panel, title in enumerate(TITLES):
        parts.append(text(LEFT + panel * PANEL, TOP - 10, title, BOLD))
    for place, model in enumerate(models):
        parts += group(record, model, TOP + place * GROUP)
    return "\n".join([*parts, "</svg>\n"])
