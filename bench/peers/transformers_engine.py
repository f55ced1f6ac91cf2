"""transformers in bf16, eager and replayed as a CUDA Graph, on the checkpoint that Glyd loads."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from transformers import AutoModelForCausalLM, StaticCache

from .peer import Answer, Job, reference_file, require_room, sample
from .torch_peer import (
    DEVICE,
    as_graph,
    generate,
    milliseconds,
    require_close,
    serve_on_device,
)

MOST_LOGITS_ERROR = 0.25

STEPS_PER_SAMPLE = 2
SAMPLES = 7
ROOM = 32  # for the context to grow while it is measured


@lru_cache(maxsize=1)
def load(folder: str) -> Any:
    model: Any = AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.bfloat16, device_map=DEVICE
    )
    return model.eval()


def check(job: Job, tokens: int, logits: Any) -> float:
    path = reference_file(job, tokens)
    expected = torch.from_file(str(path), size=len(logits), dtype=torch.float32)
    return require_close(logits.cpu(), expected, MOST_LOGITS_ERROR)


def text(model: Any, sequences: int, tokens: int) -> Any:
    flat = generate("tokens", model.config.vocab_size, sequences * tokens)
    return flat.view(sequences, tokens).long()


def ready_mask(model: Any, mask: Any) -> Any:
    """A mask in the form that the model uses as it is. Making one would wait for the device."""
    return {"full_attention": mask} if hasattr(model.config, "layer_types") else mask


def graph_step(
    model: Any, filled: Any, token: Any, context: int, logits: Any
) -> Callable[[], None]:
    cache = StaticCache(model.config, max_cache_len=context + ROOM)
    for index, layer in enumerate(filled.layers):
        cache.update(layer.keys, layer.values, index)
    places = torch.arange(context + ROOM, device=DEVICE).view(1, 1, 1, -1)
    position = torch.tensor([[context - 2]], device=DEVICE)

    def step() -> None:
        mask = ready_mask(model, places <= position)
        output = model(
            token, past_key_values=cache, position_ids=position, attention_mask=mask
        )
        logits.copy_(output.logits)
        token.copy_(logits.argmax(-1))
        position.add_(1)

    return step


def steps(job: Job, model: Any, graph: bool) -> Answer:
    context = job["context"]
    require_room(context + ROOM, model.config.max_position_embeddings)
    tokens = text(model, job["sequences"], context)
    # Of the last two tokens, one warms the step up, and the other checks it.
    cache = model(tokens[:, :-2], logits_to_keep=1).past_key_values
    token = tokens[:, -2:-1].clone()
    logits = torch.empty(
        (*token.shape, model.config.vocab_size), dtype=model.dtype, device=DEVICE
    )

    def eager_step() -> None:
        logits.copy_(model(token, past_key_values=cache).logits)
        token.copy_(logits.argmax(-1))

    step = graph_step(model, cache, token, context, logits) if graph else eager_step
    step()
    if graph:
        step = as_graph(step)
    token.copy_(tokens[:, -1:])
    step()
    error = check(job, context, logits[0, 0])

    def run() -> None:
        for _ in range(STEPS_PER_SAMPLE):
            step()

    samples = [milliseconds(run) / STEPS_PER_SAMPLE for _ in range(1 + SAMPLES)]
    return {"samples": samples[1:], "error": error}


def prompt(job: Job, model: Any, graph: bool) -> Answer:
    require_room(job["tokens"] + 1, model.config.max_position_embeddings)
    tokens = text(model, 1, job["tokens"])
    mask = ready_mask(model, None)
    last = [None]

    def forward() -> None:
        last[0] = model(tokens, attention_mask=mask, logits_to_keep=1).logits[0, 0]

    forward()
    run = as_graph(forward) if graph else forward
    run()
    error = check(job, job["tokens"], last[0])
    return {
        "samples": sample(job["seconds"], lambda: milliseconds(run)),
        "error": error,
    }


def loading(job: Job) -> Answer:
    def once() -> float:
        load.cache_clear()
        torch.cuda.empty_cache()
        return milliseconds(lambda: load(job["folder"]))

    return {"samples": [once() for _ in range(3)]}


def measure(job: Job) -> Answer:
    if job["kind"] == "load":
        return loading(job)
    model = load(job["folder"])
    if job["kind"] == "weights":
        return {"samples": [sum(each.nbytes for each in model.parameters()) / 1e9]}
    graph = job["contender"].endswith("graph")
    # cuDNN plans anew for each length of cache, which costs an eager step more than it gains.
    torch.backends.cuda.enable_cudnn_sdp(graph or job["kind"] == "prompt")
    timed = prompt if job["kind"] == "prompt" else steps
    return timed(job, model, graph)


if __name__ == "__main__":
    serve_on_device(measure)
