"""Times Glyd's tokenizer beside the tokenizers library, in processor time on one thread.

cmake --build build --target tokenizer_bench
python bench/tokenizer/compare.py build/tokenizer_bench FOLDER...
"""

import argparse
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path
from pydoc_data.topics import topics

from tokenizers import Tokenizer

SIZE = 1 << 20
# Latin, Cyrillic, Arabic, Devanagari, kana, Han, Hangul and emoji.
ALPHABETS = [0x61, 0x430, 0x627, 0x915, 0x3042, 0x4E00, 0xAC00, 0x1F600]

Timing = tuple[
    float, int
]  # seconds, and a figure that shows both sides did the same work


def texts() -> dict[str, str]:
    rng = random.Random(1)
    words = (
        "".join(chr(first + rng.randrange(20)) for _ in range(rng.randint(1, 8)))
        for first in rng.choices(ALPHABETS, k=SIZE // 8)
    )
    units = {
        "English": "".join(topics.values()),  # Python's language reference
        "eight scripts": " ".join(words),
        "one letter": "a",
        "newlines": "\n",
        "spaces": " ",
    }
    return {
        name: (unit.encode() * (SIZE // len(unit) + 1))[:SIZE].decode(errors="ignore")
        for name, unit in units.items()
    }


def time_glyd(program: Path, folder: Path, files: list[Path]) -> list[Timing]:
    lines = subprocess.check_output([program, folder, *files], text=True).splitlines()
    return [(float(seconds), int(check)) for seconds, check in map(str.split, lines)]


def time_library(folder: Path, inputs: list[str]) -> list[Timing]:
    start = time.process_time()
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    timings = [(time.process_time() - start, tokenizer.get_vocab_size())]
    for text in inputs:
        start = time.process_time()
        # The library's fastest call, which keeps no offsets.
        (encoding,) = tokenizer.encode_batch_fast([text], add_special_tokens=False)
        timings.append((time.process_time() - start, sum(encoding.ids)))
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"

    inputs = texts()
    print("| Tokenizer | Work | Glyd, ms | tokenizers, ms |\n|---|---|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in inputs]
        for file in files:
            file.write_bytes(inputs[file.name].encode())
        for folder in arguments.folders:
            rounds = [
                (
                    time_glyd(arguments.program, folder, files),
                    time_library(folder, list(inputs.values())),
                )
                for _ in range(arguments.rounds)
            ]
            for i, work in enumerate(["load", *inputs]):
                ours, theirs = (
                    min(both[side][i] for both in rounds) for side in (0, 1)
                )
                if ours[1] != theirs[1]:
                    raise SystemExit(f"{folder}: {work}: the two disagree")
                print(
                    f"| {folder.name} | {work} | {ours[0] * 1e3:.0f} | {theirs[0] * 1e3:.0f} |"
                )


if __name__ == "__main__":
    main()
