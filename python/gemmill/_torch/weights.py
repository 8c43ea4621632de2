"""Preparing weights, once. These are not PyTorch operators, and some wait for the GPU."""

import warnings
from dataclasses import replace

import torch
from torch import Tensor

from .._library import call
from .casts import cast
from .formats import DTYPES, FORMATS, WIDE, check_pair, find_format, is_4_bit, is_mx, wide_name
from .launch import Launch, Operand, Request, watcher
from .quantized import Quantized, as_quantized, as_stacked, require_unquantized, stack_size
from .unpacking import packing_keys, unpack

PLAIN_INDICES = "2of4-plain-v1"


def _run(
    keys: dict[str, object], shape: tuple[int, ...], *operands: Operand
) -> tuple[list[tuple[Tensor, str]], str]:
    """Each result with its tag, and any verdict against the weights."""
    if len(shape) != 2:
        raise ValueError(f"weight has {len(shape)} dimensions, but must be a matrix")
    if any(each.matrix.untyped_storage() in watcher.blanks for each in operands):
        raise RuntimeError("a cast gives only zeros during warm_up; make the weights before it")
    launch = Launch(Request({**keys, "rows": shape[0], "cols": shape[1]}, list(operands)))
    tensors = launch([operand.matrix.data_ptr() for operand in operands])
    written = [info for info in launch.buffers.values() if info.written]
    results, verdict = [], ""
    for info, tensor in zip(written, tensors, strict=False):
        if info.name == b"verdict":
            try:
                call("read_verdict", launch.plan, tensor.data_ptr())
            except ValueError as refusal:
                verdict = str(refusal)
        results.append((tensor, (info.tag or b"").decode()))
    return results, verdict


def _prepare(
    keys: dict[str, object], shape: tuple[int, ...], *operands: Operand
) -> list[tuple[Tensor, str]]:
    """As _run, but a verdict is raised."""
    results, verdict = _run(keys, shape, *operands)
    if verdict:
        raise ValueError(verdict)
    return results


def encode(weight: Tensor, format: str, stacked: bool = False) -> Quantized:
    """Dense weights in any format, with scales or without."""
    if FORMATS[format].scale:
        return cast(weight, format, stacked=stacked)
    return replace(as_quantized("weight", weight.to(DTYPES[format])), stacked=stacked)


def fold(weight: Quantized | Tensor) -> Quantized:
    """MX weights for the FP8 tensor cores: see "folded" in docs/block-scales.md."""
    q = unpack(weight)
    if q.scale is None or q.tag or not is_mx(q.format):
        raise ValueError(f"weight is {q.tag or q.format}, but only a cast to MX can be folded")
    (codes, tag), (scale, _) = _prepare(
        {"op": "pack", "b": q.format, "mx": "folded", "scale_layout": q.scale_layout},
        q.shape,
        Operand("q", "weight", q.codes),
        Operand("q.scale", "weight.scale", q.scale),
    )
    return Quantized(q.format, q.shape, codes, scale, tag=tag)


def pack_named(name: str, q: Quantized, activations: str) -> Quantized:
    """`pack`, of unpacked 4-bit weights that a warning calls by that name."""
    assert q.scale is not None
    operands = [Operand("q", "weight", q.codes), Operand("q.scale", "weight.scale", q.scale)]
    if q.zero is not None:
        operands.append(Operand("q.zero", "weight.zero", q.zero))
    keys = packing_keys(q.format, activations, q.scale_layout, q.scale.dtype)
    keys |= {"op": "pack", "groups": stack_size(q) or None}
    results, verdict = _run(keys, q.shape[1:] if q.stacked else q.shape, *operands)
    if verdict:
        reason = verdict.partition(";")[0]  # The rest is advice for C.
        warnings.warn(f"{name} takes bf16 activations, not {activations}. {reason}", stacklevel=3)
        return pack_named(name, q, "bf16")
    (codes, tag), (scale, scale_tag), *rest = results
    scale_2 = rest[0][0] if rest else q.scale_2
    return replace(
        q,
        codes=codes,
        scale=scale,
        scale_2=scale_2,
        zero=None,
        tag=tag,
        scale_tag=scale_tag,
        packed_for=activations,
    )


def pack(weight: Quantized | Tensor, activations: str = "bf16") -> Quantized:
    """4-bit weights in the layout that this GPU multiplies fastest by such activations.

    If FP8 cannot hold MXFP4 weights exactly, it warns, and the result's `packed_for` is "bf16".
    """
    q = unpack(weight)
    if q.scale is None or q.tag or not is_4_bit(q.format):
        raise ValueError(
            f"weight is {q.tag or q.format}, but only a cast to INT4, mxfp4 or nvfp4 can be packed"
        )
    check_pair(activations, q.format)
    if len(q.shape) == 3:
        q = as_stacked("weight", q)
    return pack_named(f"the weight of the shape {q.shape}", q, activations)


def sparsify(weight: Tensor, format: str = "fp8-row", *, prune: bool = False) -> Quantized:
    """Casts and compresses 2:4 weights. Others are refused, unless they may be pruned."""
    find_format("format", format)
    require_unquantized("weight", weight)
    wide_name("the dtype of weight", weight.dtype)
    weight, shape = weight.detach(), tuple(weight.shape)
    # Before the cast, which makes zeros and ties of its own.
    checked = weight.bfloat16() if weight.dtype == torch.float32 else weight
    keys: dict[str, object] = {"op": "prune" if prune else "validate", "b": WIDE[checked.dtype]}
    [(pruned, _)] = _prepare(keys, shape, Operand("dense", "weight", checked))
    if prune:
        weight = weight.where(pruned != 0, 0)
    dense = encode(weight, format)
    (codes, tag), (indices, indices_tag), _ = _prepare(
        {"op": "compress", "b": format}, shape, Operand("dense", "weight", dense.codes)
    )
    return replace(dense, codes=codes, tag=tag, indices=indices, indices_tag=indices_tag)


def order_indices(weight: Quantized) -> Quantized:
    """Gives a checkpoint's sparse indices the order of the GPU that they are on."""
    if weight.indices is None or weight.indices_tag != PLAIN_INDICES:
        return weight
    (indices, tag), _ = _prepare(
        {"op": "pack-indices", "b": weight.format},
        weight.shape,
        Operand("indices", "weight.indices", weight.indices, PLAIN_INDICES),
    )
    return replace(weight, indices=indices, indices_tag=tag)
