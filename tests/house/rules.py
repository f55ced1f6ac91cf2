"""Finds where a source tree breaks the rules of docs/internals/architecture.md."""

import graphlib
import itertools
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

# What each top-level folder may include besides itself. The tools borrow some plumbing, and reach
# models through glyd.h alone.
BELOW: dict[str, tuple[str, ...]] = {
    "include": (),
    "bindings": ("include/",),
    "kernels": ("include/",),
    "graphs": ("include/", "kernels/"),
    "core": ("include/", "kernels/", "graphs/"),
    "tools": ("include/", "kernels/base/", "core/base/", "core/files/"),
    "bench": ("include/", "bindings/", "kernels/", "graphs/", "core/", "tools/"),
}
LAYERS = tuple(BELOW)

STATUS_HEADER = "kernels/base/status.h"
ABSEIL_CODES = (
    "Aborted|AlreadyExists|Cancelled|DataLoss|DeadlineExceeded|FailedPrecondition|Internal"
    "|InvalidArgument|NotFound|OutOfRange|PermissionDenied|ResourceExhausted|Unauthenticated"
    "|Unavailable|Unimplemented|Unknown"
)
# Glyd's own codes have these three names too.
SHARED_CODES = "Cancelled|NotFound|Unavailable"
ABSEIL_NAME = re.compile(
    rf"\b(?:(?:{ABSEIL_CODES})Error|absl::(?:Is(?:{ABSEIL_CODES})|StatusCode|ErrnoToStatus)"
    rf"|Code::k(?:{ABSEIL_CODES})|k(?!{SHARED_CODES}|Unknown)(?:{ABSEIL_CODES}))\b"
)
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
SUFFIXES = {".c", ".cc", ".cu", ".cuh", ".h", ".hpp", ".inc"}


@dataclass(frozen=True)
class Include:
    source: str
    header: str

    def __str__(self) -> str:
        return f"{self.source} includes {self.header}"


def sources(root: Path, folders: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Each source's path below `root`, and its text."""
    for folder in folders:
        for path in sorted((root / folder).rglob("*")):
            if path.suffix in SUFFIXES and path.is_file():
                yield path.relative_to(root).as_posix(), path.read_text("utf-8")


def includes(root: Path) -> Iterator[Include]:
    """Those of the tree's own headers, found where the compiler looks for them."""
    for source, text in sources(root, LAYERS):
        for name in INCLUDE.findall(text):
            for folder in (posixpath.dirname(source), "", "include"):
                header = posixpath.normpath(posixpath.join(folder, name))
                if (root / header).is_file():
                    yield Include(source, header)
                    break


def parting_folders(include: Include) -> tuple[str, str]:
    """The two folders at which the paths part, so a folder answers for its subfolders too."""
    source = PurePosixPath(include.source).parent.parts
    header = PurePosixPath(include.header).parent.parts
    depth = len(posixpath.commonprefix([source, header])) + 1
    return "/".join(source[:depth]), "/".join(header[:depth])


def cycles(root: Path) -> list[str]:
    """Each cycle of folders, with an include for each of its steps."""
    graph: dict[str, dict[str, Include]] = {}
    for include in includes(root):
        source, header = parting_folders(include)
        if source != header:
            graph.setdefault(source, {}).setdefault(header, include)
    found: list[str] = []
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return found
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            steps = [str(graph[a].pop(b)) for a, b in itertools.pairwise(cycle)]
            found.append("; ".join(sorted(steps)))


def is_allowed(include: Include) -> bool:
    layer = include.source.split("/")[0]
    return include.header.startswith((f"{layer}/", *BELOW[layer]))


def includes_against_the_layers(root: Path) -> list[str]:
    return [str(include) for include in includes(root) if not is_allowed(include)]


def abseil_status_names(root: Path) -> list[str]:
    return [
        f"{source} uses {name}"
        for source, text in sources(root, (*LAYERS, "tests"))
        if source != STATUS_HEADER
        for name in ABSEIL_NAME.findall(text)
    ]
