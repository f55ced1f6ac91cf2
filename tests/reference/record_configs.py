"""Records what transformers makes of config.json files.

    python tests/reference/record_configs.py

It rewrites tests/data/models/configs.json. Each value is read from the model that transformers
builds, so a key that it parses and then ignores is seen to be ignored.
"""

# Parts of transformers have no annotations.
# mypy: allow-untyped-calls

import json
import tempfile
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForCausalLM

OUTPUT = Path(__file__).resolve().parents[1] / "data" / "models" / "configs.json"

Settings = dict[str, Any]

TRAINED = "original_max_position_embeddings"
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, TRAINED: 8192}
YARN = {"rope_type": "yarn", "factor": 4.0, TRAINED: 32768}
ALTERNATING = ["sliding_attention", "full_attention"] * 2

FAMILIES = ["llama", "qwen3", "qwen2", "mistral", "granite", "smollm3", "phi3"]

FOR_EVERY_FAMILY: list[Settings] = [
    {},
    {"num_hidden_layers": 2, "hidden_size": 1024, "num_attention_heads": 64},
    {
        "num_hidden_layers": 4,
        "head_dim": 32,
        "attention_bias": True,
        "mlp_bias": True,
        "tie_word_embeddings": True,
        "sliding_window": 100,
        "max_window_layers": 1,
        "embedding_multiplier": 12,
        "attention_multiplier": 0.25,
        "residual_multiplier": 0.22,
        "logits_scaling": 16.0,
    },
]

WINDOWS: list[Settings] = [
    {"model_type": "qwen2", "use_sliding_window": True, "num_hidden_layers": 30},
    {"model_type": "qwen3", "use_sliding_window": True, "max_window_layers": 3},
    {"model_type": "qwen3", "use_sliding_window": True, "layer_types": ALTERNATING},
    {"model_type": "qwen2", "use_sliding_window": True, "sliding_window": None},
    {"model_type": "qwen2", "num_attention_heads": 64, "num_key_value_heads": None},
    {"model_type": "mistral", "sliding_window": None},
    {"model_type": "mistral", "sliding_window": 7, "layer_types": ALTERNATING},
]

SLIDING = {"model_type": "smollm3", "use_sliding_window": True, "sliding_window": 7}
LAYERS_WITHOUT_ROPE: list[Settings] = [
    SLIDING,
    {**SLIDING, "sliding_window": None},
    {**SLIDING, "no_rope_layer_interval": 2},
    {**SLIDING, "no_rope_layers": [1, 0, 0, 1, 0]},
    {**SLIDING, "layer_types": ALTERNATING},
]

ROPES: list[Settings] = [
    {"rope_theta": 1000000, "rope_scaling": None},
    {"rope_theta": 5.0, "rope_parameters": {"rope_theta": 700.0}},
    {"rope_theta": 700.0, "rope_parameters": {"rope_type": "linear", "factor": 2.5}},
    {"rope_scaling": {"type": "linear", "factor": 3.0}},
    {"rope_scaling": {"type": "yarn", "rope_type": "linear", "factor": 3.0}},
    {"rope_theta": 5e5, "rope_scaling": {"rope_type": "llama3", **LLAMA3}},
    {"rope_parameters": {"rope_type": "llama3", "rope_theta": 5e5, **LLAMA3}},
    {"rope_theta": 1e6, "rope_scaling": YARN},
    {"rope_scaling": {"type": "yarn", "factor": 3.0}},
    {"rope_scaling": YARN, TRAINED: 512},
    {"rope_scaling": {**YARN, "factor": None, TRAINED: 256}},
    {"rope_scaling": {**YARN, "attention_factor": 0.8, "truncate": False}},
    {"rope_scaling": {**YARN, "beta_fast": 8, "beta_slow": 2, "truncate": None}},
    {"rope_scaling": {**YARN, "mscale": 0.7, "mscale_all_dim": 1.3}},
    {"rope_scaling": {**YARN, "mscale": 0.7, "beta_fast": 0}},
]

LONG = {"short_factor": [1, 1.5, 2.25, 3], "long_factor": [2, 4, 8, 16.5]}
PHI_ROPES: list[Settings] = [
    {"partial_rotary_factor": 0.5},
    {"partial_rotary_factor": 0.5, "rope_parameters": {"partial_rotary_factor": 0.75}},
    {"rope_scaling": {"type": "longrope", **LONG}, "max_position_embeddings": 131072},
    {"rope_scaling": {"type": "su", **LONG}, TRAINED: 512},
    {"rope_scaling": {"type": "yarn", TRAINED: 512, "factor": 4.0, **LONG}},
    {"rope_scaling": {"type": "longrope", "attention_factor": 0.7, **LONG}},
    {
        "rope_scaling": {"type": "longrope", **LONG},
        "partial_rotary_factor": 0.5,
        "hidden_size": 512,
    },
]

CONFIGS: list[Settings] = [
    *(
        {"model_type": family, **settings}
        for family in FAMILIES
        for settings in FOR_EVERY_FAMILY
    ),
    *(
        {"num_hidden_layers": 4, "head_dim": 8, **settings}
        for settings in WINDOWS + LAYERS_WITHOUT_ROPE
    ),
    *(
        {"model_type": "llama", "num_hidden_layers": 1, "head_dim": 96, **settings}
        for settings in ROPES
    ),
    *(
        {"model_type": "phi3", "num_hidden_layers": 1, "hidden_size": 256, **settings}
        for settings in PHI_ROPES
    ),
    {
        "model_type": "ministral3",
        "sliding_window": 9,
        "rope_parameters": {**YARN, "llama_4_scaling_beta": 0.1},
    },
]


def window(config: Any, attention: Any) -> int:
    everywhere = config.model_type in ("mistral", "ministral3", "phi3")
    holder = config if everywhere else attention
    return getattr(holder, "sliding_window", None) or 0


def build_without_weights(settings: Settings) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "config.json").write_text(json.dumps(settings))
        config = AutoConfig.from_pretrained(folder)
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(config)


def describe(settings: Settings) -> Settings:
    whole = build_without_weights(settings)
    config = whole.config
    model = whole.model
    layer = model.layers[0]
    attention = layer.self_attn
    rotary = type(model.rotary_emb)(config)
    heads = attention.o_proj.in_features // attention.head_dim
    query = attention.qkv_proj if config.model_type == "phi3" else attention.q_proj
    granite = config.model_type == "granite"
    return {
        "config": settings,
        "stated_context": config.max_position_embeddings,
        "exact": {
            "layers": len(model.layers),
            "hidden": model.embed_tokens.embedding_dim,
            "vocabulary": model.embed_tokens.num_embeddings,
            "intermediate": layer.mlp.down_proj.in_features,
            "heads": heads,
            "kv_heads": heads // attention.num_key_value_groups,
            "head_size": attention.head_dim,
            "tied_embeddings": whole.lm_head.weight is model.embed_tokens.weight,
            "qk_norm": hasattr(attention, "q_norm"),
            "qkv_bias": query.bias is not None,
            "output_bias": attention.o_proj.bias is not None,
            "mlp_bias": layer.mlp.down_proj.bias is not None,
            "windows": [window(config, each.self_attn) for each in model.layers],
            "rope": [
                bool(getattr(each.self_attn, "use_rope", True)) for each in model.layers
            ],
        },
        "numbers": [
            model.norm.variance_epsilon,
            rotary.attention_scaling,
            getattr(model, "embedding_multiplier", 1),
            attention.scaling,
            getattr(layer, "residual_multiplier", 1),
            1 / config.logits_scaling if granite else 1,
        ],
        "frequencies": [float(f"{value:.9g}") for value in rotary.inv_freq.tolist()],
    }


def main() -> None:
    lines = ",\n".join(json.dumps(describe(settings)) for settings in CONFIGS)
    OUTPUT.write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
