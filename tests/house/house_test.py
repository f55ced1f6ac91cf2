"""The project's folders keep to their rules, and each rule catches a tree that breaks it."""

import tempfile
import unittest
from pathlib import Path

import rules

ROOT = Path(__file__).resolve().parents[2]


class ProjectTest(unittest.TestCase):
    maxDiff = None

    def test_every_layer_is_read(self):
        seen = {include.header.split("/")[0] for include in rules.includes(ROOT)}
        self.assertEqual(seen, set(rules.LAYERS))

    def test_no_folders_include_each_other(self):
        self.assertEqual(rules.cycles(ROOT), [])

    def test_includes_run_downwards(self):
        self.assertEqual(rules.includes_against_the_layers(ROOT), [])

    def test_errors_go_by_glyds_names(self):
        self.assertEqual(rules.abseil_status_names(ROOT), [])


class MadeUpTreeTest(unittest.TestCase):
    def tree(self, files):
        root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, "utf-8")
        return root

    def including(self, *pairs):
        files = {name: "" for pair in pairs for name in pair}
        for source, header in pairs:
            files[source] += f'#include "{header}"\n'
        return self.tree(files)

    def test_a_chain_passes_and_a_ring_of_three_does_not(self):
        chain = [("core/a/1.cc", "core/b/1.h"), ("core/b/2.cc", "core/c/1.h")]
        self.assertEqual(rules.cycles(self.including(*chain)), [])
        ring = [*chain, ("core/c/2.cu", "core/a/1.h")]
        self.assertEqual(
            rules.cycles(self.including(*ring)),
            ["; ".join(f"{source} includes {header}" for source, header in ring)],
        )

    def test_a_cycle_through_a_subfolder_is_found(self):
        for back in ("core/a/2.h", "core/a/inner/2.h"):
            root = self.including(("core/a/1.h", "core/b/1.h"), ("core/b/2.h", back))
            self.assertEqual(len(rules.cycles(root)), 1)
        root = self.including(
            ("core/a/1.h", "core/a/inner/1.h"), ("core/a/inner/2.h", "core/a/2.h")
        )
        self.assertEqual(len(rules.cycles(root)), 1)

    def test_an_include_is_found_however_it_is_spelt(self):
        for line in ('#include "../../core/x.h"', "#  include <core/x.h>"):
            root = self.tree({"kernels/a/1.h": line, "core/x.h": ""})
            self.assertEqual(
                rules.includes_against_the_layers(root),
                ["kernels/a/1.h includes core/x.h"],
            )

    def test_only_includes_that_run_downwards_pass(self):
        good = [("core/1.cc", "graphs/1.h"), ("tools/1.cc", "core/files/1.h")]
        bad = [
            ("graphs/1.cc", "core/1.h"),
            ("tools/1.cc", "core/engine/1.h"),
            ("bench/1.cc", "tests/1.h"),
        ]
        self.assertEqual(
            rules.includes_against_the_layers(self.including(*good, *bad)),
            [f"{source} includes {header}" for source, header in bad],
        )

    def test_abseils_names_are_found_outside_the_status_header(self):
        ours = "errors::NotFound errors::kCancelled errors::IsNotFound absl::OkStatus()"
        theirs = ["DataLossError", "absl::IsNotFound", "absl::StatusCode", "kDataLoss"]
        text = " ".join([ours, *theirs])
        root = self.tree({rules.STATUS_HEADER: text, "tests/1.cc": text})
        self.assertEqual(
            rules.abseil_status_names(root),
            [f"tests/1.cc uses {name}" for name in theirs],
        )


if __name__ == "__main__":
    unittest.main()
