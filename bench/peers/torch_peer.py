"""What the peers that run on PyTorch share."""

import time
from collections.abc import Callable
from typing import Any

import torch

from .peer import Answer, Job, Miss, device_name, generate_into, require_small, serve

DEVICE = torch.device(device_name())
ON_GPU = DEVICE.type == "cuda"


def generate(kind: str, first: int, second: int) -> Any:
    """An input on the device."""
    shape = (second,) if kind == "tokens" else (first, second)
    values = torch.empty(
        shape, dtype=torch.int32 if kind == "tokens" else torch.bfloat16
    )
    generate_into(values.view(torch.uint8).numpy(), kind, first, second)
    return values.to(DEVICE)


def require_close(values: Any, expected: Any, most: float) -> float:
    error = (values.double() - expected).norm() / expected.double().norm()
    return require_small(float(error), most)


def as_graph(work: Callable[[], object]) -> Callable[[], None]:
    """`work` has run before, so that nothing is set up during the capture."""
    if not ON_GPU:
        raise Miss("unsupported", "a CUDA Graph needs a GPU")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    replay: Callable[[], None] = graph.replay
    return replay


def milliseconds(work: Callable[[], object]) -> float:
    """Until an idle device has done the work."""
    synchronise = torch.cuda.current_stream().synchronize if ON_GPU else lambda: None
    synchronise()
    start = time.perf_counter()
    work()
    synchronise()
    return 1e3 * (time.perf_counter() - start)


def serve_on_device(measure: Callable[[Job], Answer]) -> None:
    def on_device(job: Job) -> Answer:
        if ON_GPU and not torch.cuda.is_available():
            raise Miss("peer_missing", "this PyTorch cannot use the GPU")
        try:
            with torch.inference_mode(), torch.cuda.device(DEVICE if ON_GPU else -1):
                return measure(job)
        except torch.OutOfMemoryError:
            raise Miss("out_of_memory", "PyTorch found no room on the device") from None

    serve(on_device)
