#!/usr/bin/env python3
"""Races gemmill.linear on packed 4-bit weights against Humming, on the same codes and scales.

Ours is untuned. Humming takes the config that it picks for each M, and counts with or without PDL,
whichever is faster. FP8 activations are cast beforehand. Humming does not promote their sums, so
mxfp4-fp8-fast is the like comparison. It needs a Hopper GPU, CUDA's headers, and:
pip install humming-kernels
"""

import json
import sys
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import distributions
from typing import Any, NamedTuple

import gemmill
from humming_layers import FOLDER, humming_layer, prefer_the_package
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


class Pair(NamedTuple):
    a: str
    b: str
    fast: bool = False


PAIRS = {
    "int4": Pair("bf16", "int4-g128"),
    "mxfp4": Pair("bf16", "mxfp4"),
    "nvfp4": Pair("bf16", "nvfp4"),
    "mxfp4-fp8": Pair("fp8-row", "mxfp4"),
    "mxfp4-fp8-fast": Pair("fp8-row", "mxfp4", fast=True),
}

# What Humming raises for a case that it has no kernel for.
REFUSALS = (AssertionError, RuntimeError, ValueError)


@dataclass
class Inputs:
    a: Tensor | gemmill.Quantized
    b: gemmill.Quantized  # packed
    fast: bool
    product: Tensor  # of the weights before either side packed them
    layer: Any  # Humming's
    layer_tensors: dict[str, Tensor]
    configs: dict[bool, str]  # Humming's, by whether they use PDL

    def copy(self) -> "Inputs":
        a = self.a.clone() if isinstance(self.a, Tensor) else clone(self.a)
        tensors = {name: each.clone() for name, each in self.layer_tensors.items()}
        return replace(self, a=a, b=clone(self.b), layer_tensors=tensors)

    def codes_and_scale(self) -> tuple[Tensor, Tensor | None]:
        return (self.a, None) if isinstance(self.a, Tensor) else (self.a.codes, self.a.scale)

    def size(self) -> int:
        return self.codes_and_scale()[0].nbytes + self.b.codes.nbytes

    def expected(self) -> Tensor:
        return self.product

    def ours(self) -> Tensor:
        return gemmill.linear(self.a, self.b, use_fast_accum=self.fast)

    def theirs(self, pdl: bool) -> Tensor:
        from humming.forward import humming_forward  # type: ignore[import-not-found]

        codes, scale = self.codes_and_scale()
        try:
            result: Tensor = humming_forward(
                self.layer.humming_config,
                inputs=codes,
                input_scale=scale,
                locks=self.layer.locks,
                tuning_config=self.configs[pdl],
                **self.layer_tensors,
            )
        except REFUSALS as error:
            raise RefusedError(repr(error)) from error
        return result


def random_inputs(pair: Pair, shape: Shape) -> Inputs:
    from humming.tune import get_heuristics_config  # type: ignore[import-not-found]

    wide_a, wide_b = random_matrices(shape)
    a = wide_a if pair.a == "bf16" else gemmill.cast(wide_a, pair.a)
    b = gemmill.cast(wide_b, pair.b)
    product = (a if isinstance(a, Tensor) else gemmill.dequantize(a)) @ gemmill.dequantize(b).t()
    try:
        layer = humming_layer(pair.a, b)
        config = get_heuristics_config(layer.humming_config, shape_m=shape.m)
    except REFUSALS as error:
        raise RefusedError(repr(error)) from error
    tensors = {name: each.data for name, each in layer.named_parameters()}
    configs = {pdl: json.dumps(config | {"use_pdl": pdl}) for pdl in (False, True)}
    return Inputs(a, gemmill.pack(b, pair.a), pair.fast, product, layer, tensors, configs)


def main() -> int:
    parser = argument_parser(__doc__)
    parser.add_argument(
        "--pair", action="append", choices=PAIRS, help="may be repeated (default: all)"
    )
    given = parser.parse_args()
    shapes = given.shapes or listed_shapes(f"--shapes={FOLDER / '4-bit.csv'}")
    if not any(distributions(name="humming-kernels")):
        sys.exit("humming.py: Humming is missing; run: pip install humming-kernels")
    prefer_the_package()
    lists = {
        name: [Case(shape, partial(random_inputs, PAIRS[name])) for shape in shapes]
        for name in given.pair or PAIRS
    }
    return race_lists("Humming", lists, given)


if __name__ == "__main__":
    sys.exit(main())
