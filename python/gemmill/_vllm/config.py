"""What --quantization gemmill names. It reads the settings, and gives each layer its method.

vLLM imports this file even if gemmill was not asked for, so the rest is imported when it is used.
"""

import os
from pathlib import Path
from typing import Any

import torch
from torch import nn
from vllm.model_executor.layers.quantization.base_config import QuantizationConfig

from .._torch.checkpoint_tensors import unreadable
from .._torch.choosing import weight_role
from .._torch.formats import HALF, find_format
from .._torch.schemes import find_config, read_method
from .hooks import check_hooks

_SCALED_CACHES = ("fp8", "fp8_e4m3", "nvfp4")


def _as_written(scheme: dict[str, Any]) -> dict[str, Any]:
    """vLLM renames some methods, and ModelOpt's own file names none."""
    method = str(scheme.get("quant_method", "modelopt")).removeprefix("gpt_oss_")
    if "gemmill" in (method, scheme.get("format")):
        raise unreadable("its own layouts through vLLM, which passes on no metadata")
    return scheme | {"quant_method": method}


class GemmillConfig(QuantizationConfig):  # type: ignore[misc]
    """vLLM makes it in its first process, and pickles it for the workers."""

    def __new__(cls, *_: object) -> "GemmillConfig":
        check_hooks()  # Before Python complains of an abstract method.
        return super().__new__(cls)  # type: ignore[no-any-return]

    def __init__(self, scheme: dict[str, Any] | None = None) -> None:
        """`scheme` is the checkpoint's quantization_config, if it is quantized."""
        super().__init__()
        self.format = os.environ.get("GEMMILL_FORMAT", "").strip() or "fp8-row"
        find_format("GEMMILL_FORMAT", self.format)
        self._choose(scheme)

    def _choose(self, scheme: dict[str, Any] | None) -> None:
        self.reader = None if scheme is None else read_method(_as_written(scheme))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "GemmillConfig":
        return cls(config)

    def maybe_update_config(self, model_name: str, *_: object, **__: object) -> None:
        """GPTQ and AWQ may have their scheme in a file of its own."""
        if self.reader is None and Path(model_name).is_dir():
            self._choose(find_config(Path(model_name)))

    @classmethod
    def override_quantization_method(
        cls, hf_quant_cfg: object, user_quant: object = None, *_: object, **__: object
    ) -> str | None:
        """vLLM asks this about every quantized checkpoint. None leaves it to vLLM."""
        return "gemmill" if user_quant == "gemmill" else None

    @classmethod
    def get_name(cls) -> str:
        return "gemmill"

    @classmethod
    def get_supported_act_dtypes(cls) -> list[torch.dtype]:
        return [*HALF]

    @classmethod
    def get_min_capability(cls) -> int:
        return 80

    @staticmethod
    def get_config_filenames() -> list[str]:
        return []

    def get_quant_method(self, layer: nn.Module, prefix: str) -> object:
        from vllm.model_executor.layers.fused_moe import RoutedExperts
        from vllm.model_executor.layers.linear import LinearBase, UnquantizedLinearMethod
        from vllm.model_executor.layers.quantization.kv_cache import BaseKVCacheMethod

        from .experts import ExpertsMethod
        from .linear import LinearMethod
        from .startup import has_dummy_weights

        reader = None if has_dummy_weights() else self.reader
        if isinstance(layer, RoutedExperts):
            return ExpertsMethod(layer, prefix, self.format, reader)
        if reader is not None and getattr(layer, "kv_cache_dtype", None) in _SCALED_CACHES:
            return BaseKVCacheMethod(self)  # Without it, vLLM skips the checkpoint's scales.
        if not isinstance(layer, LinearBase):
            return None
        if reader is None and weight_role(f"{prefix}.weight"):  # a router or a head
            return UnquantizedLinearMethod()
        parent, dot, name = prefix.rpartition(".")
        names = [parent + dot + each for each in self.packed_modules_mapping.get(name, [name])]
        return LinearMethod(prefix, names, self.format, reader)
