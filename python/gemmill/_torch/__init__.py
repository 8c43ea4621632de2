"""What needs PyTorch."""

import torch

from .casts import cast, cast_both
from .converting import convert
from .dequantizing import dequantize
from .experts import Experts
from .functional import linear
from .grouped_gemm import grouped_mm
from .hf.adapters import check_module_to_save
from .hf.pretrained import from_pretrained
from .loading import load
from .modules import Linear
from .prologues import cast_layernorm, cast_rmsnorm, cast_swiglu
from .quantized import Quantized
from .scaled_gemm import scaled_mm
from .scaled_grouped_gemm import scaled_grouped_mm
from .training.converting import convert_to_training
from .training.experts import TrainingExperts
from .training.fused import TrainingMLP, TrainingNormLinear
from .training.linear import TrainingLinear
from .unpacking import unpack
from .warming import warm_up
from .weights import fold, pack, sparsify

# What torch.save stores, which must outlive these files' names.
Linear.__module__ = TrainingLinear.__module__ = Quantized.__module__ = "gemmill"
Experts.__module__ = Experts.Weights.__module__ = "gemmill"
TrainingExperts.__module__ = TrainingMLP.__module__ = TrainingNormLinear.__module__ = "gemmill"
Experts.Weights.__qualname__ = "Experts.Weights"
torch.serialization.add_safe_globals([Quantized])
torch.nn.modules.module.register_module_module_registration_hook(check_module_to_save)

__all__ = [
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
    "convert",
    "convert_to_training",
    "dequantize",
    "fold",
    "from_pretrained",
    "grouped_mm",
    "linear",
    "load",
    "pack",
    "scaled_grouped_mm",
    "scaled_mm",
    "sparsify",
    "unpack",
    "warm_up",
]
