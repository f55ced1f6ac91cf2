"""Compares Glyd with transformers on a trained mixture of experts, over a text.

Where two experts' scores nearly tie, rounding may choose either, and the logits then differ by more
than rounding explains. So those tokens are counted apart. Arguments that are not listed here go to
`glyd logits`.
"""

# Parts of transformers have no annotations.
# mypy: allow-untyped-calls

import argparse
from pathlib import Path
from typing import Any

import torch
import transformers
from compare_layers import ROOT, glyd_logits
from record_models import CHOSEN_EXPERTS, load, relative_error, routing_margins
from transformers import AutoTokenizer

NEAR_TIE_OF_EXPERTS = 0.005
NEAR_TIE_OF_TOKENS = 0.125  # bf16's step, for a logit from 16 to 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("--glyd", default=str(ROOT / "build" / "glyd"))
    parser.add_argument("--positions", type=int, default=512)
    arguments, others = parser.parse_known_args()
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()

    tokenizer: Any = AutoTokenizer.from_pretrained(arguments.folder)
    text = arguments.text.read_text(encoding="utf-8-sig")
    tokens = torch.tensor([tokenizer.encode(text)[: arguments.positions]])
    own = glyd_logits([arguments.glyd, "logits", *others], arguments.folder, tokens)
    rounded = load(arguments.folder, torch.bfloat16)(tokens).logits[0].float()
    model = load(arguments.folder, torch.float32)
    exact = model(tokens).logits[0]
    config = model.config.get_text_config().to_dict()
    chosen = next(config[key] for key in CHOSEN_EXPERTS if key in config)
    tied = routing_margins(model, tokens, chosen)[0] < NEAR_TIE_OF_EXPERTS

    print("experts   tokens  whose       error    same choice  near tie  other")
    for kind, some in (("clear", ~tied), ("near tie", tied)):
        for whose, logits in (("Glyd", own[some]), ("bf16", rounded[some])):
            choices = logits.argmax(dim=1, keepdim=True)
            gaps = exact[some].amax(dim=1) - exact[some].gather(1, choices)[:, 0]
            same, other = int((gaps == 0).sum()), int((gaps > NEAR_TIE_OF_TOKENS).sum())
            error = relative_error(logits, exact[some])
            print(
                f"{kind:8}  {len(gaps):6}  {whose:5}  {error:10.5f}  "
                f"{same:13}  {len(gaps) - same - other:8}  {other:5}"
            )


if __name__ == "__main__":
    main()
