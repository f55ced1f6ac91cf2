"""Compares Glyd with llguidance over a corpus of schemas: what each accepts, and what a mask costs.

    python -m bench.schema.real_world build/schema_probe CORPUS.jsonl TOKENIZER_FOLDER

It needs jsonschema and llguidance from PyPI. Times are processor time.
"""

import ctypes
import json
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import llguidance

from bench.schema.corpus import Case, probe, read_cases, spelled, valid_texts

Result = dict[str, Any]  # as schema_probe's


class Llguidance:
    def __init__(self, folder: Path) -> None:
        self.tokenizer = llguidance.LLTokenizer(
            (folder / "tokenizer.json").read_text(encoding="utf-8")
        )
        self.mask = (ctypes.c_uint32 * ((self.tokenizer.vocab_size + 31) // 32))()

    def allows(self, matcher: Any, text: str, times: list[float]) -> bool:
        for token in self.tokenizer.tokenize_str(text):
            start = time.process_time()
            matcher.unsafe_compute_mask_ptr(
                ctypes.addressof(self.mask), ctypes.sizeof(self.mask)
            )
            times.append(1000 * (time.process_time() - start))
            if not self.mask[token // 32] >> token % 32 & 1:
                return False
            matcher.consume_token(token)
        return bool(matcher.is_accepting())

    def probe(self, case: Case, texts: list[str]) -> Result:
        start = time.process_time()
        grammar = json.dumps({"grammars": [{"json_schema": case.schema}]})
        matcher = llguidance.LLMatcher(self.tokenizer, grammar, log_level=0)
        if matcher.is_error():
            return {"error": matcher.get_error()}
        compile_ms = 1000 * (time.process_time() - start)
        times: list[float] = []
        allowed = [self.allows(matcher.deep_copy(), text, times) for text in texts]
        return {"compile_ms": compile_ms, "allowed": allowed, "mask_ms": times}


def percentiles(times: list[float]) -> str:
    times = sorted(times)
    return " / ".join(
        f"{times[int(share * (len(times) - 1))]:.3f}" for share in (0.5, 0.99, 1)
    )


def report(name: str, cases: list[Case], results: list[Result]) -> None:
    accepted = [
        (len(case.valid), result)
        for case, result in zip(cases, results)
        if "error" not in result
    ]
    masks = [time for _, result in accepted for time in result["mask_ms"]]
    print(name)
    print(f"  schemas accepted                {len(accepted)} of {len(cases)}")
    print(
        f"  with every valid instance       {sum(all(r['allowed'][:valid]) for valid, r in accepted)}"
    )
    print(
        f"  with an invalid instance        {sum(any(r['allowed'][valid:]) for valid, r in accepted)}"
    )
    print(
        f"  compile, ms (median / p99 / max) {percentiles([r['compile_ms'] for _, r in accepted])}"
    )
    print(f"  mask, ms (median / p99 / max)    {percentiles(masks)} over {len(masks)}")


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    program, corpus, tokenizer = map(Path, sys.argv[1:])
    cases = read_cases(corpus)
    requests = [
        (case, valid_texts(case) + list(map(spelled, case.invalid))) for case in cases
    ]
    report("Glyd", cases, probe(program, requests, tokenizer=tokenizer))
    peer = Llguidance(tokenizer)
    report(
        f"llguidance {version('llguidance')}",
        cases,
        [peer.probe(*request) for request in requests],
    )


if __name__ == "__main__":
    main()
