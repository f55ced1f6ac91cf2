"""Workers: what measures a cell, and how the programs that do it are run.

A worker gives an answer for each task. An answer is either a `status` with its `reason`, or any of:

    samples   the measurements, in the cell's unit
    spread    in their place: the median, the 10th and 90th percentiles, and their number
    output    what was computed, which every contender in the case must agree on
    log       text to keep beside the record

and the figures that tables.FIGURES names. A program that is asked takes the device as its last
argument. For each job, a line of JSON on stdin, it prints its answer as a line of JSON. A job has
`kind`, `contender`, `seconds`, and the sizes that its kind takes.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from .record import Cell
from .setting import Setting

Job = dict[str, Any]
Answer = dict[str, Any]
Command = Sequence[str | Path]


@dataclass(frozen=True, eq=False)
class Task:
    """A cell that is yet to be measured."""

    cell: Cell
    worker: "Worker"
    job: Job
    reads: Literal["config", "checkpoint"] | None = None  # of the model's files
    flops: int = 0
    bytes: int = 0  # that a kernel reads and writes, beside the weights


@dataclass(frozen=True, eq=False)
class Worker:
    ask: Callable[[list[Task], Setting], list[Answer]]
    rounds: int = 1  # the contenders take this many turns, and their samples are pooled
    by_contender: bool = False  # whether it takes only one contender's tasks at a time
    packages: Sequence[str] = ()  # a peer's, by their names on PyPI
    reads_checkpoint: bool = False  # a peer that cannot take weights from the seed


def miss(status: str, reason: str) -> Answer:
    return {"status": status, "reason": reason}


def call(command: Command, folder: Path, text: str = "") -> tuple[list[Answer], Answer]:
    """Gives the lines of JSON that it prints, and the answer for whatever it left out."""
    ended = subprocess.run(
        command,
        cwd=folder,
        input=text,
        capture_output=True,
        errors="replace",
        check=False,
    )
    if ended.returncode:
        print(ended.stderr, end="", file=sys.stderr)
    lines = [line for line in ended.stdout.splitlines() if line.startswith("{")]
    said = ended.stderr.strip().splitlines()
    last_words = "".join(([s for s in said if s.startswith("glyd:")] or said)[-1:])
    reason = f"{Path(command[0]).name} ended with {ended.returncode}: {last_words}"
    return [json.loads(line) for line in lines], miss("failed", reason)


def first_answer(command: Command, setting: Setting) -> Answer:
    answers, otherwise = call(command, setting.scratch)
    return answers[0] if answers else otherwise


def glyd(command: str, task: Task, setting: Setting, *words: str) -> Answer:
    """What a `glyd` command prints for the task's model, with its contender's flags."""
    device = [] if command == "pack" else ["--device", setting.device]
    line = [command, task.cell.model, "--json", *device, *task.job["flags"], *words]
    return first_answer([setting.build / "glyd", *line], setting)


def ask(command: Command, tasks: list[Task], setting: Setting) -> list[Answer]:
    text = "".join(json.dumps(task.job) + "\n" for task in tasks)
    answers, otherwise = call([*command, setting.device], setting.scratch, text)
    return answers + [otherwise] * (len(tasks) - len(answers))


def one_by_one(measure: Callable[[Task, Setting], Answer], rounds: int = 1) -> Worker:
    return Worker(lambda tasks, setting: [measure(t, setting) for t in tasks], rounds)


def peer(module: str, *packages: str, installer: str = "") -> Worker:
    """A module of bench/peers, run by the peers' Python. `installer` is a command."""

    def ask_module(tasks: list[Task], setting: Setting) -> list[Answer]:
        if missing := [name for name in packages if name not in setting.peers]:
            reason = f"the peers' Python lacks {' and '.join(missing)}"
            reason += f"; run {installer}" if installer else ""
            return [miss("peer_missing", reason)] * len(tasks)
        program = [setting.python, "-m", f"bench.peers.{module}"]
        return ask([*program, setting.build / "glyd-generate"], tasks, setting)

    return Worker(ask_module, packages=packages)
