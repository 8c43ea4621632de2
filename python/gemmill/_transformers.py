"""Offering transformers experts_implementation="gemmill".

It has no entry points for plugins, and takes seconds to import. So unless it is imported already,
this waits until something else imports the module that has its registry.
"""

import importlib.util
import sys
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_REGISTRY = "transformers.integrations.moe"


def _experts_forward(*arguments: Any, **keywords: Any) -> Any:
    from ._torch.hf.implementation import experts_forward

    return experts_forward(*arguments, **keywords)


def _register(registry: ModuleType) -> None:
    if functions := getattr(registry, "ALL_EXPERTS_FUNCTIONS", None):
        functions.register("gemmill", _experts_forward)


class _Finder(MetaPathFinder):
    """Lets the other finders do the work, and adds a last step to the loader that they give."""

    _is_asking = False

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if name != _REGISTRY or self._is_asking:
            return None
        self._is_asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_asking = False
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_register(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == _REGISTRY:  # A loader may serve many modules.
                    _register(module)

            spec.loader.exec_module = execute_and_register  # type: ignore[method-assign]
        return spec


def offer_experts() -> None:
    if _REGISTRY in sys.modules:
        _register(sys.modules[_REGISTRY])
    else:
        sys.meta_path.insert(0, _Finder())
