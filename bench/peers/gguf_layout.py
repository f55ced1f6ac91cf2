"""How llama.cpp wants each family's settings and tensors: as its converter writes them by default."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from .stored_tensors import refusal

Config = dict[str, Any]
Shapes = dict[str, tuple[int, ...]]
Arch = gguf.MODEL_ARCH

# llama.cpp's architecture for each family.
ARCHITECTURES = {
    "llama": Arch.LLAMA,
    "mistral": Arch.LLAMA,
    "qwen2": Arch.QWEN2,
    "qwen3": Arch.QWEN3,
    "qwen3_moe": Arch.QWEN3MOE,
    "qwen3_5": Arch.QWEN35,
    "qwen3_5_text": Arch.QWEN35,
}

QWEN35_DEFAULTS = {
    "head_dim": 256,
    "partial_rotary_factor": 0.25,
    "mrope_section": [11, 11, 10],
    "full_attention_interval": 4,
    "linear_conv_kernel_dim": 4,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 32,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
}

# Of a recurrent layer's tensors: the name in GGUF, and the place among those that share that name.
RECURRENT_NAMES = {
    "in_proj_qkv.weight": ("attn_qkv_gate.weight", 0),
    "in_proj_z.weight": ("attn_qkv_gate.weight", 1),
    "in_proj_b.weight": ("ssm_beta_alpha.weight", 0),
    "in_proj_a.weight": ("ssm_beta_alpha.weight", 1),
    "dt_bias": ("ssm_dt.bias", 0),
}


@dataclass(frozen=True)
class Tensor:
    """One of GGUF's. Its rows are those of the checkpoint's `parts`, in turn."""

    name: str
    parts: list[str]
    shape: tuple[int, ...]

    @property
    def is_float32(self) -> bool:
        small = ("ffn_gate_inp.weight", "ssm_conv1d.weight")
        return len(self.shape) == 1 or self.name.endswith(small)


def architecture(config: Config) -> Any:
    return ARCHITECTURES[config["model_type"]]


def read_config(folder: Path) -> Config:
    """With the text model's and RoPE's keys at the top. Refuses what GGUF would not describe."""
    config: Config = json.loads((folder / "config.json").read_bytes())
    if (family := config.get("model_type")) not in ARCHITECTURES:
        raise refusal(f"the family {family}")
    config = {**config.get("text_config", {}), **config}
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    if (kind := rope.get("rope_type", rope.get("type", "default"))) != "default":
        raise refusal(f"the RoPE type {kind}")
    config |= rope
    if config.get("use_sliding_window") or (
        family == "mistral" and config.get("sliding_window", True)
    ):
        raise refusal("sliding-window attention")
    if architecture(config) == Arch.QWEN3MOE:
        if config.get("mlp_only_layers") or config.get("decoder_sparse_step", 1) != 1:
            raise refusal("a mixture with layers that have no experts")
        if not config.get("norm_topk_prob"):
            raise refusal("a mixture without norm_topk_prob")
    if architecture(config) == Arch.QWEN35:
        config = QWEN35_DEFAULTS | config
        if config["linear_key_head_dim"] != config["linear_value_head_dim"]:
            raise refusal("recurrent keys and values of different sizes")
    return config


def head_size(config: Config) -> int:
    shared = config["hidden_size"] // config["num_attention_heads"]
    return int(config.get("head_dim") or shared)


def describe(writer: Any, config: Config) -> None:
    heads, size = config["num_attention_heads"], head_size(config)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config.get("num_key_value_heads") or heads)
    writer.add_key_length(size)
    writer.add_value_length(size)
    writer.add_rope_dimension_count(int(size * config.get("partial_rotary_factor", 1)))
    writer.add_rope_freq_base(config.get("rope_theta", 10000))
    writer.add_layer_norm_rms_eps(config.get("rms_norm_eps", 1e-6))
    # The benchmarks give token ids, and a synthetic model has no tokenizer.
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    if architecture(config) == Arch.QWEN3MOE:
        writer.add_expert_count(
            config.get("num_local_experts") or config["num_experts"]
        )
        writer.add_expert_used_count(config["num_experts_per_tok"])
        writer.add_expert_feed_forward_length(config["moe_intermediate_size"])
    if architecture(config) == Arch.QWEN35:
        describe_recurrence(writer, config)


def describe_recurrence(writer: Any, config: Config) -> None:
    heads, size = config["linear_num_value_heads"], config["linear_value_head_dim"]
    writer.add_ssm_conv_kernel(config["linear_conv_kernel_dim"])
    writer.add_ssm_group_count(config["linear_num_key_heads"])
    writer.add_ssm_time_step_rank(heads)
    writer.add_ssm_state_size(size)
    writer.add_ssm_inner_size(heads * size)
    writer.add_full_attention_interval(config["full_attention_interval"])
    if kinds := config.get("layer_types"):
        recurs = [kind == "linear_attention" for kind in kinds]
        writer.add_array(f"{writer.arch}.attention.recurrent_layers", recurs)
    # Which of a token's three positions turns each pair. In text they are all the same.
    writer.add_rope_dimension_sections([*config["mrope_section"], 0][:4])


def place_of(stored: str, names: Any) -> tuple[str, int]:
    """The GGUF tensor that holds one of the checkpoint's, and its place there."""
    name, place = stored.replace("model.language_model.", "model."), 0
    found = re.fullmatch(r"model\.layers\.(\d+)\.linear_attn\.(.+)", name)
    if found and found[2] in RECURRENT_NAMES:
        name, place = RECURRENT_NAMES[found[2]]
        return f"blk.{found[1]}.{name}", place
    if found := re.fullmatch(r"(.+\.experts)\.(\d+)(\..+)", name):
        name, place = found[1] + found[3], int(found[2])
    if renamed := names.get_name(name, try_suffixes=(".weight", ".bias")):
        return renamed, place
    raise refusal(f"the tensor {stored}")


def list_tensors(config: Config, shapes: Shapes) -> list[Tensor]:
    names = gguf.get_tensor_name_map(architecture(config), config["num_hidden_layers"])
    unused = ["model.visual.", "mtp."]
    unused += ["lm_head."] if config.get("tie_word_embeddings") else []
    places: dict[str, dict[int, str]] = defaultdict(dict)
    for stored in shapes:
        if not stored.startswith(tuple(unused)) and not stored.endswith(".inv_freq"):
            name, place = place_of(stored, names)
            places[name][place] = stored
    tensors = []
    for name, own in places.items():
        parts = [own[place] for place in sorted(own)]
        shape = shapes[parts[0]]
        if "_exps." in name:
            shape = (len(parts), *shape)
        elif len(shape) > 1:
            shape = (sum(shapes[part][0] for part in parts), shape[-1])
        tensors.append(Tensor(name, parts, shape))
    return tensors


def transpose_rows(rows: Any, *groups: int) -> Any:
    """Counts the rows as an array of shape `groups`, and exchanges its second and third axes."""
    return rows.reshape(*groups, -1).swapaxes(1, 2).reshape(rows.shape)


def interleave_halves(rows: Any, size: int) -> Any:
    """RoPE pairs a head's two halves in a checkpoint, and neighbours in llama.cpp's `llama`."""
    return transpose_rows(rows, len(rows) // size, 2, size // 2)


def deal_value_heads(config: Config, values: Any, times: int = 1) -> Any:
    """In a checkpoint the value heads of key heads A and B lie as A0 A1 B0 B1, and in GGUF as
    A0 B0 A1 B1. `values` holds all the value heads that many `times`."""
    key_heads = config["linear_num_key_heads"]
    each = config["linear_num_value_heads"] // key_heads
    return transpose_rows(values, times, key_heads, each)


def arrange_recurrent(config: Config, name: str, values: Any) -> Any:
    if name == "norm.weight":
        return values
    if name == "out_proj.weight":
        return deal_value_heads(config, values, len(values))
    if name in ("in_proj_qkv.weight", "conv1d.weight"):
        first = 2 * config["linear_num_key_heads"] * config["linear_key_head_dim"]
        dealt = deal_value_heads(config, values[first:])
        return np.concatenate([values[:first], dealt])
    return deal_value_heads(config, -np.exp(values) if name == "A_log" else values)


def arrange(config: Config, stored: str, values: Any) -> Any:
    """One of the checkpoint's tensors as GGUF has it. Only float32 values are computed with."""
    if architecture(config) == Arch.LLAMA and re.search(r"\.[qk]_proj\.", stored):
        return interleave_halves(values, head_size(config))
    if architecture(config) == Arch.QWEN35:
        if name := stored.partition(".linear_attn.")[2]:
            return arrange_recurrent(config, name, values)
        if stored.endswith("norm.weight"):
            return values + 1
    return values
