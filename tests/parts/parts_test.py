"""The end of tools/test, with real runs of ctest, GoogleTest and unittest that skip."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

PARTS = Path(__file__).resolve().with_name("parts.sh")

GOOGLETEST = """
#include <gtest/gtest.h>
void NeedGpu() { GTEST_SKIP() << "there is no GPU"; }
TEST(A, Passes) {}
TEST(A, SkipsTwice) { NeedGpu(); NeedGpu(); }
TEST(B, Skips) { NeedGpu(); }
TEST(C, Skips) { NeedGpu(); }
struct D : testing::TestWithParam<int> {};
TEST_P(D, Skips) { NeedGpu(); }
INSTANTIATE_TEST_SUITE_P(Each, D, testing::Values(1, 2));
TEST(E, Skips) { GTEST_SKIP(); }
"""

UNITTEST = """
import unittest
class Peers(unittest.TestCase):
    def test_passes(self): pass
    @unittest.skip("there is no data")
    def test_skips(self): pass
    def test_skips_in_part(self):
        for name in "ab":
            with self.subTest(name): self.skipTest("it isn't installed")
unittest.main(verbosity=2)
"""

CTEST = """
add_test(gtest ./skipping)
add_test(python python3 skipping.py)
add_test(script.data sh -c "echo Skipped: there is no data; exit 77")
set_tests_properties(script.data PROPERTIES SKIP_RETURN_CODE 77)
add_test(passing true)
"""


class PartsTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (cls.folder / "skipping.cc").write_text(GOOGLETEST)
        (cls.folder / "skipping.py").write_text(UNITTEST)
        (cls.folder / "CTestTestfile.cmake").write_text(CTEST)
        line = "c++ skipping.cc -o skipping $(pkg-config --cflags --libs gtest_main)"
        subprocess.run(line, shell=True, cwd=cls.folder, check=True)

    def run_parts(self, script, status=0):
        script = f'source "$0"; start_parts logs\n{script}\nend_parts'
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script, PARTS],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"]},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout

    def ending(self, script, status=0):
        return self.run_parts(script, status).rpartition(" s\n")[2].splitlines()

    def test_skips_are_counted_by_reason_over_all_parts(self):
        script = """
            cannot_test 'the app' 'there is no data'
            ctest_part . --verbose
            part 'the harness' python3 skipping.py"""
        self.assertEqual(
            self.ending(script),
            [
                "SKIPPED:",
                "    5  there is no GPU",
                "         in ctest (D, A, B and 1 more)",
                "    4  there is no data",
                "         in ctest (Peers, script.data); the app; the harness (Peers)",
                "    4  it isn't installed",
                "         in ctest (Peers); the harness (Peers)",
                "    1  no reason is given",
                "         in ctest (E)",
            ],
        )

    def test_brief_output_from_windows_names_the_file(self):
        script = r"""part wine sh -c "./skipping --gtest_brief=1 --gtest_filter='*D.*' | sed 's/$/\r/'" """
        self.assertEqual(
            self.ending(script),
            ["SKIPPED:", "    2  there is no GPU", "         in wine (skipping)"],
        )

    def test_only_the_tests_chosen_this_time_count(self):
        self.run_parts("ctest_part .; part other python3 skipping.py")
        for arguments in ("-R passing", "--show-only"):
            with self.subTest(arguments):
                ending = self.ending(f"ctest_part . {arguments}")
                self.assertEqual(ending, ["Nothing was skipped."])

    def test_failures_come_last_and_fail_the_run(self):
        script = """
            CI=true cannot_test 'the app' 'there is no GTK'
            ctest_part . -R absent --no-tests=error
            part bad sh -c 'echo SKIPPED: there is no Go >&2; exit 3'
            part good true"""
        self.assertEqual(
            self.ending(script, status=1),
            [
                "SKIPPED:",
                "    1  there is no Go",
                "         in bad",
                "FAILED: the app: there is no GTK",
                "FAILED: ctest",
                "FAILED: bad",
            ],
        )

    def test_a_part_is_shown_whole_and_its_daemon_is_not_waited_for(self):
        script = """
            mkfifo release
            part first sh -c 'seq 50000; cat release > /dev/null &'
            echo > release"""
        lines = self.run_parts(script).splitlines()
        self.assertEqual(lines[:-2], ["== first", *map(str, range(1, 50001))])


if __name__ == "__main__":
    unittest.main()
