"""The loop that runs every suite: it lays out the models, asks the workers, and checks the answers.

Programs run in a scratch folder and know a model by its name, so no record names a real path.
"""

import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from .record import Cell, distinct
from .setting import REFERENCE_LOGITS, Setting
from .tables import FIGURES
from .workers import Answer, Command, Task, call, miss

Answers = dict[Task, Answer]


def measure(tasks: list[Task], setting: Setting) -> Answers:
    """In the tasks' order. One model at a time is on the disk."""
    answers: Answers = {}
    for own in groups(tasks, lambda task: task.reads and task.cell.model):
        with tempfile.TemporaryDirectory(dir=setting.scratch) as folder:
            answers |= measure_model(own, replace(setting, scratch=Path(folder)))
    return {task: answers[task] for task in tasks}


def groups(tasks: list[Task], key: Callable[[Task], object]) -> list[list[Task]]:
    return [[t for t in tasks if key(t) == each] for each in distinct(map(key, tasks))]


def measure_model(tasks: list[Task], setting: Setting) -> Answers:
    model = setting.model(tasks[0].cell.model) if tasks[0].reads else None
    if model and not model.config:
        reason = f"it needs --model {model.name}=FOLDER"
        return dict.fromkeys(tasks, miss("unsupported", reason))
    answers: Answers = {}
    readers = []  # of a synthetic checkpoint
    if model:
        model.lay_out(setting.scratch / model.name)
        (setting.scratch / REFERENCE_LOGITS).mkdir()
        readers = [t for t in tasks if model.synthetic and t.reads == "checkpoint"]
        readers = [t for t in readers if set(t.worker.packages) <= set(setting.peers)]
        if readers and (trouble := write_checkpoint(model.name, setting)):
            answers = dict.fromkeys(readers, trouble)
    # Peers come last, since Glyd's contenders leave the logits that they are checked against.
    in_order = sorted(tasks, key=lambda task: bool(task.worker.packages))
    for own in groups([t for t in in_order if t not in answers], lambda t: t.worker):
        if readers and all(task in answers for task in readers):
            for shard in (setting.scratch / own[0].cell.model).glob("*.safetensors*"):
                shard.unlink()
        start = time.monotonic()
        answers |= take_turns(own, setting)
        models = ", ".join(distinct(t.cell.model for t in own if t.cell.model))
        cases = ", ".join(distinct(task.cell.case for task in own))
        print(f"{models}: {cases}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    return answers


def write_checkpoint(model: str, setting: Setting) -> Answer | None:
    """Writes a model's synthetic weights to its scratch folder, or says why it cannot."""
    generate, config = setting.build / "glyd-generate", f"{model}/config.json"
    listed, otherwise = call([generate, "shapes", config], setting.scratch)
    if not listed:
        return otherwise
    needed = 2 * sum(map(math.prod, listed[0].values()))
    if needed > (free := shutil.disk_usage(setting.scratch).free):
        return miss(
            "unsupported",
            f"the checkpoint takes {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB "
            "are free; --scratch names another folder",
        )
    command: Command = [generate, "checkpoint", config, model]
    ended = subprocess.run(
        command, cwd=setting.scratch, capture_output=True, text=True, check=False
    )
    return miss("failed", ended.stderr.strip()) if ended.returncode else None


def take_turns(tasks: list[Task], setting: Setting) -> Answers:
    """For the tasks of one worker."""
    worker = tasks[0].worker
    turns = groups(tasks, lambda task: worker.by_contender and task.cell.contender)
    given: dict[Task, list[Answer]] = defaultdict(list)
    outputs: dict[str, object] = {}  # the first of each case
    for turn in turns * worker.rounds:
        for task, answer in zip(turn, worker.ask(turn, setting), strict=True):
            output = answer.get("output")
            if (
                output is not None
                and outputs.setdefault(task.cell.case, output) != output
            ):
                answer = miss("wrong_result", "its tokens are not the first's")
            given[task].append(answer)
    return {task: pooled(answers) for task, answers in given.items()}


def pooled(answers: list[Answer]) -> Answer:
    misses = [answer for answer in answers if "status" in answer]
    samples = [sample for answer in answers for sample in answer.get("samples", [])]
    return misses[0] if misses else answers[0] | {"samples": samples}


def answered(cell: Cell, answer: Answer) -> Cell:
    cell = replace(cell, log=answer.get("log", ""))
    if "status" in answer:
        return cell.missed(answer["status"], answer["reason"])
    cell = cell.beside(**{name: answer[name] for name in FIGURES if name in answer})
    if "spread" in answer:
        return cell.spread(*answer["spread"])
    return cell.measured(answer["samples"]) if answer["samples"] else cell.passed()
