"""PyTorch's matrix product and attention, on the inputs that Glyd's kernels get."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from torch.nn.functional import linear, scaled_dot_product_attention

from .peer import Answer, Job, sample
from .torch_peer import (
    ON_GPU,
    as_graph,
    generate,
    milliseconds,
    require_close,
    serve_on_device,
)

MOST_ERROR = 0.01


def spread(count: int) -> list[int]:
    return sorted({index * (count - 1) // 3 for index in range(4)})


def checked_and_timed(
    job: Job, call: Callable[[int], Any], check: Callable[[Any], float]
) -> Answer:
    """`call` takes the number of a copy."""
    last = [call(0)]

    def calls() -> None:
        for index in range(job["calls"]):
            last[0] = call(index % job["copies"])

    run = as_graph(calls) if ON_GPU else calls
    run()
    error = check(last[0])
    samples = sample(job["seconds"], lambda: 1e3 * milliseconds(run) / job["calls"])
    return {"samples": samples, "error": error}


@lru_cache(maxsize=1)
def weight_copies(rows: int, columns: int, copies: int) -> Any:
    return generate("weights", rows, columns).repeat(copies, 1, 1)


def product(job: Job) -> Answer:
    weights = weight_copies(job["rows"], job["columns"], job["copies"])
    inputs = generate("activations", job["tokens"], job["columns"])
    tokens = spread(job["tokens"])
    rows = slice(None, None, max(job["rows"] // 64, 1))
    expected = linear(inputs[tokens].double(), weights[0, rows].double())
    return {"weight_bytes": weights[0].nbytes} | checked_and_timed(
        job,
        lambda copy: linear(inputs, weights[copy]),
        lambda result: require_close(result[tokens][:, rows], expected, MOST_ERROR),
    )


def attention(job: Job) -> Answer:
    sequences, size, prompt = job["sequences"], job["head_size"], job["prompt"]

    def heads(kind: str, positions: int, count: int) -> Any:
        """[sequence][head][position][dimension]"""
        rows = generate(kind, sequences * positions, count * size)
        return rows.view(sequences, positions, count, size).transpose(1, 2).contiguous()

    queries = heads("activations", job["context"] if prompt else 1, job["heads"])
    keys, values = (
        heads(kind, job["context"], job["kv_heads"]).repeat(job["copies"], 1, 1, 1, 1)
        for kind in ("keys", "values")
    )

    def check(result: Any) -> float:
        errors = []
        for token in spread(job["context"] if prompt else sequences):
            sequence, place = (0, token) if prompt else (token, 0)
            seen = (0, sequence, slice(None), slice(token + 1 if prompt else None))
            query = queries[sequence, :, place].view(job["kv_heads"], -1, size).double()
            scores = query @ keys[seen].double().mT / size**0.5
            expected = (torch.softmax(scores, -1) @ values[seen].double()).view(
                -1, size
            )
            errors.append(
                require_close(result[sequence, :, place], expected, MOST_ERROR)
            )
        return max(errors)

    return checked_and_timed(
        job,
        lambda copy: scaled_dot_product_attention(
            queries, keys[copy], values[copy], is_causal=prompt, enable_gqa=True
        ),
        check,
    )


if __name__ == "__main__":
    serve_on_device(
        lambda job: {"product": product, "attention": attention}[job["kind"]](job)
    )
