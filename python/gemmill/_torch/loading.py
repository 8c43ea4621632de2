"""Opening a quantized checkpoint, and putting it into a model."""

import os
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from . import device as gpu
from .checkpoints import Checkpoint, read_checkpoint
from .choosing import some
from .converting import check_layer, check_model, swap_layers
from .formats import is_tensorwise, usual_activations
from .modules import Linear
from .quantized import Quantized
from .schemes import find_config, read_method, take_foreign
from .schemes.method import WEIGHT_ONLY
from .weights import order_indices


def _take_bias(rest: dict[str, Tensor], name: str, module: nn.Linear) -> Tensor | None:
    if module.bias is None:
        if name in rest and not rest[name].any():  # Some GPTQ files give every layer one.
            del rest[name]
        return None
    bias = rest.pop(name, None)
    if bias is None or bias.shape != module.bias.shape:
        raise ValueError(f"the checkpoint lacks {name}, of the shape {tuple(module.bias.shape)}")
    return bias.to(module.bias.dtype)


def _unquantized_activations(weights: str, dtype: torch.dtype) -> str | None:
    """Where they are the default, None lets the layer follow later changes of the model's dtype."""
    half = "fp16" if dtype == torch.float16 else "bf16"
    return None if usual_activations(weights, False, dtype) == half else half


def _make_layers(
    model: nn.Module, checkpoint: Checkpoint, rest: dict[str, Tensor], activations: str | None
) -> dict[nn.Module, Linear]:
    """Takes each layer's bias and input scale out of `rest`."""
    layers: dict[nn.Module, Linear] = {}
    for path, module in model.named_modules(remove_duplicate=False):
        prefix = f"{path}."
        name = f"{prefix}weight"
        if type(module) is not nn.Linear or name not in checkpoint.quantized:
            continue
        check_layer(path, module)
        weight = checkpoint.quantized[name]
        if name in checkpoint.transposed:
            raise ValueError(f"{name} is stored transposed, but a Linear takes it untransposed")
        shape = (module.out_features, module.in_features)
        if weight.shape != shape:
            raise ValueError(f"{name} has the shape {weight.shape}, but the model's has {shape}")
        bias, dtype = _take_bias(rest, f"{prefix}bias", module), module.weight.dtype
        chosen = activations or checkpoint.activations.get(name)
        if chosen == WEIGHT_ONLY:
            chosen = _unquantized_activations(weight.format, dtype)
        input_scale = rest.pop(f"{prefix}input_scale", None)
        try:
            fixed = input_scale if is_tensorwise(chosen or "") else None
            layers[module] = Linear(weight, bias, chosen, fixed, dtype=dtype, name=path)
        except ValueError as refusal:
            raise ValueError(f"{name}: {refusal}") from None
    return layers


def _check_rest(
    model: nn.Module, layers: dict[nn.Module, Linear], rest: dict[str, Tensor], own: set[str]
) -> dict[str, Tensor]:
    """Returns those of `rest` that the model has a place for. A tied tensor needs only one name."""
    swapped = {name for name, each in model.named_modules(remove_duplicate=False) if each in layers}
    state = model.state_dict(keep_vars=True)
    wanted = {name: each for name, each in state.items() if name.rpartition(".")[0] not in swapped}
    misplaced = sorted(own & wanted.keys())
    if misplaced:
        raise ValueError(
            f"the checkpoint has quantized {some(misplaced)}, but only the weight of an nn.Linear "
            "within the model may be; leave the others out with gemmill quantize --exclude"
        )
    filled = {id(wanted[name]) for name in rest if name in wanted}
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
    converted = [
        name or "its root" for name, each in model.named_modules() if isinstance(each, Linear)
    ]
    if converted:
        raise ValueError(
            f"model is converted already, in {some(converted)}; load into one that still has its "
            "nn.Linear layers"
        )
    if any(each.is_meta for each in model.parameters()):
        raise ValueError("model is on the meta device, but must have memory to fill")


def _fill(model: nn.Module, checkpoint: Checkpoint, activations: str | None) -> None:
    rest = dict(checkpoint.plain)
    layers = _make_layers(model, checkpoint, rest, activations)
    state = _check_rest(model, layers, rest, set(checkpoint.quantized))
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

    With `model`, also fills that in place, with a Linear for each quantized weight. `device` is by
    default the model's, or the CPU.
    """
    if model is None and activations is not None:
        raise ValueError("activations applies only to a model")
    if model is not None:
        _check_fillable(model)
    parameters = [] if model is None else list(model.parameters())
    device = torch.device(device or (parameters[0].device if parameters else "cpu"))
    path = Path(path)
    method = read_method(find_config(path if path.is_dir() else path.parent))
    checkpoint = read_checkpoint(path, device)
    take_foreign(checkpoint, method, None if activations else model)
    for name, weight in checkpoint.quantized.items():
        if gpu.is_gpu(weight.codes):
            checkpoint.quantized[name] = order_indices(weight)
    if model is not None:
        _fill(model, checkpoint, activations)
    return {**checkpoint.plain, **checkpoint.quantized}
