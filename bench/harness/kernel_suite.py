"""A suite of kernels: its tasks, and each time as a share of the device's ceiling."""

import math
from collections.abc import Iterator

from . import driver, name_control
from .cases import PYTORCH
from .driver import Answers, answered
from .record import Cell, Sizes
from .setting import Model, Setting
from .suite_file import KernelProfile
from .workers import Answer, Job, Task, Worker, ask

LAYOUTS = ["bf16", "12bit", "smallest"]
PEERS = ["cuBLASLt", "PyTorch"]

# The engine gives the head a batch's rows, never a whole prompt's.
MOST_HEAD_TOKENS = 64
PASSES = 4

KERNEL_BENCH = Worker(
    lambda tasks, setting: ask([setting.build / "glyd-kernel-bench"], tasks, setting)
)


def planned(
    case: str, model: Model, sizes: Sizes, job: Job, flops: int, moved: int
) -> Task:
    contender = job["contender"]
    cell = Cell(case, model.name, contender, sizes, "µs", peer=contender in PEERS)
    worker = PYTORCH if contender == "PyTorch" else KERNEL_BENCH
    return Task(cell, worker, job, flops=flops, bytes=moved)


def job_for(kind: str, contender: str, values: int, profile: KernelProfile) -> Job:
    """For a kernel that reads `values` of bf16, or their packed form, from each copy."""
    copies = math.ceil(profile.rotation_mib * 2**20 / (2 * values))
    job = {"kind": kind, "contender": contender, "seconds": profile.seconds}
    return job | {"copies": copies, "calls": PASSES * copies}


def read_ceiling(profile: KernelProfile) -> Task:
    job = {"kind": "read", "bytes": profile.ceiling_mib * 2**20, "seconds": 0.2}
    return Task(Cell("ceiling", "", "reading", unit="GB/s"), KERNEL_BENCH, job)


def matrix_tasks(model: Model, profile: KernelProfile) -> Iterator[Task]:
    """In the order that lets a worker keep its weights."""
    for name, (rows, columns) in model.shape().matrices().items():
        sizes: Sizes = {"matrix": name, "rows": rows, "columns": columns}
        for contender in PEERS + LAYOUTS:
            result_bytes = 2 if contender == "PyTorch" else 4
            for tokens in profile.tokens:
                if name != "head" or tokens <= MOST_HEAD_TOKENS:
                    own = sizes | {"tokens": tokens}
                    job = job_for("product", contender, rows * columns, profile) | own
                    flops = 2 * rows * columns * tokens
                    moved = tokens * (2 * columns + result_bytes * rows)
                    yield planned("product", model, own, job, flops, moved)
            if contender in LAYOUTS[1:]:
                job = job_for("unpack", contender, rows * columns, profile) | sizes
                yield planned("unpack", model, sizes, job, 0, 2 * rows * columns)


def attention_tasks(model: Model, profile: KernelProfile) -> Iterator[Task]:
    shape = model.shape()
    heads = {name: vars(shape)[name] for name in ("heads", "kv_heads", "head_size")}
    steps = [(step.sequences, step.context, False) for step in profile.attention_steps]
    prompts = [(1, tokens, True) for tokens in profile.attention_prompts]
    for sequences, context, prompt in steps + prompts:
        sizes: Sizes = {"sequences": sequences, "context": context}
        tokens = context if prompt else sequences
        pairs = context * (context + 1) // 2 if prompt else sequences * context
        width = shape.heads * shape.head_size
        cached = 2 * sequences * context * shape.kv_heads * shape.head_size
        for contender in ("PyTorch", "Glyd"):
            job = job_for("attention", contender, cached, profile)
            case = "prompt_attention" if prompt else "step_attention"
            own: Sizes = {"tokens": tokens} if prompt else sizes
            job |= heads | sizes | {"prompt": prompt}
            moved = 2 * (cached + 2 * tokens * width)
            yield planned(case, model, own, job, 4 * pairs * width, moved)


def plan(profile: KernelProfile, setting: Setting) -> list[Task]:
    """Refuses a wrong profile."""
    tasks = [read_ceiling(profile)]
    for name in profile.models:
        tasks += matrix_tasks(setting.model(name), profile)
    attended = setting.model(profile.attention_model)
    tasks += attention_tasks(attended, profile)
    return tasks + name_control.plan(tasks, profile, setting)


def measure(tasks: list[Task], setting: Setting) -> list[Cell]:
    cells = cells_of(driver.measure(tasks, setting), setting)
    if any(task.worker is name_control.BOTH_NAMES for task in tasks):
        cells += name_control.compare_programs(setting)
    return cells


def cells_of(answers: Answers, setting: Setting) -> list[Cell]:
    (first, answer), *done = answers.items()
    reading = answered(first.cell, answer)
    multiplying = arithmetic_ceiling(done, setting)
    shares = [with_share(*each, reading.median, multiplying.median) for each in done]
    return [reading, multiplying, *shares]


def arithmetic_ceiling(done: list[tuple[Task, Answer]], setting: Setting) -> Cell:
    """The peers' best rate. One large product would reach the power limit, and show less."""
    ceiling = Cell("ceiling", "", "multiplying", unit="TFLOP/s")
    rates = [
        ceiling.measured([task.flops / time / 1e6 for time in answer["samples"]])
        for task, answer in done
        if task.cell.peer and "status" not in answer
    ]
    if not setting.capability or not rates:
        return ceiling.missed("unsupported", "it needs cuBLASLt or PyTorch on a GPU")
    return max(rates, key=lambda cell: cell.median or 0)


def with_share(
    task: Task, answer: Answer, gigabytes: float | None, teraflops: float | None
) -> Cell:
    cell = answered(task.cell, answer)
    if cell.median is None or gigabytes is None or not task.bytes:
        return cell
    reading = (task.bytes + answer.get("weight_bytes", 0)) / gigabytes / 1e3
    multiplying = task.flops / teraflops / 1e6 if teraflops else 0
    return cell.beside(share=max(reading, multiplying) / cell.median)
