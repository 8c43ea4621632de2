"""The library's formats, and the shapes of its tensors as formulas, which suit symbolic sizes."""

import ctypes
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import torch

from .._library import Bound, FormatInfo, TensorInfo, api, c_text, call, spell

if not hasattr(torch, "float4_e2m1fn_x2"):
    raise ImportError(f"gemmill needs PyTorch 2.8 or later, but this is {torch.__version__}")

WIDE = {torch.bfloat16: "bf16", torch.float16: "fp16", torch.float32: "fp32"}
HALF = (torch.bfloat16, torch.float16)

# By the library's names of elements. PyTorch has no use for fp6, and little for fp4.
DTYPES = {
    **{name: dtype for dtype, name in WIDE.items()},
    "e4m3": torch.float8_e4m3fn,
    "e5m2": torch.float8_e5m2,
    "e4m3fnuz": torch.float8_e4m3fnuz,
    "e8m0": torch.float8_e8m0fnu,
    "int8": torch.int8,
    "e2m3": torch.uint8,
    "e3m2": torch.uint8,
    "e2m1": torch.uint8,
    "int4": torch.uint8,
    "byte": torch.uint8,
    "int32": torch.int32,
    "int64": torch.int64,
}


def ceil_div(value: int, unit: int) -> int:
    return (value + unit - 1) // unit


def _evaluate(formula: tuple[int, ...], *extents: int) -> int:
    side, *pers, plus = formula
    for extent, per in zip(extents, pers, strict=False):
        side = side * ceil_div(extent, per) if per else side
    return side + plus


def is_column_major(keys: Mapping[str, object], name: str) -> bool:
    """Of the tensors that a problem writes, 1x128 scales are: GEMMs read them fastest that way."""
    return name.endswith(".scale") and "1x128" in str(keys.get("format") or keys.get("out_format"))


def result_strides(rows: int, columns: int, column_major: bool) -> tuple[int, int]:
    if column_major and columns > 1:
        return 1, torch.sym_max(rows, 1)
    return torch.sym_max(columns, 1), 1


class TensorSpec(NamedTuple):
    """One tensor of an operation on a matrix, at any size of that matrix; in a GEMM, M by N."""

    element: str
    written: bool
    rows: tuple[int, ...]
    columns: tuple[int, ...]
    column_major: bool

    def shape(self, *extents: int) -> tuple[int, int]:
        return _evaluate(self.rows, *extents), _evaluate(self.columns, *extents)

    def new_empty(self, like: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
        """As a launch would allocate it, on the device of `like`."""
        shape = self.shape(rows, columns)
        strides = result_strides(*shape, self.column_major)
        return like.new_empty_strided(shape, strides, dtype=DTYPES[self.element])


def stack_keys(count: int) -> dict[str, object]:
    """Those of a cast of that many stacked matrices; or with 0, of a single one."""
    return {"groups": count, "grouping": "batched"} if count else {}


# By operation, the extents that a caller of tensors_of need not give.
_ANY_SIZE: dict[object, dict[str, int]] = {"gemm": {"m": 1, "n": 2, "k": 1}, "moe": {"tokens": 1}}


def tensors_of(**keys: object) -> dict[str, TensorSpec]:
    """By name, in a plan's order. It calls the library, which Dynamo cannot trace."""
    size = _ANY_SIZE.get(keys["op"], {"rows": 1, "cols": 1})
    problem, count = c_text(spell(size | keys)), ctypes.c_size_t()
    call("problem_tensors", problem, None, None, 0, ctypes.byref(count))
    infos = (TensorInfo * count.value)()
    call("problem_tensors", problem, None, infos, len(infos), ctypes.byref(count))
    return {
        each.name.decode(): TensorSpec(
            each.element.decode(),
            bool(each.written),
            tuple(each.rows),
            tuple(each.columns),
            is_column_major(keys, each.name.decode()),
        )
        for each in infos
    }


class Format(NamedTuple):
    element: str
    scale: str | None  # INT4's may also be fp16
    block: tuple[int, int]  # what one scale covers; 0 is a whole side
    casts: dict[str, dict[str, TensorSpec]]  # a cast's tensors, for each layout of its scales
    is_two_level: bool  # it has a scale for the tensor, besides those of its blocks
    has_zeros: bool  # it has a zero point beside each scale

    def code_columns(self, columns: int) -> int:
        return self.casts["plain"]["q"].shape(1, columns)[1] if self.scale else columns

    def scale_shape(self, rows: int, columns: int, layout: str = "plain") -> tuple[int, int]:
        tensors = self.casts[layout if layout in self.casts else "plain"]
        return tensors["scale" if self.block == (0, 0) else "q.scale"].shape(rows, columns)


def _list_formats() -> dict[str, Format]:
    infos = (FormatInfo * api.gemmill_formats(None, 0))()
    api.gemmill_formats(infos, len(infos))
    formats = {}
    for info in infos:
        name, casts = info.name.decode(), {}
        for layout in ("plain", "blocked"):
            with suppress(ValueError):  # The library refuses a layout that the format lacks.
                casts[layout] = tensors_of(op="cast", format=name, scale_layout=layout)
        is_two_level = {"q.scale", "scale"} <= set(casts.get("plain", ()))
        scale = info.scale and info.scale.decode()
        has_zeros = "b.zero" in tensors_of(op="gemm", a="bf16" if scale else name, b=name)
        formats[name] = Format(
            info.element.decode(), scale, tuple(info.block), casts, is_two_level, has_zeros
        )
    return formats


FORMATS = _list_formats()

# Listed once, because eager calls ask.
_TENSORWISE = tuple(name for name, each in FORMATS.items() if each.scale and each.block == (0, 0))
BYTE_SCALED = tuple(name for name, each in FORMATS.items() if "blocked" in each.casts)


def find_format(argument: str, name: str) -> Format:
    if not isinstance(name, str):
        raise TypeError(f"{argument} is {name!r}, but must be a format's name, such as 'fp8-row'")
    if name not in FORMATS:
        raise ValueError(f"{argument} is {name!r}, but must be one of {', '.join(FORMATS)}")
    return FORMATS[name]


def is_activation(name: object) -> bool:
    """Whether it is one of the library's activation functions, such as 'gelu'."""
    with suppress(ValueError):
        return name not in (None, "none") and bool(tensors_of(op="gemm", activation=name))
    return False


def wide_name(argument: str, dtype: torch.dtype | None) -> str:
    if dtype is None or dtype not in WIDE:
        raise TypeError(f"{argument} is {dtype}, but must be torch.bfloat16, float16 or float32")
    return WIDE[dtype]


def half_name(dtype: torch.dtype) -> str:
    """The 16-bit format in which a model of that dtype multiplies."""
    return "fp16" if dtype == torch.float16 else "bf16"


def holds(dtype: torch.dtype, element: str) -> bool:
    """Raw bytes may stand for any float of one byte."""
    wanted = DTYPES[element]
    if dtype == torch.float4_e2m1fn_x2:
        return element == "e2m1"
    return dtype == wanted or (
        dtype == torch.uint8 and wanted.is_floating_point and wanted.itemsize == 1
    )


def is_tensorwise(format: str) -> bool:
    return format in _TENSORWISE


def is_mx(format: str) -> bool:
    return format in FORMATS and FORMATS[format].scale == "e8m0"


def is_int4(format: str) -> bool:
    return format in FORMATS and FORMATS[format].element == "int4"


def is_4_bit(format: str) -> bool:
    return format in FORMATS and FORMATS[format].element in ("int4", "e2m1")


def scale_type(argument: str, format: str, dtype: torch.dtype) -> str | None:
    """The key scale-dtype, for scales of that dtype. Only INT4 has a choice."""
    if not is_int4(format):
        return None
    if dtype not in HALF:
        raise TypeError(f"{argument} is {dtype}, but must be torch.bfloat16 or float16")
    return WIDE[dtype]


def has_fast_accum(activations: str, folded: bool) -> bool:
    """Only NVIDIA's FP8 tensor cores have one, and scales along K leave no room for it."""
    known = FORMATS.get(activations)
    return folded or (
        known is not None and known.element in ("e4m3", "e5m2") and not known.block[1]
    )


def check_pair(activations: str, weights: str, sparse: bool = False, mx: str = "exact") -> None:
    """Has the library refuse, with no GPU and before any work, what has no kernel."""
    find_format("format", weights)
    if is_activation(activations):
        raise ValueError(
            f"activations is {activations!r}, but must be the format of the input, such as "
            f"'fp8-row'; for that function, pass activation={activations!r} to gemmill.linear"
        )
    find_format("activations", activations)
    keys = {"a": activations, "b": weights, "sparse": sparse, "mx": None if mx == "exact" else mx}
    packed = is_4_bit(weights) and mx == "exact"
    problem = spell({"op": "gemm", "m": 1, "n": 1, "k": 1, "packed": packed, **keys})
    # With a peak given, no format is refused for what the default GPU lacks.
    call("roofline_problem", c_text(problem), b"fp8-tflops=1", ctypes.byref(Bound()))


def usual_activations(weights: str, folded: bool, dtype: torch.dtype) -> str:
    """For a model of that dtype. An exact GEMM dequantizes MX activations to bf16, so casting them
    would only lose."""
    if is_int4(weights) or (not folded and weights in BYTE_SCALED):
        return half_name(dtype)
    return weights.replace("128x128", "1x128")
