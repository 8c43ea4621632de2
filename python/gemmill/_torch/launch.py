"""From tensors to a launch. Checking and planning are done once for each layout of arguments."""

import ctypes
import struct
import threading
from collections.abc import Callable, Container, Hashable, Sequence
from ctypes import c_int64, c_size_t, c_void_p
from itertools import starmap
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from .. import _contexts
from .._library import BUFFER_TAIL, BufferInfo, Error, api, call, spell
from . import device
from .device import as_pointer, current_stream
from .formats import DTYPES, ceil_div, holds, is_column_major, result_strides

FULL_ALIGNMENT = 16
_SECTOR = 32  # the bytes that the L2 moves at a time

# The buffers that the key `align` speaks of, in a GEMM and in the other operations.
_GEMM_MATRICES = {"a", "b", "c", "d"}
_PROLOGUE_MATRICES = {"bias", "dy", "residual", "sum", "up", "weight"}
_MATRICES = {"b", "dense", "pruned", "q", "qt", "x", "y", *_PROLOGUE_MATRICES}

_MaybeTensor = TypeVar("_MaybeTensor", Tensor, Tensor | None)
_Allocation = tuple[tuple[int, int], tuple[int, int], torch.dtype]  # a shape, strides and a dtype

_launch = api.gemmill_launch


def band(extent: int) -> tuple[int, int]:
    """The library's range that holds this extent. Each is planned when it is first met."""
    low, high = c_int64(), c_int64()
    api.gemmill_band(extent, ctypes.byref(low), ctypes.byref(high))
    return low.value, high.value


LARGEST_EXTENT = band(2**62)[1]


class Operand(NamedTuple):
    buffer: str
    argument: str  # what the caller knows it as
    matrix: Tensor  # a view of that argument, at the same address
    tag: str = ""


class Request(NamedTuple):
    keys: dict[str, object]
    operands: list[Operand]
    ranged: str | None = None  # the extent that changes from call to call
    banded: bool = True  # or else one plan serves every value of that extent
    most: int = LARGEST_EXTENT  # that a range may reach
    padded: tuple[str, ...] = ()  # the results of one-byte elements that get `padded_strides`


def padded_strides(columns: int) -> tuple[int, int]:
    """Those of a matrix of bytes whose rows each begin a sector, whatever their length."""
    return ceil_div(torch.sym_max(columns, 1), _SECTOR) * _SECTOR, 1


def planned_keys(request: Request, align: int | None = None) -> dict[str, object]:
    """Those of the plan that serves it, which has a range in place of the extent that changes."""
    keys = {**request.keys, "align": align or request.keys.get("align")}
    if request.ranged:
        extent = int(str(keys[request.ranged]))
        low, high = band(extent) if request.banded or not extent else (1, request.most)
        keys[request.ranged] = low, min(high, request.most)
    return keys


def _every_band(request: Request, align: int | None) -> list[str]:
    """The problems that serve its like, up to the usual extent."""
    problems, low = [], 1
    while low <= min(_contexts.usual_extent, request.most):
        sample = request._replace(keys=request.keys | {str(request.ranged): low})
        problems.append(spell(planned_keys(sample, align)))
        low = band(low)[1] + 1
    return problems


def dense_alignment(columns: int, dtype: torch.dtype) -> int:
    """That of rows with no padding."""
    bits = columns * dtype.itemsize | FULL_ALIGNMENT
    return bits & -bits


def _alignment(matrix: Tensor) -> int:
    stride = matrix.stride(0) * matrix.element_size() if matrix.shape[0] > 1 else 0
    bits = matrix.data_ptr() | stride | FULL_ALIGNMENT
    return bits & -bits


def is_misaligned(matrix: Tensor) -> bool:
    """Whether its rows are aligned worse than dense ones, and so take another kernel."""
    dense = matrix.shape[1] * matrix.element_size() | FULL_ALIGNMENT
    return _alignment(matrix) < dense & -dense


def breaks_invariance(matrix: Tensor | None) -> bool:
    """Alignment decides the kernel, and a batch's must not: a single row has no stride."""
    if not _contexts.is_batch_invariant or matrix is None:
        return False
    return matrix.dim() == 2 and is_misaligned(matrix)


def aligned_input(matrix: _MaybeTensor) -> _MaybeTensor:
    if matrix is None or not breaks_invariance(matrix):
        return matrix
    return matrix.clone(memory_format=torch.contiguous_format)


def row_operand(buffer: str, argument: str, vector: Tensor, columns: int) -> Operand:
    """One value for each column, such as a bias."""
    if vector.shape not in ((columns,), (1, columns)):
        raise ValueError(
            f"{argument} has the shape {tuple(vector.shape)}, but must have {(columns,)}"
        )
    return Operand(buffer, argument, vector.view(1, columns))


def scalar_operand(buffer: str, argument: str, scalar: Tensor) -> Operand:
    if scalar.numel() != 1:
        raise ValueError(f"{argument} has the shape {tuple(scalar.shape)}, but must be one value")
    return Operand(buffer, argument, scalar.view(1, 1))


def group_operand(buffer: str, argument: str, vector: Tensor) -> Operand:
    """The groups' offsets or counts."""
    return Operand(buffer, argument, vector.unsqueeze(0))


def _check_layout(operand: Operand, info: BufferInfo, row_major: bool) -> None:
    name, matrix, element = operand.argument, operand.matrix, info.element.decode()
    if not holds(matrix.dtype, element):
        raise TypeError(f"{name} has the dtype {matrix.dtype}, but must have {DTYPES[element]}")
    if matrix.shape != (info.rows, info.columns):
        raise ValueError(
            f"{name} has the shape {tuple(matrix.shape)}, but must have {info.rows, info.columns}"
        )
    if not matrix.numel():
        return
    strides = [
        each if size > 1 else None for size, each in zip(matrix.shape, matrix.stride(), strict=True)
    ]
    if 0 in strides:
        raise ValueError(f"{name} is expanded, with a stride of 0; make it contiguous")
    overlaps = strides[0] is not None and strides[0] < info.columns
    if row_major and (strides[1] not in (None, 1) or overlaps):
        raise ValueError(
            f"{name} has the strides {matrix.stride()}, but must be row-major; make it contiguous"
        )


class Launch:
    """A plan, with every field of its buffers filled in but for their addresses."""

    def __init__(self, request: Request) -> None:
        first = request.operands[0]
        self.index = device.index_of(first.argument, first.matrix)
        device.require_one_device([(each.argument, each.matrix) for each in request.operands])
        self.sm_limit = device.sm_limit(self.index)
        self._matrices = _GEMM_MATRICES if request.keys["op"] == "gemm" else _MATRICES
        self.buffers = self._plan_aligned(request)
        self._arguments = {operand.buffer: operand.argument for operand in request.operands}
        self._texts: list[ctypes.Array[ctypes.c_char]] = []
        self._fields: list[Any] = [b""]  # the buffers' addresses, and the bytes between
        for operand in request.operands:
            if operand.buffer not in self.buffers:
                raise ValueError(f"{operand.argument} is given, but these formats have none")
            _check_layout(operand, self.buffers[operand.buffer], operand.buffer in self._matrices)
            self._describe(operand.buffer, operand.matrix.stride(), operand.tag)
        self._results = self._describe_results(request)
        self._count = c_size_t.from_param(len(self._fields) // 2)
        self._pack = struct.Struct("P".join(f"{len(each)}s" for each in self._fields[::2])).pack
        self._error = Error()
        self._error_pointer = ctypes.byref(self._error)

    def _plan(self, request: Request, align: int | None) -> dict[str, BufferInfo]:
        extents = [int(str(request.keys[request.ranged]))] if request.ranged else []
        problem = spell(planned_keys(request, align))
        wanted = self.index, self.sm_limit, problem
        if not _contexts.is_planned(*wanted) and device.is_capturing(self.index):
            raise RuntimeError(
                f"the kernel for {problem} cannot be compiled while a graph is being captured; "
                "warm up first, with gemmill.warm_up or with this same call outside the capture"
            )
        if request.ranged and _contexts.usual_extent and not _contexts.is_planned(*wanted):
            _contexts.prepare(self.index, self.sm_limit, _every_band(request, align))
        self.plan = _contexts.plan(*wanted)
        self._extents = struct.pack(f"{len(extents)}q", *extents)
        self._plan_pointer = c_void_p.from_param(self.plan.value)
        self._extent_count = c_size_t.from_param(len(extents))
        infos = [BufferInfo() for _ in range(api.gemmill_plan_buffer_count(self.plan))]
        for index, info in enumerate(infos):
            call("plan_buffer", self.plan, self._extents, len(extents), index, ctypes.byref(info))
        return {info.name.decode(): info for info in infos}

    def _plan_aligned(self, request: Request) -> dict[str, BufferInfo]:
        """A view that is aligned worse than dense rows takes a kernel of its own."""
        buffers = self._plan(request, None)
        wanted = {name: info.alignment for name, info in buffers.items() if name in self._matrices}
        given = {
            operand.buffer: _alignment(operand.matrix)
            for operand in request.operands
            if operand.buffer in wanted
        }
        if all(alignment >= wanted[name] for name, alignment in given.items()):
            return buffers
        return self._plan(request, min((wanted | given).values()))

    def _text(self, text: str) -> int:
        self._texts.append(ctypes.create_string_buffer(text.encode()))
        return ctypes.addressof(self._texts[-1]) if text else 0

    def _describe(self, name: str, strides: Sequence[int], tag: str) -> None:
        info = self.buffers[name]
        self._fields[-1] += struct.pack("P", self._text(name))
        self._fields += 0, BUFFER_TAIL.pack(*strides, info.rows, info.columns, self._text(tag))

    def _describe_results(self, request: Request) -> list[_Allocation]:
        results = []
        for name, info in self.buffers.items():
            if info.written and name not in self._arguments and (info.bytes or name != "workspace"):
                shape = info.rows, info.columns
                column_major = is_column_major(request.keys, name)
                padded = name in request.padded
                strides = (
                    padded_strides(info.columns) if padded else result_strides(*shape, column_major)
                )
                self._describe(name, strides if column_major or padded else (0, 0), "")
                results.append((shape, strides, DTYPES[info.element.decode()]))
        return results

    def _exception(self) -> Exception:
        exception = self._error.exception()
        message = str(exception)
        for buffer, argument in self._arguments.items():
            message = message.replace(f"'{buffer}'", argument)
        return type(exception)(message)

    def enqueue(self, addresses: Sequence[int]) -> None:
        """Those of the operands, and then of the results."""
        fields = self._fields.copy()
        fields[1::2] = addresses
        if _launch(
            self._plan_pointer,
            self._extents,
            self._extent_count,
            self._pack(*fields),
            self._count,
            as_pointer(current_stream(self.index)),
            self._error_pointer,
        ):
            raise self._exception()

    def __call__(self, addresses: list[int]) -> list[Tensor]:
        """Allocates and returns what the plan writes, in its order: a workspace comes last."""
        if device.current_index() != self.index:
            with torch.cuda.device(self.index):
                return self(addresses)
        results = [*starmap(device.empty_strided, self._results)]
        addresses += map(Tensor.data_ptr, results)
        self.enqueue(addresses)
        if watcher.launches is not None:
            watcher.launches.append(Launched(self, addresses, results))
        return results


class Launched(NamedTuple):
    launch: Launch
    addresses: list[int]
    results: list[Tensor]


class _Watcher(threading.local):
    launches: list[Launched] | None = None  # while it is a list, this thread's are added to it
    stand_in: Callable[[Request], list[Tensor]] | None = None  # it takes the place of launches
    blanks: Container[torch.UntypedStorage] = ()  # the zeros that it has returned


watcher = _Watcher()


def run(
    describe: Callable[..., Request], tensors: Sequence[Tensor | None], *options: Hashable
) -> list[Tensor]:
    """`describe` takes the tensors and options, and lists the tensors that are given, in order."""
    if watcher.stand_in:
        return watcher.stand_in(describe(*tensors, *options))
    addresses = []
    layout: list[Hashable] = [describe, options]
    for tensor in tensors:
        if tensor is None:
            layout.append(None)
        else:
            address = tensor.data_ptr()
            addresses.append(address)
            offset = address % FULL_ALIGNMENT
            layout += tensor.shape, tensor.stride(), tensor.dtype, tensor.device, offset
    first = tensors[0]
    if first is not None and device.is_gpu(first):
        layout.append(device.sm_limit(device.index_of("", first)))
    key = tuple(layout)
    launch: Launch | None = _contexts.derived.get(key)
    if launch is None:
        launch = Launch(describe(*tensors, *options))
        _contexts.remember(key, launch)
    return launch(addresses)
