"""Finding out at start-up whether this vLLM has the hooks that the plugin was written for."""

import importlib
import inspect
import sys

TESTED_VERSION = "0.26"

# By our module and class, the hooks whose arguments must be those of vLLM's base class.
_HOOKS = {
    ("config", "GemmillConfig"): ("get_quant_method",),
    ("linear", "LinearMethod"): ("create_weights", "apply"),
    ("experts", "ExpertsMethod"): ("create_weights", "apply"),
}


def mismatch(reason: str) -> str:
    version = getattr(sys.modules.get("vllm"), "__version__", "of an unknown version")
    return (
        f"--quantization gemmill does not work with vLLM {version}: {reason}. "
        f"It was written for vLLM {TESTED_VERSION}"
    )


def _arguments(function: object) -> list[str]:
    assert callable(function)
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]


def _check_class(ours: type, hooks: tuple[str, ...]) -> None:
    base = ours.__bases__[-1]
    for hook in sorted(getattr(ours, "__abstractmethods__", ())):
        raise TypeError(f"its {base.__name__} has a new hook, {hook}")
    for hook in hooks:
        theirs = _arguments(getattr(base, hook))
        if theirs != _arguments(getattr(ours, hook)):
            raise TypeError(f"its {base.__name__}.{hook} takes ({', '.join(theirs[1:])})")


def check_hooks() -> None:
    try:
        for (module, name), hooks in _HOOKS.items():
            _check_class(getattr(importlib.import_module(f".{module}", __package__), name), hooks)
    except (AttributeError, ImportError, TypeError) as fault:
        raise ValueError(mismatch(str(fault))) from None
