"""gemmill.h, through ctypes. Every call releases the GIL."""

import ctypes
import struct
from collections.abc import Mapping
from ctypes import c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint64, c_void_p

from ._emulation import TARGET
from ._files import EMULATED_LIBRARY, LIBRARY

INVALID = 2

# What follows `data` in a gemmill_buffer: row_stride, column_stride, rows, columns, tag, reserved.
BUFFER_TAIL = struct.Struct("qqqqP40x")

WarningHandler = ctypes.CFUNCTYPE(None, c_char_p, c_void_p)
ProgressHandler = ctypes.CFUNCTYPE(c_int, c_size_t, c_size_t, c_void_p)


class Error(ctypes.Structure):
    _fields_ = [("status", c_int), ("message", ctypes.c_char * 1020)]

    def exception(self) -> Exception:
        kind = ValueError if self.status == INVALID else RuntimeError
        return kind(self.message.decode(errors="replace"))


class BufferInfo(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("element", c_char_p),
        ("rows", c_int64),
        ("columns", c_int64),
        ("row_stride", c_int64),
        ("bytes", c_uint64),
        ("alignment", c_int32),
        ("written", c_int32),
        ("tag", c_char_p),
        ("reserved", c_int64 * 5),
    ]


class FormatInfo(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("element", c_char_p),
        ("scale", c_char_p),
        ("block", c_int32 * 2),
        ("reserved", c_int64 * 4),
    ]


class TensorInfo(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("element", c_char_p),
        ("rows", c_int32 * 8),  # a gemmill_formula: times, per and plus
        ("columns", c_int32 * 8),
        ("alignment", c_int32),
        ("written", c_int32),
        ("tag", c_char_p),
        ("reserved", c_int64 * 4),
    ]


class Bound(ctypes.Structure):
    _fields_ = [
        ("operations", c_double),
        ("bytes", c_double),
        ("seconds", c_double),
        ("reserved", c_int64 * 5),
    ]


class LayerEstimate(ctypes.Structure):
    _fields_ = [
        ("bf16_gemm_s", c_double),
        ("lowp_gemm_s", c_double),
        ("other_s", c_double),
        ("overhead_s", c_double),
        ("speedup", c_double),
        ("warning", c_char_p),
        ("reserved", c_int64 * 6),
    ]


class RecipeInfo(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("activation", c_char_p),
        ("weight", c_char_p),
        ("gradient", c_char_p),
        ("pow2", c_int32),
        ("delayed", c_int32),
        ("wide_weight_gradient", c_int32),
        ("reserved", c_int32 * 9),
    ]


def _open() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(EMULATED_LIBRARY if TARGET else LIBRARY))
    except OSError as fault:
        raise ImportError(f"{fault}; install gemmill with pip, which builds it") from None
    pointer, size = c_void_p, c_size_t
    signatures: dict[str, tuple[type | None, list[type] | None]] = {
        "version": (c_char_p, []),
        "open": (c_int, [pointer] * 3),
        "set_warning_handler": (None, [pointer, WarningHandler, pointer]),
        "plan_create": (c_int, [pointer] * 5),
        "prepare": (c_int, [pointer, pointer, size, ProgressHandler, pointer, pointer]),
        "band": (None, [c_int64, pointer, pointer]),
        "plan_buffer_count": (size, [pointer]),
        "plan_buffer": (c_int, [pointer, pointer, size, size, pointer, pointer]),
        "launch": (c_int, None),  # Its caller converts the arguments, most of them only once.
        "sm_limit": (c_int, None),  # The same.
        "read_verdict": (c_int, [pointer] * 3),
        "source": (c_int, [pointer] * 5),
        "free": (None, [pointer]),
        "key_option": (c_char_p, [pointer] * 2),
        "formats": (size, [pointer, size]),
        "problem_tensors": (c_int, [pointer, pointer, pointer, size, pointer, pointer]),
        "weight_role": (c_char_p, [pointer]),
        "context_gpu": (c_char_p, [pointer]),
        "recipes": (c_int, [pointer, pointer, size, pointer, pointer]),
        "roofline_problem": (c_int, [pointer] * 4),
        "roofline_layer": (c_int, [pointer] * 4),
    }
    for name, (result, parameters) in signatures.items():
        function = getattr(library, f"gemmill_{name}")
        function.restype, function.argtypes = result, parameters
    return library


api = _open()


def call(name: str, *arguments: object) -> None:
    """Calls a function whose last parameter is the error, and raises that."""
    error = Error()
    if getattr(api, f"gemmill_{name}")(*arguments, ctypes.byref(error)):
        raise error.exception()


def version() -> str:
    return str(api.gemmill_version().decode())


def c_text(text: str | None) -> bytes | None:
    if text is not None and "\0" in text:
        raise ValueError(f"{text!r} holds a NUL")
    return None if text is None else text.encode()


def spell_value(key: str, value: object) -> str:
    """A flag is 0 or 1, and a pair is a range."""
    if isinstance(value, tuple):
        return "..".join(spell_value(key, end) for end in value)
    text = str(int(value) if isinstance(value, bool) else value)
    if "," in text or "=" in text:
        raise ValueError(f"{key} is {value!r}, but must be a single value")
    return text


def spell_declarations(declarations: object) -> str:
    """The value of epilogue-args, from its text or from a mapping of names to kinds."""
    if isinstance(declarations, Mapping):
        items = [f"{name}:{kind}" for name, kind in declarations.items()]
    else:
        items = str(declarations).split(",")
    return ",".join(spell_value("an item of epilogue_args", each) for each in items)


def spell(keys: Mapping[str, object]) -> str:
    """The library's key=value text. None leaves a key out.

    No value can add a key. So a name that a checkpoint holds can never bring an expression in.
    """
    pairs = [
        f"{key.replace('_', '-')}={spell_value(key, value)}"
        for key, value in keys.items()
        if value is not None and key not in ("epilogue", "epilogue_args")
    ]
    if keys.get("epilogue_args"):
        pairs.append(f"epilogue-args={spell_declarations(keys['epilogue_args'])}")
    if keys.get("epilogue") is not None:  # It runs to the end of the text.
        pairs.append(f"epilogue={keys['epilogue']}")
    return ",".join(pairs)
