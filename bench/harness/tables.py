"""Cells as Markdown."""

import math
import re
from collections.abc import Callable, Iterable

from .cases import TITLES
from .record import Cell, Sizes, distinct

# The figures that a cell keeps beside its median, and how a table shows each.
FIGURES: dict[str, Callable[[float], str]] = {
    "error": lambda _: "",
    "witness_error": lambda _: "",
    "most_error": lambda _: "",
    "share": "{:.0%}".format,
    "experts_per_layer": "{:.0f} experts a layer".format,
    "expert_hit_rate": lambda rate: f"{rate:.0%} of them cached" if rate < 1 else "",
    "fetched_bytes": lambda size: f"{size / 1e6:,.0f} MB fetched",
    "bus_share": "at {:.0%} of the copy engine's rate".format,
    "bits": "{:.2f} bits per weight".format,
    "entropy": "entropy {:.2f}".format,
    "device_peak_bytes": lambda size: f"peak device memory {size / 1e9:.2f} GB",
    "host_peak_bytes": lambda size: f"peak host memory {size / 1e9:.2f} GB",
    "source_bytes": lambda size: f"for {size / 1e6:,.0f} MB",
    "next_request_ms": lambda time: f"next request answered after {number(time)}",
    "first_ms": lambda time: f"a model's first schema {number(time)}",
    "free_ms": lambda time: f"without a schema {number(time)}",
    "of_c_api": "{:.1%} of the C API's tokens a second".format,
    "of_one_prompt": "{:.2f} times one prompt".format,
    "estimate_excess": "estimate {:+.1%}".format,
    "variants": "{:.0f} variants".format,
    "differing": "{:.0f} changed".format,
    "instructions": "{:,.0f} instructions".format,
    "renamed_instructions": "{:,.0f} when renamed".format,
}


def literal(text: object) -> str:
    """Names and messages stay text."""
    line = " ".join(str(text).split())
    return re.sub(r"([\\`*\[\]<>|&~$]|(?<!\w)_|_(?!\w))", r"\\\1", line)


def number(value: float) -> str:
    """To four significant digits."""
    digits = 3 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{value:,.{max(digits, 0)}f}"


def table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    titles = list(head)
    lines = [titles, ["---"] * len(titles), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def status_words(cell: Cell) -> str:
    return f"*{literal(cell.status.replace('_', ' '))}*"


def cell_words(cell: Cell, spread: bool) -> str:
    if cell.status != "ok":
        return status_words(cell)
    words = [show(cell.figures[k]) for k, show in FIGURES.items() if k in cell.figures]
    if cell.median is not None:
        median = number(cell.median)
        if spread and cell.samples > 1 and cell.p10 and cell.p90:
            median += f" ({number(cell.p10)}–{number(cell.p90)})"
        words.insert(0, median)
    return " · ".join(filter(None, words)) or "ok"


def size_words(sizes: Sizes) -> str:
    words = [literal(value) for value in sizes.values() if isinstance(value, str)]
    if "rows" in sizes:
        words[-1] += f" {sizes['rows']}×{sizes['columns']}"
    for name, value in sizes.items():
        if name in ("tokens", "sequences"):
            words.append(f"{value:,} {name[:-1] if value == 1 else name}")
        elif isinstance(value, int) and name not in ("rows", "columns"):
            words.append(f"{name} {value:,}")
    return ", ".join(words)


def row_words(cell: Cell, with_case: bool) -> str:
    case = TITLES[cell.case] if with_case else ""
    return ": ".join(filter(None, [case, size_words(cell.sizes)]))


def grid(cells: list[Cell], spread: bool) -> str:
    """One model's cells: a row for each size, or with one size a row for each contender."""
    several = len({cell.case for cell in cells}) > 1
    contenders = distinct(cell.contender for cell in cells)
    sizes = distinct(row_words(cell, several) for cell in cells)
    units = distinct(cell.unit for cell in cells)
    words = {(row_words(c, several), c.contender): cell_words(c, spread) for c in cells}
    if len(units) > 1:
        rows = [[literal(c.contender), cell_words(c, spread), c.unit] for c in cells]
        return table(["", "Median", "Unit"], rows)
    if len(sizes) == 1:
        rows = [[literal(name), words[sizes[0], name]] for name in contenders]
        return table([sizes[0], units[0] or "Result"], rows)
    rows = [[size, *(words[size, name] for name in contenders)] for size in sizes]
    return table([units[0], *map(literal, contenders)], rows)
