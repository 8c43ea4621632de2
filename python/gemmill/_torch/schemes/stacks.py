"""Experts that another program stored stacked. They are taken apart, for a Method to read.

A stack such as `gate_up_proj` is [E, N, K] or its transpose, and its scales have its name with an
ending. They lie as the codes do.
"""

from collections.abc import Mapping

from torch import Tensor

from ..checkpoint_tensors import Stored

# By a tensor's ending, its name in a layer of its own.
_PARTS = {
    "": "weight",
    "_scale": "weight_scale",
    "_scale_inv": "weight_scale_inv",  # quant_method fp8
    "_activation_scale": "input_scale",
    "_weight_scale": "weight_scale",  # ModelOpt
    "_weight_scale_2": "weight_scale_2",
    "_input_scale": "input_scale",
    "_blocks": "weight_packed",  # gpt-oss
    "_scales": "weight_scale",
}
SCALE_ENDINGS = tuple(
    f"_proj{ending}" for ending, part in _PARTS.items() if part.startswith("weight_scale")
)


def _matrices(name: str, tensor: Tensor, count: int, is_transposed: bool) -> list[Tensor]:
    if tensor.numel() == 1:  # One scale for all the experts.
        return [tensor] * count
    if tensor.dim() == 0 or tensor.shape[0] != count:
        raise ValueError(
            f"{name} has the shape {tuple(tensor.shape)}, but the model has {count} experts"
        )
    if name.endswith("_blocks"):  # Its last axis has the 16 bytes of a block.
        tensor = tensor.flatten(2)
    return list(tensor.mT if is_transposed and tensor.dim() == 3 else tensor)


def unstack(experts: Stored, shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Turns a stack with scales into layers such as `7.gate_up_proj`, with no copy.

    `shapes` has each stack's [E, N, K], by its name. With a gate, both cannot be square.
    """
    is_transposed = any(
        stack in experts and experts[stack].shape[1:2] != shape[1:2]
        for stack, shape in shapes.items()
    )
    for stack, (count, _, _) in shapes.items():
        endings = [each for each in _PARTS if stack + each in experts]
        for ending in endings if any(endings) else []:
            name = experts.prefix + stack + ending
            matrices = _matrices(name, experts.tensors.pop(name), count, is_transposed)
            for index, matrix in enumerate(matrices):
                experts.tensors[f"{experts.prefix}{index}.{stack}.{_PARTS[ending]}"] = matrix
