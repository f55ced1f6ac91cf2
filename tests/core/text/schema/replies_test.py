"""Checks that a model which follows no instruction still gives replies that match their schemas.

    GLYD_TEST_MODEL=FOLDER python tests/core/text/schema/replies_test.py build/libglyd.so

The model is tests/data/chat_model with a random embedding for a cut of FOLDER's byte-level tokenizer.
The judge is Python's jsonschema. Exits with 77, for "skipped", if GLYD_TEST_MODEL is not set.
"""

import json
import os
import random
import shutil
import struct
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema.validators import validator_for
from library import FINISH_END, FINISH_MAX_TOKENS, Glyd

DATA = Path(__file__).resolve().parents[3] / "data"
REPLIES = 1000
MAX_TOKENS = 150
COMMON_TOKENS = 1000

# A random model would otherwise seldom end a string, and never spell a key that it must.
BIASES = {'"': 6.0, ",": 3.0, "]": 5.0, "}": 5.0, "null": 3.0}
KEY_BIAS = 8.0


def required_keys(schema: Any) -> Iterator[str]:
    """Each required key with its quotes, as a byte-level tokenizer spells it."""
    if isinstance(schema, dict):
        yield from (f'"{name}":' for name in schema.get("required", []))
        schema = list(schema.values())
    if isinstance(schema, list):
        for inner in schema:
            yield from required_keys(inner)


def write_tokenizer(source: Path, folder: Path, keys: set[str]) -> dict[str, int]:
    """Keeps the first tokens and those with JSON's punctuation, and adds one for each key."""
    tokenizer = json.loads((source / "tokenizer.json").read_text(encoding="utf-8"))
    model = tokenizer["model"]
    kept = [
        token
        for number, token in enumerate(sorted(model["vocab"], key=model["vocab"].get))
        if number < COMMON_TOKENS or token in BIASES or set(token) & set('"\\{}[]')
    ]
    kept += sorted(keys - set(kept))
    vocabulary = {token: number for number, token in enumerate(kept)}
    pairs = [m.split(" ") if isinstance(m, str) else m for m in model["merges"]]
    model["merges"] = [
        [a, b] for a, b in pairs if all(t in vocabulary for t in (a, b, a + b))
    ]
    model["vocab"] = vocabulary
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    return vocabulary


def write_weights(folder: Path, tokens: int) -> None:
    config = json.loads((DATA / "chat_model/config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"vocab_size": tokens}))
    stored = (DATA / "chat_model/model.safetensors").read_bytes()
    start = 8 + int.from_bytes(stored[:8], "little")
    header = json.loads(stored[8:start])
    generator = random.Random(0)
    shape = [tokens, config["hidden_size"]]
    values = (generator.gauss(0, 0.2) for _ in range(shape[0] * shape[1]))
    embedding = b"".join(struct.pack("<f", value)[2:] for value in values)
    header["model.embed_tokens.weight"]["shape"] = shape
    del header["__metadata__"]
    data = b""
    for name, tensor in header.items():
        first, end = tensor["data_offsets"]
        content = (
            embedding if "embed_tokens" in name else stored[start + first : start + end]
        )
        tensor["data_offsets"] = [len(data), len(data) + len(content)]
        data += content
    text = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(
        struct.pack("<Q", len(text)) + text + data
    )


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    assert len(dict(pairs)) == len(pairs), f"a key repeats in {pairs}"
    return dict(pairs)


def count_finished(
    glyd: Glyd, file: Path, seeds: range, vocabulary: dict[str, int]
) -> int:
    schema = json.loads(file.read_bytes())
    validator = validator_for(schema)(schema)
    biases = BIASES | dict.fromkeys(required_keys(schema), KEY_BIAS)
    by_token = {vocabulary[token]: bias for token, bias in biases.items()}
    streams = [
        glyd.start("Hi", file.read_bytes(), MAX_TOKENS, seed, by_token)
        for seed in seeds
    ]
    finished = 0
    for seed, stream in zip(seeds, streams):
        reason, tokens, text = glyd.finish(stream)
        story = f"{file.name}, seed {seed}: finish {reason} after {tokens} tokens of {text!r}"
        if reason == FINISH_END:
            value = json.loads(text.decode(), object_pairs_hook=without_repeats)
            assert validator.is_valid(value), story
            finished += 1
        else:
            assert (reason, tokens) == (FINISH_MAX_TOKENS, MAX_TOKENS), story
    assert finished > 0, f"{file.name}: no reply finished"
    return finished


def main() -> int:
    if not (source := os.environ.get("GLYD_TEST_MODEL")):
        print("skipped: GLYD_TEST_MODEL is not set")
        return 77
    files = sorted((DATA / "schemas").glob("*.json"))
    keys = {
        key for file in files for key in required_keys(json.loads(file.read_bytes()))
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        vocabulary = write_tokenizer(Path(source), folder, keys)
        write_weights(folder, len(vocabulary))
        shutil.copy(DATA / "chat_model/chat_template.jinja", folder)
        glyd = Glyd(sys.argv[1], folder)
        finished = sum(
            count_finished(glyd, file, range(first, REPLIES, len(files)), vocabulary)
            for first, file in enumerate(files)
        )
        glyd.library.glyd_model_free(glyd.model)
    print(
        f"{REPLIES} replies to {len(files)} schemas, with {len(vocabulary)} tokens to choose from: "
        f"{finished} valid, {REPLIES - finished} cut at the token limit"
    )
    assert finished >= REPLIES * 3 // 4, "too few finished to show much"
    return 0


if __name__ == "__main__":
    sys.exit(main())
