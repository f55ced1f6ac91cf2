"""Finds the first layer at which Glyd's logits are further from float32 than bf16 explains.

It cuts the model down to its first layer, its first two and so on, and runs each cut in Glyd and in
transformers. Arguments that are not listed here go to `glyd logits`.
"""

# Parts of transformers have no annotations.
# mypy: allow-untyped-calls

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy
import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM

ROOT = Path(__file__).resolve().parents[2]


def load_cut(folder: Path, layers: int, dtype: torch.dtype) -> Any:
    config = AutoConfig.from_pretrained(folder)
    config.num_hidden_layers = layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]
    return AutoModelForCausalLM.from_pretrained(folder, config=config, dtype=dtype)


def glyd_logits(command: list[str], model: Path, tokens: torch.Tensor) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "logits.npy"
        ids = ",".join(map(str, tokens[0].tolist()))
        subprocess.run(
            [*command, model, "--tokens", ids, "--output", output],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        return torch.from_numpy(numpy.load(output))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--glyd", default=str(ROOT / "build" / "glyd"))
    parser.add_argument("--positions", type=int, default=80)
    arguments, others = parser.parse_known_args()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    config = AutoConfig.from_pretrained(arguments.folder)
    tokens = torch.randint(config.vocab_size, (1, arguments.positions))
    print("layer  Glyd's error  bf16's error")
    for layer in range(config.num_hidden_layers):
        exact = load_cut(arguments.folder, layer + 1, torch.float32)(tokens).logits[0]
        model = load_cut(arguments.folder, layer + 1, torch.bfloat16)
        rounding = (model(tokens).logits[0].float() - exact).norm(dim=1)
        with tempfile.TemporaryDirectory() as cut:
            model.save_pretrained(cut)
            logits = glyd_logits([arguments.glyd, "logits", *others], Path(cut), tokens)
        error = (logits - exact).norm(dim=1).nan_to_num(torch.inf)
        own, allowed = error.norm() / exact.norm(), rounding.norm() / exact.norm()
        print(f"{layer:5}  {own:12.5f}  {allowed:12.5f}")
        if own > allowed:
            position = int((error > rounding).nonzero()[0])
            raise SystemExit(f"layer {layer} is wrong, first at position {position}")


if __name__ == "__main__":
    main()
