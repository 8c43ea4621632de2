"""Registering ops with PyTorch. Autograd passes them by: see gradients.py."""

import re
from collections.abc import Callable
from typing import Any

import torch

from .device import require_one_device

# An op of torch.library.custom_op would cost about four times as much to call.
_library = torch.library.Library("gemmill", "DEF")


def register(schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Callable[..., Any]:
    """`run` gets tensors of every device, so that it can name the one that is wrong."""
    name = _library.define(schema)
    op = getattr(torch.ops.gemmill, name).default
    parameters = re.findall(r" (\w+)[,)]", schema)

    def checked_fake(*arguments: Any) -> Any:
        """One meta tensor among real ones comes here too, and the result would be garbage."""
        named = [
            (argument, each)
            for argument, given in zip(parameters, arguments, strict=False)
            for each in (given if isinstance(given, list) else [given])
            if torch.is_tensor(each)
        ]
        require_one_device(named)
        return fake(*arguments)

    _library.impl(name, run, "CompositeExplicitAutograd")
    _library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(f"gemmill::{name}", checked_fake, lib=_library)
    return op  # type: ignore[no-any-return]
