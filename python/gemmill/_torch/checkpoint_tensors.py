"""Taking tensors out of a checkpoint, with errors that name them."""

from collections.abc import MutableMapping
from dataclasses import dataclass

import torch
from torch import Tensor

from .formats import DTYPES, HALF, holds


def fits(tensor: Tensor, shape: tuple[int, int]) -> bool:
    """Files leave out dimensions of 1."""
    return tensor.shape == shape or (
        tensor.dim() < 2 and 1 in shape and tensor.numel() == shape[0] * shape[1]
    )


@dataclass(frozen=True)
class Stored:
    """The tensors whose names begin with `prefix`, such as one layer's, by the rest of the name."""

    tensors: MutableMapping[str, Tensor]
    prefix: str = ""

    def __contains__(self, part: str) -> bool:
        return self.prefix + part in self.tensors

    def __getitem__(self, part: str) -> Tensor:
        if part not in self:
            raise ValueError(f"the tensor {self.prefix}{part} is missing")
        return self.tensors[self.prefix + part]

    def pop(self, part: str) -> Tensor | None:
        return self.tensors.pop(self.prefix + part, None)

    def matrix_shape(self, part: str) -> tuple[int, int]:
        shape = tuple(self[part].shape)
        if len(shape) != 2:
            raise ValueError(f"{self.prefix}{part} has the shape {shape}, but must be a matrix")
        return shape[0], shape[1]

    def take(self, part: str, element: str, shape: tuple[int, int]) -> Tensor:
        """Removes a tensor, and returns it as that matrix. fp32 may be stored narrower."""
        dtype = self[part].dtype
        if element == "fp32" and holds(dtype, "e8m0"):
            return self._take(part, shape).view(DTYPES["e8m0"]).float()
        if element == "fp32" and dtype in HALF:
            return self._take(part, shape).float()
        self._require_dtype(part, holds(dtype, element), element)
        return self._take(part, shape).view(DTYPES[element])

    def take_words(self, part: str, shape: tuple[int, int]) -> Tensor:
        self._require_dtype(part, self[part].dtype == torch.int32, "int32")
        return self._take(part, shape)

    def take_floats(self, part: str, shape: tuple[int, int]) -> Tensor:
        """In the dtype that they have."""
        is_float = self[part].dtype in (*HALF, torch.float32)
        self._require_dtype(part, is_float, "fp16, bf16 or fp32")
        return self._take(part, shape)

    def _require_dtype(self, part: str, is_right: bool, wanted: str) -> None:
        if not is_right:
            raise ValueError(
                f"{self.prefix}{part} has the dtype {self[part].dtype}, but must be {wanted}"
            )

    def _take(self, part: str, shape: tuple[int, int]) -> Tensor:
        name = self.prefix + part
        if not fits(self[part], shape):
            raise ValueError(
                f"{name} has the shape {tuple(self[part].shape)}, but must have {shape}"
            )
        return self.tensors.pop(name).reshape(shape)


def unreadable(what: str) -> ValueError:
    return ValueError(f"gemmill cannot read {what}; docs/checkpoints.md lists what it can")
