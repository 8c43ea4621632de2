"""Reading a quantized checkpoint one layer at a time, while transformers loads the rest."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from math import prod
from typing import Any

from torch import Tensor, nn
from transformers.core_model_loading import ConversionOps, WeightConverter

from ..building import build_layer
from ..checkpoints import Checkpoint
from ..choosing import count_weights, some
from ..dequantizing import dequantize
from ..experts import Experts
from ..modules import Linear
from ..placing import Places, marks_quantized
from ..schemes import rehearse, take_foreign
from ..schemes.method import Method
from .casting import stand_ins
from .naming import Naming, tied_weights

_PATTERN = "gemmill"


def _layer_of(name: str) -> str:
    return name.rpartition(".")[0]


class Diversion(WeightConverter):  # type: ignore[misc]
    """Keeps a layer's tensors from transformers, which would convert codes to the model's dtype.

    It loads only one of them, as a sample of the device and the dtype that the layer should have.
    """

    def __init__(
        self, targets: Mapping[str, str], samples: set[str], operation: ConversionOps
    ) -> None:
        super().__init__(_PATTERN, _PATTERN, [operation])
        self.targets, self.samples = targets, samples
        self.loaders: dict[str, Callable[[], Tensor]] = {}

    def __deepcopy__(self, memo: object) -> "Diversion":
        return self

    def rename_source_key(self, name: str) -> tuple[str, str | None]:
        return (self.targets[name], _PATTERN) if name in self.targets else (name, None)

    def add_tensor(self, target: str, name: str, _: str, loader: Callable[[], Tensor]) -> None:
        if name in self.samples:
            self.loaders[target] = loader

    def convert(self, target: str, **_: object) -> Any:
        return self.operations[0].convert({target: self.loaders.pop(target)()})


class Reader(ConversionOps):  # type: ignore[misc]
    """`checkpoint` is mapped from its files."""

    def __init__(
        self, naming: Naming, checkpoint: Checkpoint, method: Method, activations: str | None
    ) -> None:
        self._naming, self._places = naming, Places(naming)
        self._checkpoint, self._method, self._activations = checkpoint, method, activations
        self._layers: dict[nn.Module, Linear | Experts] = {}
        self._unused: list[str] = []
        self._dequantized: dict[str, int] = {}
        rehearse(checkpoint, method)
        # A weight that another module borrows must have its values.
        lent = tied_weights(naming.model).values()
        groups = self._places.group(checkpoint, method)
        groups = {path: names for path, names in groups.items() if f"{path}.weight" not in lent}
        # By the name of the first parameter that they fill.
        self._groups = {
            next(self._places.layers[path].named_parameters(path))[0]: [*names]
            for path, names in groups.items()
        }
        self._stranded = self._find_stranded()
        if not self._groups and not self._stranded:
            raise ValueError("the checkpoint has no quantized weights; pass a format")
        self._parts = defaultdict(list)  # by module, the tensors that are in a Quantized already
        for name in checkpoint.sizes.keys() - checkpoint.plain.keys():
            self._parts[_layer_of(name)].append(name)
        self.sizes = {
            path: sum(self._stored(names).values()) / count_weights(self._places.layers[path])
            for path, names in groups.items()
        }

    def _stored(self, names: Collection[str]) -> dict[str, int]:
        """The tensors in the files that those stand for, with their sizes."""
        parts = [each for n in names for each in self._parts[_layer_of(n)] if each.startswith(n)]
        sizes = self._checkpoint.sizes
        return {name: sizes[name] for name in (*names, *parts) if name in sizes}

    def _find_stranded(self) -> dict[str, list[str]]:
        """The tensors of quantized weights that no layer of ours can hold, by their parameter."""
        checkpoint, placed = self._checkpoint, {n for each in self._groups.values() for n in each}
        rest = [name for name in checkpoint.names() if name not in placed]
        groups, stranded, placeless = defaultdict(list), set(), []
        for name in rest:
            own = self._naming.target(name)
            is_whole = name in checkpoint.quantized  # It may be any parameter.
            weight = own if is_whole else self._naming.target(f"{_layer_of(name)}.weight")
            is_mark = marks_quantized(name, checkpoint, self._method)
            if weight and (own is None or own.name.startswith(weight.name)):
                groups[weight.name].append(name)
                stranded |= {weight.name} if is_mark else set()
            elif is_mark and own is None:
                placeless.append(name)
        found = {target: groups[target] for target in stranded}
        self._check_rest([*{*rest}.difference(*found.values())], [*self._groups, *found], placeless)
        return found

    def _check_rest(self, rest: list[str], diverted: list[str], placeless: list[str]) -> None:
        """transformers would take codes for values, and fill with noise what it does not find."""
        state, filled = self._naming.model.state_dict(), set(diverted)
        for name in sorted(rest):
            if (target := self._naming.target(name)) is None:
                continue
            filled.add(target.name)
            if self._checkpoint.plain[name].element_size() == 1 < state[target.name].element_size():
                raise ValueError(f"{name} is quantized, but has no scale that gemmill can read")
        layers = {*map(_layer_of, filled | tied_weights(self._naming.model).keys())}
        missing = [name for name in state if _layer_of(name) not in layers]
        if missing and placeless:
            raise ValueError(
                f"the checkpoint lacks the model's {some(missing)}, and has quantized "
                f"{some(placeless)}, for which the model has no place"
            )

    def divert(self) -> Diversion:
        """transformers has renamed a tensor by the time that it asks."""
        targets, samples = dict[str, str](), set()
        for target, names in (self._groups | self._stranded).items():
            sizes = self._stored(names)
            targets |= {self._naming.rename(name): target for name in sizes}
            samples.add(min(sizes, key=sizes.__getitem__))
        return Diversion(targets, samples, self)

    def convert(self, samples: Mapping[str, Tensor], **_: object) -> dict[str, Tensor]:
        [(target, sample)] = samples.items()
        names = self._groups.get(target) or self._stranded[target]
        part = self._checkpoint.select({name: name for name in names}).copy_to(sample.device)
        take_foreign(part, self._method, None if self._activations else self._places.module_of)
        if target in self._stranded:
            return self._dequantize(part, sample)
        path = _layer_of(target)
        module, part = self._places.layers[path], self._places.rename(part)
        how = self._method, self._activations, sample.dtype
        self._layers[module] = build_layer(path, module, part, *how)
        self._unused += part.names()
        return stand_ins(path, module, sample)

    def _dequantize(self, part: Checkpoint, like: Tensor) -> dict[str, Tensor]:
        tensors = {n: t.to(like.dtype) for n, t in part.plain.items() if n.endswith(".weight")}
        for name, q in part.quantized.items():
            values = dequantize(q, like.dtype)
            tensors[name] = values.t().contiguous() if part.transposed.get(name) else values
            self._dequantized[name] = prod(q.shape)
        return self._naming.convert(tensors)

    def finish(self) -> dict[nn.Module, Linear | Experts]:
        if self._dequantized:
            share = sum(self._dequantized.values()) / count_weights(self._naming.model)
            warnings.warn(
                f"{share:.0%} of the model's weights are dequantized, since no layer of gemmill's "
                f"can hold them: {some([*self._dequantized])}",
                stacklevel=1,
            )
        if self._unused:
            warnings.warn(f"the model has no place for {some(self._unused)}", stacklevel=1)
        return self._layers
