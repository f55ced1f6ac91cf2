"""The loop that runs every suite: it lays out the models, asks the workers, and checks the answers.

Programs run in a scratch folder and know a model by its name, so no record names a real path.
"""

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
from .workers import Answer, Command, Task, miss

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
    if trouble := lay_out(tasks, setting):
        return dict.fromkeys(tasks, trouble)
    answers: Answers = {}
    # Peers come last, since Glyd's contenders leave the logits that they are checked against.
    in_order = sorted(tasks, key=lambda task: bool(task.worker.packages))
    for own in groups(in_order, lambda task: task.worker):
        start = time.monotonic()
        answers |= take_turns(own, setting)
        models = ", ".join(distinct(t.cell.model for t in own if t.cell.model))
        cases = ", ".join(distinct(task.cell.case for task in own))
        print(f"{models}: {cases}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    return answers


def lay_out(tasks: list[Task], setting: Setting) -> Answer | None:
    """Puts the files that the tasks read in the scratch folder, or says why it cannot."""
    if not tasks[0].reads:
        return None
    model = setting.model(tasks[0].cell.model)
    if not model.config:
        return miss("unsupported", f"it needs --model {model.name}=FOLDER")
    model.lay_out(setting.scratch / model.name)
    (setting.scratch / REFERENCE_LOGITS).mkdir()
    if model.synthetic and any(task.reads == "checkpoint" for task in tasks):
        words = ["checkpoint", f"{model.name}/config.json", model.name]
        command: Command = [setting.build / "glyd-generate", *words]
        ended = subprocess.run(
            command, cwd=setting.scratch, capture_output=True, text=True, check=False
        )
        if ended.returncode:
            return miss("failed", ended.stderr.strip())
    return None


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
