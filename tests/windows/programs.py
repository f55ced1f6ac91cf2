"""Starts the programs of both builds. Those for Windows need `use_wine` to have been called."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.server.serving import PATIENCE, environment

WINDOWS_BIN = Path(os.environ["GLYD_WINDOWS_BIN"]).resolve()
WINDOWS = ("wine", str(WINDOWS_BIN / "glyd.exe"))
LINUX = (str(Path(os.environ["GLYD_BUILD"]).resolve() / "glyd"),)

Word = str | Path


def windows_name(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def call(
    *words: Word, stdin: bytes = b"", cwd: Path | None = None, **variables: str
) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        words,
        input=stdin,
        cwd=cwd,
        env=environment(**variables),
        capture_output=True,
        timeout=PATIENCE,
        check=False,
    )


def output(
    *words: Word, stdin: bytes = b"", cwd: Path | None = None, **variables: str
) -> bytes:
    result = call(*words, stdin=stdin, cwd=cwd, **variables)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


def is_running(program: Path) -> bool:
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if file.read_bytes().startswith(windows_name(program).encode()):
                return True
    return False


@contextmanager
def wine_running() -> Iterator[None]:
    """Otherwise each call would start Wine's services, and they would hold its pipes open."""
    with subprocess.Popen(
        ["wine", "cmd"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as shell:
        assert shell.stdout
        shell.stdout.read(1)
        yield


class Console:
    """A program in a pseudo-terminal, of which Wine makes a console."""

    def __init__(self, *words: Word) -> None:
        self.terminal, other_end = pty.openpty()
        size = struct.pack("4H", 50, 250, 0, 0)
        fcntl.ioctl(other_end, termios.TIOCSWINSZ, size)
        settings = termios.tcgetattr(other_end)
        settings[6][termios.VSUSP] = 0  # so that Ctrl-Z is a key, as on Windows
        termios.tcsetattr(other_end, termios.TCSANOW, settings)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *words],
            stdin=other_end,
            stdout=other_end,
            stderr=other_end,
            env=environment(),
        )
        os.close(other_end)
        self.unread = b""

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)

    def is_read(self) -> bool:
        """Until the program's first read, Wine leaves the terminal to edit lines itself."""
        return not termios.tcgetattr(self.terminal)[3] & termios.ICANON

    def type(self, keys: str) -> None:
        left = keys.encode()
        while left:
            readable, writable, _ = select.select([self.terminal], [self.terminal], [])
            if readable:
                self.unread += os.read(self.terminal, 1 << 16)
            elif writable:
                left = left[os.write(self.terminal, left[:256]) :]

    def expect(self, pattern: str) -> re.Match[str]:
        """Wine may draw a space by moving the cursor, and puts other escapes anywhere."""
        deadline = time.monotonic() + PATIENCE
        while True:
            shown = self.unread.decode(errors="surrogateescape")
            shown = re.sub(r"\x1b\[(\d*)C", lambda m: " " * int(m[1] or 1), shown)
            shown = re.sub(r"\x1b\[[?\d;]*[A-Za-z]", "", shown)
            if found := re.search(pattern, shown):
                self.unread = shown[found.end() :].encode(errors="surrogateescape")
                return found
            assert time.monotonic() < deadline, f"no {pattern!r} in {shown!r}"
            if select.select([self.terminal], [], [], 1)[0]:
                self.unread += os.read(self.terminal, 1 << 16)
