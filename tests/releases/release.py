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
    def kept(self) -> Path:
        return self.folder / "kept"

    def table(self, name: str) -> dict[str, Any]:
        return tomllib.loads((self.folder / f"{name}.toml").read_text("utf-8"))

    def samples(self) -> list[Block]:
        return list(Page(self.kept / "samples.md").blocks())


RELEASES = [Release(folder) for folder in sorted(HERE.glob("[0-9]*"))]
assert RELEASES, f"{HERE} has no release"


class ReleaseTest(CheckoutTest):
    maxDiff = None

    def checkout_of(self, release: Release) -> Path:
        """It also has the release's input files, a small model as `tiny`, and the scripts."""
        folder = self.new_checkout(release.kept)
        (folder / "docs").unlink()
        for name, text in release.table("commands")["files"].items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        (folder / "tiny").symlink_to(ROOT / "tests/data/chat_model")
        (folder / "suites").symlink_to(release.kept / "bench/suites")
        for name in ("bench", "tests", "tools"):
            (folder / name).symlink_to(ROOT / name)
        return folder

    def compile(self, source: Path, folder: Path) -> None:
        """Makes a program of the source's name, from the release's header and today's library."""
        self.succeeds(
            f"""cc -std=c99 -Wall -Wextra -Werror {shlex.quote(str(source))} -o {source.stem} \\
                   -Iinclude -Lbuild -lglyd -Wl,-rpath,"$PWD/build" """,
            folder,
        )

    def install(self, folder: Path) -> None:
        self.succeeds('cmake --install build --prefix "$PWD/prefix"', folder)
