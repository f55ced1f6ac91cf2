"""Whether a kernel's name changes what the compiler makes of it.

The renamed worker has "cutlass_" before the names of its products and attention, and is otherwise
the same program.
"""

import re
import shutil
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from .machine import output_of
from .record import Cell
from .setting import Setting
from .suite_file import KernelProfile
from .workers import Answer, Task, Worker, ask, miss, one_by_one

PROGRAMS = {"own names": "glyd-kernel-bench", "cutlass": "glyd-kernel-bench-renamed"}

# A mangled name's own part, and its template arguments.
KERNEL = re.compile(r"\d(cutlass_)?([A-Z][A-Za-z]*(?:Product|Attention))(I\S*)")
WORD = re.compile(r"/\* (0x[0-9a-f]{16}) \*/")

# For each kernel, each instantiation's machine code: two words to an instruction.
Code = dict[str, dict[str, list[str]]]


def parse_listing(listing: str, prefix: str | None) -> Code:
    code: Code = defaultdict(dict)
    for function in listing.split("Function : ")[1:]:
        found = KERNEL.search(function.partition("\n")[0])
        if found and found[1] == prefix:
            code[found[2]][found[3]] = WORD.findall(function)
    return code


def compare_code(own: Code, renamed: Code) -> list[Cell]:
    cells = []
    for kernel, variants in sorted(own.items()):
        cell = Cell("machine_code", "", kernel)
        others = renamed.get(kernel, {})
        if variants.keys() != others.keys():
            cells.append(cell.missed("failed", "it was not built under both names"))
            continue
        cells.append(
            cell.passed().beside(
                variants=len(variants),
                differing=sum(variants[name] != others[name] for name in variants),
                instructions=sum(map(len, variants.values())) // 2,
                renamed_instructions=sum(map(len, others.values())) // 2,
            )
        )
    return cells


def compare_programs(setting: Setting) -> list[Cell]:
    capability = setting.capability
    programs = [setting.build / program for program in PROGRAMS.values()]
    every = Cell("machine_code", "", "every kernel")
    if not shutil.which("cuobjdump"):
        return [every.missed("peer_missing", "cuobjdump is not on the PATH")]
    architecture = "sm_90a" if capability == 90 else f"sm_{capability}"
    dump = ("cuobjdump", "--dump-sass", "--gpu-architecture", architecture)
    with ThreadPoolExecutor() as pool:
        own, renamed = pool.map(lambda program: output_of(*dump, program), programs)
    cells = compare_code(parse_listing(own, None), parse_listing(renamed, "cutlass_"))
    return cells or [
        every.missed("unsupported", f"there is no code for {architecture}")
    ]


def ask_either(tasks: list[Task], setting: Setting) -> list[Answer]:
    return ask([setting.build / PROGRAMS[tasks[0].cell.contender]], tasks, setting)


BOTH_NAMES = Worker(ask_either, rounds=3, by_contender=True)


def plan(tasks: list[Task], profile: KernelProfile, setting: Setting) -> list[Task]:
    """The main kernels again, under each name."""
    if not profile.control_tokens:
        return []
    if not setting.capability or not (setting.build / PROGRAMS["cutlass"]).exists():
        lack = miss("unsupported", f"it needs a GPU and {PROGRAMS['cutlass']}")
        return [Task(Cell("renamed", "", "cutlass"), one_by_one(lambda *_: lack), {})]
    return [
        Task(control_cell(task.cell, name), BOTH_NAMES, task.job)
        for name in PROGRAMS
        for task in tasks
        if task.cell.model == profile.attention_model
        and task.cell.contender in ("12bit", "smallest", "Glyd")
        and task.cell.sizes.get("matrix", "gate/up") == "gate/up"
        and task.cell.sizes.get("tokens", task.cell.sizes.get("sequences"))
        in profile.control_tokens
    ]


def control_cell(cell: Cell, contender: str) -> Cell:
    sizes = {k: v for k, v in cell.sizes.items() if k not in ("rows", "columns")}
    kernel = cell.contender if cell.case == "product" else cell.case.replace("_", " ")
    return replace(
        cell, case="renamed", contender=contender, sizes={"kernel": kernel} | sizes
    )
