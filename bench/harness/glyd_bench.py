"""The worker for the cases that `glyd bench` measures, in one process for each contender."""

from .record import Cell, distinct
from .setting import REFERENCE_LOGITS, Setting
from .workers import Answer, Task, Worker, glyd, miss

# What `--cases` calls a case, where it differs. A loaded model's weights are always described.
ASKED_AS = {
    "weights": "step",
    "batch": "batches",
    "context": "contexts",
    "prompt": "prompts",
    "schema_compile": "schema",
}
REPORTED_AS = {"batch": "step", "context": "step"}

# The keys of a profile that are flags of one number.
SINGLE_SIZES = ["seconds", "step_context", "history", "turn", "cancelled_prompt"]
SINGLE_SIZES += ["sharers", "burst", "burst_prompt"]

# The fields of its records that have another name among a cell's figures.
RENAMED = {"ceiling_share": "share", "bits_per_weight": "bits", "logits_error": "error"}


def flags_for(tasks: list[Task], setting: Setting) -> list[str]:
    sizes = tasks[0].job["profile"]
    cases = distinct(ASKED_AS.get(task.cell.case, task.cell.case) for task in tasks)
    words = ["--no-baselines", "--yardstick", REFERENCE_LOGITS, "--scratch", "."]
    words += ["--cases", ",".join(cases)]
    for name in SINGLE_SIZES:
        words += ["--" + name.replace("_", "-"), str(sizes[name])]
    for name in ("sequences", "contexts", "prompts"):
        words += [f"--{name}", ",".join(map(str, sizes[name]))] if sizes[name] else []
    model = setting.model(tasks[0].cell.model)
    written = any((setting.scratch / model.name).glob("*.safetensors"))
    return [*words, "--synthetic"] if model.synthetic and not written else words


def answer_for(cell: Cell, records: list[Answer]) -> Answer:
    wanted = {"case": REPORTED_AS.get(cell.case, cell.case)} | cell.sizes
    # A case that was never reached shares the fate of the last one that did not run.
    found = [record for record in records if wanted.items() <= record.items()]
    found += [record for record in reversed(records) if record["status"] != "ok"]
    if not found:
        return miss(cell.status, cell.reason)
    record = {RENAMED.get(key, key): value for key, value in found[0].items()}
    if (status := record.pop("status")) != "ok":
        return miss(status, record["reason"])
    if cell.case == "weights":
        return record | {"samples": [record["weight_bytes"] / 1e9]}
    if cell.case == "fit":
        return {
            "samples": [record["peak_bytes"] / 2**30],
            "estimate_excess": record["total_bytes"] / record["peak_bytes"] - 1,
            "bits": next(
                r["bits_per_weight"] for r in records if r["case"] == "weights"
            ),
        }
    spread = [record[key] for key in ("ms", "ms_p10", "ms_p90", "samples")]
    return record | {"spread": spread, "samples": []}


def ask(tasks: list[Task], setting: Setting) -> list[Answer]:
    if all(task.job["resident"] for task in tasks):
        estimate = glyd("inspect", tasks[0], setting)
        if estimate.get("host_expert_bytes"):
            reason = "the GPU has no room for all the experts"
            return [miss("out_of_memory", reason)] * len(tasks)
    report = glyd("bench", tasks[0], setting, *flags_for(tasks, setting))
    return [answer_for(task.cell, report.get("records", [report])) for task in tasks]


GLYD_BENCH = Worker(ask, by_contender=True)
