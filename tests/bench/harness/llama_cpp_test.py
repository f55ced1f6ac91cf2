"""llama.cpp as a peer, and the GGUF files that it is given."""

import json
import math
import random
import shlex
import shutil
import struct
import subprocess
import sys
import unittest

from suites_test import BUILD, HAS_LLAMA_CPP, ROOT, SUITE, Scratch, statuses

sys.path.insert(0, str(ROOT))

MODELS = ROOT / "tests/data/models"


def generated(*words):
    return subprocess.check_output([BUILD / "glyd-generate", *words])


def errors(cells, matrices):
    return [c["figures"]["error"] for c in cells if c["contender"].endswith(matrices)]


@unittest.skipUnless(HAS_LLAMA_CPP, "this Python lacks llama-cpp-python or gguf")
class LlamaCpp(Scratch):
    def peer_cells(self, model, *words, **more):
        suite = SUITE.replace('"a|b *c*"]', '"llama.cpp bf16", "llama.cpp Q8_0"]')
        suite = suite.replace('"weights", "step"', '"step", "batch", "prompt"')
        suite = suite.replace("seconds", "sequences = [3]\nprompts = [520]\nseconds")
        folder = MODELS / model
        cells = self.run_text(suite, "--model", f"tiny={folder}", *words, **more)
        return [cell for cell in cells if cell.get("peer")]

    def test_it_differs_from_glyd_by_rounding_alone(self):
        qwen2 = shutil.copytree(MODELS / "qwen2", self.folder / "it's")
        config = json.loads((qwen2 / "config.json").read_text())
        config |= {"use_sliding_window": False, "layer_types": None}
        (qwen2 / "config.json").write_text(json.dumps(config))
        for model in ("llama", "llama_biases", "mistral_ten_to_one", qwen2, "qwen3"):
            with self.subTest(model):
                cells = self.peer_cells(model)
                self.assertEqual([cell["status"] for cell in cells], ["ok"] * 6)
                for cell in cells:
                    self.assertGreater(cell["figures"]["error"], 0)
                    most = 0.05 if cell["contender"].endswith("bf16") else 0.15
                    self.assertLess(cell["figures"]["error"], most)

    def changed_python(self, change):
        """The peers' Python, which first runs `change` with the module gguf_layout as `g`."""
        code = f"import runpy, bench.peers.gguf_layout as g\n{change}\n"
        code += 'runpy.run_module("bench.peers.llama_cpp_engine", run_name="__main__")'
        python = self.folder / "python"
        python.write_text(
            f'#!/usr/bin/env bash\n[[ $1 == -m ]] && set -- -c {shlex.quote(code)} "${{@:3}}"\n'
            f'exec {shlex.quote(sys.executable)} "$@"\n'
        )
        python.chmod(0o755)
        return python

    def random_checkpoint(self, name, **changes):
        """Unlike synthetic weights, every one of its tensors has a large part in the logits."""
        config = json.loads((MODELS / name / "config.json").read_text())
        config.get("text_config", config).update(changes)
        folder = self.folder / name
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(config))
        shapes = json.loads(generated("shapes", folder / "config.json"))
        if "text_config" in config:
            shapes |= {"model.visual.pos_embed.weight": [4, 8], "mtp.norm.weight": [32]}
        chance, header, data = random.Random(1), {}, b""
        for tensor, shape in shapes.items():
            deviation = shape[-1] ** -0.5 if len(shape) > 1 else 0.5
            middle = 1 if len(shape) == 1 and "moe" in name else 0
            kind, size = ("F32", 4) if tensor.endswith("A_log") else ("BF16", 2)
            values = (chance.gauss(middle, deviation) for _ in range(math.prod(shape)))
            start = len(data)
            data += b"".join(struct.pack("<f", value)[-size:] for value in values)
            header[tensor] = {
                "dtype": kind,
                "shape": shape,
                "data_offsets": [start, len(data)],
            }
        text = json.dumps(header).encode()
        (folder / "model.safetensors").write_bytes(
            struct.pack("<Q", len(text)) + text + data
        )
        return folder

    def recurrent(self):
        return self.random_checkpoint(
            "qwen3_5",
            layer_types=["linear_attention", "full_attention"],
            linear_num_value_heads=6,
            linear_key_head_dim=16,
            linear_value_head_dim=16,
            rms_norm_eps=1e-6,
        )

    def mixture(self):
        """Every expert is chosen, so that rounding cannot change which are."""
        return self.random_checkpoint(
            "qwen3_moe",
            mlp_only_layers=[],
            norm_topk_prob=True,
            num_experts_per_tok=6,
            moe_intermediate_size=32,
        )

    def test_recurrent_layers_and_experts(self):
        for model in (self.recurrent(), self.mixture()):
            with self.subTest(model.name):
                cells = self.peer_cells(model)
                self.assertEqual([cell["status"] for cell in cells], ["ok"] * 6)
                self.assertLess(max(errors(cells, "bf16")), 0.02)
                self.assertLess(max(errors(cells, "Q8_0")), 0.1)

    def test_a_wrong_conversion_is_not_timed(self):
        for model, change in {
            "llama": "g.interleave_halves = lambda rows, _: rows",
            self.recurrent(): "g.deal_value_heads = lambda _, values, times=1: values",
        }.items():
            with self.subTest(change):
                python = self.changed_python(change)
                cells = self.peer_cells(model, "--python", python, status=1)
                self.assertEqual(statuses(cells), {"wrong_result"})

    def test_two_swapped_experts_are_noticed(self):
        python = self.changed_python(
            "right = g.place_of\n"
            "g.place_of = lambda name, names: right("
            "name.replace('experts.0.', 'experts.1.') if 'experts.0.' in name else "
            "name.replace('experts.1.', 'experts.0.'), names)"
        )
        cells = self.peer_cells(self.mixture(), "--python", python, status=1)
        self.assertIn("wrong_result", statuses(cells))

    def test_weights_from_the_seed_are_those_of_the_synthetic_checkpoint(self):
        from bench.peers.stored_tensors import Safetensors, Synthetic

        config = MODELS / "qwen3_5" / "config.json"
        generated("checkpoint", config, self.folder)
        files = Safetensors(self.folder)
        seed = Synthetic(config.parent, str(BUILD / "glyd-generate"))
        self.assertEqual(seed.shapes, files.shapes)
        names = sorted(files.shapes)
        self.assertEqual(
            [values.tobytes() for values in seed.read(names)],
            [values.tobytes() for values in files.read(names)],
        )

    def test_quantising_gives_the_bytes_of_the_gguf_package(self):
        import gguf
        import numpy as np

        from bench.peers.gguf_file import Type, encode

        raw = np.frombuffer(generated("weights", "1100", "1024"), np.uint8)
        values = gguf.dequantize(raw.reshape(1100, -1), Type.BF16)
        for source in (raw.view(np.uint16).reshape(values.shape), values):
            for target in (Type.Q8_0, Type.BF16):
                self.assertEqual(
                    b"".join(chunk.tobytes() for chunk in encode(source, target)),
                    gguf.quantize(values, target).tobytes(),
                )

    def test_a_file_that_cannot_be_used_is_not_written(self):
        for change, words in {
            "import shutil, types\n"
            "shutil.disk_usage = lambda _: types.SimpleNamespace(free=9)": "--scratch",
            "import sys, llama_cpp\nsys.argv[2] = 'cuda:0'\n"
            "llama_cpp.llama_supports_gpu_offload = lambda: True": "the GPU has 0.0 GB",
        }.items():
            with self.subTest(words):
                python = self.changed_python(change)
                cells = self.peer_cells("llama", "--python", python)
                self.assertEqual(
                    [words in cell["reason"] for cell in cells], [True] * 6
                )

    def test_what_the_converter_does_not_know_is_named(self):
        for model, words in {
            "granite": "the family granite",
            "qwen3_yarn": "the RoPE type yarn",
            "qwen3_moe": "layers that have no experts",
            "qwen3_5": "keys and values of different sizes",
            "mistral": "sliding-window attention",
        }.items():
            with self.subTest(model):
                self.assertEqual(statuses(self.peer_cells(model)), {"unsupported"})
                self.assertIn(words, self.report)
