"""What became worse between two records of a suite."""

from .cases import TITLES
from .errors import Refusal
from .record import Cell, Record
from .tables import cell_words, literal, size_words, table

# Of a time, unless the user gives another.
TOLERANCE = 0.05
# Memory is read once, and has no noise to speak of.
SIZE_TOLERANCE = 0.005


def verdict(old: Cell, new: Cell | None, tolerance: float) -> str | None:
    """A change is beyond the noise if it passes the tolerance and the spreads do not overlap."""
    if new is None:
        return "regression" if old.status == "ok" else None
    if old.status != "ok" or new.status != "ok":
        if old.status == new.status:
            return None
        if new.status == "peer_missing":
            return "not measured"
        return "regression" if old.status == "ok" else "another status"
    if not (old.median and old.p10 and old.p90 and new.median and new.p10 and new.p90):
        return None
    if old.samples == 1:
        tolerance = min(tolerance, SIZE_TOLERANCE)
    slower = new.median > old.median * (1 + tolerance) and new.p10 > old.p90
    faster = old.median > new.median * (1 + tolerance) and old.p10 > new.p90
    return "regression" if slower else "improvement" if faster else None


def compare(old: Record, new: Record, tolerance: float) -> tuple[str, int]:
    """A table of the changes, and the number of Glyd's regressions."""
    for what in ("suite", "profile", "device"):
        if (before := getattr(old, what)) != (after := getattr(new, what)):
            raise Refusal(f"the records differ in their {what}: {before} and {after}")
    for model, synthetic in old.synthetic.items():
        if new.synthetic.get(model, synthetic) != synthetic:
            raise Refusal(f"only one of the records has synthetic weights for {model}")
    newer = {cell.key: cell for cell in new.cells}
    rows = []
    for cell in old.cells:
        other = newer.get(cell.key)
        found = verdict(cell, other, tolerance)
        if found is None:
            continue
        # These say that the machine or another project changed, which helps to read the rest.
        if (cell.peer or cell.case == "ceiling") and found != "not measured":
            found = "a yardstick changed"
        case = [TITLES[cell.case], literal(cell.model), size_words(cell.sizes)]
        rows.append(
            [
                found,
                ", ".join(filter(None, [*case, literal(cell.contender), cell.unit])),
                cell_words(cell, spread=True),
                cell_words(other, spread=True) if other else "absent",
            ]
        )
    regressions = sum(row[0] == "regression" for row in rows)
    text = table(["", "Cell", literal(old.commit), literal(new.commit)], rows) + "\n"
    summary = (
        f"Regressions beyond the noise: {regressions} in {len(old.cells)} cells.\n"
    )
    return (text if rows else "") + summary, regressions
