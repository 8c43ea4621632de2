"""Finding out which plans some calls need, with no compiling and no launches."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple
from weakref import WeakKeyDictionary

from torch import Tensor, UntypedStorage

from .._library import spell
from . import device
from .formats import DTYPES, result_strides, tensors_of
from .launch import Request, planned_keys, watcher

# By operation, the keys that the formulas of its tensors take.
_EXTENTS: dict[object, tuple[str, ...]] = {
    "gemm": ("m", "n", "k"),
    "moe": ("tokens", "hidden", "width"),
}


class Need(NamedTuple):
    """The arguments of `_contexts.plan`."""

    device: int
    sm_limit: int
    problem: str


# The requests that each plan would serve. They have no operands, so they keep no tensor alive.
Needs = dict[Need, list[Request]]


def _blank_results(request: Request) -> list[Tensor]:
    """Zeros in place of what a launch would return, but for its workspace."""
    keys, like = request.keys, request.operands[0].matrix
    extents = [int(str(keys[name])) for name in _EXTENTS.get(keys["op"], ("rows", "cols"))]
    given = {operand.buffer for operand in request.operands}
    results = []
    for name, spec in tensors_of(**keys).items():
        if spec.written and name not in given:
            rows, columns = spec.shape(*extents)
            dtype = DTYPES[spec.element]
            strides = result_strides(rows, columns, spec.column_major)
            zeros = like.new_zeros(rows * columns * dtype.itemsize, dtype=DTYPES["byte"])
            results.append(zeros.view(dtype).as_strided((rows, columns), strides))
    return results


@contextmanager
def rehearsal() -> Iterator[Needs]:
    """Within it, this thread's ops return zeros, and note the plan that each would have used.

    It is an error to keep any of those zeros, which would later pass for results.
    """
    needs: Needs = {}
    blanks: WeakKeyDictionary[UntypedStorage, object] = WeakKeyDictionary()  # with their ops

    def stand_in(request: Request) -> list[Tensor]:
        first = request.operands[0]
        index = device.index_of(first.argument, first.matrix)
        if device.is_capturing(index):  # The graph would hold the zeros, for good.
            raise RuntimeError("warm_up cannot run while a graph is being captured; call it before")
        need = Need(index, device.sm_limit(index), spell(planned_keys(request)))
        needs.setdefault(need, []).append(request._replace(operands=[]))
        results = _blank_results(request)
        blanks.update({each.untyped_storage(): request.keys["op"] for each in results})
        return results

    before = watcher.launches, watcher.stand_in, watcher.blanks
    watcher.launches = []  # While it is watched, no call is replayed.
    watcher.stand_in, watcher.blanks = stand_in, blanks
    try:
        yield needs
    finally:
        watcher.launches, watcher.stand_in, watcher.blanks = before
    if blanks:
        gc.collect()
    if op := next(blanks.values(), None):
        raise RuntimeError(
            f"the function kept the result of a {op}, which is only zeros during warm_up; make "
            "weights and whatever else it keeps before warm_up"
        )
