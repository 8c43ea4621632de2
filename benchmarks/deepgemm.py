#!/usr/bin/env python3
"""Races gemmill.linear against DeepGEMM, with A in fp8-1x128 and B in fp8-128x128.

Ours is untuned, and takes the column-major scales that gemmill.cast gives. DeepGEMM has N and K
compiled in and its scales padded beforehand, and counts with or without PDL, whichever is
faster. It needs a Hopper GPU, nvcc and cuobjdump in one folder, and: pip install sgl-deep-gemm
"""

import math
import sys
from importlib.util import find_spec

import gemmill
import torch
from race import (
    Case,
    RefusedError,
    Shape,
    argument_parser,
    clone,
    listed_shapes,
    race_lists,
    random_matrices,
)
from torch import Tensor

PRESETS = ("decode", "prefill")


class Inputs:
    def __init__(self, a: gemmill.Quantized, b: gemmill.Quantized) -> None:
        assert a.scale is not None
        self.a, self.b = a, b
        rows, blocks = a.scale.shape
        columns = a.scale.new_zeros(blocks, 4 * math.ceil(rows / 4))  # each aligned for TMA
        self.transposed_scale = columns.t()[:rows].copy_(a.scale)

    def copy(self) -> "Inputs":
        return Inputs(clone(self.a), clone(self.b))

    def size(self) -> int:
        return self.a.codes.nbytes + self.b.codes.nbytes

    def expected(self) -> Tensor:
        return gemmill.dequantize(self.a) @ gemmill.dequantize(self.b).t()

    def ours(self) -> Tensor:
        return gemmill.linear(self.a, self.b)

    def theirs(self, pdl: bool) -> Tensor:
        import deep_gemm  # type: ignore[import-not-found]

        a, b = (self.a.codes, self.transposed_scale), (self.b.codes, self.b.scale)
        d = a[0].new_empty(len(a[0]), len(b[0]), dtype=torch.bfloat16)
        deep_gemm.set_pdl(pdl)
        try:
            deep_gemm.fp8_gemm_nt(a, b, d, compiled_dims="nk", disable_ue8m0_cast=True)
        except RuntimeError as error:
            raise RefusedError(error) from error
        return d


def random_inputs(shape: Shape) -> Inputs:
    a, b = random_matrices(shape)
    return Inputs(gemmill.cast(a, "fp8-1x128"), gemmill.cast(b, "fp8-128x128"))


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--preset", action="append", help=f"may be repeated (default: {' and '.join(PRESETS)})"
    )
    given = parser.parse_args()
    presets = given.preset or ([] if given.shapes else PRESETS)
    lists = {preset: listed_shapes(f"--preset={preset}") for preset in presets}
    if given.shapes:
        lists["given"] = given.shapes
    if not find_spec("deep_gemm"):
        sys.exit("deepgemm.py: DeepGEMM is missing; run: pip install sgl-deep-gemm")
    cases = {name: [Case(shape, random_inputs) for shape in each] for name, each in lists.items()}
    return race_lists("DeepGEMM", cases, given)


if __name__ == "__main__":
    sys.exit(main())
