"""The tasks of a suite of whole models."""

import shlex
import shutil
from dataclasses import asdict
from itertools import product
from pathlib import Path

from .cases import ENGINE_CASES, PEERS
from .commands import LANGUAGES
from .errors import Refusal
from .record import Cell, distinct
from .setting import REFERENCE_LOGITS, Model, Setting
from .suite_file import EngineProfile, require_among
from .workers import Task


def require_room(model: Model, scratch: Path) -> None:
    if not model.synthetic:
        return
    *layer, head = (rows * width for rows, width in model.shape().matrices().values())
    needed = 2 * (model.config.get("num_hidden_layers", 1) * sum(layer) + 2 * head)
    if needed > (free := shutil.disk_usage(scratch).free):
        raise Refusal(
            f"the checkpoint of {model.name} takes {needed / 1e9:.1f} GB, and {scratch.parent} "
            f"has {free / 1e9:.1f} GB free; --scratch names another folder"
        )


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
    threads: int,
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
    job = {
        "kind": name,
        "contender": contender,
        "seconds": profile.seconds,
        "flags": flags.get(contender),
        "threads": threads,
        "folder": model,
        "reference": REFERENCE_LOGITS,
        "profile": asdict(profile),
    }
    return [
        Task(
            Cell(name, model, contender, sizes, case.unit, peer),
            worker,
            job | sizes,
            "checkpoint" if peer or case.reads_checkpoint else "config",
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
            setting.model(model)
            for task in tasks_for(
                model, case, contender, profile, flags, setting.threads
            ):
                tasks[task.cell.key] = task
    for name in distinct(
        t.cell.model for t in tasks.values() if t.reads == "checkpoint"
    ):
        require_room(setting.model(name), setting.scratch)
    return list(tasks.values())
