"""The tables of docs/tested-gpus.md."""

import re
from collections.abc import Iterator
from itertools import product

from .compare import TOLERANCE, verdict
from .record import Cell, Record, distinct
from .report import log_name, model_words
from .tables import literal, number, row_words, status_words, table

# Each with its compute capability and memory, as NVIDIA lists them.
COMPILED_FOR = {
    "H100 PCIe": (90, "80 GB"),
    "A100": (80, "40 or 80 GB"),
    "A10": (86, "24 GB"),
    "A10G": (86, "24 GB"),
    "RTX 4080 SUPER": (89, "16 GB"),
    "RTX PRO 6000 Blackwell": (120, "96 GB"),
}
BASELINE = "bf16+cublaslt"
LAYOUTS = ["12bit", "smallest"]
COLUMNS: dict[str, dict[str, int]] = {
    "weights": {},
    "step": {},
    "prompt": {"tokens": 2048},
}
TITLES = ["Weights, GB", "Decode step, ms", "Prefill of 2,048 tokens, ms"]

# With the folder that each lies in, as a link from docs/. Releases are in order.
Records = list[tuple[str, Record]]


def architecture(capability: int) -> str:
    names = {100: "Blackwell", 90: "Hopper", 89: "Ada", 80: "Ampere"}
    name = next(name for first, name in names.items() if capability >= first)
    return f"{name}, {capability / 10}"


def verdicts(records: Records) -> Iterator[str]:
    for folder, record in records:
        for cell in record.select("verify"):
            words = "yes" if cell.status == "ok" else status_words(cell)
            model = model_words(record, cell.model)
            link = (
                f"[{model}]({folder}/{log_name(record, cell)})" if cell.log else model
            )
            yield f"{words}: {link}"


def gpus(records: Records) -> str:
    latest = {record.device: record for _, record in records if record.gpu}
    rows = []
    for name, last in sorted(latest.items()):
        assert last.gpu
        own = [
            (f, r) for f, r in records if (r.device, r.release) == (name, last.release)
        ]
        rows.append(
            [
                literal(name),
                architecture(last.gpu["capability"]),
                f"{last.gpu['memory_bytes'] / 2**30:.1f} GiB",
                "<br>".join(verdicts(own)) or "not checked",
            ]
        )
    for name, (capability, memory) in COMPILED_FOR.items():
        if not any(re.search(rf"\b{name}\b", tested) for tested in latest):
            rows.append(
                [name, architecture(capability), memory, "compiled, not yet run"]
            )
    return table(["GPU", "Architecture", "Memory", "Bit for bit"], rows)


def change(before: Cell | None, after: Cell | None) -> str:
    def words(cell: Cell | None) -> str:
        if not cell:
            return "not run"
        return number(cell.median) if cell.median else status_words(cell)

    text = f"{words(before)} → {words(after)}"
    if before and after and before.median and after.median:
        text += f" ({after.median / before.median - 1:+.1%})".replace("-", "−")
    return text


def columns(record: Record, model: str, contender: str) -> Iterator[Cell | None]:
    for case, sizes in COLUMNS.items():
        cells = record.select(case, model=model, contender=contender, **sizes)
        yield cells[0] if cells else None


def histories(records: Records) -> list[Records]:
    """Each GPU's records of the engine suite."""
    own = [(f, r) for f, r in records if r.gpu and r.suite == "engine"]
    names = sorted({record.device for _, record in own})
    return [[(f, r) for f, r in own if r.device == name] for name in names]


def models_of(record: Record) -> list[str]:
    return sorted(distinct(cell.model for cell in record.select("step")))


def figures(records: Records) -> str:
    """Each layout against the baseline, in the last release that ran on each GPU."""
    rows = []
    for *_, (folder, record) in histories(records):
        report = f"[{literal(record.release)}]({folder}/engine.md)"
        for model, layout in product(models_of(record), LAYOUTS):
            pair = (columns(record, model, name) for name in (BASELINE, layout))
            subject = [literal(record.device), model_words(record, model)]
            rows.append([*subject, f"`{layout}`", *map(change, *pair), report])
    return table(["GPU", "Model", "Layout", *TITLES, "Report"], rows)


def last_two(records: Records) -> Iterator[tuple[Record, Record, str]]:
    """For each GPU with two releases or more, with links to the reports."""
    for history in histories(records):
        if len(history) > 1:
            links = (f"[{literal(r.release)}]({f}/engine.md)" for f, r in history[-2:])
            yield history[-2][1], history[-1][1], " → ".join(links)


def releases(records: Records) -> str:
    """The rows of `figures`, against the release before."""
    rows = []
    for old, new, reports in last_two(records):
        models = [model for model in models_of(new) if model in models_of(old)]
        for model, layout in product(models, LAYOUTS):
            pair = (columns(record, model, layout) for record in (old, new))
            subject = [literal(new.device), model_words(new, model)]
            rows.append([*subject, f"`{layout}`", *map(change, *pair), reports])
    return table(["GPU", "Model", "Layout", *TITLES, "Reports"], rows)


def regressions(records: Records) -> str:
    """Of Glyd's cells that both releases ran, those that `tools/bench compare` flags."""
    rows = []
    for old, new, _ in last_two(records):
        newer = {cell.key: cell for cell in new.cells}
        for cell in old.cells:
            after = newer.get(cell.key, cell)
            if not cell.peer and verdict(cell, after, TOLERANCE) == "regression":
                subject = [literal(old.device), model_words(old, cell.model)]
                case = [literal(cell.contender), row_words(cell, with_case=True)]
                rows.append([*subject, *case, change(cell, after), cell.unit])
    return table(["GPU", "Model", "Contender", "Case", "Change", "Unit"], rows)


TABLES = {each.__name__: each for each in (gpus, figures, releases, regressions)}
