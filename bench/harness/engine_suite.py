"""The tasks of a suite of whole models."""

import shlex
from dataclasses import asdict
from itertools import product

from .cases import ENGINE_CASES, PEERS
from .commands import LANGUAGES
from .errors import Refusal
from .record import Cell
from .setting import REFERENCE_LOGITS, Setting
from .suite_file import EngineProfile, require_among
from .workers import Task


def split_flags(contender: str, line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise Refusal(f'the flags of "{contender}": {error}') from error


def tasks_for(
    model: str,
    name: str,
    contender: str,
    profile: EngineProfile,
    flags: dict[str, list[str]],
    setting: Setting,
    resident: bool,
) -> list[Task]:
    require_among(name, ENGINE_CASES, "the case")
    case = ENGINE_CASES[name]
    if not case.sizes(profile):
        raise Refusal(f"the profile gives no sizes for the case {name}")
    worker = case.worker
    if name == "language":
        require_among(contender, LANGUAGES, "the language")
    elif contender in PEERS:
        worker, cases = PEERS[contender]
        require_among(name, cases, f"for {contender.split()[0]}, the case")
    else:
        require_among(contender, [*flags, *PEERS], "the contender")
    peer = worker is not case.worker
    reads_checkpoint = worker.reads_checkpoint if peer else case.reads_checkpoint
    job = {
        "kind": name,
        "contender": contender,
        "seconds": profile.seconds,
        "flags": flags.get(contender),
        "threads": setting.threads,
        "memory": setting.memory,
        "resident": resident,
        "synthetic": setting.model(model).synthetic,
        "folder": model,
        "reference": REFERENCE_LOGITS,
        "profile": asdict(profile),
    }
    return [
        Task(
            Cell(name, model, contender, sizes, case.unit, peer),
            worker,
            job | sizes,
            "checkpoint" if reads_checkpoint else "config",
        )
        for sizes in case.sizes(profile)
    ]


def plan(
    profile: EngineProfile, contenders: dict[str, str], setting: Setting
) -> list[Task]:
    """Refuses a wrong profile."""
    flags = {name: split_flags(name, line) for name, line in contenders.items()}
    tasks: dict[object, Task] = {}
    for run in profile.runs:
        for model, case, contender in product(run.models, run.cases, run.contenders):
            for task in tasks_for(
                model, case, contender, profile, flags, setting, run.resident
            ):
                tasks[task.cell.key] = task
    return list(tasks.values())
