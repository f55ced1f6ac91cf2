"""A record's report, and its logs."""

import re

from .cases import TITLES
from .record import Cell, Record, distinct
from .tables import grid, literal, status_words, table


def slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name.lower()).strip("-.")


def log_name(record: Record, cell: Cell) -> str:
    return f"{record.suite}.{slug(f'{cell.model} {cell.contender}')}.log"


def model_words(record: Record, model: str) -> str:
    return literal(model) + (", synthetic weights" if record.synthetic[model] else "")


def opening(record: Record) -> str:
    gpu_words = "none"
    if gpu := record.gpu:
        gpu_words = (
            f"{gpu['name']}, {gpu['uuid']}, {gpu['memory_bytes'] / 2**30:.1f} GiB, "
            f"limited to {gpu['power_limit']}; driver {gpu['driver']}, "
            f"CUDA {gpu['cuda']}, cuBLASLt {gpu['cublaslt']}"
        )
    cpu = record.cpu
    facts = {
        "Suite": record.suite,
        "Suite file": record.suite_file,
        "Time": f"{record.time}, for {record.seconds} s",
        "Commit": f"{record.commit}, version {record.release}",
        "GPU": gpu_words,
        "CPU": f"{cpu['model']}, {cpu['vendor']}; cores {cpu['cores']}, threads "
        f"{cpu['threads']} ({cpu['usable_threads']} usable), NUMA nodes {cpu['numa_nodes']}",
        "Peers": ", ".join(map(" ".join, record.peers.items())) or "none installed",
    }
    return table(
        ["Target profile", literal(f"{record.profile}: {record.path}")],
        ([name, literal(text)] for name, text in facts.items()),
    )


def section(record: Record, cells: list[Cell]) -> str:
    title = TITLES[cells[0].case]
    if model := cells[0].model:
        title += f": {model_words(record, model)}"
    notes = distinct(
        f"- {literal(cell.contender)}, {status_words(cell)}: {literal(cell.reason)}\n"
        for cell in cells
        if cell.status != "ok"
    )
    notes += [f"- [The log]({log_name(record, cell)})\n" for cell in cells if cell.log]
    return f"## {title}\n\n{grid(cells, spread=True)}" + "".join(
        ["\n", *notes] if notes else []
    )


def report(record: Record) -> str:
    parts = [
        f"# {literal(record.suite)} on {literal(record.device)}\n",
        opening(record),
        f"## Method\n\n{record.method}\n",
    ]
    for case in TITLES:
        for model in distinct(cell.model for cell in record.select(case)):
            parts.append(section(record, record.select(case, model=model)))
    return "\n".join(parts)


def files_from(record: Record) -> dict[str, str]:
    """What lies beside a record, by name."""
    logs = {log_name(record, cell): cell.log for cell in record.cells if cell.log}
    return {f"{record.suite}.md": report(record)} | logs
