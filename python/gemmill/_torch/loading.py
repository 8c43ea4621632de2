"""Opening a quantized checkpoint, and putting it into a model."""

import os
import warnings
from collections.abc import Container
from pathlib import Path

import torch
from torch import Tensor, nn

from . import device as gpu
from .building import build_layer
from .checkpoints import Checkpoint, list_files, read_files
from .choosing import some
from .converting import check_model, swap_layers
from .experts import Experts
from .hf.naming import Naming
from .internals import unsaved_names
from .modules import Linear
from .placing import Places
from .quantized import Quantized
from .schemes import find_config, read_method, take_foreign
from .schemes.method import Method
from .weights import order_indices


def _check_rest(
    model: nn.Module, layers: Container[nn.Module], rest: dict[str, Tensor], own: set[str]
) -> dict[str, Tensor]:
    """Returns those of `rest` that the model has a place for. A tied tensor needs only one name."""
    swapped = {name for name, each in model.named_modules(remove_duplicate=False) if each in layers}
    state = model.state_dict(keep_vars=True)
    wanted = {name: each for name, each in state.items() if name.rpartition(".")[0] not in swapped}
    misplaced = sorted(own & wanted.keys())
    if misplaced:
        raise ValueError(
            f"the checkpoint has quantized {some(misplaced)}, which no layer of gemmill's can "
            "hold; use gemmill.from_pretrained, or leave them out with gemmill quantize --exclude"
        )
    filled = {id(wanted[name]) for name in (*rest, *unsaved_names(model)) if name in wanted}
    missing = [name for name, each in wanted.items() if id(each) not in filled]
    undescribed = [name for name in rest if name.endswith(".qweight")]
    if missing and undescribed:
        raise ValueError(
            f"the checkpoint has {some(undescribed)}, but no config of GPTQ or AWQ is beside it"
        )
    if missing:
        raise ValueError(f"the checkpoint lacks the model's {some(missing)}")
    for name, each in wanted.items():
        if name in rest and rest[name].shape != each.shape:
            raise ValueError(
                f"{name} has the shape {tuple(rest[name].shape)}, but the model's has "
                f"{tuple(each.shape)}"
            )
        if name in rest and rest[name].element_size() == 1 < each.element_size():
            raise ValueError(f"{name} has the dtype {rest[name].dtype}, but no scale")
    unused = [name for name in rest if name not in wanted] + sorted(own - state.keys())
    if unused:
        warnings.warn(f"the model has no place for {some(unused)}", stacklevel=4)
    return {name: each for name, each in rest.items() if name in wanted}


def _check_fillable(model: nn.Module) -> None:
    check_model(model)
    modules = model.named_modules()
    converted = [name or "its root" for name, each in modules if isinstance(each, Linear | Experts)]
    if converted:
        raise ValueError(
            f"model is converted already, in {some(converted)}; load into one that still has its "
            "nn.Linear layers"
        )
    if any(each.is_meta for each in model.parameters()):
        raise ValueError("model is on the meta device, but must have memory to fill")


def _fill(places: Places, checkpoint: Checkpoint, method: Method, activations: str | None) -> None:
    naming, model = places.naming, places.naming.model
    layers: dict[nn.Module, Linear | Experts] = {}
    rest, own = dict(checkpoint.plain), set(checkpoint.quantized)
    for path, names in places.group(checkpoint, method).items():
        module, part = places.layers[path], checkpoint.select(names)
        layers[module] = build_layer(path, module, part, method, activations)
        unused = set(part.names())
        for name in (old for old, new in names.items() if new not in unused):
            rest.pop(name, None)
            own.discard(name)
    own = {target.name if (target := naming.target(name)) else name for name in own}
    state = _check_rest(model, layers, naming.convert(rest), own)
    # Before the swap, because packed layers unpack their weights to load any state.
    model.load_state_dict(state, strict=False)
    swap_layers(model, layers)


def load(
    path: str | os.PathLike[str],
    model: nn.Module | None = None,
    *,
    device: torch.device | str | None = None,
    activations: str | None = None,
) -> dict[str, Tensor | Quantized]:
    """Opens a safetensors file or folder, and returns its tensors by name. Codes keep their bits.

    With `model`, also fills that in place, with our layers for its quantized weights. `device` is
    by default the model's, or the CPU.
    """
    if model is None and activations is not None:
        raise ValueError("activations applies only to a model")
    if model is not None:
        _check_fillable(model)
    parameters = [] if model is None else list(model.parameters())
    device = torch.device(device or (parameters[0].device if parameters else "cpu"))
    path = Path(path)
    method = read_method(find_config(path if path.is_dir() else path.parent))
    checkpoint = read_files(list_files(path), device)
    places = None if model is None else Places(Naming(model))
    take_foreign(checkpoint, method, places.module_of if places and not activations else None)
    for name, weight in checkpoint.quantized.items():
        if gpu.is_gpu(weight.codes):
            checkpoint.quantized[name] = order_indices(weight)
    if places is not None:
        _fill(places, checkpoint, method, activations)
    return {**checkpoint.plain, **checkpoint.quantized}
