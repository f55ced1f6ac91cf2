"""Runs a manual's samples in a folder that stands for the reader's checkout."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

from tests.docs.pages import ROOT

BUILD = Path(os.environ["GLYD_BUILD"])
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGE_MODELS = ["Qwen3-8B", "Qwen3-30B-A3B"]
MODEL_FOLDER = os.environ.get("GLYD_TEST_MODEL")

needs_model = unittest.skipUnless(MODEL_FOLDER, "GLYD_TEST_MODEL is not set")


class CheckoutTest(unittest.TestCase):
    def new_checkout(self, sources: Path = ROOT) -> Path:
        """It has today's build beside those sources, and the model under its usual name."""
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ("bindings", "docs", "include"):
            (folder / name).symlink_to(sources / name)
        (folder / "build").symlink_to(BUILD)
        if MODEL_FOLDER:
            (folder / MODEL).parent.mkdir()
            (folder / MODEL).symlink_to(Path(MODEL_FOLDER).resolve())
        return folder

    def add_published_configs(self, sample: str, folder: Path) -> None:
        """Gives each large model that the sample names a folder with its config."""
        if not (names := [name for name in LARGE_MODELS if name in sample]):
            return
        if not (data := os.environ.get("GLYD_TEST_DATA")):
            self.skipTest("GLYD_TEST_DATA is not set")
        for name in names:
            config = Path(data, "configs", f"{name}.json")
            if not config.is_file():
                self.skipTest(f"GLYD_TEST_DATA has no config of {name}")
            (folder / name).mkdir()
            (folder / name / "config.json").symlink_to(config.resolve())

    def shell(self, script: str, folder: Path) -> subprocess.CompletedProcess[str]:
        # The pages show what a machine without a GPU prints.
        return subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=folder,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )

    def succeeds(self, script: str, folder: Path) -> str:
        result = self.shell(script, folder)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        return result.stdout

    def assert_c_program_answers(self, source: str, folder: Path) -> None:
        (folder / "sample.c").write_text(source)
        script = f"""
            cc -std=c99 -Wall -Wextra -Werror sample.c -Iinclude -Lbuild -lglyd -o sample
            LD_LIBRARY_PATH=build:${{LD_LIBRARY_PATH-}} ./sample {MODEL}"""
        self.assertIn("Paris", self.succeeds(script, folder))
