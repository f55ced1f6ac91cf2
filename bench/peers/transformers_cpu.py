#!/usr/bin/env python3
"""Decode speed on the CPU: transformers beside Glyd, with the same prompt and processors.

A speed is that of a greedy reply from its first token to its last. The contenders take turns, and
each keeps its best.
"""

import argparse
import json
import os
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

PROMPT = (
    "Here is a long story about a lighthouse keeper and the sea.\n\nOnce upon a time"
)

# Generates that many tokens, and gives the tokens a second.
Generate = Callable[[int], float]


def run_glyd(glyd: str, model: str, layout: str, tokens: int) -> Any:
    command = [glyd, "run", model, PROMPT, "--raw", "--json", "--device", "cpu"]
    command += ["--layout", layout, "--temperature", "0", "--max-tokens", str(tokens)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    return json.loads(result.stdout)


def glyd_reply(glyd: str, model: str, layout: str, tokens: int) -> float:
    reply = run_glyd(glyd, model, layout, tokens)
    if len(reply["tokens"]) < max(tokens // 2, 2):
        raise SystemExit(
            f"a reply of {len(reply['tokens'])} tokens is too short to time"
        )
    return (len(reply["tokens"]) - 1) / float(reply["decode_seconds"])


def load_transformers(model: str, dtype: str, prompt: list[int]) -> Generate:
    # Imported once the processors are chosen, since torch sizes its thread pool on import.
    import torch
    from transformers import AutoModelForCausalLM

    torch.set_num_threads(len(os.sched_getaffinity(0)))
    network: Any = AutoModelForCausalLM.from_pretrained(
        model, dtype=getattr(torch, dtype)
    )

    def generate(tokens: int) -> float:
        # A bare loop, which is a little faster than generate().
        ids, cache = torch.tensor([prompt]), None
        times = []
        with torch.inference_mode():
            for _ in range(tokens):
                output = network(
                    ids, past_key_values=cache, use_cache=True, logits_to_keep=1
                )
                ids, cache = output.logits.argmax(-1), output.past_key_values
                times.append(time.perf_counter())
        return (tokens - 1) / (times[-1] - times[0])

    return generate


def measure(
    contenders: dict[str, Generate], tokens: int, rounds: int
) -> dict[str, float]:
    """Each contender's tokens a second."""
    speeds = dict.fromkeys(contenders, 0.0)
    for _ in range(rounds):
        for name, generate in contenders.items():
            speeds[name] = max(speeds[name], generate(tokens))
    return speeds


def main() -> None:
    processors = sorted(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", help="a folder, or owner/name in the Hugging Face cache"
    )
    parser.add_argument("--glyd", default="build/glyd")
    parser.add_argument("--threads", type=int, default=len(processors))
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if not 1 <= arguments.threads <= len(processors):
        parser.error(f"--threads must be from 1 to {len(processors)}")
    if arguments.tokens < 2 or arguments.rounds < 1:
        parser.error("--tokens must be at least 2, and --rounds at least 1")
    # Glyd inherits this, and starts a thread for each processor.
    os.sched_setaffinity(0, processors[: arguments.threads])

    prompt = run_glyd(arguments.glyd, arguments.model, "12bit", 1)["prompt_tokens"]
    contenders: dict[str, Generate] = {}
    for dtype in ("bfloat16", "float32"):
        contenders[f"transformers {dtype}"] = load_transformers(
            arguments.model, dtype, prompt
        )
    peers = list(contenders)
    for layout in ("12bit", "bf16"):
        contenders[f"glyd {layout}"] = partial(
            glyd_reply, arguments.glyd, arguments.model, layout
        )

    speeds = measure(contenders, arguments.tokens, arguments.rounds)
    baseline = max(speeds[name] for name in peers)
    print(f"{arguments.threads} threads, {len(prompt)} + {arguments.tokens} tokens")
    for name, speed in speeds.items():
        print(f"{name:22} {speed:7.1f} tokens/s {speed / baseline:6.2f}x")


if __name__ == "__main__":
    main()
