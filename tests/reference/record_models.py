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
from tiny_models import LONG_TOKENS, MODELS, SHARDED, STACKED, TOKENS, Settings, rope
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoTokenizer,
)

OUTPUT = Path(__file__).resolve().parents[1] / "data" / "models"
REAL_COLUMNS = 384

# Dropping a feature must move the logits by at least this many times the bf16 error.
ABLATION_MARGIN = 4.0

VISION = ("model.visual", "model.vision", "model.embed_vision", "model.multi_modal")

# These families store a norm's weights less 1, but for the norm of a recurrent layer.
CENTRED_NORMS = ("gemma3", "qwen3_5")
# Matrices that only steer. Qwen3.5's attention has its gates among its queries.
GATES = (
    "in_proj_a",
    "shared_expert_gate",
    "in_proj_b",
    "embed_tokens_per_layer",
    "per_layer_model_projection",
)
CHOSEN_EXPERTS = ("num_experts_per_tok", "top_k_experts")
# Between the scores of the last expert that is chosen and the next: far more than rounding moves.
ROUTING_MARGIN = 0.15
# Qwen3.5 was published with these in float32.
FLOAT32 = ("linear_attn.A_log", "linear_attn.norm.weight")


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


def neutral(settings: Settings, name: str) -> float:
    """The value that makes a vector do nothing."""
    if name.endswith(("layer_scalar", "scale")):
        return 1.0
    centred = settings["model_type"].startswith(CENTRED_NORMS)
    return float("norm" in name and (not centred or "linear_attn" in name))


def randomise(settings: Settings, model: Any) -> None:
    for name, tensor in model.named_parameters():
        if "norm" in name:
            tensor.uniform_(0.3, 2.0)
            tensor += neutral(settings, name) - 1
            # Gemma 4 does not scale its scores, and so learns small norms.
            if settings["model_type"].startswith("gemma4") and "q_norm" in name:
                tensor *= tensor.numel() ** -0.5
        elif name.endswith("A_log"):
            tensor.copy_(
                torch.linspace(-4, 0, tensor.numel()) + torch.rand_like(tensor)
            )
        elif name.endswith("dt_bias"):
            tensor.uniform_(-3.0, -2.0)
        elif name.endswith("scale"):
            tensor.uniform_(0.3, 2.0)
            if name.endswith("router.scale"):
                tensor *= tensor.numel() ** 0.5
        elif tensor.dim() == 1:
            tensor.normal_(0, 0.7)
        elif "embed_tokens" in name:
            tensor.normal_(0, 0.3)
        elif "conv1d" in name or "in_proj_a" in name:
            tensor.normal_(0, 0.5)
        else:
            sharpening = 1.25 if "q_proj" in name or "k_proj" in name else 1.0
            tensor.normal_(0, sharpening * tensor.shape[-1] ** -0.5)
    scalars = [each for name, each in model.named_buffers() if "layer_scalar" in name]
    for tensor in scalars:
        # The final norm undoes the last one, unless its epsilon is large beside the result.
        tensor.uniform_(*((0.06, 0.08) if tensor is scalars[-1] else (0.4, 0.7)))


def round_as_published(model: Any) -> None:
    exact = {name: tensor.data for name, tensor in model.named_parameters()}
    for name, tensor in model.to(torch.bfloat16).named_parameters():
        if name.endswith(FLOAT32):
            tensor.data = exact[name]


def load(folder: Path, dtype: torch.dtype) -> Any:
    config = AutoConfig.from_pretrained(folder)
    return class_for(config).from_pretrained(folder, dtype=dtype, use_kernels=False)


def logits(model: Any, tokens: list[int]) -> torch.Tensor:
    result: torch.Tensor = model(torch.tensor([tokens])).logits[0].float()
    return result


def relative_error(values: torch.Tensor, exact: torch.Tensor) -> float:
    return float((values.double() - exact.double()).norm() / exact.double().norm())


def rope_ablations(rotary: Settings) -> Iterator[tuple[str, Settings]]:
    kind = rotary["rope_type"]
    yield "theta", {**rotary, "rope_theta": rotary["rope_theta"] * 10}
    if kind != "default":
        yield "scaling", {**rotary, "rope_type": "default"}
    if kind == "longrope":
        long, short = rotary["long_factor"], rotary["short_factor"]
        yield (
            "choice of factors",
            {**rotary, "short_factor": long, "long_factor": short},
        )
    elif "partial_rotary_factor" in rotary:
        yield "part that turns", {**rotary, "partial_rotary_factor": 1.0}
    if kind in ("yarn", "longrope"):
        yield "RoPE's scale", {**rotary, "attention_factor": 1.0}
    if kind == "llama3":
        yield "blend", {**rotary, "high_freq_factor": 1.001}


def config_ablations(settings: Settings) -> Iterator[tuple[str, Settings]]:
    yield "epsilon", {"rms_norm_eps": 1e-6}
    rotary = settings.get("rope_parameters", rope("default", 10000.0))
    if "rope_type" in rotary:
        for feature, changed in rope_ablations(rotary):
            yield feature, {"rope_parameters": changed}
    else:
        for kind, own in rotary.items():
            for feature, changed in rope_ablations(own):
                yield (
                    f"{kind}'s {feature}",
                    {"rope_parameters": {**rotary, kind: changed}},
                )
    if "query_pre_attn_scalar" in settings:
        yield "scores' scale", {"query_pre_attn_scalar": settings["head_dim"]}
    if "norm_topk_prob" in settings:
        yield "experts' weights", {"norm_topk_prob": not settings["norm_topk_prob"]}
    for key in CHOSEN_EXPERTS:
        if key in settings:
            yield "last expert", {key: settings[key] - 1}
    if "final_logit_softcapping" in settings:
        yield "cap", {"final_logit_softcapping": None}
    if "hidden_activation" in settings:
        yield "GELU", {"hidden_activation": "silu"}
    both_ways = settings.get("use_bidirectional_attention") is True
    if both_ways:
        yield "both directions", {"use_bidirectional_attention": False}
    if window := settings.get("sliding_window"):
        yield "window", {"sliding_window": 4096}
        yield "window's edge", {"sliding_window": window + 1 + both_ways}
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
        if name.startswith(VISION):
            continue
        if tensor.dim() == 1:
            plain = torch.full_like(tensor, neutral(settings, name))
        elif any(gate in name for gate in GATES):
            plain = torch.zeros_like(tensor)
        elif "q_proj" in name and settings["model_type"].startswith("qwen3_5"):
            plain = tensor.clone()
            plain.view(-1, 2, settings["head_dim"], tensor.shape[1])[:, 1] = 0
        else:
            continue
        yield name, build(settings, {**weights, name: plain})
    for name, module in model.named_modules():
        if name.endswith("v_norm") and module is not None:
            changed = build(settings, weights)
            changed.set_submodule(name, torch.nn.Identity())
            yield name, changed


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


def run_with_scores(
    model: Any, tokens: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The logits of one row of tokens, and the routers' scores by layer, token and expert."""
    found: list[torch.Tensor] = []
    hooks = [
        module.register_forward_hook(lambda _, __, output: found.append(output[0]))
        for module in model.modules()
        if type(module).__name__.endswith("Router")
    ]
    result = model(tokens).logits[0].float()
    for hook in hooks:
        hook.remove()
    scores = torch.stack(found).float()
    gives_probabilities = model.config.model_type.startswith("gemma")
    return result, scores.log() if gives_probabilities else scores


def routing_margins(scores: torch.Tensor, chosen: int) -> torch.Tensor:
    """For each token, the narrowest in any layer."""
    ranked = scores.sort(descending=True).values
    return (ranked[..., chosen - 1] - ranked[..., chosen]).amin(dim=0)


def without_near_ties(model: Any, count: int, chosen: int) -> list[int]:
    """Tokens for which rounding cannot change the choice of experts."""
    vocabulary = model.config.get_text_config().vocab_size
    tokens: list[int] = []
    for _ in range(count):
        for token in torch.randperm(vocabulary).tolist():
            _, scores = run_with_scores(model, torch.tensor([[*tokens, token]]))
            if routing_margins(scores, chosen)[-1] > ROUTING_MARGIN:
                tokens.append(token)
                break
        else:
            raise SystemExit(f"every token after {tokens} is a near tie")
    return tokens


def record_tiny(name: str, settings: Settings) -> Settings:
    torch.manual_seed(zlib.crc32(name.encode()))
    model = build(settings)
    randomise(settings, model)
    round_as_published(model)
    folder = OUTPUT / name
    shutil.rmtree(folder, ignore_errors=True)
    model.save_pretrained(
        folder,
        max_shard_size="80KB" if name in SHARDED else "1GB",
        save_original_format=name not in STACKED,
    )
    vocabulary = settings["vocab_size"]
    tokens = torch.randint(vocabulary, (LONG_TOKENS.get(name, TOKENS),)).tolist()
    tokens[3], tokens[5] = 0, vocabulary - 1
    for key in CHOSEN_EXPERTS:
        if key in settings:
            exact_model = load(folder, torch.float32)
            tokens = without_near_ties(exact_model, len(tokens), settings[key])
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
