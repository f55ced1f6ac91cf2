"""llama.cpp through its C API, in bf16 or Q8_0, on the checkpoint that Glyd loads."""

import ctypes
import os
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np

from .gguf_file import Config, read_config, write_gguf
from .peer import (
    Answer,
    Job,
    Miss,
    device_name,
    generate_into,
    reference_file,
    require_room,
    require_small,
    sample,
    serve,
)

MOST_LOGITS_ERROR = {"BF16": 0.1, "Q8_0": 0.25}

# As in bench/engine/timer.cc: a round is a warm-up and its samples, from the stated context.
STEPS_PER_SAMPLE = 8
SAMPLES_PER_ROUND = 4
ROUND_STEPS = (1 + SAMPLES_PER_ROUND) * STEPS_PER_SAMPLE

# The tokens that it computes at once: its default, and a size that suits a large GPU.
CHUNKS = (512, 2048)

GGUF_FILE = Path(".llama.gguf")  # in the model's scratch folder
ON_GPU = device_name() != "cpu"

log: list[str] = []


def keep_log(_level: int, text: bytes, _data: object) -> None:
    log.append(text.decode(errors="replace").strip())


LOG_CALLBACK = llama.llama_log_callback(keep_log)


def failure(call: str) -> Miss:
    """The API gives its reasons only in the log."""
    said = [line for line in log if "error" in line or "failed" in line]
    if any("alloc" in line for line in said):
        return Miss("out_of_memory", "llama.cpp found no room on the device")
    return Miss("failed", said[0] if said else f"{call} failed")


def type_of(job: Job) -> str:
    return str(job["contender"]).split()[-1].upper()


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


@cache
def convert(folder: Path, matrices: str) -> None:
    GGUF_FILE.unlink(missing_ok=True)
    write_gguf(folder, GGUF_FILE, matrices)
    # Or else the system would write it out while llama.cpp is timed.
    with GGUF_FILE.open("rb") as file:
        os.fsync(file)


@contextmanager
def loaded() -> Iterator[Any]:
    settings = llama.llama_model_default_params()
    settings.split_mode = llama.LLAMA_SPLIT_MODE_NONE
    settings.main_gpu = int(device_name().partition(":")[2]) if ON_GPU else -1
    settings.n_gpu_layers = -1 if ON_GPU else 0
    model = llama.llama_model_load_from_file(bytes(GGUF_FILE), settings)
    if not model:
        raise failure("loading")
    try:
        yield model
    finally:
        llama.llama_model_free(model)


class Context:
    """A KV cache for `sequences` of `length` tokens each."""

    def __init__(
        self, model: Any, job: Job, sequences: int, length: int, chunk: int
    ) -> None:
        settings = llama.llama_context_default_params()
        # It shares n_ctx out among the sequences, in multiples of 256.
        settings.n_ctx = sequences * (length + -length % 256)
        settings.n_seq_max = settings.n_outputs_max = sequences
        settings.n_batch = room = max(length, chunk)
        settings.n_ubatch = chunk
        settings.n_threads = settings.n_threads_batch = job["threads"]
        settings.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_ENABLED
        self.handle = llama.llama_init_from_model(model, settings)
        if not self.handle:
            raise failure("making a context")
        self.vocabulary = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        self.batch = llama.llama_batch_init(room, 0, 1)
        self.tokens, self.positions, self.outputs, counts = (
            np.ctypeslib.as_array(getattr(self.batch, field), (room,))
            for field in ("token", "pos", "logits", "n_seq_id")
        )
        counts[:] = 1

    def close(self) -> None:
        llama.llama_batch_free(self.batch)
        llama.llama_free(self.handle)

    def rewind(self, length: int) -> None:
        llama.llama_memory_seq_rm(llama.llama_get_memory(self.handle), -1, length, -1)

    def set_prompt(self, sequence: int, tokens: Any) -> None:
        self.batch.n_tokens = count = len(tokens)
        self.tokens[:count] = tokens
        self.positions[:count] = np.arange(count)
        self.outputs[:count] = np.arange(count) == count - 1
        for place in range(count):
            self.batch.seq_id[place][0] = sequence

    def set_step(self, tokens: Any, position: int) -> None:
        """One token for each sequence."""
        self.batch.n_tokens = count = len(tokens)
        self.tokens[:count] = tokens
        self.positions[:count] = position
        self.outputs[:count] = 1
        for sequence in range(count):
            self.batch.seq_id[sequence][0] = sequence

    def logits(self, rows: int) -> Any:
        """Computes the batch, and waits for the device."""
        if llama.llama_decode(self.handle, self.batch):
            raise failure("decoding")
        first = llama.llama_get_logits(self.handle)
        return np.ctypeslib.as_array(first, (rows, self.vocabulary))

    def step(self) -> None:
        count = self.batch.n_tokens
        self.tokens[:count] = self.logits(count).argmax(-1)
        self.positions[:count] += 1


def text(config: Config, sequences: int, length: int) -> Any:
    tokens = np.empty((sequences, length), np.int32)
    generate_into(tokens, "tokens", config["vocab_size"], tokens.size)
    return tokens


def check(job: Job, reference: Path, logits: Any) -> float:
    expected = np.fromfile(reference, np.float32).astype(np.float64)
    # A trained model's logits share a large offset, beside which a wrong conversion looks small.
    error = np.std(logits - expected) / np.std(expected)
    return require_small(float(error), MOST_LOGITS_ERROR[type_of(job)])


def steps(job: Job, config: Config, model: Any) -> Answer:
    sequences, length = job["sequences"], job["context"]
    require_room(length + ROUND_STEPS, config["max_position_embeddings"])
    if sequences > (most := llama.llama_max_parallel_sequences()):
        raise Miss("unsupported", f"llama.cpp takes at most {most} sequences")
    reference = reference_file(job, length)
    tokens = text(config, sequences, length)
    context = Context(model, job, sequences, length + ROUND_STEPS, CHUNKS[0])
    with closing(context):
        for sequence in range(sequences if length > 1 else 0):
            context.set_prompt(sequence, tokens[sequence, :-1])
            context.logits(1)
        context.set_step(tokens[:, -1], length - 1)
        logits = context.logits(sequences)
        error, chosen = check(job, reference, logits[0]), logits.argmax(-1)

        def run() -> None:
            for _ in range(STEPS_PER_SAMPLE):
                context.step()

        samples: list[float] = []
        end = time.perf_counter() + job["seconds"]
        while not samples or (len(samples) < 200 and time.perf_counter() < end):
            context.rewind(length)
            context.set_step(chosen, length)
            run()
            for _ in range(SAMPLES_PER_ROUND):
                samples.append(milliseconds(run) / STEPS_PER_SAMPLE)
    return {"samples": samples, "error": error}


def prompt(job: Job, config: Config, model: Any) -> Answer:
    length = job["tokens"]
    require_room(length + 1, config["max_position_embeddings"])
    reference = reference_file(job, length)

    def in_chunks(chunk: int) -> Answer:
        with closing(Context(model, job, 1, length + 1, chunk)) as context:
            context.set_prompt(0, text(config, 1, length)[0])
            error = check(job, reference, context.logits(1)[0])

            def once() -> float:
                context.rewind(0)
                return milliseconds(lambda: context.logits(1).argmax())

            return {"samples": sample(job["seconds"], once), "error": error}

    answers = map(in_chunks, CHUNKS if length > CHUNKS[0] else CHUNKS[:1])
    return min(answers, key=lambda answer: statistics.median(answer["samples"]))


def time_loading() -> float:
    start = time.perf_counter()
    with loaded():
        return 1e3 * (time.perf_counter() - start)


def measure(job: Job) -> Answer:
    log.clear()
    if ON_GPU and not llama.llama_supports_gpu_offload():
        raise Miss(
            "peer_missing",
            "this llama.cpp cannot use the GPU; run bench/peers/install_llama_cpp PYTHON",
        )
    folder = Path(job["folder"])
    convert(folder, type_of(job))
    if job["kind"] == "load":
        return {"samples": sample(0, time_loading)}
    with loaded() as model:
        if job["kind"] == "weights":
            return {"samples": [llama.llama_model_size(model) / 1e9]}
        timed = prompt if job["kind"] == "prompt" else steps
        return timed(job, read_config(folder), model)


if __name__ == "__main__":
    llama.llama_log_set(LOG_CALLBACK, ctypes.c_void_p())
    llama.llama_backend_init()
    serve(measure)
    GGUF_FILE.unlink(missing_ok=True)
