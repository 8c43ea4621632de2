"""Low-precision GPU matrix kernels, generated for one shape and data type.

`configure`, `gen`, `roofline` and `tune` need only this package. The other names need PyTorch.
"""

import importlib
import sys
from typing import TYPE_CHECKING

from ._contexts import configure
from ._library import version as _version
from ._tools import Estimate, gen, roofline, tune
from ._transformers import offer_experts as _offer_experts

# Importing PyTorch takes seconds, so it waits until one of these names is wanted.
if TYPE_CHECKING or sys.modules.get("torch"):
    from ._torch import (
        Experts,
        Linear,
        Quantized,
        TrainingExperts,
        TrainingLinear,
        TrainingMLP,
        TrainingNormLinear,
        cast,
        cast_both,
        cast_layernorm,
        cast_rmsnorm,
        cast_swiglu,
        convert,
        convert_to_training,
        dequantize,
        fold,
        from_pretrained,
        grouped_mm,
        linear,
        load,
        pack,
        scaled_grouped_mm,
        scaled_mm,
        sparsify,
        unpack,
        warm_up,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'gemmill' has no attribute {name!r}")
        try:
            layer = importlib.import_module("._torch", __name__)
        except ModuleNotFoundError as missing:
            if missing.name != "torch":
                raise
            raise ImportError(f"gemmill.{name} needs PyTorch: pip install torch") from None
        globals().update({each: getattr(layer, each) for each in layer.__all__})
        return globals()[name]


_offer_experts()

__version__ = _version()
__all__ = [
    "Estimate",
    "Experts",
    "Linear",
    "Quantized",
    "TrainingLinear",
    "TrainingExperts",
    "TrainingMLP",
    "TrainingNormLinear",
    "cast",
    "cast_both",
    "cast_layernorm",
    "cast_rmsnorm",
    "cast_swiglu",
    "configure",
    "convert",
    "convert_to_training",
    "dequantize",
    "fold",
    "from_pretrained",
    "gen",
    "grouped_mm",
    "linear",
    "load",
    "pack",
    "roofline",
    "scaled_grouped_mm",
    "scaled_mm",
    "sparsify",
    "tune",
    "unpack",
    "warm_up",
]
