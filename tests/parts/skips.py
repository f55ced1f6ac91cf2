"""Says which tests were skipped and why, from what the tests themselves printed.

Usage: skips.py FOLDER, which has a file of output for each part of tools/test
"""

import ast
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

NAMES_SHOWN = 3

# Lines that say whose skips follow: ctest's, GoogleTest's and unittest's.
TEST_STARTS = re.compile(
    r"\d+/\d+ Test: (.+)|\[ RUN +\] (.+)|\s*test\w* \([\w.]*?(\w+\.test\w*)\).*"
)
GOOGLETEST_SKIPS = re.compile(r".*?(\w+)\.(?:cc|h):\d+: Skipped")
UNITTEST_SKIPS = re.compile(r"""(?:.* \.\.\. )?skipped ('.*'|".*")""")
SCRIPT_SKIPS = re.compile(r"skipped: (.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Skip:
    reason: str
    suite: str  # empty for a part as a whole


def suite_of(test: str) -> str:
    """GoogleTest's names are Suite.Test, or Instances/Suite.Test/parameter."""
    suite, _, name = test.partition(".")
    return suite.rpartition("/")[2] if name and not suite.islower() else test


def read_skips(output: str) -> Iterator[Skip]:
    test = ""
    counted = False  # a test goes on after a helper's GTEST_SKIP, and may meet another
    lines = output.splitlines()
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if found := TEST_STARTS.fullmatch(line):
            test, counted = "".join(found.groups("")), False
        if found := GOOGLETEST_SKIPS.fullmatch(line):
            if not counted:
                reason = "" if following.startswith("[") else following
                yield Skip(reason or "no reason is given", suite_of(test or found[1]))
            # With GTEST_BRIEF no test is named, so each skip counts, under its file's name.
            counted = bool(test)
        elif found := UNITTEST_SKIPS.fullmatch(line):
            yield Skip(ast.literal_eval(found[1]), suite_of(test))
        elif found := SCRIPT_SKIPS.fullmatch(line):
            yield Skip(found[1], test if test.islower() else "")


def briefly(part: str, suites: Counter[str]) -> str:
    names = [name for name, _ in suites.most_common() if name]
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return f"{part} ({', '.join(names[:NAMES_SHOWN])}{more})" if names else part


def summary(folder: Path) -> str:
    reasons: dict[str, dict[str, Counter[str]]] = defaultdict(
        lambda: defaultdict(Counter)
    )
    for log in sorted(folder.iterdir()):
        for skip in read_skips(log.read_text("utf-8", "replace")):
            reasons[skip.reason][log.name][skip.suite] += 1
    counts = Counter(
        {
            reason: sum(suites.total() for suites in parts.values())
            for reason, parts in reasons.items()
        }
    )
    lines = ["SKIPPED:" if counts else "Nothing was skipped."]
    for reason, count in counts.most_common():
        places = "; ".join(briefly(*place) for place in reasons[reason].items())
        lines += [f"{count:5}  {reason}", f"         in {places}"]
    return "\n".join(lines)


if __name__ == "__main__":
    print(summary(Path(sys.argv[1])))
