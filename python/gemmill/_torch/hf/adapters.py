"""Refusing the adapters of peft that need a quantized layer's parameters.

Our layers have only buffers. peft and transformers would go on without that part of the adapter.
"""

import weakref
from typing import Any

from torch import nn

from ..experts import Experts, adapter_refusal
from ..stored import StoredWeight


def check_module_to_save(parent: nn.Module, name: str, child: nn.Module | None) -> None:
    """A hook for the registration of any submodule, since peft asks the layer nothing.

    A wrapper that has its copies already is being converted, which is for inference.
    """
    is_new_wrapper = type(parent).__name__ == "ModulesToSaveWrapper" and not parent._modules
    if not is_new_wrapper or child is None:
        return
    for layer in child.modules():
        if isinstance(layer, StoredWeight):
            raise ValueError(
                f"modules_to_save covers {layer._title}, which is quantized and cannot be "
                "trained; exclude it from the conversion"
            )


class AdapterLoader:
    """A model's own `load_adapter`. A model that is saved whole refers to this by name."""

    def __init__(self, model: nn.Module) -> None:
        self._model = weakref.ref(model)  # A cycle would hold GPU memory after `del model`.

    def __reduce__(self) -> tuple[Any, ...]:
        return AdapterLoader, (self._model(),)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        model: Any = self._model()
        before = set(getattr(model, "peft_config", ()))
        report = type(model).load_adapter(model, *arguments, **keywords)
        for path, layer in model.named_modules():
            part = f".{path.rpartition('.')[2]}."  # An old adapter has other names for its parents.
            if isinstance(layer, Experts) and any(part in key for key in report.unexpected_keys):
                if added := sorted(set(model.peft_config) - before):
                    model.delete_adapter(added)
                raise adapter_refusal(path)
        return report
