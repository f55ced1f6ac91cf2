"""What a suite may run: every case and every peer. A new one is a row here."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from . import commands, serving
from .glyd_bench import GLYD_BENCH
from .record import Sizes, distinct
from .suite_file import EngineProfile
from .workers import Worker, one_by_one, peer


@dataclass(frozen=True)
class Case:
    title: str
    sizes: Callable[[EngineProfile], list[Sizes]] = lambda _: [{}]  # a cell for each
    unit: str = "ms"
    worker: Worker = GLYD_BENCH  # unless the contender is a peer
    reads_checkpoint: bool = False  # or else synthetic weights are made as they load


def steps(sequences: list[int], contexts: list[int]) -> list[Sizes]:
    return [{"sequences": n, "context": c} for n in sequences for c in contexts]


def by_command(title: str, worker: Worker, unit: str = "ms") -> Case:
    return Case(title, unit=unit, worker=worker, reads_checkpoint=True)


REPLIES = one_by_one(commands.reply, commands.ROUNDS)

ENGINE_CASES = {
    "weights": Case("Weights on the device", unit="GB"),
    "step": Case("Decode step of one sequence", lambda p: steps([1], [p.step_context])),
    "batch": Case(
        "Decode step of a batch", lambda p: steps(p.sequences, [p.step_context])
    ),
    "context": Case("Decode step at a long context", lambda p: steps([1], p.contexts)),
    "prompt": Case("Prefill", lambda p: [{"tokens": n} for n in p.prompts]),
    "load": Case("Loading", reads_checkpoint=True),
    "language": Case(
        "Time per token in each language",
        lambda p: [{"tokens": p.reply}],
        worker=one_by_one(commands.language),
        reads_checkpoint=True,
    ),
    "turn": Case(
        "Prefill of a later turn", lambda p: [{"tokens": p.turn, "history": p.history}]
    ),
    "shared": Case(
        "Prefill of prompts that share a history",
        lambda p: [{"sequences": p.sharers, "tokens": p.turn, "history": p.history}],
    ),
    "burst": Case(
        "Prefill of many short prompts",
        lambda p: [{"sequences": p.burst, "tokens": p.burst_prompt}],
    ),
    "cancel": Case("Cancelling a prefill", lambda p: [{"tokens": p.cancelled_prompt}]),
    "schema": Case("Decode step under a JSON Schema"),
    "schema_compile": Case("Compiling a schema"),
    "fit": Case("Peak memory under a budget", unit="GiB"),
    "copying": by_command("Time per token while copying a passage", REPLIES),
    "guessing": by_command(
        "Time per token when every draft token is rejected", REPLIES
    ),
    "serve": Case(
        "Decode step through the server",
        lambda p: steps([serving.CLIENTS], [p.step_context]),
        worker=one_by_one(serving.serving),
        reads_checkpoint=True,
    ),
    "pack": by_command("Packing a checkpoint", one_by_one(commands.pack)),
    "verify": by_command("Bit for bit", one_by_one(commands.verify), unit=""),
}

# Of every case, in a report's order. kernel_suite.py makes the kernels' cells.
TITLES = {
    "ceiling": "Ceilings",
    "product": "Matrix multiplication",
    "unpack": "Unpacking",
    "step_attention": "Decode attention",
    "prompt_attention": "Prefill attention",
    "machine_code": 'Machine code with "cutlass" in the name',
    "renamed": 'Time with "cutlass" in the name',
} | {name: case.title for name, case in ENGINE_CASES.items()}

PYTORCH = peer("torch_kernels", "torch")
TRANSFORMERS = replace(
    peer("transformers_engine", "torch", "transformers", "accelerate"),
    reads_checkpoint=True,
)
# Each of its contenders has a process, so that one GGUF file at a time is on the disk.
LLAMA_CPP = replace(
    peer(
        "llama_cpp_engine",
        "llama-cpp-python",
        "gguf",
        installer="bench/peers/install_llama_cpp PYTHON",
    ),
    by_contender=True,
)
MAIN_CASES = ["weights", "step", "batch", "context", "prompt", "load"]

# The contenders that are other projects' engines: each one's worker, and the cases that it takes.
PEERS = {
    "transformers eager": (TRANSFORMERS, MAIN_CASES),
    "transformers graph": (TRANSFORMERS, MAIN_CASES),
    "llama.cpp bf16": (LLAMA_CPP, MAIN_CASES),
    "llama.cpp Q8_0": (LLAMA_CPP, MAIN_CASES),
}
PEER_WORKERS = [PYTORCH, *(worker for worker, _ in PEERS.values())]
PEER_PACKAGES = distinct(name for worker in PEER_WORKERS for name in worker.packages)
