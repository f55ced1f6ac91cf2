"""Writes a checkpoint as a split GGUF file for llama.cpp.

Each part has a thread of its own, since Linux lets only one at a time write to a file.
"""

import ctypes
import math
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from llama_cpp._ggml import libggml

from .gguf_layout import Config, Tensor, architecture, arrange, describe, list_tensors
from .peer import Miss
from .stored_tensors import DTYPES, Checkpoint

Type = gguf.GGMLQuantizationType

PARTS = 64  # about
VALUES_PER_CHUNK = 1 << 20

quantize_chunk = libggml.ggml_quantize_chunk
quantize_chunk.argtypes = (
    [ctypes.c_int] + 2 * [ctypes.c_void_p] + 3 * [ctypes.c_int64] + [ctypes.c_void_p]
)


def as_float32(values: Any) -> Any:
    if values.dtype == DTYPES["BF16"]:
        return np.left_shift(values, 16, dtype=np.uint32).view(np.float32)
    return values.astype(np.float32)


def encode(values: Any, target: Any) -> Iterator[Any]:
    """Their bytes in that type, in chunks."""
    if values.dtype.type == DTYPES.get(target.name):
        yield np.ascontiguousarray(values)
        return
    step = max(VALUES_PER_CHUNK // values.shape[-1], 1)
    for start in range(0, len(values), step):
        rows = np.ascontiguousarray(as_float32(values[start : start + step]))
        coded = np.empty(gguf.quant_shape_to_byte_shape(rows.shape, target), np.uint8)
        quantize_chunk(
            target, rows.ctypes.data, coded.ctypes.data, 0, *rows.shape, None
        )
        yield coded


class GgufFile:
    """`matrices` is GGUF's name for their type, such as BF16."""

    def __init__(self, config: Config, checkpoint: Checkpoint, matrices: str) -> None:
        self.config = config
        self.checkpoint = checkpoint
        self.matrices = Type[matrices]
        self.tensors = {t.name: t for t in list_tensors(config, checkpoint.shapes)}
        self.sizes = {n: math.prod(self.byte_shape(t)) for n, t in self.tensors.items()}

    def type_of(self, tensor: Tensor) -> Any:
        if tensor.is_float32:
            return Type.F32
        block, _ = gguf.GGML_QUANT_SIZES[self.matrices]
        return Type.BF16 if tensor.shape[-1] % block else self.matrices

    def byte_shape(self, tensor: Tensor) -> Any:
        return gguf.quant_shape_to_byte_shape(tensor.shape, self.type_of(tensor))

    def device_bytes(self) -> int:
        """llama.cpp keeps the embedding on the host, unless it is also the head."""
        on_host = self.sizes["token_embd.weight"] * ("output.weight" in self.sizes)
        return int(sum(self.sizes.values()) - on_host)

    def write(self, folder: Path, threads: int) -> Path:
        """Gives the first part, by which llama.cpp finds the others."""
        needed = sum(self.sizes.values())
        if needed > (free := shutil.disk_usage(folder).free):
            raise Miss(
                "unsupported",
                f"the GGUF file takes {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB "
                "are free; --scratch names another folder",
            )
        path = folder / "model.gguf"
        family = gguf.MODEL_ARCH_NAMES[architecture(self.config)]
        writer = gguf.GGUFWriter(path, family, split_max_size=needed // PARTS)
        describe(writer, self.config)
        # The largest first, so that the threads end together.
        for name in sorted(self.sizes, key=self.sizes.__getitem__, reverse=True):
            tensor = self.tensors[name]
            shape, kind = self.byte_shape(tensor), self.type_of(tensor)
            writer.add_tensor_info(name, shape, np.uint8, self.sizes[name], kind)
        with closing(writer), ThreadPoolExecutor(threads) as pool:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_ti_data_to_file()
            list(pool.map(self.write_part, writer.fout, writer.tensors))
        return Path(writer.format_shard_names(path)[0])

    def write_part(self, file: Any, names: list[str]) -> None:
        def pad() -> None:
            file.write(bytes(-file.tell() % gguf.GGUF_DEFAULT_ALIGNMENT))

        tensors = [self.tensors[name] for name in names]
        stored = [part for tensor in tensors for part in tensor.parts]
        with closing(self.checkpoint.read(stored)) as arrays:
            pad()
            for tensor in tensors:
                for part, values in zip(tensor.parts, arrays):
                    values = as_float32(values) if tensor.is_float32 else values
                    arranged = arrange(self.config, part, values)
                    file.writelines(encode(arranged, self.type_of(tensor)))
                pad()
