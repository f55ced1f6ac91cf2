"""Runs speed programs on a tiny model, and holds their tokens to one another.

Usage: compare_speed.py MODEL PROGRAM...
"""

import json
import subprocess
import sys
from pathlib import Path

TOKENS = 16
REPLIES = 3


def token_sum(program: str, model: str) -> int:
    command = [program, model, "cpu", str(TOKENS), str(REPLIES)]
    result = json.loads(subprocess.check_output(command, env={}, timeout=60))
    samples = result["samples"]
    if len(samples) != REPLIES or min(samples) <= 0 or result["graph_launches"] != 0:
        sys.exit(f"{program} gave {result}")
    return int(result["token_sum"])


def main() -> None:
    model, *programs = sys.argv[1:]
    sums = {Path(program).name: token_sum(program, model) for program in programs}
    print("The sums of tokens:", sums)
    if len(set(sums.values())) != 1 or 0 in sums.values():
        sys.exit("They should be equal, and not 0.")


if __name__ == "__main__":
    main()
