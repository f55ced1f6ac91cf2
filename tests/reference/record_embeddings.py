"""Saves tiny random embedding models with sentence-transformers, and records its vectors.

    python tests/reference/record_embeddings.py

It writes to tests/data/embeddings, which tests/core/api/embedding_models_test.cc reads: a folder
for each model, and references.json. A case there is a model, any files to replace in a copy of it,
Glyd's options, the texts, and what sentence-transformers gives for them in float32.
"""

# Parts of these libraries have no annotations.
# mypy: allow-untyped-calls

import json
import random
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sentence_transformers
import torch
import transformers
from record_models import ABLATION_MARGIN, randomise, relative_error
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    Normalize,
    Pooling,
    Transformer,
)
from tiny_models import Settings, shape
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast

DATA = Path(__file__).resolve().parents[1] / "data"
OUTPUT = DATA / "embeddings"
HIDDEN = 32
LONG = "The ferry leaves at four, and the last train at nine, if it does not rain."
TEXTS = ["The ferry leaves at four.", "a", " Où? 四時 ", "to<end>ken", LONG[:50]]
PROMPTS = {"query": "Find: ", "document": ""}
# The last of these merges joins a prompt's last token to a text's first.
MERGES = [("h", "e"), ("e", "r"), ("Ġ", "f"), ("Ġ", "a")]


def tokenizer(template: str) -> Any:
    pieces = sorted(pre_tokenizers.ByteLevel.alphabet()) + [a + b for a, b in MERGES]
    core = Tokenizer(models.BPE({p: i for i, p in enumerate(pieces)}, MERGES))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    special = ["<begin>", "<end>", "<pad>"]
    core.add_special_tokens(special)
    core.post_processor = processors.TemplateProcessing(
        single=template, special_tokens=[(t, core.token_to_id(t)) for t in special]
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<begin>", eos_token="<end>", pad_token="<pad>"
    )


def dense(inputs: int, outputs: int, **settings: Any) -> Any:
    layer = Dense(inputs, outputs, **settings)
    randomise({}, layer)
    return layer


def save(name: str, config: Settings, template: str, modules: list[Any]) -> None:
    common = {**shape(HIDDEN, 48, 2, 1, 264), "head_dim": 16}
    model = AutoModel.from_config(AutoConfig.for_model(**common, **config))
    randomise(config, model)
    with tempfile.TemporaryDirectory() as scratch:
        model.to(torch.bfloat16).save_pretrained(scratch)
        tokenizer(template).save_pretrained(scratch)
        first = Transformer(scratch, max_seq_length=64)
        whole = SentenceTransformer(modules=[first], prompts=PROMPTS, device="cpu")
        whole.extend(modules)
        whole.save(str(OUTPUT / name), create_model_card=False)


def save_models() -> None:
    torch.manual_seed(18)
    last = Pooling(HIDDEN, "lasttoken")
    save("qwen3", {"model_type": "qwen3"}, "$A <end>", [last, Normalize()])
    spare = OUTPUT / "qwen3/tanh"  # for the cases that list it
    spare.mkdir()
    dense(HIDDEN, 20).to(torch.bfloat16).save(str(spare))

    gemma = {
        "model_type": "gemma3_text",
        "use_bidirectional_attention": True,
        "sliding_window": 24,
        "layer_types": ["sliding_attention", "full_attention"],
        "query_pre_attn_scalar": 16,
    }
    plain = {"bias": False, "activation_function": torch.nn.Identity()}
    layers = [dense(HIDDEN, 40, **plain), dense(40, HIDDEN, **plain)]
    save("gemma", gemma, "<begin> $A <end>", [Pooling(HIDDEN), *layers, Normalize()])


def old_modules(*paths: tuple[str, str]) -> list[Settings]:
    """As versions before 5.4 wrote modules.json."""
    return [
        {
            "idx": i,
            "name": str(i),
            "path": p,
            "type": f"sentence_transformers.models.{t}",
        }
        for i, (t, p) in enumerate([("Transformer", ""), *paths])
    ]


def old_pooling(mode: str, **more: bool) -> Settings:
    modes = [
        "cls_token",
        "mean_tokens",
        "max_tokens",
        "weightedmean_tokens",
        "lasttoken",
    ]
    switches = {f"pooling_mode_{each}": each == mode for each in modes}
    return {"word_embedding_dimension": HIDDEN, **switches, **more}


def more_texts() -> list[str]:
    """Rounding errors vary severalfold from text to text, so a few texts compare only luck."""
    chance = random.Random(18)
    words = LONG.split()
    return [" ".join(chance.choices(words, k=chance.randint(2, 6))) for _ in range(32)]


def cases() -> dict[str, Settings]:
    pooling = ("Pooling", "1_Pooling")
    query = {"prompt_name": "query"}
    both_ways: Settings = {"model": "embeddings/gemma", "texts": [*TEXTS, ""]}
    causal = {**both_ways, "model": "embeddings/qwen3"}
    cut = {"texts": [LONG, LONG[:20]], "options": {**query, "truncate": 1}}
    tokenizer_config = json.loads((OUTPUT / "gemma/tokenizer_config.json").read_text())
    chat = {"model": "chat_model", "texts": ["Hello", "", LONG]}
    return {
        "qwen3": causal,
        "qwen3_query": {**causal, "options": query},
        "qwen3_truncated": {**causal, **cut},
        "qwen3_fewer_dimensions": {**causal, "options": {"dimensions": 12}},
        "qwen3_old_spelling": {
            **causal,
            **cut,
            "files": {
                "modules.json": old_modules(pooling, ("Normalize", "absent")),
                "1_Pooling/config.json": old_pooling("lasttoken"),
                "sentence_bert_config.json": {
                    "max_seq_length": 30,
                    "do_lower_case": False,
                },
            },
        },
        "qwen3_unpooled_prompt": {
            **causal,
            "texts": TEXTS[:1] + TEXTS[2:],
            "files": {
                "modules.json": old_modules(
                    pooling, ("Normalize", "absent"), ("Dense", "tanh")
                ),
                "1_Pooling/config.json": old_pooling(
                    "mean_tokens", include_prompt=False
                ),
                "config_sentence_transformers.json": {
                    "prompts": PROMPTS,
                    "default_prompt_name": "query",
                    "truncate_dim": 16,
                },
            },
        },
        "gemma": both_ways,
        "gemma_query": {**both_ways, "options": query},
        "gemma_truncated": {**both_ways, **cut},
        "gemma_truncated_left": {
            **both_ways,
            **cut,
            "files": {
                "tokenizer_config.json": {**tokenizer_config, "truncation_side": "left"}
            },
        },
        "gemma_first_after_prompt": {
            **both_ways,
            "texts": TEXTS[:1] + TEXTS[2:],
            "options": query,
            "files": {
                "1_Pooling/config.json": {
                    "embedding_dimension": HIDDEN,
                    "pooling_mode": ["cls"],
                    "include_prompt": False,
                }
            },
        },
        "chat_last": {**chat, "options": {"pooling": "last"}},
        "chat_mean": {**chat, "options": {"pooling": "mean", "normalize": 1}},
    }


def load(folder: Path, options: Settings, dtype: torch.dtype) -> Any:
    if "pooling" not in options:
        model = SentenceTransformer(str(folder), device="cpu")
    else:
        first = Transformer(str(folder))
        first.modality_config.pop("message")  # which would apply the chat template
        first.tokenizer.pad_token = first.tokenizer.eos_token
        mode: Any = {"last": "lasttoken", "mean": "mean"}[options["pooling"]]
        pooling = Pooling(first.get_embedding_dimension(), mode)
        model = SentenceTransformer(modules=[first, pooling], device="cpu")
    # Converting a model after it has loaded would round RoPE's frequencies too.
    model[0].model = AutoModel.from_pretrained(folder, dtype=dtype)
    for module in list(model)[1:]:
        module.to(dtype)
    return model


def encode(model: Any, texts: list[str], options: Settings) -> torch.Tensor:
    vectors: torch.Tensor = model.encode(
        texts,
        batch_size=1,
        prompt_name=options.get("prompt_name"),
        truncate_dim=options.get("dimensions"),
        normalize_embeddings="dimensions" in options or "normalize" in options,
        convert_to_tensor=True,
    )
    return vectors.float()


def drop_prompt(model: Any) -> None:
    model.prompts = dict.fromkeys(model.prompts, "")


def drop_end_token(model: Any) -> None:
    begins = model.tokenizer("")["input_ids"][0] == model.tokenizer.bos_token_id
    without = tokenizer("<begin> $A" if begins else "$A").backend_tokenizer
    model.tokenizer.backend_tokenizer.post_processor = without.post_processor


def drop_dense_layers(model: Any) -> None:
    del model[2:4]


def drop_normalisation(model: Any) -> None:
    del model[-1]


# What each must show the loss of.
ABLATIONS: dict[str, list[Callable[[Any], None]]] = {
    "qwen3_query": [drop_prompt, drop_end_token, drop_normalisation],
    "gemma_query": [drop_prompt, drop_end_token, drop_dense_layers, drop_normalisation],
}


def record(name: str, case: Settings, folder: Path) -> Settings:
    shutil.copytree(DATA / case["model"], folder, dirs_exist_ok=True)
    files = {file: json.dumps(contents) for file, contents in case["files"].items()}
    for file, text in files.items():
        (folder / file).write_text(text)
    texts, options = case["texts"], case["options"]
    model = load(folder, options, torch.float32)
    exact = encode(model, texts, options)
    rounded = encode(load(folder, options, torch.bfloat16), texts, options)
    error = relative_error(rounded, exact)
    print(f"{name}: bf16 error {error:.4f}")
    for ablate in ABLATIONS.get(name, []):
        ablated = load(folder, options, torch.float32)
        ablate(ablated)
        margin = relative_error(encode(ablated, texts, options), exact) / error
        print(f"  {ablate.__name__}: {margin:.1f} times that")
        if margin < ABLATION_MARGIN:
            raise SystemExit(f"{name} would not show {ablate.__name__}")

    prompt = model.prompts.get(options.get("prompt_name", model.default_prompt_name))
    masks = model.preprocess(texts, prompt=prompt)["attention_mask"]
    return {
        **case,
        "files": files,
        "bf16_error": error,
        "token_counts": masks.sum(dim=1).tolist(),
        "vectors": [round(value, 6) for value in exact.flatten().tolist()],
    }


def main() -> None:
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    shutil.rmtree(OUTPUT, ignore_errors=True)
    save_models()
    lines = []
    for name, case in cases().items():
        with tempfile.TemporaryDirectory() as scratch:
            whole = {"files": {}, "options": {}, **case}
            whole["texts"] = case["texts"] + more_texts()
            recorded = record(name, whole, Path(scratch))
        lines.append(f'"{name}": {json.dumps(recorded)}')
    body = ",\n".join(lines)
    (OUTPUT / "references.json").write_text(
        f'{{"sentence_transformers": "{sentence_transformers.__version__}",\n'
        f'"cases": {{\n{body}\n}}}}\n'
    )


if __name__ == "__main__":
    main()
