"""Holds the runners' outputs to the expectations in cases.txt, and to one another.

Usage: compare.py OUTPUT...
"""

import difflib
import re
import sys
from pathlib import Path


def by_case(text: str) -> dict[str, str]:
    parts = re.split(r"^case (.*)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def unmet(commands: str, output: str) -> str | None:
    """The first of a case's expectations that its output does not meet."""
    expectations: list[str] = re.findall(r"^> (.*)", commands, flags=re.MULTILINE)
    if not expectations:
        return "at least one expectation"
    pattern = ""
    for expectation in expectations:
        pattern += rf"(?:(?!error ).*\n)*?(?:{expectation})\n"
        if not re.match(pattern, output):
            return expectation
    whole = re.fullmatch(pattern + r"(?:(?!error ).*\n)*", output)
    return None if whole else "no further error"


def main() -> None:
    cases = by_case(Path(__file__).with_name("cases.txt").read_text(encoding="utf-8"))
    paths = [Path(name) for name in sys.argv[1:]]
    reference = paths[0].read_text(encoding="utf-8")
    problems: list[str] = []
    for path in paths:
        text = path.read_text(encoding="utf-8")
        outputs = by_case(text)
        for name, commands in cases.items():
            output = outputs.get(name, "")
            if expectation := unmet(commands, output):
                problems.append(
                    f"{path.stem}, {name}: expected {expectation}, in\n{output}"
                )
        problems += difflib.unified_diff(
            reference.split("\n"),
            text.split("\n"),
            paths[0].stem,
            path.stem,
            lineterm="",
        )
    if problems:
        sys.exit("\n".join(problems))
    print(
        f"{len(cases)} cases as expected, and alike in", *(path.stem for path in paths)
    )


if __name__ == "__main__":
    main()
