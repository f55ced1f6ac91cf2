"""tools/bench on the CPU, in its small form. Nothing is asserted of any time."""

import importlib.util
import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("GLYD_BUILD", ROOT / "build"))
HAS_PEERS = all(map(importlib.util.find_spec, ("torch", "transformers", "accelerate")))
HAS_LLAMA_CPP = all(map(importlib.util.find_spec, ("llama_cpp", "gguf")))

SUITE = """kind = "engine"
method = "As in `engine`."
[contenders]
first = "--layout bf16"
"a|b *c*" = "--layout 12bit"
[profiles.cpu]
device = "cpu"
seconds = 0.001
[[profiles.cpu.runs]]
models = ["tiny"]
cases = ["weights", "step"]
contenders = ["first", "a|b *c*"]
"""


def bench(*words):
    command = [ROOT / "tools" / "bench", *words]
    return subprocess.run(command, capture_output=True, text=True, check=False)


class Scratch(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(" 模型")))

    def run_suite(self, suite, profile, *words, build=BUILD, status=0):
        scratch = self.folder / "scratch"
        scratch.mkdir(exist_ok=True)
        flags = ["--profile", profile, "--build", build, "--python", sys.executable]
        ended = bench(
            "run", suite, *flags, "--out", self.folder, "--scratch", scratch, *words
        )
        self.assertEqual(ended.returncode, status, ended.stdout + ended.stderr)
        self.assertEqual(list(scratch.iterdir()), [])
        if status == 2:
            self.assertNotIn("Traceback", ended.stderr)
            return ended.stderr
        self.report = (self.folder / f"{Path(suite).stem}.md").read_text()
        self.assertNotRegex(self.report, r"(?m)\| +\|$|\S \| +\| ", "a blank cell")
        return json.loads((self.folder / f"{Path(suite).stem}.json").read_text())[
            "cells"
        ]

    def run_text(self, text, *words, **more):
        path = self.folder / "mine.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return self.run_suite(path, "cpu", *words, **more)


def statuses(cells, **wanted):
    return {
        c["status"] for c in cells if wanted.items() <= (c | c.get("sizes", {})).items()
    }


class TheProjectsSuites(Scratch):
    def test_kernels(self):
        cells = self.run_suite("kernels", "small")
        for contender in ("bf16", "12bit", "smallest"):
            self.assertEqual(
                statuses(cells, case="product", contender=contender), {"ok"}
            )
        self.assertEqual(statuses(cells, contender="Glyd"), {"ok"})
        self.assertEqual(statuses(cells, contender="cuBLASLt"), {"unsupported"})
        self.assertEqual(
            statuses(cells, contender="PyTorch"),
            {"ok" if HAS_PEERS else "peer_missing"},
        )
        for cell in cells:
            if cell["status"] == "ok" and cell["case"] != "ceiling":
                self.assertLessEqual(cell["p10"], cell["median"])
                self.assertLessEqual(cell["median"], cell["p90"])
                self.assertEqual(cell["figures"].keys(), {"error", "share"})
        opening = self.report.partition("## Method")[0]
        for words in (
            "Target profile | small",
            "suites/kernels.toml",
            "Commit",
            "NUMA nodes",
        ):
            self.assertIn(words, opening)

    def test_engine(self):
        cells = self.run_suite("engine", "small")
        for case in ("weights", "step", "batch", "prompt", "load"):
            self.assertEqual(statuses(cells, case=case, contender="smallest"), {"ok"})
        self.assertEqual(statuses(cells, contender="12bit", context=200), {"ok"})
        self.assertEqual(
            statuses(cells, contender="12bit", context=600), {"unsupported"}
        )
        peer = statuses(cells, case="step", contender="transformers eager")
        self.assertEqual(peer, {"ok" if HAS_PEERS else "peer_missing"})
        for contender in ("llama.cpp bf16", "llama.cpp Q8_0"):
            self.assertEqual(
                statuses(cells, contender=contender),
                {"ok", "unsupported"} if HAS_LLAMA_CPP else {"peer_missing"},
            )
        for model in ("tiny-recurrent", "tiny-experts"):
            self.assertEqual(statuses(cells, model=model, contender="12bit"), {"ok"})
            self.assertEqual(
                statuses(cells, model=model, peer=True),
                {"ok" if HAS_LLAMA_CPP else "peer_missing"},
            )
        self.assertEqual("install_llama_cpp PYTHON" in self.report, not HAS_LLAMA_CPP)
        built = (BUILD / "speed" / "c").exists()
        self.assertEqual(
            statuses(cells, contender="C"), {"ok" if built else "peer_missing"}
        )
        self.assertIn("the context is 512", self.report)

    def test_verify(self):
        self.assertEqual(statuses(self.run_suite("verify", "small")), {"ok"})
        log = (self.folder / "verify.tiny-verify.log").read_text()
        self.assertRegex(log, r"model +tiny,[\s\S]*result +ok")

    def test_features(self):
        cells = self.run_suite("features", "small")
        for case in ("fit", "turn", "pack"):
            self.assertEqual(statuses(cells, case=case), {"ok"})
        self.assertEqual(statuses(cells, case="schema"), {"unsupported"})
        self.assertEqual(statuses(cells, case="serve"), {"unsupported"})

    @unittest.skipUnless((BUILD / "glyd-serve").exists(), "the server was not built")
    def test_the_server_beside_the_c_api(self):
        suite = SUITE.replace('["weights", "step"]', '["serve"]')
        suite = suite.replace(', "a|b *c*"]', "]")
        suite = suite.replace("seconds", "step_context = 4\nseconds")
        (cell,) = self.run_text(suite, "--model", f"tiny={ROOT}/tests/data/chat_model")
        self.assertEqual((cell["status"], cell["samples"]), ("ok", 5))
        self.assertIn("of the C API's tokens a second", self.report)

    @unittest.skipUnless(HAS_PEERS, "this Python lacks the peers, so none of them ran")
    def test_transformers_differs_from_glyd_by_rounding_alone(self):
        suite = SUITE.replace('["first",', '["transformers eager",')
        cells = self.run_text(suite.replace('"weights", ', ""))
        (peer,) = [cell for cell in cells if cell.get("peer")]
        self.assertGreater(peer["figures"]["error"], 0)
        self.assertLess(peer["figures"]["error"], 0.05)


class AUsersSuite(Scratch):
    def test_a_file_from_any_editor_and_names_that_stay_text(self):
        saved = "\ufeff" + SUITE.replace("\n", "\r\n").rstrip()
        cells = self.run_text(saved)
        self.assertEqual([cell["status"] for cell in cells], ["ok"] * 4)
        self.assertIn(r"| a\|b \*c\* |", self.report)

    def test_the_manuals_sample(self):
        page = (ROOT / "docs/benchmarks.md").read_text()
        sample = page.partition("```toml\n")[2].partition("```")[0]
        for change in (
            ("gpu", "cpu"),
            ("cuda", "cpu"),
            ("Qwen3-0.6B", "tiny"),
            ("0.5", "0.001"),
        ):
            sample = sample.replace(*change)
        cells = self.run_text(sample)
        self.assertEqual(len(cells), 9)
        self.assertEqual(statuses(cells, contender="packed"), {"ok"})

    def test_a_users_own_checkpoint(self):
        self.run_text(SUITE, "--model", f"tiny={ROOT}/tests/data/models/llama")
        self.assertIn("of one sequence: tiny\n", self.report)

    def test_a_model_that_does_not_fit(self):
        cells = self.run_text(
            SUITE.replace("layout bf16", "layout bf16 --memory-budget 1MB")
        )
        self.assertEqual(statuses(cells, contender="first"), {"out_of_memory"})
        self.assertEqual(statuses(cells, contender="a|b *c*"), {"ok"})
        self.assertIn("| first | *out of memory* |", self.report)

    def test_a_context_that_memory_cuts_short(self):
        model = ROOT / "tests/data/models/qwen3"
        flags = ["--device", "cpu", "--layout", "bf16", "--context", "256", "--json"]
        estimate = subprocess.check_output([BUILD / "glyd", "inspect", model, *flags])
        budget = json.loads(estimate)["total_bytes"]
        suite = SUITE.replace("layout bf16", f"layout bf16 --memory-budget {budget}")
        cells = self.run_text(
            suite.replace("seconds", "step_context = 400\nseconds"),
            *("--model", f"tiny={model}"),
        )
        self.assertEqual(statuses(cells, contender="first", case="weights"), {"ok"})
        self.assertEqual(
            statuses(cells, contender="first", case="step"), {"out_of_memory"}
        )

    def test_a_checkpoint_that_the_disk_cannot_hold_is_not_written(self):
        config = json.loads(
            (ROOT / "tests/data/models/qwen3_moe/config.json").read_text()
        )
        huge = {"hidden_size": 2**16, "moe_intermediate_size": 2**16, "head_dim": 64}
        huge |= {"num_local_experts": 256, "num_hidden_layers": 100}
        (self.folder / "config.json").write_text(json.dumps(config | huge))
        cells = self.run_text(
            SUITE.replace('"weights", "step"', '"load"'),
            "--model",
            f"tiny={self.folder}",
        )
        self.assertEqual(statuses(cells, case="load"), {"unsupported"})
        self.assertIn("--scratch", self.report)

    def test_resident_leaves_out_a_model_with_experts_on_the_host(self):
        build = self.folder / "build"
        build.mkdir()
        shutil.copy(BUILD / "origin", build)
        glyd = build / "glyd"
        glyd.write_text(
            '#!/bin/sh\n[ "$1" = inspect ] && set -- inspect "$2" --json --device cuda '
            f'--memory-budget 22GiB\nexec "{BUILD / "glyd"}" "$@"\n'
        )
        glyd.chmod(0o755)
        suite = SUITE.replace(', "a|b *c*"]', "]").replace("tiny", "Qwen3-30B-A3B")
        cells = self.run_text(suite + "resident = true", build=build)
        self.assertEqual([cell["status"] for cell in cells], ["out_of_memory"] * 2)
        self.assertIn("no room for all the experts", self.report)

    def test_a_suite_in_pieces(self):
        suite = SUITE.replace('["tiny"]', '["tiny", "tiny-experts"]')
        first = self.run_text(suite, "--only", "tiny")
        self.assertEqual([cell["model"] for cell in first], ["tiny"] * 4)
        for _ in range(2):
            cells = self.run_text(suite, "--only", "tiny-experts")
            self.assertEqual(cells[:4], first)
            self.assertEqual([c["model"] for c in cells[4:]], ["tiny-experts"] * 4)
        self.assertIn('"tidy"', self.run_text(suite, "--only", "tidy", status=2))
        words = self.run_suite("kernels", "small", "--only", "tiny", status=2)
        self.assertIn("cannot divide", words)

        path = self.folder / "mine.json"
        other = json.dumps(json.loads(path.read_text()) | {"commit": "0000000"})
        path.write_text(other)
        self.assertIn(
            "another commit", self.run_text(suite, "--only", "tiny", status=2)
        )
        self.assertEqual(path.read_text(), other)

    def test_a_program_that_dies_leaves_its_cells_failed(self):
        build = self.folder / "build"
        build.mkdir()
        shutil.copy(BUILD / "origin", build)
        (build / "glyd").symlink_to(BUILD / "glyd")
        worker = build / "glyd-kernel-bench"
        worker.write_text(
            "#!/bin/sh\necho '{\"samples\": [9, 9]}'; echo no luck >&2; exit 3"
        )
        worker.chmod(0o755)
        (build / "glyd-generate").symlink_to(BUILD / "glyd-generate")
        cells = self.run_suite("kernels", "small", build=build, status=1)
        self.assertEqual(statuses(cells, contender="reading"), {"ok"})
        self.assertEqual(statuses(cells, contender="12bit"), {"failed"})
        self.assertIn("ended with 3: no luck", self.report)

    def test_mistakes_are_named_before_anything_runs(self):
        mistakes = {
            ("seconds", "secnds"): '"secnds"',
            ('device = "cpu"\n', ""): "lacks the key device",
            ("0.001", '"long"'): "seconds must be of type float",
            ("0.001", "nan"): "above 0",
            ('"step"', '"stop"'): '"stop"',
            ('"step"', '"batch"'): "no sizes for the case batch",
            ('["tiny"]', '["tidy"]'): '"tidy"',
            ('["first",', '["second",'): '"second"',
            ("profiles.cpu", "profiles.mine"): 'the profile "cpu"',
            ('"engine"\n', '"motor"\n'): '"motor"',
            ("--layout bf16", "--layout 'bf16"): "closing quotation",
            ("kind =", "kind"): "not TOML",
        }
        for change, words in mistakes.items():
            with self.subTest(change):
                self.assertIn(words, self.run_text(SUITE.replace(*change), status=2))
        self.assertIn("UTF-8", self.run_text(SUITE.encode("utf-16"), status=2))
        self.assertIn("engine, features", self.run_suite("motor", "cpu", status=2))
        self.assertIn(
            "nowhere", self.run_text(SUITE, "--model", "tiny=nowhere", status=2)
        )

    def test_a_model_that_no_run_uses_is_refused(self):
        folder = f"tidy={ROOT}/tests/data/models/llama"
        self.assertIn('"tidy"', self.run_text(SUITE, "--model", folder, status=2))

    def test_wrong_logits_are_not_timed(self):
        (self.folder / "20.f32").write_bytes(struct.pack("200f", *range(200)))
        command = [BUILD / "glyd", "bench", ROOT / "tests/data/models/qwen3", "--json"]
        command += ["--device=cpu", "--seconds=0", "--cases=prompts", "--prompts=20,21"]
        command += ["--no-baselines", "--yardstick", self.folder]
        ended = subprocess.run(command, capture_output=True, check=False)
        self.assertEqual(ended.returncode, 1)
        wrong, right = json.loads(ended.stdout)["records"][-2:]
        self.assertEqual((wrong["status"], right["status"]), ("wrong_result", "ok"))
        self.assertNotIn("ms", wrong)
