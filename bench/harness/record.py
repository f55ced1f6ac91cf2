"""A record: what one run of one suite measured, and where."""

import json
import re
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from .errors import Refusal

FORMAT = 1

# The other statuses, "unsupported", "out_of_memory" and "peer_missing", are no fault of Glyd's.
FAULTS = ("wrong_result", "failed")

Sizes = dict[str, int | str]


def rounded(value: float) -> float:
    return float(f"{value:.5g}")


@dataclass(frozen=True)
class Cell:
    """One contender in one case. It has failed until something says otherwise."""

    case: str
    model: str
    contender: str
    sizes: Sizes = field(default_factory=dict)
    unit: str = ""
    peer: bool = False  # another project's code
    status: str = "failed"
    reason: str = "nothing reported on it"
    median: float | None = None
    p10: float | None = None
    p90: float | None = None
    samples: int = 0
    figures: dict[str, float] = field(default_factory=dict)
    log: str = ""

    @property
    def key(self) -> tuple[object, ...]:
        return (self.case, self.model, self.contender, *sorted(self.sizes.items()))

    def missed(self, status: str, reason: str) -> Self:
        """Records are shared, so the reason keeps no folder's name."""
        reason = re.sub(r"(?<![\w.])/(?:[^/:'\"]+/)+", "", reason)
        return replace(self, status=status, reason=reason)

    def passed(self) -> Self:
        return replace(self, status="ok", reason="")

    def spread(self, median: float, p10: float, p90: float, samples: int) -> Self:
        return replace(
            self.passed(),
            median=rounded(median),
            p10=rounded(p10),
            p90=rounded(p90),
            samples=samples,
        )

    def measured(self, samples: list[float]) -> Self:
        if len(samples) == 1:
            return self.spread(samples[0], samples[0], samples[0], 1)
        tenths = statistics.quantiles(samples, n=10, method="inclusive")
        return self.spread(tenths[4], tenths[0], tenths[8], len(samples))

    def beside(self, **figures: float) -> Self:
        added = {name: rounded(value) for name, value in figures.items()}
        return replace(self, figures=self.figures | added)


@dataclass(frozen=True)
class Record:
    profile: str
    suite: str
    suite_file: str
    method: str
    time: str
    seconds: int
    release: str
    commit: str
    path: str  # the kernels that the device gets, in words
    gpu: dict[str, Any] | None
    cpu: dict[str, Any]
    peers: dict[str, str]  # versions
    synthetic: dict[str, bool]  # by model
    cells: list[Cell]

    @property
    def device(self) -> str:
        return str(self.gpu["name"] if self.gpu else self.cpu["model"])

    def select(self, case: str, **fields: object) -> list[Cell]:
        """The cells of a case that have these values, as fields or as sizes."""
        return [
            cell
            for cell in self.cells
            if cell.case == case and fields.items() <= (vars(cell) | cell.sizes).items()
        ]

    def conditions(self) -> dict[str, object]:
        """What the pieces of one record must share."""
        return {
            "commit": self.commit,
            "profile": self.profile,
            "device": self.device,
            "GPU": self.gpu and self.gpu["uuid"],
            "method": self.method,
        }

    def joined(self, later: Self) -> Self:
        """With the later one's models in place of its own."""
        kept = [cell for cell in self.cells if cell.model not in later.synthetic]
        return replace(
            self,
            seconds=self.seconds + later.seconds,
            peers=self.peers | later.peers,
            synthetic=self.synthetic | later.synthetic,
            cells=kept + later.cells,
        )

    def text(self) -> str:
        """JSON, with a line for each cell."""
        opening: dict[str, Any] = {"format": FORMAT} | asdict(self)
        lines = ",\n".join(json.dumps(without_blanks(c)) for c in opening.pop("cells"))
        head = json.dumps(opening, indent=1).removesuffix("\n}")
        return f'{head},\n "cells": [\n{lines}\n]}}\n'


def without_blanks(cell: dict[str, Any]) -> dict[str, Any]:
    kept = ("model", "reason", "median", "p10", "p90")
    return {
        name: value
        for name, value in cell.items()
        if value or (name in kept and value is not None)
    }


def read_record(path: Path) -> Record:
    try:
        fields = json.loads(path.read_bytes())
        if (found := fields.pop("format")) != FORMAT:
            raise Refusal(f"{path} has format {found}, and this program reads {FORMAT}")
        return Record(**fields | {"cells": [Cell(**cell) for cell in fields["cells"]]})
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal(f"{path} is not a benchmark's record: {error!r}") from error


def distinct(items: Iterable[Any]) -> list[Any]:
    """In the order of first appearance."""
    return list(dict.fromkeys(items))
