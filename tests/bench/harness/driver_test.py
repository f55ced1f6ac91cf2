"""The loop that runs a suite, with workers that stand in for the programs."""

import contextlib
import io
import tempfile
import unittest
from pathlib import Path

from bench.harness import driver
from bench.harness.record import Cell
from bench.harness.setting import Setting
from bench.harness.workers import Task, Worker, miss, one_by_one, peer


def task(worker, contender, case="step"):
    return Task(Cell(case, "M", contender), worker, {"contender": contender})


def scripted(rounds, **answers):
    """Gives each contender its own answers, one in each round."""
    return one_by_one(lambda task, _: answers[task.cell.contender].pop(0), rounds)


class Driving(unittest.TestCase):
    def cells(self, *tasks, python="python3", peers=None):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        setting = Setting(folder, folder, "cpu", 0, python, peers or {}, {}, 1, 0)
        with contextlib.redirect_stderr(io.StringIO()):
            answers = driver.measure(list(tasks), setting)
        self.assertEqual(list(answers), list(tasks))
        return [driver.answered(task.cell, answer) for task, answer in answers.items()]

    def test_contenders_take_turns_and_peers_come_last(self):
        turns = []

        def ask(tasks, _):
            turns.append("".join(task.cell.contender for task in tasks))
            return [{"samples": [len(turns)]}] * len(tasks)

        own = Worker(ask, rounds=3, by_contender=True)
        other = Worker(ask, packages=["other"])
        cells = self.cells(
            task(other, "p"),
            task(own, "a"),
            task(own, "b"),
            task(other, "q"),
            task(own, "a", "prompt"),
        )
        self.assertEqual(turns, ["aa", "b"] * 3 + ["pq"])
        self.assertEqual(
            [(cell.median, cell.samples) for cell in cells],
            [(7, 1), (3, 3), (4, 3), (7, 1), (3, 3)],
        )

    def test_one_bad_round_leaves_a_cell_without_a_time(self):
        right, wrong = ({"samples": [1], "output": [token]} for token in (5, 6))
        worker = scripted(
            2,
            first=[right, right],
            differs=[right, wrong],
            dies=[right, miss("failed", "no luck")],
            another_case=[wrong, wrong],
        )
        tasks = [task(worker, name) for name in ("first", "differs", "dies")]
        cells = self.cells(*tasks, task(worker, "another_case", "prompt"))
        self.assertEqual(
            [(cell.status, cell.median) for cell in cells],
            [("ok", 1), ("wrong_result", None), ("failed", None), ("ok", 1)],
        )

    def test_a_peer_runs_only_if_its_packages_are_there(self):
        python = Path(self.enterContext(tempfile.TemporaryDirectory()), "python")
        python.write_text(
            '#!/bin/sh\n[ "$2 $4" = "bench.peers.other cpu" ] && grep -q \'"contender": "p"\' &&\n'
            'echo \'{"samples": [2], "error": 0.5}\'\n'
        )
        python.chmod(0o755)
        mine = task(peer("other", "one", "two"), "p")
        (cell,) = self.cells(mine, python=python, peers={"one": "1"})
        self.assertEqual(cell.status, "peer_missing")
        self.assertRegex(cell.reason, "lacks two$")
        (cell,) = self.cells(mine, python=python, peers={"one": "1", "two": "2"})
        self.assertEqual((cell.median, cell.figures), (2, {"error": 0.5}))
