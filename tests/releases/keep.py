"""Starts a release's folder from the working tree, which is at that release.

Usage: python3 -m tests.releases.keep VERSION
"""

import hashlib
import shutil
import sys
from pathlib import Path

from tests.docs.pages import ROOT, Block, Page

COPIED = ["include/glyd.h", "bindings/c/*.[ch]", "bench/suites/verify.toml"]
# Each file's place in kept/, which is the same for every release so that one check serves all.
COPIED_AS = {
    "bench/bindings/rust/src/main.rs": "bindings/rust/glyd/examples/speed.rs",
    "bench/bindings/go/main.go": "bindings/go/examples/speed/main.go",
    "bench/bindings/csharp/Program.cs": "bindings/csharp/Speed/Program.cs",
    "tests/bindings/tools_template.jinja": "bindings/conformance/tools_template.jinja",
}
FENCES = {"c", "rust", "toml crates", "go", "csharp", "xml"}
MARKS = {"pkg-config", "find_package", "cmake"}

# What the release wrote, and the models without which its saved sequences cannot be opened.
PINNED = [
    "tests/data/packed/format*/**/*",
    "tests/data/**/*.glydseq",
    "tests/data/chat_model/config.json",
    "tests/data/chat_model/tokenizer.json",
    "tests/data/chat_model/*.safetensors",
    "tests/data/models/*/config.json",
    "tests/data/models/*/*.safetensors",
    "bench/records/{version}/*/*.json",
    "tests/releases/{version}/*.glydseq",
    "tests/releases/{version}/kept/**/*",
]


def files(patterns: list[str]) -> list[Path]:
    found = {path for pattern in patterns for path in ROOT.glob(pattern)}
    return sorted(path.relative_to(ROOT) for path in found if path.is_file())


def is_sample(block: Block) -> bool:
    return block.fence in FENCES or block.mark in MARKS or "tested" in block.fence


def samples(version: str) -> str:
    text = f"# The samples of release {version}'s manual\n"
    for path in files(["README.md", "docs/*.md"]):
        for block in filter(is_sample, Page(ROOT / path).blocks()):
            mark = f"<!-- {block.mark} -->\n" if block.mark else ""
            text += f"\n## {block.place}\n\n{mark}```{block.fence}\n{block.text}```\n"
    return text


def keep(version: str) -> None:
    folder = ROOT / "tests/releases" / version
    kept = folder / "kept"
    kept.mkdir(parents=True)  # it fails for a release that is kept already
    for path in files([*COPIED, *COPIED_AS]):
        copy = kept / COPIED_AS.get(str(path), path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / path, copy)
    (kept / "samples.md").write_text(samples(version), encoding="utf-8")
    (kept / ".clang-format").write_text("DisableFormat: true\nSortIncludes: Never\n")
    (folder / "SHA256SUMS").write_text(
        "".join(
            f"{hashlib.sha256((ROOT / path).read_bytes()).hexdigest()}  {path}\n"
            for path in files([pattern.format(version=version) for pattern in PINNED])
        )
    )


if __name__ == "__main__":
    keep(sys.argv[1])
