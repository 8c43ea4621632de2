"""Reading the files of a checkpoint, and the tensors that gemmill wrote."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from .checkpoint_tensors import Stored
from .formats import find_format, tensors_of
from .integers import from_pack_quantized
from .launch import FULL_ALIGNMENT
from .marks import MARK, read_mark
from .quantized import Quantized

_FORMAT_VERSIONS = ("1", "2")
_TENSOR_KEY = "gemmill.tensor."
_SINGLE_FILE = "model.safetensors"
_LARGEST_JSON = 100_000_000


def copy_quantized(q: Quantized, device: torch.device | str) -> Quantized:
    tensors = {name: each for name, each in vars(q).items() if isinstance(each, Tensor)}
    copies: dict[str, Any] = {name: each.to(device, copy=True) for name, each in tensors.items()}
    return replace(q, **copies)


@dataclass
class Checkpoint:
    plain: dict[str, Tensor] = field(default_factory=dict)
    quantized: dict[str, Quantized] = field(default_factory=dict)
    activations: dict[str, str] = field(default_factory=dict)  # where its maker chose them
    transposed: dict[str, bool] = field(default_factory=dict)  # for what `quantize` cast
    sizes: dict[str, int] = field(default_factory=dict)  # in bytes, of each tensor in the files

    def names(self) -> list[str]:
        return [*self.plain, *self.quantized]

    def select(self, names: Mapping[str, str]) -> "Checkpoint":
        """Has only those tensors, each under its new name."""
        return Checkpoint(
            *(
                {new: table[old] for old, new in names.items() if old in table}
                for table in vars(self).values()
            )
        )

    def copy_to(self, device: torch.device) -> "Checkpoint":
        def copy(each: Any) -> Any:
            if isinstance(each, Quantized):
                return copy_quantized(each, device)
            return each.to(device, copy=True) if isinstance(each, Tensor) else each

        return Checkpoint(
            *({name: copy(each) for name, each in table.items()} for table in vars(self).values())
        )


def read_json(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _LARGEST_JSON:
        raise ValueError(f"{path} is over the limit of 100 MB")
    try:
        value = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as fault:
        raise ValueError(f"{path} is not JSON: {fault}") from None
    if not isinstance(value, dict):
        raise ValueError(f"{path} must hold a JSON object")
    return value


@contextmanager
def _opened(path: Path, device: str = "cpu") -> Iterator[Any]:
    try:
        with safe_open(path, "pt", device=device) as file:
            yield file
    except SafetensorError as fault:
        raise ValueError(f"{path} is not a whole safetensors file: {fault}") from None


def _is_second_copy(file: Path) -> bool:
    """Beside model.safetensors, folders may have its weights in another dtype or naming."""
    if file.name.startswith("consolidated"):
        return file.with_name(_SINGLE_FILE).exists()
    main = file.with_name(file.name.partition(".")[0] + file.suffix)
    if main == file or not main.exists():
        return False
    with _opened(main) as first, _opened(file) as second:
        return not set(first.keys()).isdisjoint(second.keys())


def list_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    index = path / f"{_SINGLE_FILE}.index.json"
    if not index.exists():
        files = sorted(path.glob("[!.]*.safetensors"))
        if not files:
            raise FileNotFoundError(f"{path} has no .safetensors file")
        return [file for file in files if not _is_second_copy(file)]
    shards = read_json(index).get("weight_map")
    if not isinstance(shards, dict) or not all(
        isinstance(name, str) and Path(name).name == name for name in shards.values()
    ):
        raise ValueError(f"the weight_map of {index} must name files in its own folder")
    files, single = [path / name for name in sorted(set(shards.values()))], path / _SINGLE_FILE
    # Where save_pretrained replaces shards with one file, it leaves their index.
    return [single] if single.exists() and not any(map(Path.exists, files)) else files


def _take_own(weight: Stored, about: dict[str, Any]) -> Quantized:
    """`weight` has the tensors that begin with its name, and `about` is its metadata."""
    known = find_format("its format", about["format"])
    (rows, columns), layout, sparse = about["shape"], about["scale_layout"], about.get("sparse")
    if known.element == "int4":
        return from_pack_quantized(weight, known.block[1] or None, not known.has_zeros)
    foreign_names = about.get("names") == "compressed-tensors"
    stored = known.code_columns(columns)
    if sparse:
        _, stored = tensors_of(op="compress", b=about["format"])["b"].shape(rows, columns)
    codes = "_packed" if foreign_names and known.element == "e2m1" else ""
    parts: dict[str, Any] = {"codes": weight.take(codes, known.element, (rows, stored))}
    if known.scale:
        shape = known.scale_shape(rows, columns, layout)
        parts["scale"] = weight.take("_scale", known.scale, shape)
    if known.is_two_level and foreign_names:
        parts["scale_2"] = 1 / weight.take("_global_scale", "fp32", (1, 1))
    elif known.is_two_level:
        parts["scale_2"] = weight.take("_scale_2", "fp32", (1, 1))
    if sparse:
        shape = tensors_of(op="pack-indices", b=about["format"])["indices"].shape(rows, columns)
        parts["indices"] = weight.take("_indices", "byte", shape)
        parts.update(tag=sparse["values"], indices_tag=sparse["indices"])
    return Quantized(about["format"], (rows, columns), scale_layout=layout, **parts)


def _take_marked(checkpoint: Checkpoint, prefix: str) -> None:
    """A layer's weight as its state_dict has it, which may be spread over several files."""
    plain, name = checkpoint.plain, f"{prefix}weight"
    mark = read_mark(prefix + MARK, plain.pop(prefix + MARK))
    known = find_format(f"the format of {name}", mark["format"])
    required = {"": True, "_scale": known.scale, "_scale_2": known.is_two_level}
    required |= {"_zero": known.has_zeros, "_indices": mark["indices_tag"]}
    for part, is_required in required.items():
        if is_required and name + part not in plain:
            raise ValueError(f"the tensor {name}{part} is missing")
    parts: dict[str, Any] = {key: mark[key] for key in ("scale_layout", "tag", "indices_tag")}
    for part in ("scale", "scale_2", "zero", "indices"):
        parts[part] = plain.pop(f"{name}_{part}", None)
    shape, codes = tuple(mark["shape"]), plain.pop(name).squeeze(0)
    stacked = len(shape) == 3
    checkpoint.quantized[name] = Quantized(mark["format"], shape, codes, stacked=stacked, **parts)
    checkpoint.activations[name] = mark["activations"]


def _aligned(tensor: Tensor) -> Tensor:
    """On the CPU, a tensor is mapped from its place in the file."""
    return tensor.clone() if tensor.data_ptr() % FULL_ALIGNMENT else tensor


def _read_file(checkpoint: Checkpoint, path: Path, device: torch.device | None) -> None:
    with _opened(path, str(device or "cpu")) as file:
        metadata = file.metadata() or {}
        version = metadata.get("gemmill.format_version", _FORMAT_VERSIONS[0])
        if version not in _FORMAT_VERSIONS:
            raise ValueError(f"{path} has the format version {version}; it needs a newer gemmill")
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if device is not None:
        tensors = {name: _aligned(each) for name, each in tensors.items()}
    for name in tensors:
        if name in checkpoint.plain or name in checkpoint.quantized:
            raise ValueError(f"the tensor {name} is in {path} and in another file too")
    checkpoint.plain.update(tensors)
    checkpoint.sizes.update({name: each.nbytes for name, each in tensors.items()})
    for key, text in metadata.items():
        if key.startswith(_TENSOR_KEY):
            name = key.removeprefix(_TENSOR_KEY)
            try:
                about = json.loads(text)
                checkpoint.quantized[name] = _take_own(Stored(checkpoint.plain, name), about)
                checkpoint.transposed[name] = about["transposed"]
            except (KeyError, TypeError, ValueError) as fault:
                raise ValueError(f"{path} does not agree with its {key}: {fault}") from None


def read_files(files: Iterable[Path], device: torch.device | None = None) -> Checkpoint:
    """With no device, tensors are only mapped from the files, so they take no memory yet."""
    checkpoint = Checkpoint()
    for file in files:
        _read_file(checkpoint, file, device)
    for name in list(checkpoint.plain):
        if name.rpartition(".")[2] == MARK:
            _take_marked(checkpoint, name.removesuffix(MARK))
    return checkpoint
