"""llama.cpp through its C API, in bf16 or Q8_0, on the weights that Glyd loads."""

import ctypes
import os
import shutil
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import llama_cpp as llama
import numpy as np

from .gguf_file import GgufFile
from .gguf_layout import Config, read_config
from .peer import (
    Answer,
    Job,
    Miss,
    device_name,
    generate_into,
    generator,
    reference_file,
    require_room,
    require_small,
    sample,
    serve,
)
from .stored_tensors import Safetensors, Synthetic

MOST_LOGITS_ERROR = {"BF16": 0.1, "Q8_0": 0.25}
# Near a tie, rounding changes which experts are chosen. The suite's method has the figures.
MOST_MIXTURE_ERROR = 0.35

# As in bench/engine/timer.cc: a round is a warm-up and its samples, from the stated context.
STEPS_PER_SAMPLE = 8
SAMPLES_PER_ROUND = 4
ROUND_STEPS = (1 + SAMPLES_PER_ROUND) * STEPS_PER_SAMPLE

# The tokens that it computes at once: its default, and a size that suits a large GPU.
CHUNKS = (512, 2048)

GGUF_FOLDER = Path(".gguf")  # in the model's scratch folder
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


class Model:
    """A contender's GGUF file, which stays loaded for all its jobs."""

    def __init__(self, job: Job, config: Config) -> None:
        folder = Path(job["folder"])
        checkpoint = (
            Synthetic(folder, generator()) if job["synthetic"] else Safetensors(folder)
        )
        file = GgufFile(config, checkpoint, type_of(job))
        if ON_GPU and (needed := file.device_bytes()) > job["memory"]:
            raise Miss(
                "out_of_memory",
                f"its weights take {needed / 1e9:.1f} GB, "
                f"and the GPU has {job['memory'] / 1e9:.1f} GB",
            )
        shutil.rmtree(GGUF_FOLDER, ignore_errors=True)
        GGUF_FOLDER.mkdir()
        self.path = file.write(GGUF_FOLDER, job["threads"])
        self.handle = None
        # Or else the system would write it out on the cores that are being timed.
        for part in () if ON_GPU else GGUF_FOLDER.iterdir():
            with part.open("rb") as written:
                os.fsync(written)

    def loaded(self) -> Any:
        if not self.handle:
            settings = llama.llama_model_default_params()
            settings.split_mode = llama.LLAMA_SPLIT_MODE_NONE
            settings.main_gpu = int(device_name().partition(":")[2]) if ON_GPU else -1
            settings.n_gpu_layers = -1 if ON_GPU else 0
            self.handle = llama.llama_model_load_from_file(bytes(self.path), settings)
        if not self.handle:
            raise failure("loading")
        return self.handle

    def time_loading(self) -> float:
        if self.handle:
            llama.llama_model_free(self.handle)
        self.handle = None
        return milliseconds(self.loaded)


models: dict[str, Model] = {}


def model_of(job: Job, config: Config) -> Model:
    if job["contender"] not in models:
        models[job["contender"]] = Model(job, config)
    return models[job["contender"]]


class Context:
    """A KV cache for `sequences` of `length` tokens each."""

    def __init__(
        self, model: Any, job: Job, sequences: int, length: int, chunk: int
    ) -> None:
        settings = llama.llama_context_default_params()
        # As by default, each sequence has its own part of the cache, which attention reads alone.
        settings.kv_unified = False
        # It shares n_ctx out among the sequences, in multiples of 256.
        settings.n_ctx = sequences * (length + -length % 256)
        settings.n_seq_max = settings.n_outputs_max = sequences
        settings.n_batch = room = max(sequences * length, chunk)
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

    def clear(self) -> None:
        llama.llama_memory_clear(llama.llama_get_memory(self.handle), False)

    def rewind(self, length: int) -> bool:
        """A recurrent model cannot."""
        memory = llama.llama_get_memory(self.handle)
        sequences = range(llama.llama_n_seq_max(self.handle))
        return all(llama.llama_memory_seq_rm(memory, s, length, -1) for s in sequences)

    def set_batch(self, tokens: Any, position: int) -> None:
        """A row of tokens for each sequence, which wants the logits after its last."""
        self.batch.n_tokens = count = tokens.size
        sequences, places = np.divmod(np.arange(count), tokens.shape[1])
        self.tokens[:count] = tokens.ravel()
        self.positions[:count] = position + places
        self.outputs[:count] = places == tokens.shape[1] - 1
        for ids, sequence in zip(self.batch.seq_id[:count], sequences.tolist()):
            ids[0] = sequence

    def logits(self, rows: int) -> Any:
        """Computes the batch, and waits for the device."""
        if llama.llama_decode(self.handle, self.batch):
            raise failure("decoding")
        first = llama.llama_get_logits(self.handle)
        return np.ctypeslib.as_array(first, (rows, self.vocabulary))

    def step(self, tokens: Any) -> None:
        """The batch again, one position later, with these tokens."""
        self.tokens[: len(tokens)] = tokens
        self.positions[: len(tokens)] += 1
        self.logits(len(tokens))


def text(config: Config, length: int) -> Any:
    tokens = np.empty(length, np.int32)
    generate_into(tokens, "tokens", config["vocab_size"], tokens.size)
    return tokens


def check(job: Job, config: Config, reference: Path, logits: Any) -> float:
    expected = np.fromfile(reference, np.float32).astype(np.float64)
    # A trained model's logits share a large offset, beside which a wrong conversion looks small.
    error = np.std(logits - expected) / np.std(expected)
    mixture = "num_experts_per_tok" in config
    most = MOST_MIXTURE_ERROR if mixture else MOST_LOGITS_ERROR[type_of(job)]
    return require_small(float(error), most)


def steps(job: Job, config: Config) -> Answer:
    sequences, length = job["sequences"], job["context"]
    require_room(length + ROUND_STEPS, config["max_position_embeddings"])
    if sequences > (most := llama.llama_max_parallel_sequences()):
        raise Miss("unsupported", f"llama.cpp takes at most {most} sequences")
    reference = reference_file(job, length)
    # As in llama.cpp's own benchmarks, a reply's tokens are given, so no time goes to sampling.
    texts = text(config, sequences * (length + ROUND_STEPS))
    prompts = texts[: sequences * length].reshape(sequences, length)
    replies = texts[sequences * length :].reshape(-1, STEPS_PER_SAMPLE, sequences)
    chunk = CHUNKS[-1 if ON_GPU else 0]
    context = Context(
        model_of(job, config).loaded(), job, sequences, length + ROUND_STEPS, chunk
    )

    def read_prompts() -> Any:
        context.clear()
        if length > 1:
            context.set_batch(prompts[:, :-1], 0)
            context.logits(sequences)
        context.set_batch(prompts[:, -1:], length - 1)
        return context.logits(sequences)

    def run(steps: Any) -> None:
        for tokens in steps:
            context.step(tokens)

    with closing(context):
        error = check(job, config, reference, read_prompts()[0])
        samples: list[float] = []
        end = time.perf_counter() + job["seconds"]
        while not samples or (len(samples) < 200 and time.perf_counter() < end):
            if samples and not context.rewind(length):
                read_prompts()
            context.set_batch(prompts[:, -1:], length - 1)
            # The first also lets llama.cpp capture its CUDA Graph.
            times = [milliseconds(partial(run, steps)) for steps in replies]
            samples += [each / STEPS_PER_SAMPLE for each in times[1:]]
    return {"samples": samples, "error": error}


def prompt(job: Job, config: Config) -> Answer:
    length = job["tokens"]
    require_room(length + 1, config["max_position_embeddings"])
    reference = reference_file(job, length)
    model = model_of(job, config).loaded()

    def in_chunks(chunk: int) -> Answer:
        with closing(Context(model, job, 1, length + 1, chunk)) as context:
            context.set_batch(text(config, length)[None], 0)
            error = check(job, config, reference, context.logits(1)[0])

            def once() -> float:
                context.clear()
                return milliseconds(lambda: context.logits(1).argmax())

            return {"samples": sample(job["seconds"], once), "error": error}

    answers = map(in_chunks, CHUNKS if length > CHUNKS[0] else CHUNKS[:1])
    return min(answers, key=lambda answer: statistics.median(answer["samples"]))


def measure(job: Job) -> Answer:
    log.clear()
    if ON_GPU and not llama.llama_supports_gpu_offload():
        raise Miss(
            "peer_missing",
            "this llama.cpp cannot use the GPU; run bench/peers/install_llama_cpp PYTHON",
        )
    config = read_config(Path(job["folder"]))
    if job["kind"] == "load":
        return {"samples": sample(0, model_of(job, config).time_loading)}
    if job["kind"] == "weights":
        size = llama.llama_model_size(model_of(job, config).loaded())
        return {"samples": [size / 1e9]}
    return (prompt if job["kind"] == "prompt" else steps)(job, config)


if __name__ == "__main__":
    llama.llama_log_set(LOG_CALLBACK, ctypes.c_void_p())
    llama.llama_backend_init()
    serve(measure)
    shutil.rmtree(GGUF_FOLDER, ignore_errors=True)
