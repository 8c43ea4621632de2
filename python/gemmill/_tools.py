"""What needs no PyTorch. Keyword arguments are the keys of a problem, with _ for -."""

import ctypes
import json
import subprocess
import warnings
from dataclasses import dataclass, fields
from typing import Any

from . import _contexts
from ._emulation import TARGET, emulated_gpu
from ._files import COMMAND, command_environment
from ._library import (
    INVALID,
    LayerEstimate,
    api,
    c_text,
    call,
    spell,
    spell_declarations,
    spell_value,
)

_EXTENTS = ("m", "n", "k", "rows", "cols", "tokens", "hidden", "width")


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """One step of a layer, in seconds: see docs/roofline.md."""

    bf16_gemm_s: float
    lowp_gemm_s: float
    other_s: float
    overhead_s: float
    speedup: float


def gen(
    op: str = "gemm", *, gpu: str | None = None, config: str | None = None, **keys: object
) -> str:
    """A kernel's source, such as gen(m=(1, 64), n=8192, k=8192, b="mxfp4"). Needs m4."""
    source = ctypes.c_void_p()
    problem = spell({"op": op, **keys})
    call(
        "source",
        c_text(problem),
        c_text(config),
        c_text(gpu or emulated_gpu()),
        ctypes.byref(source),
    )
    try:
        return ctypes.string_at(source).decode()
    finally:
        api.gemmill_free(source)


def roofline(*, gpu: str | None = None, **keys: object) -> Estimate:
    """Whether low precision pays, such as roofline(m=16384, n=7168, k=8192, recipe="rowwise")."""
    estimate = LayerEstimate()
    if TARGET and (not gpu or "=" in gpu.partition(",")[0]):  # It has no name, or only figures.
        gpu = ",".join(filter(None, [emulated_gpu(), gpu]))
    call("roofline_layer", c_text(spell(keys)), c_text(gpu), ctypes.byref(estimate))
    if estimate.warning:
        warnings.warn(estimate.warning.decode(), stacklevel=2)
    return Estimate(**{each.name: getattr(estimate, each.name) for each in fields(Estimate)})


def _option(key: str) -> tuple[str, bool]:
    """The option of `gemmill tune` that a keyword stands for, and whether it takes no value."""
    name, is_flag = key.replace("_", "-"), ctypes.c_int()
    option: bytes | None = api.gemmill_key_option(c_text(name), ctypes.byref(is_flag))
    return f"--{option.decode() if option else name}", bool(is_flag) or name == "exhaustive"


def command_arguments(op: str, **keys: object) -> list[str]:
    """A problem and other options, as a command takes them."""
    # Beside `model`, `tokens` is an option.
    extents = [key for key in _EXTENTS if key in keys and (key != "tokens" or "model" not in keys)]
    shape = "x".join(spell_value(key, keys.pop(key)) for key in extents)
    keys["epilogue_args"] = spell_declarations(keys.get("epilogue_args") or {}) or None
    arguments = []
    for key, value in keys.items():
        option, is_flag = _option(key)
        if is_flag:
            value = {"0": False, "1": True}.get(str(value), value)
        if value is not None and value is not False:
            text = spell_value(key, value) if isinstance(value, tuple) else value
            arguments.append(option if value is True else f"{option}={text}")
    return [*arguments, "--", op, *filter(None, [shape])]


def tune(op: str = "gemm", **keys: object) -> list[dict[str, Any]]:
    """Runs `gemmill tune`, and returns its rows. Later calls in this process use the winners.

    It also takes that command's options: tune(m=(1, 4096), n=8192, k=8192, budget=120).
    """
    if TARGET:
        raise RuntimeError(
            "tune times kernels, which the emulator cannot do; unset GEMMILL_EMULATE, and run it "
            "on a GPU"
        )
    arguments = [str(COMMAND), "tune", "--json", *command_arguments(op, **keys)]
    try:
        done = subprocess.run(arguments, capture_output=True, text=True, env=command_environment())
    finally:
        _contexts.start_afresh()
    lines = done.stderr.splitlines()
    messages = [line.split(": ", 1)[-1] for line in lines if line.startswith("gemmill")]
    if done.returncode:
        kind = ValueError if done.returncode == INVALID else RuntimeError
        raise kind("\n".join(messages or lines) or f"gemmill tune ended with {done.returncode}")
    for message in messages:
        warnings.warn(message.removeprefix("warning: "), stacklevel=2)
    return [json.loads(line) for line in done.stdout.splitlines()]
