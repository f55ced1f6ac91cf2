"""The README's chart: a model's weights, step and prompt, beside the peers'."""

from html import escape

from .record import Record
from .tables import number
from .tested_gpus import COLUMNS

BARS = {
    "transformers eager": "transformers",
    "transformers graph": "transformers, CUDA Graph",
    "bf16+cublaslt": "bf16 through cuBLASLt",
    "bf16": "Glyd bf16",
    "12bit": "Glyd 12bit",
    "smallest": "Glyd smallest",
}
TITLES = ["Weights, GB", "Decode step, ms", "Prefill of 2,048 tokens, ms"]
LEFT, PANEL, LONGEST, TOP, ROW = 185, 225, 160, 58, 26


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style}>{escape(words)}</text>'


def chart(record: Record, model: str) -> str:
    width, height = LEFT + len(TITLES) * PANEL, TOP + len(BARS) * ROW + 8
    weights = "synthetic weights" if record.synthetic[model] else "its own weights"
    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
            f'width="{width}" font-family="sans-serif" font-size="13" fill="#222">'
        ),
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
        text(12, 22, f"{model} with {weights}, on {record.device}. Shorter is better."),
    ]
    for row, label in enumerate(BARS.values()):
        parts.append(text(LEFT - 10, TOP + row * ROW + 14, label, ' text-anchor="end"'))
    for panel, (case, sizes) in enumerate(COLUMNS.items()):
        left = LEFT + panel * PANEL
        parts.append(text(left, TOP - 10, TITLES[panel], ' font-weight="bold"'))
        cells = {c.contender: c for c in record.select(case, model=model, **sizes)}
        longest = max(cells[name].median or 0 for name in BARS)
        for row, (name, label) in enumerate(BARS.items()):
            cell, top = cells[name], TOP + row * ROW
            length = LONGEST * cell.median / longest if cell.median else 0
            colour = "#0b6bcb" if label.startswith("Glyd") else "#a5adb7"
            words = (
                number(cell.median) if cell.median else cell.status.replace("_", " ")
            )
            parts += [
                f'<rect x="{left}" y="{top}" width="{length:.1f}" height="18" fill="{colour}"/>',
                text(left + length + 6, top + 14, words),
            ]
    return "\n".join([*parts, "</svg>\n"])
