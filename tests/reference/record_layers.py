"""Records the layers that transformers builds for the families whose layers differ.

    python tests/reference/record_layers.py

It rewrites tests/data/models/layers.json.
"""

import json
from pathlib import Path
from typing import Any

from record_configs import Settings, build_without_weights

OUTPUT = Path(__file__).resolve().parents[1] / "data" / "models" / "layers.json"

SMALL = {"num_hidden_layers": 7, "head_dim": 16}
YARN = {"rope_type": "yarn", "factor": 8.0, "original_max_position_embeddings": 8192}
BY_TYPE = {
    "sliding_attention": {"rope_type": "default", "rope_theta": 300.0},
    "full_attention": {"rope_type": "linear", "rope_theta": 700.0, "factor": 2.0},
}
PROPORTIONAL = {"rope_type": "proportional", "rope_theta": 90.0}

CONFIGS: dict[str, list[Settings]] = {
    "gemma3_text": [
        {},
        {**SMALL, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
        {**SMALL, "rope_theta": 50.0, "rope_local_base_freq": 20.0},
        {**SMALL, "rope_parameters": BY_TYPE, "rope_theta": 50.0},
        {**SMALL, "rope_parameters": BY_TYPE, "rope_scaling": YARN},
        {**SMALL, "sliding_window_pattern": 2, "query_pre_attn_scalar": 168},
        {**SMALL, "use_bidirectional_attention": True, "sliding_window": 512},
        {**SMALL, "attention_bias": True, "tie_word_embeddings": False},
    ],
    "gemma4_text": [
        {},
        {**SMALL, "global_head_dim": 32, "num_global_key_value_heads": 1},
        {
            **SMALL,
            "global_head_dim": 32,
            "num_global_key_value_heads": 1,
            "attention_k_eq_v": True,
            "attention_bias": True,
            "hidden_size_per_layer_input": 0,
        },
        {
            **SMALL,
            "per_layer_config": {},
            "num_kv_shared_layers": 1,
            "use_double_wide_mlp": True,
            "rope_parameters": {
                **BY_TYPE,
                "full_attention": {
                    **PROPORTIONAL,
                    "partial_rotary_factor": 0.4,
                    "factor": 3.0,
                },
            },
        },
    ],
    "gemma4_unified_text": [{**SMALL, "global_head_dim": 8}],
    "qwen3_5_moe_text": [{}],
    "olmo3": [
        {},
        {**SMALL, "rope_theta": 5e5, "rope_scaling": YARN, "attention_bias": True},
        {**SMALL, "rope_parameters": BY_TYPE, "num_key_value_heads": 8},
    ],
    "qwen3_5_text": [
        {},
        {**SMALL, "full_attention_interval": 2, "linear_conv_kernel_dim": 2},
        {**SMALL, "rope_parameters": {"rope_theta": 1e7, "partial_rotary_factor": 0.5}},
        {**SMALL, "rope_parameters": {**YARN, "rope_theta": 1e7}},
    ],
}


def describe_attention(config: Any, layer: Any, kind: str, rotary: Any) -> Settings:
    attention = layer.self_attn
    prefix = "" if hasattr(rotary, "inv_freq") else f"{kind}_"
    frequencies = getattr(rotary, f"{prefix}inv_freq").tolist()
    heads = config.num_attention_heads
    return {
        "sizes": [
            heads // attention.num_key_value_groups,
            attention.head_dim,
            getattr(attention, "sliding_window", None) or 0,
        ],
        "numbers": [
            attention.scaling,
            getattr(rotary, f"{prefix}attention_scaling"),
            *(float(f"{value:.9g}") for value in frequencies if value != 0),
        ],
    }


def describe(settings: Settings) -> Settings:
    whole = build_without_weights(settings)
    config = whole.config
    rotary = type(whole.model.rotary_emb)(config)
    layers = list(zip(config.layer_types, whole.model.layers, strict=True))
    scalars = sum(hasattr(layer, "layer_scalar") for _, layer in layers)
    return {
        "config": settings,
        "parameters": sum(each.numel() for each in whole.parameters()) + scalars,
        "layer_types": "".join(kind[0] for kind, _ in layers),
        "attention": {
            kind[0]: describe_attention(config, layer, kind, rotary)
            for kind, layer in layers
            if hasattr(layer, "self_attn")
        },
    }


def main() -> None:
    lines = ",\n".join(
        json.dumps(describe({"model_type": family, **settings}))
        for family, configs in CONFIGS.items()
        for settings in configs
    )
    OUTPUT.write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
