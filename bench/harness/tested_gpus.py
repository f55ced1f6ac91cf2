"""The tables of docs/tested-gpus.md."""

import re
from collections.abc import Iterator

from .record import Cell, Record, distinct
from .report import log_name, model_words
from .tables import literal, number, status_words, table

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


def against_bf16(bf16: list[Cell], own: list[Cell]) -> list[str]:
    def words(cells: list[Cell]) -> str:
        if not cells:
            return "not run"
        return number(cells[0].median) if cells[0].median else status_words(cells[0])

    change = "no figure"
    if bf16 and own and bf16[0].median and own[0].median:
        change = f"{own[0].median / bf16[0].median - 1:+.1%}".replace("-", "−")
    return [words(bf16), words(own), change]


def figures(records: Records) -> str:
    rows = []
    for folder, record in records:
        if not record.gpu or record.suite != "engine":
            continue
        for model in distinct(cell.model for cell in record.select("step")):
            for layout in LAYOUTS:
                row = [
                    literal(record.device),
                    model_words(record, model),
                    f"`{layout}`",
                ]
                row.append(literal(record.release))
                for case, sizes in COLUMNS.items():
                    row += against_bf16(
                        record.select(case, model=model, contender=BASELINE, **sizes),
                        record.select(case, model=model, contender=layout, **sizes),
                    )
                rows.append([*row, f"[report]({folder}/engine.md)"])
    head = ["GPU", "Model", "Layout", "Release"]
    for title in ("weights, GB", "decode step, ms", "prefill, ms"):
        head += [f"Baseline {title}", f"Glyd {title}", "Change"]
    return table([*head, "Report"], sorted(rows, key=lambda row: row[:3]))
