"""Runs one suite on this machine."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from . import driver, engine_suite, kernel_suite, machine
from .cases import PEER_PACKAGES
from .errors import Refusal
from .record import Record
from .setting import Setting, list_models
from .suite_file import ROOT, KernelProfile, read_suite, require_among


@dataclass(frozen=True)
class Plan:
    blank: Record  # without its cells and times
    run: Callable[[], Record]


class Runner:
    def __init__(
        self, build: Path, scratch: Path, python: str, folders: dict[str, Path]
    ) -> None:
        if not (build / "origin").exists():
            raise Refusal(f"{build} holds no build of Glyd and its benchmarks")
        self.build = build.resolve()
        self.scratch = scratch
        self.python = python
        self.peers = machine.peer_versions(python, PEER_PACKAGES)
        self.models = list_models(build, folders)
        self.models_in_use: set[str] = set()
        self.doctor = json.loads(
            machine.output_of(self.build / "glyd", "doctor", "--json")
        )
        *gpus, self.cpu = self.doctor["devices"]
        self.gpu = next((gpu for gpu in gpus if gpu["supported"]), None)

    def plan(self, path: Path, profile_name: str | None, only: list[str]) -> Plan:
        """Refuses a wrong suite at once. `only` names the models to run, if not all."""
        name = profile_name or ("gpu" if self.gpu else "cpu")
        suite, profile = read_suite(path, name)
        device = self.cpu if profile.device == "cpu" else self.gpu
        if device is None:
            raise Refusal(f"the profile {name} needs a GPU: {self.doctor['advice']}")
        setting = Setting(
            build=self.build,
            scratch=self.scratch,
            device=device["device"],
            capability=device.get("capability", 0),
            python=self.python,
            peers=self.peers,
            models=self.models,
            threads=self.cpu["processors"],
            memory=device.get("total_bytes", 0),
        )
        names = sorted(profile.model_names())
        self.models_in_use.update(names)
        for model in only:
            require_among(model, names, f"--only: in the suite {path.stem}, the model")
        if isinstance(profile, KernelProfile):
            if only:
                raise Refusal(f"--only cannot divide {path.stem}, a suite of kernels")
            tasks = kernel_suite.plan(profile, setting)
            synthetic = dict.fromkeys(names, True)
        else:
            tasks = engine_suite.plan(profile, suite.contenders, setting)
            names = only or names
            tasks = [task for task in tasks if task.cell.model in names]
            synthetic = {model: self.models[model].synthetic for model in names}

        commit, _, toolkit = (self.build / "origin").read_text().strip().partition(" ")
        cpu = machine.describe_cpu(self.cpu["processors"])
        gpu = (
            None
            if device is self.cpu
            else machine.describe_gpu(self.doctor, device, toolkit)
        )
        inside = path.resolve().is_relative_to(ROOT)
        blank = Record(
            profile=name,
            suite=path.stem,
            suite_file=str(path.resolve().relative_to(ROOT)) if inside else path.name,
            method=suite.method.strip(),
            time="",
            seconds=0,
            release=self.doctor["version"],
            commit=commit,
            path=device["path"],
            gpu=gpu,
            cpu=cpu,
            peers=self.peers,
            synthetic=synthetic,
            cells=[],
        )

        def run() -> Record:
            began, start = datetime.now(UTC), time.monotonic()
            if isinstance(profile, KernelProfile):
                cells = kernel_suite.measure(tasks, setting)
            else:
                answers = driver.measure(tasks, setting)
                cells = [driver.answered(t.cell, each) for t, each in answers.items()]
            return replace(
                blank,
                time=began.isoformat(timespec="seconds"),
                seconds=round(time.monotonic() - start),
                cells=cells,
            )

        return Plan(blank, run)
