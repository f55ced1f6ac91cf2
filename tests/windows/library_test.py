"""glyd.dll and its package. tests/windows/run says where they are, and sets Wine up."""

import os
import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LINUX = Path(os.environ["GLYD_BUILD"])
WINDOWS = LINUX / "windows"
PACKAGE = Path(os.environ["GLYD_WINDOWS_BIN"]).parent
HAS_GPU_CODE = (WINDOWS / "tests/fake_driver").exists()

WINDOWS_OWN = {
    "advapi32",
    "bcrypt",
    "dbghelp",
    "kernel32",
    "msvcrt",
    "ntdll",
    "shell32",
    "user32",
    "ws2_32",
}


def run(*command, status=0):
    result = subprocess.run(
        command, cwd=ROOT, capture_output=True, text=True, timeout=120, check=False
    )
    assert result.returncode == status, (
        f"{result.returncode}: {result.stdout}{result.stderr}"
    )
    return result.stdout


def differing_launches(linux, windows):
    # Linux's trace has dots for padding.
    pairs = zip(linux.splitlines(), windows.splitlines(), strict=True)
    return [
        (ours, theirs)
        for ours, theirs in pairs
        if len(ours) != len(theirs)
        or any(a not in (b, ".") for a, b in zip(ours, theirs, strict=True))
    ]


class PackageTest(unittest.TestCase):
    def test_it_needs_only_windows_own_libraries(self):
        programs = sorted((PACKAGE / "bin").iterdir())
        self.assertEqual(
            [each.name for each in programs], ["glyd-serve.exe", "glyd.dll", "glyd.exe"]
        )
        for program in programs:
            needed = re.findall(
                r"DLL Name: (\S+)\.dll", run("llvm-objdump", "-p", program)
            )
            self.assertIn("KERNEL32", needed)
            self.assertEqual(
                {name.lower() for name in needed} - WINDOWS_OWN - {"glyd"}, set()
            )

    def test_it_exports_what_the_linux_library_does(self):
        windows = run("llvm-readobj", "--coff-exports", PACKAGE / "bin/glyd.dll")
        linux = run("nm", "--dynamic", "--defined-only", LINUX / "libglyd.so")
        self.assertEqual(
            set(re.findall(r"Name: (\w+)", windows)),
            set(re.findall(r" T (\w+)", linux)),
        )

    def test_it_has_the_header_and_the_licences(self):
        self.assertEqual(
            (PACKAGE / "include/glyd.h").read_bytes(),
            (ROOT / "include/glyd.h").read_bytes(),
        )
        licences = " ".join(
            each.name for each in (PACKAGE / "share/doc/glyd/licenses").iterdir()
        )
        for name in (
            "absl",
            "hwy",
            "pcre2",
            "utf8proc",
            "xxhash",
            "mimalloc",
            "httplib",
            "gcc-mingw",
        ):
            self.assertIn(name, licences)


class HostTest(unittest.TestCase):
    def test_freeing_the_library_or_exiting_in_mid_reply_neither_hangs_nor_crashes(
        self,
    ):
        for ending in ("free", "exit") * 3:
            host = WINDOWS / "tests/library_host.exe"
            library = PACKAGE / "bin/glyd.dll"
            printed = run(
                "wine", host, library, "tests/data/chat_model", ending, status=7
            )
            self.assertEqual(printed, "freed")


@unittest.skipUnless(HAS_GPU_CODE, "this build has no GPU code")
class GpuTest(unittest.TestCase):
    def test_the_gpu_code_is_that_of_linux(self):
        with tempfile.NamedTemporaryFile() as file:
            section = ("--output-target=binary", "--only-section=.nv_fatbin")
            run("objcopy", *section, LINUX / "libglyd.so", file.name)
            code = Path(file.name).read_bytes()
        self.assertGreater(len(code), 1 << 20)
        library = (PACKAGE / "bin/glyd.dll").read_bytes()
        # The two compilers put the fatbins in different orders.
        while code:
            size = sum(struct.unpack_from("<6xHQ", code))
            self.assertTrue(size > 0 and code[:size] in library)
            code = code[size:]

    def test_launches_have_the_same_argument_bytes_as_on_linux(self):
        linux = run(LINUX / "tests/launch_trace")
        windows = run("wine", WINDOWS / "tests/fake_driver/launch_trace.exe")
        self.assertIn("WgmmaArgs", linux)
        self.assertEqual(differing_launches(linux, windows)[:1], [])
        self.assertNotEqual(
            differing_launches(linux, windows.replace("0100", "0001")), []
        )

    def test_a_gpu_gets_a_budget(self):
        self.assertIn(
            "PASSED", run("wine", WINDOWS / "tests/fake_driver/budget_test.exe")
        )
