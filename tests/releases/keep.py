"""Fills a release's folder from the working tree, which is at that release. It may be run again.

Usage: python3 -m tests.releases.keep VERSION
"""

import hashlib
import re
import shutil
import sys
from pathlib import Path

from tests.docs.pages import ROOT, Block, Page

COPIED = ["include/glyd.h", "bindings/c/*.[ch]"]
LANGUAGES = {"c", "cpp", "rust", "go", "csharp", "xml"}
WINDOWS_ONLY = Path("bindings/c/message_loop.c")
MARKS = {"pkg-config", "find_package", "cmake"}

# What the release wrote, and the models without which its saved sequences cannot be opened.
PINNED = [
    "tests/data/packed/format*/**/*",
    "tests/data/**/*.glydseq",
    "tests/data/**/*.glydchat",
    "tests/data/sequences/*/*.json",
    "tests/data/chat_model/config.json",
    "tests/data/chat_model/tokenizer.json",
    "tests/data/chat_model/*.safetensors",
    "tests/data/models/*/config.json",
    "tests/data/models/*/*.safetensors",
    "tests/releases/{version}/records/*.json",
    "tests/releases/{version}/kept/**/*",
]


def files(patterns: list[str]) -> list[Path]:
    found = {path for pattern in patterns for path in ROOT.glob(pattern)}
    return sorted(path.relative_to(ROOT) for path in found if path.is_file())


def is_sample(block: Block) -> bool:
    language, _, kind = block.fence.partition(" ")
    return language in LANGUAGES or kind in ("tested", "crates") or block.mark in MARKS


def samples(version: str) -> str:
    text = f"# The samples of release {version}'s manual\n"
    for path in files(["README.md", "docs/*.md"]):
        for block in filter(is_sample, Page(ROOT / path).blocks()):
            mark = f"<!-- {block.mark} -->\n" if block.mark else ""
            text += f"\n## {block.place}\n\n{mark}```{block.fence}\n{block.text}```\n"
    return text


def keep_sources(version: str, kept: Path) -> None:
    shutil.rmtree(kept, ignore_errors=True)
    for path in set(files(COPIED)) - {WINDOWS_ONLY}:
        (kept / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / path, kept / path)
    (kept / "samples.md").write_text(samples(version), encoding="utf-8")
    (kept / ".clang-format").write_text("DisableFormat: true\nSortIncludes: Never\n")


def keep_records(version: str, records: Path) -> None:
    """The smallest of each suite, since later releases thin out bench/records."""
    records.mkdir(exist_ok=True)
    published = ROOT.glob(f"bench/records/{version}/*/*.json")
    for path in sorted(published, key=lambda path: (-path.stat().st_size, path)):
        shutil.copyfile(path, records / path.name)


def pin(version: str, sums: Path) -> None:
    others = set(sums.parent.parent.glob(f"*/{sums.name}")) - {sums}
    pinned = {line for other in others for line in other.read_text().splitlines(True)}
    lines = [
        f"{hashlib.sha256((ROOT / path).read_bytes()).hexdigest()}  {path}\n"
        for path in files([pattern.format(version=version) for pattern in PINNED])
    ]
    sums.write_text("".join(line for line in lines if line not in pinned))


def keep(version: str) -> None:
    project = (ROOT / "CMakeLists.txt").read_text()
    today = re.findall(r"project\(glyd VERSION (\S+)", project)[0]
    if version != today:
        sys.exit(f"The working tree is at {today}, so it cannot stand for {version}.")
    folder = ROOT / "tests/releases" / version
    keep_sources(version, folder / "kept")
    keep_records(version, folder / "records")
    pin(version, folder / "SHA256SUMS")


if __name__ == "__main__":
    keep(sys.argv[1])
