"""The configs of the tiny random checkpoints that record_models.py saves."""

from typing import Any

TOKENS = 80

Settings = dict[str, Any]


def shape(
    hidden: int, intermediate: int, heads: int, kv_heads: int, vocabulary: int
) -> Settings:
    return {
        "num_hidden_layers": 2,
        "hidden_size": hidden,
        "intermediate_size": intermediate,
        "num_attention_heads": heads,
        "num_key_value_heads": kv_heads,
        "vocab_size": vocabulary,
        "max_position_embeddings": 4096,
        "rms_norm_eps": 0.05,  # large enough to matter
    }


def rope(kind: str, theta: float, **parameters: Any) -> Settings:
    return {"rope_type": kind, "rope_theta": theta, **parameters}


def long_rope(pairs: int, **parameters: float) -> Settings:
    return rope(
        "longrope",
        1000.0,
        short_factor=[1.5 + pair / 8 for pair in range(pairs)],
        long_factor=[4.0 + pair for pair in range(pairs)],
        **parameters,
    )


MINISTRAL3: Settings = {
    "model_type": "ministral3",
    **shape(32, 48, 4, 2, 90),
    "head_dim": 16,
    "rope_parameters": rope(
        "yarn",
        100.0,
        factor=16.0,
        original_max_position_embeddings=TOKENS,
        llama_4_scaling_beta=0.5,
    ),
}
PIXTRAL: Settings = {
    "model_type": "pixtral",
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "head_dim": 8,
    "patch_size": 2,
    "image_size": 8,
}
PHI3: Settings = {"model_type": "phi3", "pad_token_id": None, "eos_token_id": 2}
QWEN3_5: Settings = {
    "model_type": "qwen3_5_text",
    **shape(32, 40, 4, 2, 50),
    "head_dim": 16,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 12,
    "linear_value_head_dim": 21,
    "rope_parameters": rope(
        "default", 100.0, partial_rotary_factor=0.25, mrope_section=[1, 1, 0]
    ),
}
QWEN_VISION: Settings = {
    "depth": 1,
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_heads": 1,
    "out_hidden_size": 32,
    "patch_size": 2,
    "num_position_embeddings": 4,
}
SLIDING_THEN_FULL = ["sliding_attention", "full_attention"]
GEMMA: Settings = {
    **shape(32, 40, 4, 2, 50),
    "head_dim": 16,
    "hidden_activation": "gelu_pytorch_tanh",
    "layer_types": SLIDING_THEN_FULL,
    "sliding_window": 6,
}
GEMMA3: Settings = {
    **GEMMA,
    "model_type": "gemma3_text",
    "query_pre_attn_scalar": 40,
    "rope_parameters": {
        "sliding_attention": rope("default", 100.0),
        "full_attention": rope("linear", 1000.0, factor=8.0),
    },
}
GEMMA4: Settings = {
    **GEMMA,
    "final_logit_softcapping": 2.0,
    "rope_parameters": {
        "sliding_attention": rope("default", 100.0),
        "full_attention": rope("proportional", 1000.0, partial_rotary_factor=0.25),
    },
}


MODELS: dict[str, Settings] = {
    "llama": {"model_type": "llama", **shape(64, 128, 4, 4, 128)},
    "llama_biases": {
        "model_type": "llama",
        **shape(42, 75, 3, 1, 131),
        "head_dim": 64,
        "attention_bias": True,
        "mlp_bias": True,
    },
    "llama_linear": {
        "model_type": "llama",
        **shape(40, 72, 2, 2, 101),
        "head_dim": 96,
        "tie_word_embeddings": True,
        "rope_parameters": rope("linear", 10000.0, factor=4.0),
    },
    "llama_llama3": {
        "model_type": "llama",
        **shape(48, 80, 4, 1, 160),
        "head_dim": 64,
        "tie_word_embeddings": True,
        "rope_parameters": rope(
            "llama3",
            500.0,
            factor=8.0,
            low_freq_factor=1.0,
            high_freq_factor=4.0,
            original_max_position_embeddings=64,
        ),
    },
    "qwen3": {
        "model_type": "qwen3",
        **shape(32, 56, 4, 1, 200),
        "head_dim": 128,
        "tie_word_embeddings": True,
        "rope_parameters": rope("default", 1000000.0),
    },
    "qwen3_yarn": {
        "model_type": "qwen3",
        **shape(40, 64, 2, 1, 150),
        "head_dim": 128,
        "rope_parameters": rope(
            "yarn", 1000.0, factor=16.0, original_max_position_embeddings=256
        ),
    },
    "qwen2": {
        "model_type": "qwen2",
        **shape(60, 90, 6, 2, 120),
        "use_sliding_window": True,
        "sliding_window": 11,
        "max_window_layers": 1,
    },
    "mistral": {
        "model_type": "mistral",
        **shape(36, 52, 6, 2, 112),
        "head_dim": 64,
        "sliding_window": 20,
    },
    "mistral_ten_to_one": {
        "model_type": "mistral",
        **shape(24, 40, 10, 1, 100),
        "head_dim": 64,
        "sliding_window": None,
    },
    "granite": {
        "model_type": "granite",
        **shape(72, 100, 3, 1, 259),
        "tie_word_embeddings": True,
        "embedding_multiplier": 1.75,
        "attention_multiplier": 0.125,
        "residual_multiplier": 0.6,
        "logits_scaling": 3.0,
    },
    "smollm3": {
        "model_type": "smollm3",
        **shape(32, 40, 2, 1, 90),
        "num_hidden_layers": 4,
        "pad_token_id": None,
        "rope_parameters": rope("default", 100.0),
    },
    "smollm3_listed": {
        "model_type": "smollm3",
        **shape(32, 40, 4, 2, 90),
        "head_dim": 16,
        "pad_token_id": None,
        "no_rope_layers": [0, 1],
        "use_sliding_window": True,
        "sliding_window": 9,
        "rope_parameters": rope(
            "yarn", 100.0, factor=16.0, original_max_position_embeddings=256
        ),
    },
    "phi3": {**PHI3, **shape(48, 56, 3, 1, 90), "sliding_window": 13},
    "phi3_short": {
        **PHI3,
        **shape(32, 40, 2, 2, 90),
        "original_max_position_embeddings": 128,
        "rope_parameters": long_rope(8),
    },
    # Its tokens outgrow the trained context, so it takes the long factors.
    "phi3_partial": {
        **PHI3,
        **shape(64, 40, 2, 1, 90),
        "tie_word_embeddings": True,
        "original_max_position_embeddings": 32,
        "rope_parameters": long_rope(12, partial_rotary_factor=0.75),
    },
    "ministral3": MINISTRAL3,
    # "around" is the config of a multimodal model, whose text_config the rest is.
    "mistral3": {
        "model_type": "mistral",
        **shape(32, 48, 4, 2, 90),
        "sliding_window": None,
        "around": {
            "model_type": "mistral3",
            "vision_config": PIXTRAL,
            "tie_word_embeddings": False,
        },
    },
    "mistral3_tied": {
        **MINISTRAL3,
        "around": {"model_type": "mistral3", "vision_config": PIXTRAL},
    },
    "qwen3_vl": {
        "model_type": "qwen3_vl_text",
        **shape(32, 48, 4, 2, 90),
        "head_dim": 16,
        "rope_parameters": rope(
            "default", 1000.0, mrope_section=[4, 2, 2], mrope_interleaved=True
        ),
        "around": {
            "model_type": "qwen3_vl",
            "tie_word_embeddings": True,
            "vision_config": {**QWEN_VISION, "deepstack_visual_indexes": [0]},
        },
    },
    "qwen3_5": {
        **QWEN3_5,
        "around": {
            "model_type": "qwen3_5",
            "tie_word_embeddings": True,
            "vision_config": QWEN_VISION,
        },
    },
    "qwen3_5_text": {
        **QWEN3_5,
        "num_hidden_layers": 3,
        "layer_types": ["full_attention", "linear_attention", "linear_attention"],
        "linear_num_key_heads": 1,
        "linear_num_value_heads": 3,
        "linear_key_head_dim": 16,
        "linear_value_head_dim": 72,
    },
    "gemma3": {
        **GEMMA3,
        "around": {
            "model_type": "gemma3",
            "mm_tokens_per_image": 4,
            "vision_config": {**PIXTRAL, "model_type": "siglip_vision_model"},
        },
    },
    "gemma3_text_both_ways": {**GEMMA3, "use_bidirectional_attention": True},
    # As E2B and E4B are.
    "gemma4": {
        **GEMMA4,
        "model_type": "gemma4_text",
        "num_hidden_layers": 4,
        "layer_types": SLIDING_THEN_FULL * 2,
        "global_head_dim": 32,
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
        "hidden_size_per_layer_input": 12,
        "vocab_size_per_layer_input": 50,
        "around": {"model_type": "gemma4"},
    },
    # As 12B and 31B are.
    "gemma4_unified": {
        **GEMMA4,
        "model_type": "gemma4_unified_text",
        "num_attention_heads": 2,
        "global_head_dim": 512,
        "num_global_key_value_heads": 1,
        "attention_k_eq_v": True,
        "around": {"model_type": "gemma4_unified"},
    },
    "olmo3": {
        "model_type": "olmo3",
        **shape(32, 40, 4, 2, 50),
        "eos_token_id": 2,
        "layer_types": SLIDING_THEN_FULL,
        "sliding_window": 6,
        "rope_parameters": {
            "sliding_attention": rope("default", 100.0),
            "full_attention": rope(
                "yarn", 100.0, factor=8.0, original_max_position_embeddings=512
            ),
        },
    },
    "qwen3_moe": {
        "model_type": "qwen3_moe",
        **shape(32, 40, 4, 2, 50),
        "num_hidden_layers": 3,
        "mlp_only_layers": [1],
        "num_experts": 6,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 24,
        "norm_topk_prob": False,
    },
    "qwen3_5_moe": {
        **QWEN3_5,
        "model_type": "qwen3_5_moe_text",
        "num_experts": 5,
        "num_experts_per_tok": 3,
        "moe_intermediate_size": 16,
        "shared_expert_intermediate_size": 20,
        "around": {"model_type": "qwen3_5_moe", "vision_config": QWEN_VISION},
    },
    "gemma4_experts": {
        **GEMMA4,
        "model_type": "gemma4_text",
        "global_head_dim": 32,
        "hidden_size_per_layer_input": 0,
        "enable_moe_block": True,
        "num_experts": 4,
        "top_k_experts": 2,
        "moe_intermediate_size": 16,
        "around": {"model_type": "gemma4"},
    },
    "granitemoe": {
        "model_type": "granitemoe",
        **shape(32, 72, 4, 2, 50),
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
        "attention_multiplier": 0.2,
        "residual_multiplier": 0.6,
    },
}
SHARDED = {"llama_llama3", "qwen3_yarn"}
# Published with their experts stacked, which transformers would save one by one.
STACKED = {"qwen3_5_moe"}
# Several pages, for the models whose cache is more than keys and values that stay.
LONG_TOKENS = {
    name: 200 for name in MODELS if name.startswith(("qwen3_5", "gemma", "olmo"))
}
