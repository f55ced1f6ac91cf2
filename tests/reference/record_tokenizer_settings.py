"""Records what transformers makes of the settings in tokenizer_config.json.

    python tests/reference/record_tokenizer_settings.py

It rewrites tests/data/tokenizers/settings.json, with the two small tokenizers that
record_tokenizers.py leaves in variants.json.
"""

# Parts of transformers have no annotations.
# mypy: allow-untyped-calls

import json
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer

FOLDER = Path(__file__).resolve().parents[1] / "data" / "tokenizers"

Json = dict[str, Any]

TEXTS = ["the word</s>the", " the</s> word", "it's camelCase 42.\n<img><new> <old>"]
NAMED = {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
BYTES, PIECES = 0, 1

# fix_mistral_regex applies only to a vocabulary of more than 100,000.
LARGE = 100001
SPLIT_AT_SPACES = {
    "type": "Sequence",
    "pretokenizers": [
        {
            "type": "Split",
            "pattern": {"Regex": " ?[^ ]+"},
            "behavior": "Isolated",
            "invert": False,
        },
        {
            "type": "ByteLevel",
            "add_prefix_space": False,
            "trim_offsets": True,
            "use_regex": False,
        },
    ],
}


def case(base: int, family: str | None, **settings: Any) -> Json:
    files: Json = {"tokenizer_config.json": NAMED | {"pad_token": "<unk>"} | settings}
    if family:
        files["config.json"] = {"model_type": family}
    return {"base": base, "files": files}


def cases() -> Iterator[Json]:
    llama = "LlamaTokenizerFast"
    for legacy, prefix in product([None, False, True], repeat=2):
        stated = {"legacy": legacy} if legacy is not None else {}
        # Where no setting contradicts tokenizer.json, Glyd follows that file.
        if prefix is not None or legacy is False:
            yield case(
                PIECES,
                "llama",
                tokenizer_class=llama,
                add_prefix_space=prefix,
                **stated,
            )
    for family in [None, "mistral", "ministral", "granite", "qwen3"]:
        yield case(PIECES, family, tokenizer_class=llama, legacy=False)
    yield case(PIECES, "llama", legacy=False, add_bos_token=False, add_eos_token=True)
    names = [llama, "GPT2Tokenizer", "Qwen2Tokenizer", "PreTrainedTokenizerFast"]
    for family, name in product(["llama", "qwen2", "qwen3", "granite"], names):
        yield case(BYTES, family, tokenizer_class=name, add_prefix_space=True)
    yield case(BYTES, "qwen3", add_prefix_space=True)
    yield case(BYTES, "llama", clean_up_tokenization_spaces=True, do_lower_case=True)
    yield case(BYTES, "llama", additional_special_tokens=["<new>"], image_token="<img>")
    yield case(BYTES, "llama", model_specific_special_tokens={"image_token": "<img>"})
    listings: list[Json] = [{}, {"added_tokens_decoder": {}}]
    for listed in listings:
        old = case(BYTES, "llama", additional_special_tokens=["<new>"], **listed)
        old["files"]["added_tokens.json"] = {"<new>": 701, "<old>": 700}
        yield old
    for family, version, fix in [
        ("mistral", "4.50.0", True),
        ("mistral", "4.50.0", False),
        ("mistral", "5.1.0", True),
        ("llama", "4.50.0", True),
    ]:
        large = case(BYTES, family, fix_mistral_regex=fix)
        large["files"]["config.json"]["transformers_version"] = version
        yield large | {"size": LARGE, "pre_tokenizer": SPLIT_AT_SPACES}


def record(entry: Json, base: Json) -> Json:
    vocabulary = dict(base["model"]["vocab"])
    vocabulary |= {f"#{i}": i for i in range(len(vocabulary), entry.get("size", 0))}
    whole = base | {"model": base["model"] | {"vocab": vocabulary}}
    whole["pre_tokenizer"] = entry.get("pre_tokenizer", base["pre_tokenizer"])
    with tempfile.TemporaryDirectory() as folder:
        for name, contents in (entry["files"] | {"tokenizer.json": whole}).items():
            (Path(folder) / name).write_text(json.dumps(contents))
        tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = [tokenizer.encode(text) for text in TEXTS]
    decoded = [tokenizer.decode(each, skip_special_tokens=True) for each in ids]
    return entry | {"ids": ids, "decoded": decoded}


def main() -> None:
    variants = json.loads((FOLDER / "variants.json").read_bytes())
    bases = [entry["base"] for entry in variants if "base" in entry]
    entries = [TEXTS, *(record(entry, bases[entry["base"]]) for entry in cases())]
    lines = ",\n".join(json.dumps(entry, separators=(",", ":")) for entry in entries)
    (FOLDER / "settings.json").write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
