"""Records what the tokenizers library makes of seeded random text, for tokenizer_test.

    python tests/reference/record_tokenizers.py --data "$GLYD_TEST_DATA"

Two small vocabularies are trained here and tried with many components; the published tokenizers
are tried as they are. Each result is kept as a digest. For a larger comparison, raise --texts,
write to tests/data/tokenizers under another folder, and run tokenizer_test from that folder.
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

Json = dict[str, Any]

SAMPLE = (
    "the The THE capital of France is it's IT'S we'll I'd 'ſ don't camelCase snake_case "
    "naïve Straße İstanbul ΣΟΦΟΣ привет мир 你好 世界 こんにちは カタカナー 한국어 مرحبا שלום "
    "नमस्ते สวัสดี Việt 1 42 2024 3.14159 ١٢٣ ½ ² Ⅷ ﬁ ㍿ Ａｂ Ⓐ 🦙 🇫🇷 ▁ ▁▁ Ġ "
    ". , ... !? -> // /* ( ) [] {} $ + ^ ~ « 。 、 — <0x41> "
    "<s> </s> <|im_end|> <|endoftext|> <think> <L> <R> <LR> <N> <n> word wordy <s <| "
    "cafe\u0301 a\u0323\u0307 a\u0307\u0323 \u0338 \u1100\u1161\u11a8 가\u11a7 \u212b \u0958 "
    "👩\u200d💻 \u200b \u180e \ufeff \ufffd \x00 \x04 \x7f \xad"
)
WORDS = SAMPLE.split(" ")
SPACES = ["", "", " ", " ", " ", " ", "  ", "    ", "\n", "\n\n", "\r\n", "\t", " \n"]
RARE_SPACES = "\x0b\x1c\x85\xa0\u2003\u2028\u3000"
# Blocks that have not changed since Unicode 9, the oldest version among the libraries.
BLOCKS = [
    (0x20, 0x7E),
    (0xA0, 0x52F),
    (0x900, 0x97F),
    (0x1100, 0x11FF),
    (0x1E00, 0x206F),
    (0x3000, 0x30FF),
    (0x4E00, 0x9FD5),
    (0xAC00, 0xD7A3),
    (0xFF00, 0xFFEF),
    (0x1F600, 0x1F64F),
]

CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACING = r"\s*[\r\n]+|\s+(?!\S)|\s+"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
PATTERNS = {
    "llama3": CONTRACTIONS
    + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|"
    + SPACING,
    "nemo": rf"[^\r\n\p{{L}}\p{{N}}]?{UPPER}*{LOWER}+|[^\r\n\p{{L}}\p{{N}}]?{UPPER}+{LOWER}*"
    + r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|"
    + SPACING,
    "possessive": r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|\s++$|\s",
    "nested": r" ?[^(\s|[.,!?…。，、।۔،])]+",
    "punctuation": r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+| ?[\p{P}\p{S}]+""",
    "words": r"\w+|[^\S\r\n]+|\W{2}",
    "boundaries": r"\d{1,3}(?=(?:\d{3})*\b)|\b",
    "scripts": r"\p{Han}+|[\p{Hiragana}\u30a1-\u30f6]+|\p{^L}{,2}",
    "anchors": r"^.|\s+$|\A..|.\z|\h+|\v|\x41",
    "options": r"t(?i)he|e",
    "counts": r"(?:[a-z]e){2}?[a-z]{1,2}?|{|a{,}",
}
BEHAVIORS = [
    "Removed",
    "Isolated",
    "MergedWithPrevious",
    "MergedWithNext",
    "Contiguous",
]


def random_text(rng: random.Random, parts: int) -> str:
    text = ""
    for _ in range(parts):
        text += rng.choice(RARE_SPACES if rng.random() < 0.05 else SPACES)
        if rng.random() < 0.2:
            low, high = rng.choice(BLOCKS)
            text += "".join(
                chr(rng.randint(low, high)) for _ in range(rng.randint(1, 4))
            )
        elif rng.random() < 0.95:
            text += rng.choice(WORDS)
    return text


def part(kind: str, **members: Any) -> Json:
    return {"type": kind, **members}


def byte_level(prefix: bool = False, regex: bool = True) -> Json:
    return part(
        "ByteLevel", add_prefix_space=prefix, trim_offsets=True, use_regex=regex
    )


def split(pattern: Json, behavior: str = "Isolated", invert: bool = False) -> Json:
    return part("Split", pattern=pattern, behavior=behavior, invert=invert)


def replace(old: str, new: str, kind: str = "String") -> Json:
    return part("Replace", pattern={kind: old}, content=new)


def strip(start: int) -> Json:
    return part("Strip", content=" ", start=start, stop=0)


def normalizer(*steps: Json) -> Json:
    return {"normalizer": part("Sequence", normalizers=steps)}


def pre_tokenizer(*steps: Json) -> Json:
    return {"pre_tokenizer": part("Sequence", pretokenizers=steps)}


def decoder(*steps: Json) -> Json:
    return {"decoder": part("Sequence", decoders=steps)}


def added(content: str, *flags: str) -> Json:
    names = ["special", "normalized", "single_word", "lstrip", "rstrip"]
    return {"id": 0, "content": content} | {name: name in flags for name in names}


def template(*names: str) -> Json:
    single = [
        {"Sequence" if n == "A" else "SpecialToken": {"id": n, "type_id": 0}}
        for n in names
    ]
    tokens = {
        n: {"id": n, "ids": [i], "tokens": [n]}
        for i, n in enumerate(["<unk>", "<s>", "</s>"])
    }
    return part("TemplateProcessing", single=single, pair=[], special_tokens=tokens)


FLAGGED = {
    "added_tokens": [
        added("<s>", "special"),
        added("</s>", "special", "rstrip"),
        added("<s"),
        added("<L>", "lstrip"),
        added("<R>", "rstrip"),
        added("<LR>", "lstrip", "rstrip", "special"),
        added("<N>", "normalized"),
        added("café", "normalized"),
        added("word", "single_word"),
        added("the", "single_word", "normalized", "lstrip"),
        added("\n\n"),
    ]
}


def train(pieces: bool) -> Json:
    """A small tokenizer, in the style of SentencePiece or else byte-level."""
    tokenizer = Tokenizer(models.BPE())
    specials = ["<unk>", "<s>", "</s>"]
    if pieces:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
        alphabet = []
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(
            add_prefix_space=False, use_regex=False
        )
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    # Merges cross every kind of word boundary, so that a wrong cut changes the ids.
    corpus = [
        a + b for word in WORDS for a, b in [(word, " "), (" ", word), (word, "\n")]
    ]
    corpus += [a + b for a in SPACES for b in SPACES] * 2
    corpus += [f"{a}{b}" for a in WORDS[:60] for b in ["1", ".", "the"]]
    trainer = trainers.BpeTrainer(
        vocab_size=700,
        special_tokens=specials,
        initial_alphabet=alphabet,
        show_progress=False,
    )
    tokenizer.train_from_iterator(corpus, trainer)
    result: Json = json.loads(tokenizer.to_str())
    if not pieces:
        return result | {"pre_tokenizer": byte_level(), "decoder": byte_level()}
    vocabulary = result["model"]["vocab"]
    for byte in range(256):
        vocabulary.setdefault(f"<0x{byte:02X}>", len(vocabulary))
    result["model"] |= {"byte_fallback": True, "unk_token": "<unk>", "fuse_unk": True}
    result["model"]["merges"] = [" ".join(pair) for pair in result["model"]["merges"]]
    return (
        result
        | {"pre_tokenizer": None, "post_processor": template("<s>", "A")}
        | normalizer(part("Prepend", prepend="▁"), replace(" ", "▁"))
        | decoder(replace("▁", " "), part("ByteFallback"), part("Fuse"), strip(1))
    )


def byte_level_variants() -> Iterator[tuple[str, Json]]:
    spell = byte_level(regex=False)
    yield "gpt2", {}
    yield "prefix space", FLAGGED | pre_tokenizer(byte_level(prefix=True))
    yield "flags", FLAGGED | normalizer(part("NFC"))
    yield "ignore_merges", {"model": {"ignore_merges": True, "merges": []}}
    for name, pattern in PATTERNS.items():
        yield f"pattern {name}", pre_tokenizer(split({"Regex": pattern}), spell)
    for behavior in BEHAVIORS:
        for invert in (False, True):
            cut = split({"Regex": r"\s|e|(?=\d)"}, behavior, invert)
            yield f"{behavior} {invert}", pre_tokenizer(cut, byte_level(True, False))
    for name, cut in {
        "literal": split({"String": "."}, "MergedWithNext"),
        "each digit": part("Digits", individual_digits=True),
        "digit runs": part("Digits", individual_digits=False),
        "Punctuation": part("Punctuation", behavior="Contiguous"),
        "Whitespace": part("Whitespace"),
        "WhitespaceSplit": part("WhitespaceSplit"),
        "CharDelimiterSplit": part("CharDelimiterSplit", delimiter="e"),
    }.items():
        yield name, pre_tokenizer(cut, byte_level(True, False))
    yield (
        "cut after spelling",
        pre_tokenizer(byte_level(), part("Digits", individual_digits=True)),
    )
    for name in ["NFD", "NFKC", "NFKD", "Lowercase"]:
        yield name, FLAGGED | normalizer(part(name))
    yield (
        "Strip",
        FLAGGED | normalizer(part("Strip", strip_left=True, strip_right=True)),
    )
    yield "Replace", normalizer(replace(" {2,}", " ", "Regex"), replace("e", ""))
    around = [byte_level(), template("<s>", "<unk>", "A", "</s>")]
    yield "processors", {"post_processor": part("Sequence", processors=around)}
    ends = {
        "cls": ["<s>", 1],
        "sep": ["</s>", 2],
        "trim_offsets": True,
        "add_prefix_space": False,
    }
    yield "roberta", {"post_processor": part("RobertaProcessing", **ends)}
    yield "no decoder", {"decoder": None}
    yield "edits of the whole text", decoder(byte_level(), replace("e ", "É"), strip(2))


def piece_variants() -> Iterator[tuple[str, Json]]:
    yield "llama2", {}
    yield "llama2 flags", FLAGGED
    for scheme in ["always", "first", "never"]:
        for cut in (False, True):
            metaspace = part(
                "Metaspace", replacement="▁", prepend_scheme=scheme, split=cut
            )
            stages = pre_tokenizer(metaspace) | decoder(part("ByteFallback"), metaspace)
            yield (
                f"Metaspace {scheme} {cut}",
                FLAGGED | normalizer(part("NFKC")) | stages,
            )
    first = part("Metaspace", replacement="▁", prepend_scheme="first", split=False)
    trim = normalizer(part("Strip", strip_left=True, strip_right=False))
    yield (
        "first of several",
        trim | pre_tokenizer(part("Digits", individual_digits=True), first),
    )
    old = part("Metaspace", replacement="▁", add_prefix_space=True)
    yield "old Metaspace", {"normalizer": None, "pre_tokenizer": old, "decoder": old}
    yield "fused unknowns", {"model": {"byte_fallback": False}}
    yield "unknowns", {"model": {"byte_fallback": False, "fuse_unk": False}}
    yield "dropped", {"model": {"byte_fallback": False, "unk_token": None}}
    yield (
        "edits of each token",
        decoder(replace("▁", " "), strip(1), part("ByteFallback")),
    )
    yield "fused Metaspace", decoder(part("Fuse"), first)


def patched(base: Json, patch: Json) -> Json:
    return base | patch | {"model": base["model"] | patch.get("model", {})}


def digest(text: str) -> int:
    """FNV-1a."""
    value = 0x811C9DC5
    for byte in text.encode():
        value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
    return value


def record(description: Json, texts: list[str]) -> list[int]:
    """One digest a text, of what Report in reference_test.cc lists."""
    tokenizer = Tokenizer.from_str(json.dumps(description))
    digests = []
    for text in texts:
        tokenizer.encode_special_tokens = False
        ids = tokenizer.encode(text, add_special_tokens=False).ids
        tokenizer.encode_special_tokens = True
        plain = tokenizer.encode(text, add_special_tokens=True).ids
        lines = [" ".join(map(str, ids)), " ".join(map(str, plain))]
        lines += [tokenizer.decode(ids, skip_special_tokens=False)]
        lines += [tokenizer.decode(ids[::-2], skip_special_tokens=True)]
        digests.append(digest("\n".join(lines)))
    return digests


def write(path: Path, entries: list[Any]) -> None:
    lines = (
        json.dumps(entry, ensure_ascii=False, separators=(",", ":"))
        for entry in entries
    )
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds tokenizers/*/")
    parser.add_argument("--output", type=Path, default=Path("tests/data/tokenizers"))
    parser.add_argument("--texts", type=int, default=40)
    arguments = parser.parse_args()

    rng = random.Random(1)
    texts = ["", " ", SAMPLE]
    texts += [
        random_text(rng, rng.randint(1, 30))
        for _ in range(arguments.texts - len(texts))
    ]
    families: list[Json] = []
    for pieces, variants in [(False, byte_level_variants()), (True, piece_variants())]:
        base = train(pieces)
        families.append({"base": base})
        for name, patch in variants:
            digests = record(patched(base, patch), texts)
            families.append({"name": name, "patch": patch, "digests": digests})
    published = [
        {
            "name": path.parent.name,
            "digests": record(json.loads(path.read_bytes()), texts),
        }
        for path in sorted(arguments.data.glob("tokenizers/*/tokenizer.json"))
    ]
    arguments.output.mkdir(parents=True, exist_ok=True)
    write(arguments.output / "texts.json", texts)
    write(arguments.output / "variants.json", families)
    write(arguments.output / "published.json", published)


if __name__ == "__main__":
    main()
