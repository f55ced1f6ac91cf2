"""Saves tiny random checkpoints, and records transformers' logits for them and for a real model.

    python tests/reference/record_models.py [NAME...] [--real FOLDER_OF_SMOLLM2_135M_INSTRUCT]

It writes those to tests/data/models, which tests/support/reference_logits.h reads: references.json, a
folder for each tiny model, and NAME.logits (little-endian float32, [positions][columns]).
"""

# Parts of transformers have no annotations.
# mypy: allow-untyped-calls

import argparse
import copy
import json
import shutil
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
)

OUTPUT = Path(__file__).resolve().parents[1] / "data" / "models"
TOKENS = 80
REAL_COLUMNS = 384

# Dropping a feature must move the logits by at least this many times the bf16 error.
ABLATION_MARGIN = 4.0

VISION = ("model.visual", "model.vision_tower", "model.multi_modal_projector")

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
            "vision_config": {
                "depth": 1,
                "hidden_size": 8,
                "intermediate_size": 8,
                "num_heads": 1,
                "out_hidden_size": 32,
                "patch_size": 2,
                "num_position_embeddings": 4,
                "deepstack_visual_indexes": [0],
            },
        },
    },
}
SHARDED = {"llama_llama3", "qwen3_yarn"}


def class_for(config: Any) -> Any:
    multimodal = hasattr(config, "vision_config")
    return AutoModelForImageTextToText if multimodal else AutoModelForCausalLM


def build(settings: Settings, weights: dict[str, torch.Tensor] | None = None) -> Any:
    text = copy.deepcopy(settings)
    around = text.pop("around", None)
    config = AutoConfig.for_model(
        **({**around, "text_config": text} if around else text)
    )
    model = class_for(config).from_config(config, dtype=torch.float32).eval()
    if weights is not None:
        model.load_state_dict(weights)
    return model


def randomise(model: Any) -> None:
    for name, tensor in model.named_parameters():
        if "norm" in name:
            tensor.uniform_(0.3, 2.0)
        elif tensor.dim() == 1:
            tensor.normal_(0, 0.7)
        elif "embed_tokens" in name:
            tensor.normal_(0, 0.3)
        else:
            sharpening = 1.25 if "q_proj" in name or "k_proj" in name else 1.0
            tensor.normal_(0, sharpening * tensor.shape[1] ** -0.5)


def load(folder: Path, dtype: torch.dtype) -> Any:
    config = AutoConfig.from_pretrained(folder)
    return class_for(config).from_pretrained(folder, dtype=dtype)


def logits(model: Any, tokens: list[int]) -> torch.Tensor:
    result: torch.Tensor = model(torch.tensor([tokens])).logits[0].float()
    return result


def relative_error(values: torch.Tensor, exact: torch.Tensor) -> float:
    return float((values.double() - exact.double()).norm() / exact.double().norm())


def config_ablations(settings: Settings) -> Iterator[tuple[str, Settings]]:
    yield "epsilon", {"rms_norm_eps": 1e-6}
    rotary = settings.get("rope_parameters", rope("default", 10000.0))
    theta = rotary["rope_theta"]
    yield "theta", {"rope_parameters": {**rotary, "rope_theta": theta * 10}}
    if rotary["rope_type"] != "default":
        yield "scaling", {"rope_parameters": {**rotary, "rope_type": "default"}}
    if rotary["rope_type"] == "longrope":
        others = {
            "short_factor": rotary["long_factor"],
            "long_factor": rotary["short_factor"],
        }
        yield "choice of factors", {"rope_parameters": {**rotary, **others}}
    if rotary["rope_type"] in ("yarn", "longrope"):
        yield "RoPE's scale", {"rope_parameters": {**rotary, "attention_factor": 1.0}}
    if rotary["rope_type"] == "llama3":
        yield "blend", {"rope_parameters": {**rotary, "high_freq_factor": 1.001}}
    if window := settings.get("sliding_window"):
        yield "window", {"sliding_window": None}
        yield "window's edge", {"sliding_window": window + 1}
    if "max_window_layers" in settings:
        yield "full layers", {"max_window_layers": 0}
    if settings["model_type"] == "smollm3":
        everywhere = [1] * settings["num_hidden_layers"]
        yield "layers without RoPE", {"no_rope_layers": everywhere}
    for key in settings:
        if key.endswith(("_multiplier", "logits_scaling")):
            yield key, {key: 1.0}
    if "attention_multiplier" in settings:
        head_size = settings["hidden_size"] / settings["num_attention_heads"]
        yield "usual multiplier", {"attention_multiplier": head_size**-0.5}


def ablations(settings: Settings, model: Any) -> Iterator[tuple[str, Any]]:
    """The model without one feature, for each feature that it has."""
    weights = model.state_dict()
    for feature, change in config_ablations(settings):
        yield feature, build({**settings, **change}, weights)
    for name, tensor in weights.items():
        if tensor.dim() == 1 and not name.startswith(VISION):
            neutral = torch.full_like(tensor, 1.0 if "norm" in name else 0.0)
            yield name, build(settings, {**weights, name: neutral})


def record(name: str, folder: Path, tokens: list[int], columns: list[int]) -> Settings:
    exact = logits(load(folder, torch.float32), tokens)
    rounded = logits(load(folder, torch.bfloat16), tokens)
    recorded = exact[:, columns].numpy().astype("<f4")
    (OUTPUT / f"{name}.logits").write_bytes(recorded.tobytes())
    return {
        "name": name,
        "vocabulary": exact.shape[1],
        "bf16_error": relative_error(rounded[:, columns], exact[:, columns]),
        "tokens": tokens,
        "columns": columns,
    }


def record_tiny(name: str, settings: Settings) -> Settings:
    torch.manual_seed(zlib.crc32(name.encode()))
    model = build(settings)
    randomise(model)
    folder = OUTPUT / name
    shutil.rmtree(folder, ignore_errors=True)
    model.to(torch.bfloat16).save_pretrained(
        folder, max_shard_size="80KB" if name in SHARDED else "1GB"
    )
    vocabulary = settings["vocab_size"]
    tokens = torch.randint(vocabulary, (TOKENS,)).tolist()
    tokens[3], tokens[5] = 0, vocabulary - 1
    reference = record(name, folder, tokens, list(range(vocabulary)))

    model = load(folder, torch.float32)
    exact = logits(model, tokens)
    error = reference["bf16_error"]
    margin, feature = min(
        (relative_error(logits(ablated, tokens), exact) / error, feature)
        for feature, ablated in ablations(settings, model)
    )
    print(f"{name}: bf16 error {error:.4f}; without {feature}, {margin:.1f} times that")
    if margin < ABLATION_MARGIN:
        raise SystemExit(f"{name} would not show the loss of {feature}")
    return reference


def record_real(folder: Path) -> Settings:
    tokenizer: Any = AutoTokenizer.from_pretrained(folder)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    chat = tokenizer.apply_chat_template(
        question, add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )
    prompt = chat["input_ids"][0].tolist()
    model = load(folder, torch.float32)
    tokens = model.generate(**chat, do_sample=False, max_new_tokens=32)[0].tolist()
    reply = tokens[len(prompt) :]

    vocabulary = model.config.vocab_size
    spread = range(0, vocabulary, vocabulary // REAL_COLUMNS)
    columns = sorted({*spread, *tokens, vocabulary - 1})
    reference = record("smollm2", folder, tokens, columns)
    print(
        f"smollm2: bf16 error {reference['bf16_error']:.4f}; {tokenizer.decode(reply)}"
    )
    return {**reference, "prompt": prompt, "reply": reply}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("--real", type=Path)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()

    index = json.loads((OUTPUT / "references.json").read_text())
    tiny = {reference["name"]: reference for reference in index["tiny"]}
    tiny |= {name: record_tiny(name, MODELS[name]) for name in arguments.names}
    real = record_real(arguments.real) if arguments.real else index["real"]
    lines = ",\n".join(json.dumps(reference) for reference in tiny.values())
    (OUTPUT / "references.json").write_text(
        f'{{"transformers": "{transformers.__version__}",\n'
        f'"real": {json.dumps(real)},\n'
        f'"tiny": [\n{lines}\n]}}\n'
    )


if __name__ == "__main__":
    main()
