"""Which of a model's layers the tensors of a checkpoint belong to."""

import functools
from collections import defaultdict

from torch import nn

from .checkpoints import Checkpoint
from .choosing import is_convertible, is_linear
from .hf.naming import Naming
from .schemes.method import Method
from .schemes.stacks import SCALE_ENDINGS

# Experts that are stored one by one were of this class when they were quantized.
_AN_EXPERT = nn.Linear(1, 1, device="meta")


def marks_quantized(name: str, checkpoint: Checkpoint, method: Method) -> bool:
    """Whether that tensor shows that its layer is quantized."""
    last = name.rpartition(".")[2]
    return name in checkpoint.quantized or last in method.markers or last.endswith(SCALE_ENDINGS)


class Places:
    """The layers that ours can replace, by their paths in the model."""

    def __init__(self, naming: Naming) -> None:
        modules = naming.model.named_modules(remove_duplicate=False)
        self.layers = {path: each for path, each in modules if path and is_convertible(each)}
        self.naming = naming

    def _locate(self, prefix: str) -> tuple[str, str] | None:
        """The layer for such a prefix as "experts.7.w1.", and what the model would call that."""
        weight = f"{prefix}weight"
        for name in [*self.naming.spellings(self.naming.rename(weight)), weight]:
            path = name
            while path and path not in self.layers:
                path = path.rpartition(".")[0]
            if not path or not name.endswith(".weight"):
                continue
            target = self.naming.target(weight) if is_linear(self.layers[path]) else None
            return None if target and target.converter else (path, name.removesuffix("weight"))
        return None

    def module_of(self, prefix: str) -> nn.Module | None:
        place = self._locate(prefix)
        if place is None:
            return None
        return self.layers[place[0]] if is_linear(self.layers[place[0]]) else _AN_EXPERT

    def rename(self, part: Checkpoint) -> Checkpoint:
        """One layer's tensors, under the model's names."""
        names = {}
        for name in part.names():
            last = name.rpartition(".")[2]
            place = self._locate(name.removesuffix(last))
            names[name] = place[1] + last if place else name
        return part.select(names)

    def group(self, checkpoint: Checkpoint, method: Method) -> dict[str, dict[str, str]]:
        """For each quantized layer's path: its tensors' names in the files, and in the model."""
        groups, quantized = defaultdict[str, dict[str, str]](dict), set()
        locate = functools.cache(self._locate)
        for name in checkpoint.names():
            last = name.rpartition(".")[2]
            if place := locate(name.removesuffix(last)):
                path, prefix = place
                groups[path][name] = prefix + last
                is_mark = marks_quantized(name, checkpoint, method) and not last.endswith("bias")
                if is_mark or prefix == f"{path}.gate_up.":  # Ours have that name in bf16 too.
                    quantized.add(path)
        return {path: names for path, names in groups.items() if path in quantized}
