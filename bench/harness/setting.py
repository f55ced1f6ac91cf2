"""Where a suite runs: the build, the device, the peers' Python and the models."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import Refusal
from .suite_file import ROOT, read_toml, require_among

# In a model's scratch folder: the logits of its first contender, which the others must come close to.
REFERENCE_LOGITS = ".logits"


@dataclass(frozen=True)
class Shape:
    hidden: int
    intermediate: int
    vocabulary: int
    heads: int
    kv_heads: int
    head_size: int

    def matrices(self) -> dict[str, tuple[int, int]]:
        return {
            "q/k/v": ((self.heads + 2 * self.kv_heads) * self.head_size, self.hidden),
            "output": (self.hidden, self.heads * self.head_size),
            "gate/up": (2 * self.intermediate, self.hidden),
            "down": (self.hidden, self.intermediate),
            "head": (self.vocabulary, self.hidden),
        }


@dataclass(frozen=True)
class Model:
    name: str
    config: dict[str, Any]  # empty for a checkpoint that is not at hand
    synthetic: bool
    source: Path | None  # the user's folder

    def shape(self) -> Shape:
        config = self.config
        try:
            hidden, heads = config["hidden_size"], config["num_attention_heads"]
            return Shape(
                hidden,
                config["intermediate_size"],
                config["vocab_size"],
                heads,
                config.get("num_key_value_heads") or heads,
                config.get("head_dim") or hidden // heads,
            )
        except KeyError as key:
            raise Refusal(f"the config of {self.name} lacks {key}") from key

    def lay_out(self, folder: Path) -> None:
        """Makes `folder` the model's. Synthetic weights are not yet written."""
        if self.source and not self.synthetic:
            folder.symlink_to(self.source)
            return
        folder.mkdir()
        for path in self.source.iterdir() if self.source else ():
            if path.suffix in (".json", ".jinja") and ".index" not in path.suffixes:
                shutil.copy(path, folder)
        (folder / "config.json").write_text(json.dumps(self.config))


@dataclass(frozen=True)
class Setting:
    build: Path
    scratch: Path
    device: str  # "cpu" or "cuda:N"
    capability: int  # 0 for the CPU
    python: str
    peers: dict[str, str]  # the versions of those that `python` has
    models: dict[str, Model]
    threads: int  # that Glyd uses by default
    memory: int  # the GPU's, in bytes

    def model(self, name: str) -> Model:
        require_among(name, self.models, "the model")
        return self.models[name]


def read_model(name: str, folder: Path) -> Model:
    path = folder / "config.json"
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise Refusal(f"{path} is not JSON: {error}") from error
    if not isinstance(config, dict):
        raise Refusal(f"{path} does not hold a JSON object")
    weighty = {".safetensors", ".glyd", ".bin", ".gguf"}
    real = any(each.suffix in weighty for each in folder.iterdir())
    return Model(name, config, not real, folder.resolve())


def list_models(build: Path, folders: dict[str, Path]) -> dict[str, Model]:
    """The project's models, with the user's `folders` laid over them."""
    listed = read_toml(ROOT / "bench" / "models.toml")
    models = {
        name: Model(name, listed["every"] | shape, True, None)
        for name, shape in listed["shapes"].items()
    }
    fetched = listed["fetched"]
    models[fetched] = Model(fetched, {}, False, None)
    if (build / "model" / "config.json").exists():
        folders = {fetched: build / "model"} | folders
    return models | {name: read_model(name, path) for name, path in folders.items()}
