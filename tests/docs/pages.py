"""Reads the links, headings and blocks of code of a Markdown page, as GitHub does."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

ROOT = Path(__file__).resolve().parents[2]
FENCED = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    place: str
    fence: str  # what follows the opening backticks
    text: str
    mark: str  # the comment on the line above, by which a test finds the block

    def commands(self) -> list[tuple[str, str]]:
        """Each command of a console's transcript, with the output that follows it."""
        return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", self.text, re.MULTILINE)


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = str(path.relative_to(ROOT))
        self.text = path.read_text(encoding="utf-8")
        self.prose = FENCED.sub("", self.text)

    def blocks(self) -> Iterator[Block]:
        for found in FENCED.finditer(self.text):
            line = self.text.count("\n", 0, found.start()) + 1
            above = self.text[: found.start()].removesuffix("\n").rpartition("\n")[2]
            mark = re.fullmatch(r"<!-- (.*) -->", above)
            place = f"{self.name}:{line}"
            yield Block(place, found[1], found[2], mark[1] if mark else "")

    def relative_links(self) -> list[str]:
        without_code = re.sub(r"`[^`]*`", "", self.prose)
        links = re.findall(r'(?:\]\(|\b(?:src|srcset|href)=")([^\s)"]+)', without_code)
        return [link for link in links if not re.match(r"[a-z]+:", link)]

    def follow(self, link: str) -> tuple[Path, str]:
        """The file that a relative link leads to, and its anchor, which may be empty."""
        name, _, anchor = unquote(link).partition("#")
        return (self.path.parent / name).resolve() if name else self.path, anchor

    def anchors(self) -> set[str]:
        prose = re.sub(r"\]\(.*?\)", "", self.prose)
        names = Counter(
            re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose, re.MULTILINE)
        )
        repeats = {f"{name}-{i}" for name in names for i in range(1, names[name])}
        return set(names) | repeats


def every_page() -> list[Page]:
    """Today's Markdown files, whether committed yet or not."""
    command = ["git", "ls-files", "-z", "-co", "--exclude-standard"]
    command += ["*.md", ":!tests/releases/*/*"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [Page(ROOT / name) for name in names if (ROOT / name).is_file()]
