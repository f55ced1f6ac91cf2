"""Compares Glyd with transformers on a few layers of a published shape, with random weights.

    python tests/reference/compare_wide_stack.py CONFIG.json --layers 6 --device cuda

The layers keep their full width, and only the vocabulary is cut. transformers runs on a GPU if there
is one. Arguments that are not listed here go to `glyd logits`.
"""

# Parts of transformers have no annotations.
# mypy: allow-untyped-calls

import argparse
import json
import tempfile
from pathlib import Path

import torch
import transformers
from compare_layers import ROOT, glyd_logits
from record_models import build, load, randomise, relative_error, round_as_published
from tiny_models import Settings

VOCABULARY = 16384


def first_layers(path: Path, layers: int) -> Settings:
    config = json.loads(path.read_text(encoding="utf-8"))
    text: Settings = config.get("text_config", config)
    if text.get("layer_types"):
        text["layer_types"] = text["layer_types"][:layers]
    return text | {
        "num_hidden_layers": layers,
        "vocab_size": VOCABULARY,
        "eos_token_id": 1,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("config", type=Path)
    parser.add_argument("--glyd", default=str(ROOT / "build" / "glyd"))
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--positions", type=int, default=1300)
    arguments, others = parser.parse_known_args()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.allow_tf32 = False
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    settings = first_layers(arguments.config, arguments.layers)
    model = build(settings)
    randomise(settings, model)
    round_as_published(model)
    tokens = torch.randint(VOCABULARY, (1, arguments.positions))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        model.save_pretrained(folder)
        exact, rounded = (
            load(folder, dtype).to(tokens.device)(tokens).logits[0].float().cpu()
            for dtype in (torch.float32, torch.bfloat16)
        )
        logits = glyd_logits([arguments.glyd, "logits", *others], folder, tokens)
    own, allowed = relative_error(logits, exact), relative_error(rounded, exact)
    print(
        f"{arguments.config.stem}, {arguments.layers} layers: Glyd's error is {own:.5f},"
        f" and that of transformers {transformers.__version__} in bf16 is {allowed:.5f}"
    )
    if not own <= allowed:
        raise SystemExit("Glyd is the less accurate")


if __name__ == "__main__":
    main()
