"""What is made of records: comparisons, the control's verdict, and the docs' tables."""

import re
import tempfile
import unittest
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from bench.harness import name_control, tested_gpus
from bench.harness.chart import LONGEST, chart
from bench.harness.compare import compare
from bench.harness.errors import Refusal
from bench.harness.kernel_suite import KERNEL_BENCH, with_share
from bench.harness.pages import Pages, folder_for, write_record
from bench.harness.record import Cell, Record, read_record
from bench.harness.suite_file import ROOT
from bench.harness.workers import Task

STEP = Cell("step", "M", "12bit", {"sequences": 1}, "ms").measured([9.9, 10, 10.1])
GPU = dict.fromkeys(("uuid", "power_limit", "driver", "cuda", "cublaslt"), "?")
CPU = dict.fromkeys(
    ("model", "vendor", "cores", "threads", "usable_threads", "numa_nodes"), 1
)


def record(*cells, gpu="NVIDIA A10", release="0.1.0"):
    card = GPU | {"name": gpu, "capability": 86, "memory_bytes": 24 << 30}
    opening = [
        "gpu",
        "engine",
        "engine.toml",
        "Method",
        "noon",
        1,
        release,
        "abc",
        "mma",
    ]
    return Record(*opening, card, CPU, {}, {"M": True}, list(cells))


def regressions(old, new):
    return compare(record(old), record(new), 0.05)[1]


class Comparing(unittest.TestCase):
    def test_only_a_change_beyond_the_noise_is_a_regression(self):
        self.assertEqual(regressions(STEP, STEP.measured([10.9, 11, 11.1])), 1)
        self.assertEqual(regressions(STEP, STEP.measured([10.3, 10.4, 10.5])), 0)
        self.assertEqual(regressions(STEP, STEP.measured([9, 11, 13])), 0)
        self.assertEqual(regressions(STEP, STEP.measured([5, 5, 5])), 0)

    def test_a_cell_that_stops_working_is_one_and_a_slower_peer_is_not(self):
        self.assertEqual(regressions(STEP, STEP.missed("out_of_memory", "")), 1)
        self.assertEqual(regressions(STEP, STEP.missed("peer_missing", "")), 0)
        peer = replace(STEP, peer=True)
        self.assertEqual(regressions(peer, peer.measured([20, 20])), 0)
        self.assertEqual(compare(record(STEP), record(), 0.05)[1], 1)

    def test_memory_has_no_noise(self):
        self.assertEqual(regressions(STEP.measured([10]), STEP.measured([10.1])), 1)

    def test_records_of_two_kinds_of_gpu_are_refused(self):
        with self.assertRaisesRegex(Refusal, "NVIDIA A10 and NVIDIA A100"):
            compare(record(STEP), record(STEP, gpu="NVIDIA A100"), 0.05)


class Figures(unittest.TestCase):
    def test_a_reason_names_no_folder(self):
        cell = STEP.missed("failed", "q/k/v: cannot open /home/some one/lib/a.so: gone")
        self.assertEqual(cell.reason, "q/k/v: cannot open a.so: gone")

    def test_the_median_and_its_spread(self):
        cell = STEP.measured([float(value) for value in range(11, 0, -1)])
        self.assertEqual(
            (cell.p10, cell.median, cell.p90, cell.samples), (2, 6, 10, 11)
        )

    def test_a_share_is_of_the_ceiling_that_binds(self):
        answer = {"samples": [10, 10], "weight_bytes": 4_000_000}
        for flops, share in ((10**8, 0.5), (8 * 10**8, 0.8)):
            task = Task(STEP, KERNEL_BENCH, {}, flops=flops, bytes=1_000_000)
            cell = with_share(task, answer, 1000, 100)
            self.assertAlmostEqual(cell.figures["share"], share)

    def test_machine_code_is_compared_variant_by_variant(self):
        def listing(name, *last_words):
            return "".join(
                f"Function : _ZN4glyd{len(name)}{name}ILi{size}EEEv\n"
                f"MOV R1 /* 0x{1:016x} */\n /* 0x{word:016x} */\n"
                for size, word in enumerate(last_words)
            )

        own = name_control.parse_listing(listing("StepAttention", 5, 6), None)
        text = listing("cutlass_StepAttention", 5, 7)
        (cell,) = name_control.compare_code(
            own, name_control.parse_listing(text, "cutlass_")
        )
        self.assertEqual((cell.figures["differing"], cell.figures["variants"]), (1, 2))
        unrenamed = name_control.parse_listing(
            listing("StepAttention", 5, 6), "cutlass_"
        )
        self.assertEqual(name_control.compare_code(own, unrenamed)[0].status, "failed")

    def test_every_kernel_that_the_control_compares_is_renamed(self):
        code = "".join(p.read_text() for p in (ROOT / "kernels").rglob("*.cu*"))
        kernels = re.findall(r"__global__[^;]*?\b(\w+(?:Product|Attention))\(", code)
        listed = (ROOT / "bench/kernels/CMakeLists.txt").read_text()
        renamed = re.search(r"set\(names ([^)]*)\)", listed)[1].split()
        self.assertEqual(set(kernels), set(renamed))


class Publishing(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_the_committed_pages_are_what_the_records_give(self):
        self.assertEqual(list(Pages(ROOT).stale()), [], "run tools/bench pages")

    def test_a_record_comes_back_whole(self):
        written = record(STEP.beside(error=0), Cell("verify", "M", "all", log="é\n"))
        path = write_record(written, self.root)
        self.assertEqual(read_record(path), written)
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
        self.assertEqual(read_record(path), written)
        for text in ("", "[]", '{"format": 1}', '{"format": 2}'):
            path.write_text(text)
            with self.assertRaisesRegex(Refusal, "engine.json"):
                read_record(path)

    def test_an_owners_card_gets_a_row_from_its_last_release(self):
        baseline = replace(STEP, contender="bf16+cublaslt").measured([16, 16])
        failed = Cell("verify", "M", "all", log="FAILED").missed(
            "wrong_result", "a bit"
        )
        for release in ("0.10.0", "0.9.0"):
            new = record(STEP, baseline, failed, release=release)
            write_record(new, self.root / folder_for(new))
        page = self.root / "README.md"
        blocks = [
            f'<!-- generated {{"table": "{name}"}} -->\nold\n<!-- end -->\n'
            for name in ("gpus", "figures")
        ]
        page.write_text("Before\n" + "Between\n".join(blocks))
        text = Pages(self.root).stale()[page]
        self.assertRegex(text, r"(?s)^Before\n.*\nBetween\n.*\| \[0\.10\.0\]")
        self.assertNotIn("0.9.0", text)
        self.assertIn("| not run → not run | 16.00 → 10.00 (−37.5%) |", text)
        self.assertRegex(
            text,
            r"NVIDIA A10 \| Ampere, 8.6 .*wrong result.*synthetic weights.*0\.10\.0",
        )
        self.assertEqual(text.count("not yet run"), len(tested_gpus.COMPILED_FOR) - 1)
        self.assertIn("| A10G |", text)
        self.assertNotIn("old", text)

    def test_a_release_stands_against_the_one_before_with_its_regressions(self):
        small = replace(STEP, contender="smallest")
        peer = replace(STEP, contender="llama.cpp bf16", peer=True)
        slow = [11.9, 12, 12.1]
        newest = [STEP.measured([8, 8]), small.measured(slow), peer.measured(slow)]
        records = [
            ("a", record(STEP.measured([99, 99]), release="0.1.0")),
            ("b", record(STEP, small, peer, release="0.2.0")),
            ("c", record(*newest, release="0.3.0")),
            ("d", record(STEP, gpu="NVIDIA A100", release="0.3.0")),
        ]
        faster, slower = tested_gpus.releases(records).splitlines()[2:]
        self.assertRegex(faster, r"`12bit`.* 10.00 → 8.000 \(−20.0%\).*b/.* → .*c/")
        self.assertRegex(slower, r"`smallest`.* 10.00 → 12.00 \(\+20.0%\)")
        (only,) = tested_gpus.regressions(records).splitlines()[2:]
        self.assertRegex(only, r"smallest \| Decode step.* 10.00 → 12.00")

    def test_the_chart_scales_its_bars_and_names_what_has_none(self):
        peer = replace(STEP, contender="llama.cpp bf16").measured([20, 20])
        lossy = Cell("step", "M", "llama.cpp Q8_0", status="peer_missing")
        picture = ElementTree.fromstring(chart(record(STEP, peer, lossy), ["M"]))
        lengths = [float(bar.get("width")) for bar in picture.findall("{*}rect")[1:]]
        self.assertEqual(lengths, [0, 0, 0, LONGEST / 2, LONGEST, 0, 0, 0, 0])
        self.assertLessEqual(
            {"synthetic weights", "10.00", "20.00", "peer missing", "not run"},
            set(picture.itertext()),
        )
