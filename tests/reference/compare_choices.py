"""Compares Glyd with transformers on a trained mixture of experts, over a text.

Where two experts' scores nearly tie, rounding may choose either, and the logits then differ by more
than rounding explains. So those tokens are counted apart. Later tokens read them through the cache,
so a deep model has none that is not affected. With `--routing`, a file from bench/experts'
record_routing, transformers takes Glyd's experts, and each that it would not have chosen must be a
near tie: no wider than transformers overturns in bf16. Arguments that are not listed here go to
`glyd logits`.
"""

# Parts of transformers have no annotations.
# mypy: allow-untyped-calls

import argparse
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy
import torch
import transformers
from compare_layers import ROOT, glyd_logits
from record_models import (
    CHOSEN_EXPERTS,
    load,
    relative_error,
    routing_margins,
    run_with_scores,
)
from transformers import AutoTokenizer

NEAR_TIE_OF_EXPERTS = 1 / 64  # bf16's step, for a score from 2 to 4
NEAR_TIE_OF_TOKENS = 1 / 8  # the same, for a logit from 16 to 32


def run_following(
    model: Any, tokens: torch.Tensor, experts: torch.Tensor | None
) -> Any:
    """As run_with_scores, with any `experts` (by layer, token and rank) as each router's top-k."""
    if experts is None:
        return run_with_scores(model, tokens)
    layers = iter(experts)

    def top(scores: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, ...]:
        own = next(layers)
        return scores.gather(-1, own), own

    with patch("torch.topk", top), patch("torch.Tensor.topk", top):
        return run_with_scores(model, tokens)


def read_routing(path: Path, chosen: int) -> torch.Tensor:
    rows = torch.from_numpy(numpy.loadtxt(path, dtype=numpy.int64, skiprows=1, ndmin=2))
    return rows.view(len(rows), -1, chosen).transpose(0, 1)


def overturned_gaps(scores: torch.Tensor, experts: torch.Tensor) -> torch.Tensor:
    """By layer and token, how far the worst of these experts scores below those that deserve it."""
    last_deserving = scores.topk(experts.shape[-1]).values[..., -1]
    return last_deserving - scores.gather(-1, experts).amin(dim=-1)


def report(title: str, logits: torch.Tensor, exact: torch.Tensor) -> tuple[float, int]:
    """Prints a row, and gives its error and the choices that are not even a near tie."""
    choices = logits.argmax(dim=1, keepdim=True)
    gaps = exact.amax(dim=1) - exact.gather(1, choices)[:, 0]
    same, other = int((gaps == 0).sum()), int((gaps > NEAR_TIE_OF_TOKENS).sum())
    error = relative_error(logits, exact)
    near = len(gaps) - same - other
    print(f"{title:15}  {len(gaps):6}  {error:7.5f}  {same:11}  {near:8}  {other:5}")
    return error, other


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("folder", type=Path)
    parser.add_argument("text", type=Path)
    parser.add_argument("--glyd", default=str(ROOT / "build" / "glyd"))
    parser.add_argument("--positions", type=int, default=512)
    parser.add_argument("--routing", type=Path)
    arguments, others = parser.parse_known_args()
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()

    tokenizer: Any = AutoTokenizer.from_pretrained(arguments.folder)
    text = arguments.text.read_text(encoding="utf-8-sig")
    tokens = torch.tensor([tokenizer.encode(text)[: arguments.positions]])
    own = glyd_logits([arguments.glyd, "logits", *others], arguments.folder, tokens)
    model = load(arguments.folder, torch.float32)
    config = model.config.get_text_config().to_dict()
    chosen = next(config[key] for key in CHOSEN_EXPERTS if key in config)
    experts = read_routing(arguments.routing, chosen) if arguments.routing else None
    exact, scores = run_following(model, tokens, experts)
    model = load(arguments.folder, torch.bfloat16)
    rounded, rounded_scores = run_following(model, tokens, experts)

    faults = []
    if experts is None:
        tied = routing_margins(scores, chosen) < NEAR_TIE_OF_EXPERTS
    else:
        gaps = overturned_gaps(scores, experts)
        usual = overturned_gaps(scores, rounded_scores.topk(chosen).indices)
        tied = (gaps > 0).any(dim=0)
        for whose, each in (("Glyd", gaps), ("bf16", usual)):
            print(
                f"{whose}: {int((each > 0).sum())} of {each.numel()} routings differ,"
                f" by at most {each.max():.4f} in the scores"
            )
        if gaps.max() > usual.max():
            faults.append("a routing is no near tie")

    print("experts, whose   tokens    error  same choice  near tie  other")
    for kind, some in (("clear", ~tied), ("near tie", tied)):
        if not some.any():
            continue
        error, other = report(f"{kind}, Glyd", own[some], exact[some])
        allowed, _ = report(f"{kind}, bf16", rounded[some], exact[some])
        if (kind == "clear" or experts is not None) and (other or not error <= allowed):
            faults.append(f'Glyd falls short in the row "{kind}"')
    if faults:
        raise SystemExit("; ".join(faults))


if __name__ == "__main__":
    main()
