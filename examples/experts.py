"""Runs a mixture-of-experts layer, by default with the shapes of Qwen3-30B-A3B.

python examples/experts.py [--format F] [--experts E] [--top-k K] [--hidden H] [--width I]
                           [--tokens T]

Without a GPU, set GEMMILL_EMULATE=sm_90a, and choose small sizes.
"""

import argparse
import os

import gemmill
import torch
from torch import Tensor
from torch.nn import functional


def plain_experts(
    x: Tensor, index: Tensor, weights: Tensor, gate_up: Tensor, down: Tensor
) -> Tensor:
    """What the layer computes, one expert at a time, in fp32."""
    y = torch.zeros_like(x, dtype=torch.float32)
    for expert in range(len(down)):
        tokens, slots = torch.where(index == expert)
        gate, up = functional.linear(x[tokens].float(), gate_up[expert].float()).chunk(2, dim=-1)
        results = functional.linear(functional.silu(gate) * up, down[expert].float())
        y.index_add_(0, tokens, results * weights[tokens, slots, None])
    return y


def main(format: str, experts: int, top_k: int, hidden: int, width: int, tokens: int) -> None:
    device = "cpu" if os.environ.get("GEMMILL_EMULATE") else "cuda"
    torch.manual_seed(0)

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, device=device, dtype=torch.bfloat16)

    router = normal(experts, hidden) / hidden**0.5
    gate_up = normal(experts, 2 * width, hidden) / hidden**0.5
    down = normal(experts, hidden, width) / width**0.5
    layer = gemmill.Experts(gate_up, down, format)

    x = normal(tokens, hidden)
    logits, index = functional.linear(x, router).topk(top_k)
    weights = logits.softmax(dim=-1)
    result = layer(x, index, weights)

    expected = plain_experts(x, index, weights, gate_up, down)
    error = (result - expected).norm() / expected.norm()
    print(f"The relative error against fp32 is {error:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--format", default="fp8-row")
    parser.add_argument("--experts", type=int, default=128)
    parser.add_argument("--top-k", type=int, default=8)
    parser.add_argument("--hidden", type=int, default=2048)
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--tokens", type=int, default=16)
    main(**vars(parser.parse_args()))
