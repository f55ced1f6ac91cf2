"""Prints the experts that a trained model chooses for a text, as transformers computes on the CPU.

cmake --build build --target expert_hits
python bench/experts/record_routing.py MODEL TEXT_FILE | build/expert_hits

The first line has the layers, the experts in each, and how many a token chooses. Then each token has a
line with its experts, layer by layer.
"""

import argparse
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("text_file", type=Path)
    parser.add_argument("--tokens", type=int, default=2048, help="the most to read")
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    tokens = tokenizer(args.text_file.read_text(), return_tensors="pt").input_ids
    model = AutoModel.from_pretrained(args.model, dtype=torch.float32)
    with torch.inference_mode():
        output = model(tokens[:, : args.tokens], output_router_logits=True)
    scores = torch.stack(output.router_logits, dim=1)  # [token][layer][expert]
    chosen = model.config.num_experts_per_tok
    print(*scores.shape[1:], chosen)
    for token in scores.topk(chosen).indices.sort().values:
        print(*token.flatten().tolist())


if __name__ == "__main__":
    main()
