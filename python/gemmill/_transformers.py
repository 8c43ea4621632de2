"""Offering transformers experts_implementation="gemmill".

transformers has no entry points for plugins, and the module with its registry takes seconds to
import. So the function is registered only when something else has imported that module.
"""

import sys
from importlib.machinery import ModuleSpec
from typing import Any

_REGISTRY = "transformers.integrations.moe"


def _experts_forward(*arguments: Any, **keywords: Any) -> Any:
    from ._torch.hf.implementation import experts_forward

    return experts_forward(*arguments, **keywords)


def _register(module: Any) -> None:
    if hasattr(module, "ALL_EXPERTS_FUNCTIONS"):  # transformers 5
        module.ALL_EXPERTS_FUNCTIONS.register("gemmill", _experts_forward)


class _Loader:
    """Stands in for the module's own loader until the module runs, and then registers."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _register(module)


class _Finder:
    """It finds nothing itself. For that one module, it wraps what the finders after it give."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _REGISTRY:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


def offer_experts() -> None:
    if _REGISTRY in sys.modules:
        _register(sys.modules[_REGISTRY])
    else:
        sys.meta_path.insert(0, _Finder())
