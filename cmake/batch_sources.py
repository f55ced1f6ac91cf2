"""Sorts C++ sources into batches that can each be compiled as one file, and prints one a line.

A file's private names are those that start a line in its anonymous namespaces. Two files share a
batch only if neither mentions a private name of the other, so no name clashes or changes meaning.
"""

import functools
import re
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
NOT_CODE = re.compile(
    r'R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|\'\\?.\'|//[^\n]*', re.DOTALL
)
ANONYMOUS = re.compile(
    r"^namespace \{$(.*?)^\}  // namespace$", re.DOTALL | re.MULTILINE
)
DECLARED = re.compile(
    r"^(?:template <.*> )?(?:(?:class|struct|union|enum class|enum|namespace|concept) (\w+)"
    r"|(?!using |template )[\w\[][^=({\n]*?[ *&](\w+)(?:\[.*\])?(?:\(| =|\{|;)"
    r"|using (\w+) =|(\w+)\()",
    re.MULTILINE,
)
ALIAS = re.compile(r"^(?:using|namespace) (\w+) = .*", re.MULTILINE)
# What these do lasts into the files that follow.
LASTING = re.compile(r"^(?:#(?:define|pragma)|using namespace) ", re.MULTILINE)


@functools.cache
def headers(path: Path) -> frozenset[Path]:
    named = re.findall(r'^#include "(.*)"', path.read_text("utf-8"), re.MULTILINE)
    direct = [ROOT / name for name in named if (ROOT / name).is_file()]
    return frozenset(direct).union(*map(headers, direct))


def declared(text: str) -> set[str]:
    names = {"".join(groups) for groups in DECLARED.findall(NOT_CODE.sub("", text))}
    return {name for name in names if not name.isupper()}


@dataclass
class Source:
    path: Path
    private: set[str]
    mentioned: set[str]
    included: set[str]
    aliases: set[tuple[str, str]]
    alone: bool

    def disturbs(self, other: "Source") -> bool:
        repeated = {name for name, _ in self.aliases & other.aliases}
        seen = other.mentioned | (other.included - self.included)
        return self.alone or bool((self.private - repeated) & seen)


def read(path: Path) -> Source:
    text = path.read_text("utf-8")
    return Source(
        path,
        private=declared("\n".join(ANONYMOUS.findall(text))),
        mentioned=set(re.findall(r"(?<![\w.])(?<!->)\w+", NOT_CODE.sub("", text))),
        included=declared(
            "\n".join(header.read_text("utf-8") for header in headers(path))
        ),
        aliases={(match[1], match[0]) for match in ALIAS.finditer(text)},
        alone=bool(LASTING.search(text)),
    )


def main() -> None:
    batches: list[list[Source]] = []
    for source in map(read, map(Path, sys.argv[1:])):
        for batch in batches:
            if not any(
                source.disturbs(other) or other.disturbs(source) for other in batch
            ):
                batch.append(source)
                break
        else:
            batches.append([source])
    for batch in batches:
        print("|".join(str(source.path) for source in batch))


if __name__ == "__main__":
    main()
