"""Everything that is generated from the committed records.

In a page, what stands between `<!-- generated {JSON} -->` and `<!-- end -->` is rewritten. The JSON
names a `table` of tested_gpus.py, a `chart`, or the `case` to show from a `record`. Its other keys
choose among the cells, and a list gives several values.
"""

import json
import re
from pathlib import Path
from typing import Any

from . import tested_gpus
from .chart import chart
from .errors import Refusal
from .record import Record, read_record
from .report import files_from, slug
from .suite_file import require_among
from .tables import grid

RECORDS = Path("bench/records")
BLOCK = re.compile(r"(<!-- generated (\{.*?\}) -->\n).*?(?=<!-- end -->)", re.DOTALL)


def folder_for(record: Record) -> Path:
    return RECORDS / record.release / slug(record.device)


def write_record(record: Record, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{record.suite}.json"
    path.write_text(record.text(), encoding="utf-8")
    for name, text in files_from(record).items():
        (folder / name).write_text(text, encoding="utf-8")
    return path


class Pages:
    def __init__(self, root: Path) -> None:
        self.root = root
        paths = sorted((root / RECORDS).glob("*/*/*.json"))
        self.records = sorted(
            ((path.parent.relative_to(root), read_record(path)) for path in paths),
            key=lambda each: [int(part) for part in each[1].release.split(".")],
        )
        self.latest = {f"{f.name}/{r.suite}": (f, r) for f, r in self.records}
        self.files: dict[Path, str] = {}

    def block(self, order: dict[str, Any]) -> str:
        if name := order.get("table"):
            linked = [(f"../{folder}", record) for folder, record in self.records]
            return tested_gpus.TABLES[name](linked)
        name = order.pop("record")
        require_among(name, self.latest, "the record")
        folder, record = self.latest[name]
        if path := order.get("chart"):
            self.files[self.root / path] = chart(record, order["models"])
            return f"[![Glyd beside llama.cpp]({path})]({folder}/{record.suite}.md)\n"
        wanted = {k: v if isinstance(v, list) else [v] for k, v in order.items()}
        cells = [
            cell
            for cell in record.cells
            if all((vars(cell) | cell.sizes).get(k) in v for k, v in wanted.items())
        ]
        if not cells:
            raise Refusal(f"the record {name} has no cell with {order}")
        return grid(cells, spread=False)

    def stale(self) -> dict[Path, str]:
        """The files that differ from what the records give, with their right text."""
        for folder, record in self.records:
            for name, text in files_from(record).items():
                self.files[self.root / folder / name] = text
        for page in [self.root / "README.md", *sorted(self.root.glob("docs/**/*.md"))]:
            self.files[page] = BLOCK.sub(
                lambda found: f"{found[1]}\n{self.block(json.loads(found[2]))}\n",
                page.read_text(encoding="utf-8"),
            )
        return {
            path: text
            for path, text in self.files.items()
            if not path.exists() or path.read_text(encoding="utf-8") != text
        }
