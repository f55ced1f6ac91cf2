"""A checkpoint's tensors: those in its files, or those that the seed would put there."""

import json
import subprocess
from collections.abc import Generator
from pathlib import Path
from typing import Any

import numpy as np
from gguf.utility import SafetensorsLocal

from .peer import Miss

# NumPy has no bf16, so those are held as their bits.
DTYPES = {"BF16": np.uint16, "F16": np.float16, "F32": np.float32}

Arrays = Generator[Any, None, None]


def refusal(what: str) -> Miss:
    return Miss("unsupported", f"the converter to GGUF does not know {what}")


class Safetensors:
    def __init__(self, folder: Path) -> None:
        index = folder / "model.safetensors.index.json"
        files = {"model.safetensors"}
        if index.exists():
            files = set(json.loads(index.read_bytes())["weight_map"].values())
        elif not (folder / "model.safetensors").exists():
            raise refusal("a checkpoint without safetensors files")
        self.tensors: dict[str, Any] = {}
        for file in sorted(files):
            self.tensors |= SafetensorsLocal(folder / file).tensors
        self.shapes = {name: tensor.shape for name, tensor in self.tensors.items()}

    def read(self, names: list[str]) -> Arrays:
        for name in names:
            tensor = self.tensors[name]
            if tensor.dtype not in DTYPES:
                raise refusal(f"the {tensor.dtype} tensor {name}")
            values = np.asarray(tensor.mmap_bytes()).view(DTYPES[tensor.dtype])
            yield values.reshape(tensor.shape)


class Synthetic:
    """`generator` is the program glyd-generate."""

    def __init__(self, folder: Path, generator: str) -> None:
        self.generator = generator
        self.config = folder / "config.json"
        listing = subprocess.run(
            [generator, "shapes", self.config], capture_output=True, check=False
        )
        if listing.returncode:
            raise Miss("failed", listing.stderr.decode(errors="replace").strip())
        self.shapes = {n: tuple(s) for n, s in json.loads(listing.stdout).items()}

    def read(self, names: list[str]) -> Arrays:
        command = [self.generator, "tensors", str(self.config), *names]
        with subprocess.Popen(command, stdout=subprocess.PIPE, pipesize=1 << 18) as run:
            stream: Any = run.stdout
            for name in names:
                values = np.empty(self.shapes[name], DTYPES["BF16"])
                if stream.readinto(values) != values.nbytes:
                    raise Miss("failed", f"the generator did not give {name}")
                yield values


Checkpoint = Safetensors | Synthetic
