#!/usr/bin/env python3
"""Decode speed with `--draft lookup` beside plain decoding, where guesses succeed and where they fail.

The two take turns, a speed is the median of its rounds, and the tokens must be the same.
"""

import argparse
import json
import statistics
import subprocess

PASSAGE = (
    "The ferry leaves the north pier at seven, and calls at three islands before noon. "
    "Passengers with bicycles board first, through the gate beside the fish market. "
    "In winter the last crossing is at four, unless the harbour master closes the channel. "
    "Tickets are sold on board, and children under twelve travel free with an adult. "
    "The cafe on the upper deck serves soup, bread and coffee until the second island. "
    "Lost property is kept for a month in the grey hut at the end of the breakwater."
)

TASKS = {
    "copying": [
        f"Original:\n{PASSAGE}\n\nExact copy:\n{PASSAGE[:16]}",
        "--temperature=0",
        "--max-tokens=96",
    ],
    # A flat distribution, so that a token's past says nothing of what follows it.
    "guesses fail": [
        f"{PASSAGE}\n\n",
        "--temperature=100",
        "--top-k=200",
        "--seed=1",
        "--max-tokens=512",
    ],
}


def reply(command: list[str]) -> tuple[list[int], float]:
    """The tokens, and the tokens a second."""
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    facts = json.loads(result.stdout)
    return facts["tokens"], (len(facts["tokens"]) - 1) / facts["decode_seconds"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--glyd", default="build/glyd")
    parser.add_argument("--rounds", type=int, default=3)
    arguments, flags = parser.parse_known_args()
    for task, settings in TASKS.items():
        command = [arguments.glyd, "run", arguments.model, "--raw", "--json"]
        command += [*flags, *settings]
        plain, drafted = [], []
        for _ in range(arguments.rounds):
            expected, speed = reply(command)
            plain.append(speed)
            tokens, speed = reply([*command, "--draft=lookup"])
            drafted.append(speed)
            if tokens != expected:
                raise SystemExit(f"{task}: the draft changed the reply")
        slow, fast = statistics.median(plain), statistics.median(drafted)
        print(
            f"{task}: {len(tokens)} tokens, {slow:.0f} tokens/s plain, "
            f"{fast:.0f} with lookup, {fast / slow:.2f}x"
        )


if __name__ == "__main__":
    main()
