"""A release's folder, and the means to try what it holds on today's build."""

import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.docs.checkout import CheckoutTest
from tests.docs.pages import ROOT, Block, Page

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Release:
    folder: Path

    @property
    def version(self) -> str:
        return self.folder.name

    @property
    def number(self) -> int:
        """10203 for 1.2.3."""
        major, minor, patch = map(int, self.version.split("."))
        return 10000 * major + 100 * minor + patch

    @property
    def kept(self) -> Path:
        return self.folder / "kept"

    @property
    def earlier(self) -> list["Release"]:
        return RELEASES[: RELEASES.index(self)]

    def table(self, name: str) -> dict[str, Any]:
        return tomllib.loads((self.folder / f"{name}.toml").read_text("utf-8"))

    def samples(self) -> list[Block]:
        return list(Page(self.kept / "samples.md").blocks())

    def new_samples(self) -> list[Block]:
        """Those whose code or commands no earlier release has."""

        def code(block: Block) -> str:
            if block.fence != "console tested":
                return block.text
            return "\n".join(command for command, _ in block.commands())

        old = {code(block) for other in self.earlier for block in other.samples()}
        return [block for block in self.samples() if code(block) not in old]


RELEASES = sorted(map(Release, HERE.glob("[0-9]*")), key=lambda release: release.number)
assert RELEASES, f"{HERE} has no release"


class ReleaseTest(CheckoutTest):
    maxDiff = None

    def checkout_of(self, release: Release) -> Path:
        """It also has the release's input files, a small model as `tiny`, and the scripts."""
        folder = self.new_checkout(release.kept)
        (folder / "docs").unlink()
        for source in [*release.earlier, release]:
            for name, text in source.table("commands")["files"].items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
        (folder / "tiny").symlink_to(ROOT / "tests/data/chat_model")
        (folder / "suites").symlink_to(release.kept / "bench/suites")
        for name in ("bench", "tests", "tools"):
            (folder / name).symlink_to(ROOT / name)
        return folder

    def with_probe(self, release: Release) -> Path:
        folder = self.checkout_of(release)
        self.compile(HERE / "probe.c", folder, f"-DRELEASE={release.number}")
        return folder

    def compile(self, source: Path, folder: Path, flags: str = "") -> None:
        """Makes a program of the source's name, from the release's header and today's library."""
        self.succeeds(
            f"""cc -std=c99 -Wall -Wextra -Werror {shlex.quote(str(source))} -o {source.stem} \\
                   {flags} -Iinclude -Lbuild -lglyd -Wl,-rpath,"$PWD/build" """,
            folder,
        )

    def install(self, folder: Path) -> None:
        self.succeeds('cmake --install build --prefix "$PWD/prefix"', folder)
