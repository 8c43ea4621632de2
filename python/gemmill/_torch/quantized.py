"""A quantized tensor, and reading those that torchao made."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from .formats import DTYPES, FORMATS, HALF, WIDE

# Where several formats fit a tensor, rowwise is the most useful.
ROWWISE_FIRST = sorted(FORMATS, key=lambda name: FORMATS[name].block != (1, 0))

# Of what torch.save stores for a Quantized. Raise it with any change to that, and go on reading
# the older ones.
SAVED_VERSION = 3


def check_version(what: str, state: Mapping[str, Any], newest: int) -> None:
    version = state.get("version")
    if not isinstance(version, int):
        raise ValueError(f"{what} was saved with no format version")
    if version > newest:
        raise ValueError(f"{what} has the format version {version}; it needs a newer gemmill")


@dataclass(frozen=True, eq=False)
class Quantized:
    """Codes and scales, each 2-D. Leading dimensions of `shape` are flattened into their rows."""

    format: str
    shape: tuple[int, ...]
    codes: Tensor
    scale: Tensor | None = None
    scale_2: Tensor | None = None  # nvfp4's scale for the tensor
    indices: Tensor | None = None  # of 2:4 sparse weights, whose codes are only those kept
    scale_layout: str = "plain"
    tag: str = ""  # names the layout of codes that are packed, folded or sparse
    indices_tag: str = ""
    scaled_across_rows: bool = False  # a cast measured some scale over several rows
    zero: Tensor | None = None  # INT4's zero points: in each group, the code that means 0
    scale_tag: str = ""  # names the layout of packed scales, which have any zero points among them
    packed_for: str = ""  # the format of the activations for which `pack` laid it out
    stacked: bool = False  # the shape is [E, N, K], and each matrix has its own rows of scales
    offs: Tensor | None = None  # of a transposed cast of groups: the end of each one's columns

    @property
    def is_folded(self) -> bool:
        return self.tag.startswith("folded")

    def __getstate__(self) -> dict[str, Any]:
        """A scale that is stored is a fixed one, however it was found."""
        fields = {name: each for name, each in vars(self).items() if name != "scaled_across_rows"}
        return {"version": SAVED_VERSION, "fields": fields}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """It only keeps the fields, which the ops check, so it is safe for any file."""
        check_version("a gemmill.Quantized", state, SAVED_VERSION)
        Quantized.__init__(self, **state["fields"])


def as_matrix(argument: str, tensor: Tensor) -> Tensor:
    if tensor.dim() == 0:
        raise ValueError(f"{argument} is a scalar, but must have at least one dimension")
    return tensor.flatten(0, -2) if tensor.dim() > 1 else tensor.unsqueeze(0)


def row_major(matrix: Tensor) -> Tensor:
    """A copy of one that is transposed or expanded. Padded rows need none."""
    fits = matrix.stride(1) == 1 and matrix.stride(0) >= matrix.shape[1]
    return matrix if fits else matrix.contiguous()


def require_shape(argument: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if tuple(tensor.shape) != shape:
        raise ValueError(f"{argument} has the shape {tuple(tensor.shape)}, but must have {shape}")


def require_offsets(argument: str, vector: Tensor | None) -> None:
    """Or counts. The library sanitizes their values, which stay on the device."""
    if not isinstance(vector, Tensor) or vector.dtype != torch.int32:
        found = getattr(vector, "dtype", type(vector).__name__)
        raise TypeError(f"{argument} is {found}, but must be a tensor of torch.int32")
    if vector.dim() != 1 or vector.shape[0] == 0:
        raise ValueError(
            f"{argument} has the shape {tuple(vector.shape)}, but must be a vector with one value "
            "for each group"
        )


def stack_size(q: Quantized) -> int:
    """How many matrices it has if it is stacked, and otherwise 0."""
    return q.shape[0] if q.stacked else 0


def is_torchao(tensor: object) -> bool:
    return type(tensor) is not Tensor and type(tensor).__module__.startswith("torchao.")


def require_unquantized(argument: str, value: object) -> None:
    if not isinstance(value, Tensor) or is_torchao(value):
        raise TypeError(
            f"{argument} is a {type(value).__name__}, but must be a tensor that is not quantized"
        )


def _torchao_element(tensor: Any) -> str | None:
    if type(tensor).__name__ == "NVFP4Tensor":
        return "e2m1"
    dtype = getattr(tensor, "elem_dtype", tensor.qdata.dtype)
    if isinstance(dtype, str):
        return dtype.removeprefix("fp6_")
    if dtype == torch.float4_e2m1fn_x2:
        return "e2m1"
    return next((name for name, each in DTYPES.items() if each == dtype), None)


def _torchao_format(argument: str, tensor: Any, rows: int) -> str:
    kind, block, columns = type(tensor).__name__, tensor.block_size, tensor.shape[-1]
    scale = {"MXTensor": "e8m0", "NVFP4Tensor": "e4m3"}.get(kind, "fp32")
    if isinstance(block, int):
        block = (1, block)
    covered = (torch.Size(block[:-1]).numel(), block[-1])
    element = _torchao_element(tensor)
    for name in ROWWISE_FIRST:
        each = FORMATS[name]
        one_scale = (each.block[0] or rows, each.block[1] or columns)
        if (each.element, each.scale, one_scale) == (element, scale, covered):
            return name
    raise ValueError(
        f"{argument} is torchao's {kind} of {tensor.qdata.dtype} in blocks of {tuple(block)}, "
        "which is none of gemmill's formats"
    )


def from_torchao(argument: str, tensor: Any) -> Quantized:
    """Shares the codes and scales. It needs no import of torchao."""
    kind = type(tensor).__name__
    if kind not in ("Float8Tensor", "Int8Tensor", "MXTensor", "NVFP4Tensor"):
        raise TypeError(
            f"{argument} is torchao's {kind}, but gemmill reads only its Float8Tensor, "
            "Int8Tensor, MXTensor and NVFP4Tensor"
        )
    zero_point = getattr(tensor, "zero_point", None)
    if getattr(tensor, "act_pre_scale", None) is not None or (
        zero_point is not None and zero_point.any()
    ):
        raise ValueError(f"{argument} has a zero point or a pre-scale, which no format has")
    if tensor.qdata.shape[-1] > 1 and tensor.qdata.stride(-1) != 1:
        raise ValueError(f"{argument} is transposed, but must be row-major, as it was quantized")
    codes = as_matrix(argument, tensor.qdata)
    name = _torchao_format(argument, tensor, codes.shape[0])
    layout = "blocked" if getattr(tensor, "is_swizzled_scales", False) else "plain"
    shape = FORMATS[name].scale_shape(codes.shape[0], tensor.shape[-1], layout)
    across = shape[1] if layout == "blocked" or shape[1] == 1 else tensor.scale.shape[-1]
    if (tensor.scale.numel(), across) != (shape[0] * shape[1], shape[1]):
        raise ValueError(
            f"{argument} has scales of the shape {tuple(tensor.scale.shape)}, which do not run "
            "along its rows; quantize it after transposing or slicing it"
        )
    scale = tensor.scale.float() if FORMATS[name].scale == "fp32" else tensor.scale
    scale_2 = getattr(tensor, "per_tensor_scale", None)
    if FORMATS[name].is_two_level and scale_2 is None:
        scale_2 = codes.new_ones((), dtype=torch.float32)
    return Quantized(
        name,
        tuple(tensor.shape),
        codes,
        scale.reshape(shape),
        None if scale_2 is None else scale_2.float().reshape(1, 1),
        scale_layout=layout,
    )


def as_quantized(argument: str, value: Tensor | Quantized) -> Quantized:
    """bf16 and fp16 are formats too, with no scale."""
    if isinstance(value, Quantized):
        return value
    if is_torchao(value):
        return from_torchao(argument, value)
    if not isinstance(value, Tensor) or value.dtype not in HALF:
        raise TypeError(
            f"{argument} is {getattr(value, 'dtype', type(value).__name__)}, but must be "
            "torch.bfloat16, float16, or quantized by gemmill.cast or torchao"
        )
    return Quantized(WIDE[value.dtype], tuple(value.shape), as_matrix(argument, value))


def as_stacked(argument: str, value: Tensor | Quantized) -> Quantized:
    """A cast that flattened its matrices serves too, if no block of scales lies across two."""
    q = as_quantized(argument, value)
    if len(q.shape) != 3 or q.shape[0] == 0:
        raise ValueError(f"{argument} has the shape {q.shape}, but must be a stack of matrices")
    if q.stacked:
        return q
    (count, rows, _), known = q.shape, FORMATS[q.format]
    is_blocked = q.scale_layout == "blocked"
    if (is_blocked or known.block[0] > 1) and rows % 128:
        raise ValueError(
            f"{argument} was cast as one matrix, so its groups of {rows} rows share blocks of "
            "scales; cast it with stacked=True"
        )
    scale, scale_2 = q.scale, None if q.scale_2 is None else q.scale_2.repeat(count, 1)
    if scale is not None and known.block == (0, 0):
        scale = scale.repeat(count, 1)
    elif scale is not None and is_blocked:
        scale = scale.view(count, scale.numel() // count)
    return replace(q, scale=scale, scale_2=scale_2, stacked=True)
