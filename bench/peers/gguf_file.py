"""Writes a checkpoint as a GGUF file for llama.cpp, one tensor at a time."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import SafetensorsLocal

from .peer import Miss

Config = dict[str, Any]
Type = gguf.GGMLQuantizationType

# llama.cpp's architecture for each family.
ARCHITECTURES = {
    "llama": gguf.MODEL_ARCH.LLAMA,
    "mistral": gguf.MODEL_ARCH.LLAMA,
    "qwen2": gguf.MODEL_ARCH.QWEN2,
    "qwen3": gguf.MODEL_ARCH.QWEN3,
}
VALUES_PER_CHUNK = 1 << 18


def refusal(what: str) -> Miss:
    return Miss("unsupported", f"the converter to GGUF does not know {what}")


def rope_of(config: Config) -> Config:
    return config.get("rope_scaling") or config.get("rope_parameters") or {}


def read_config(folder: Path) -> Config:
    """Refuses a model that the file would not describe."""
    config: Config = json.loads((folder / "config.json").read_bytes())
    if (family := config.get("model_type")) not in ARCHITECTURES:
        raise refusal(f"the family {family}")
    rope = rope_of(config)
    if (kind := rope.get("rope_type", rope.get("type", "default"))) != "default":
        raise refusal(f"the RoPE type {kind}")
    if config.get("use_sliding_window") or (
        family == "mistral" and config.get("sliding_window", True)
    ):
        raise refusal("sliding-window attention")
    return config


def head_size(config: Config) -> int:
    shared = config["hidden_size"] // config["num_attention_heads"]
    return int(config.get("head_dim") or shared)


def describe(writer: Any, config: Config) -> None:
    heads = config["num_attention_heads"]
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(head_size(config))
    writer.add_value_length(head_size(config))
    writer.add_rope_dimension_count(head_size(config))
    writer.add_rope_freq_base((config | rope_of(config)).get("rope_theta", 10000))
    writer.add_layer_norm_rms_eps(config.get("rms_norm_eps", 1e-6))
    # The benchmarks give token ids, and a synthetic model has no tokenizer.
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])


def list_tensors(folder: Path, config: Config) -> dict[str, Any]:
    """By their names in GGUF. Their data is not yet read."""
    index = folder / "model.safetensors.index.json"
    files = {"model.safetensors"}
    if index.exists():
        files = set(json.loads(index.read_bytes())["weight_map"].values())
    elif not (folder / "model.safetensors").exists():
        raise refusal("a checkpoint without safetensors files")
    names = gguf.get_tensor_name_map(
        ARCHITECTURES[config["model_type"]], config["num_hidden_layers"]
    )
    tensors = {}
    for file in sorted(files):
        for name, tensor in SafetensorsLocal(folder / file).tensors.items():
            tied = name == "lm_head.weight" and config.get("tie_word_embeddings")
            if tied or name.endswith(".inv_freq"):
                continue
            renamed = names.get_name(name, try_suffixes=(".weight", ".bias"))
            if not renamed or tensor.dtype not in Type.__members__:
                raise refusal(f"the {tensor.dtype} tensor {name}")
            tensors[renamed] = tensor
    return tensors


def stored_type(shape: tuple[int, ...], matrices: Any) -> Any:
    if len(shape) == 1:
        return Type.F32
    block, _ = gguf.GGML_QUANT_SIZES[matrices]
    return Type.BF16 if shape[-1] % block else matrices


def interleave_halves(rows: Any, size: int) -> Any:
    """RoPE pairs a head's two halves in a checkpoint, and neighbours in llama.cpp's `llama`."""
    halves = rows.reshape(-1, 2, size // 2, rows.shape[-1])
    return halves.swapaxes(1, 2).reshape(rows.shape)


def recode(rows: Any, source: Any, target: Any) -> Any:
    """From rows of bytes in one type to rows of bytes in another."""
    if source == target:
        return rows
    step = max(VALUES_PER_CHUNK // rows.shape[-1], 1)

    def chunk(start: int) -> Any:
        values = gguf.dequantize(rows[start : start + step], source)
        return gguf.quantize(values, target)

    with ThreadPoolExecutor() as pool:
        return np.concatenate(list(pool.map(chunk, range(0, len(rows), step))))


def write_gguf(folder: Path, path: Path, matrices: str) -> None:
    """`matrices` is GGUF's name for their type, such as BF16."""
    config = read_config(folder)
    architecture = ARCHITECTURES[config["model_type"]]
    tensors = list_tensors(folder, config)
    writer = gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[architecture])
    describe(writer, config)
    types = {n: stored_type(t.shape, Type[matrices]) for n, t in tensors.items()}
    needed = 0
    for name, tensor in tensors.items():
        shape = gguf.quant_shape_to_byte_shape(tensor.shape, types[name])
        size = int(np.prod(shape))
        writer.add_tensor_info(name, shape, np.dtype(np.uint8), size, types[name])
        needed += size
    if needed > (free := shutil.disk_usage(path.parent).free):
        raise Miss(
            "failed",
            f"the GGUF file takes {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB "
            "are free; --scratch names another folder",
        )

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for name, tensor in tensors.items():
        rows = np.asarray(tensor.mmap_bytes()).reshape(tensor.shape[0], -1)
        rotated = ".attn_q." in name or ".attn_k." in name
        if rotated and architecture == gguf.MODEL_ARCH.LLAMA:
            rows = interleave_halves(rows, head_size(config))
        writer.write_tensor_data(recode(rows, Type[tensor.dtype], types[name]))
    writer.close()
