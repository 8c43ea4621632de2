"""Runs a transformer's gated MLP, with its norm and its residual, in three kernels.

python examples/gated_mlp.py [--hidden H] [--intermediate I] [--tokens T]

Without a GPU, set GEMMILL_EMULATE=sm_90a, and choose small sizes.
"""

import argparse
import os

import gemmill
import torch
from gemmill import Quantized
from torch import Tensor
from torch.nn import functional

EPS = 1e-6


def fused_mlp(x: Tensor, norm: Tensor, gate_up: Quantized, down: Quantized) -> Tensor:
    """Each line is one kernel, and only FP8 passes between them."""
    normed = gemmill.cast_rmsnorm(x, "fp8-row", weight=norm, eps=EPS)
    inner = gemmill.linear(normed, gate_up, activation="swiglu", out_format="fp8-1x128")
    return gemmill.linear(inner, down, add=x)


def plain_mlp(x: Tensor, norm: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    normed = functional.rms_norm(x, norm.shape, norm, EPS)
    gate, up = functional.linear(normed, gate_up).chunk(2, dim=-1)
    return x + functional.linear(functional.silu(gate) * up, down)


def main(hidden: int, intermediate: int, tokens: int) -> None:
    device = "cpu" if os.environ.get("GEMMILL_EMULATE") else "cuda"
    torch.manual_seed(0)

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, device=device, dtype=torch.bfloat16)

    x, norm = normal(tokens, hidden), 1 + normal(hidden) / 8
    # The gate's rows come first: torch.cat([gate_proj.weight, up_proj.weight]).
    gate_up = normal(2 * intermediate, hidden) / hidden**0.5
    down = normal(hidden, intermediate) / intermediate**0.5

    result = fused_mlp(x, norm, gemmill.cast(gate_up, "fp8-row"), gemmill.cast(down, "fp8-row"))
    expected = plain_mlp(x.float(), norm.float(), gate_up.float(), down.float())
    error = (result - expected).norm() / expected.norm()
    print(f"The relative error against fp32 is {error:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--hidden", type=int, default=4096)
    parser.add_argument("--intermediate", type=int, default=14336)
    parser.add_argument("--tokens", type=int, default=16)
    main(**vars(parser.parse_args()))
