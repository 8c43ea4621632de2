"""Knowing transformers' classes with no import, and giving one module a forward of ours."""

from types import MethodType
from typing import Any

from torch import nn


def is_class(module: nn.Module, name: str) -> bool:
    """Whether it is transformers' class of that name. A subclass may have a forward of its own."""
    kind = original_class(module)
    return kind.__name__ == name and kind.__module__.startswith("transformers.")


def has_transformers_forward(module: nn.Module) -> bool:
    """A subclass, or a patch of the class, may compute anything."""
    return getattr(original_class(module).forward, "__module__", "").startswith("transformers.")


class Override(nn.Module):
    """The base of a class whose methods go before a module's own. `super()` reaches those."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        """The joint class has no name that pickle could import."""
        return _new, type(self).__bases__, self.__getstate__()  # type: ignore[no-untyped-call]


_joint_classes: dict[tuple[type, type], type[nn.Module]] = {}


def _joint_class(ours: type[Override], theirs: type[nn.Module]) -> type[nn.Module]:
    """It keeps their name, by which transformers and accelerate know a module."""
    bases = ours, theirs
    if bases not in _joint_classes:
        _joint_classes[bases] = type(theirs.__name__, bases, {"__module__": theirs.__module__})
    return _joint_classes[bases]


def _new(ours: type[Override], theirs: type[nn.Module]) -> nn.Module:
    """A model that is saved whole refers to this, and to `ours`, by name."""
    return object.__new__(_joint_class(ours, theirs))


def original_class(module: nn.Module) -> type[nn.Module]:
    bases = type(module).__bases__
    return bases[1] if len(bases) == 2 and issubclass(bases[0], Override) else type(module)


def is_watched(module: nn.Module) -> bool:
    """Whether calling it runs more than the forward of its class."""
    return bool(module._forward_hooks or module._forward_pre_hooks or "forward" in module.__dict__)


def is_class_forward(module: nn.Module, forward: object) -> bool:
    return forward == MethodType(type(module).forward, module)


def set_class(module: nn.Module, kind: type[nn.Module]) -> None:
    """Unlike a forward that is set on the module, this makes no cycle that would keep it alive."""
    for name in "forward", "_old_forward":  # accelerate may have bound that of the old class.
        if is_class_forward(module, vars(module).get(name)):
            vars(module)[name] = MethodType(kind.forward, module)
    module.__class__ = kind


def override(module: nn.Module, ours: type[Override], **attributes: object) -> None:
    set_class(module, _joint_class(ours, original_class(module)))
    vars(module).update(attributes)
