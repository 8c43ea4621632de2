"""Eager calls that skip PyTorch's dispatcher and our checks, which cost more than a launch does.

The first call with each layout of arguments goes through the ops, and is watched. If all that it
did was to launch, later calls with that layout only repeat its launches.
"""

from collections.abc import Callable, Hashable, Sequence
from itertools import starmap
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from .._contexts import derived, remember
from .device import current_index, empty_strided, sm_limit
from .internals import can_guard, guard, may_be_observed
from .launch import FULL_ALIGNMENT, Launched, watcher
from .quantized import Quantized

_Function = Callable[..., list[Tensor]]

# By exact type: a subclass may mean anything.
_TENSORS = {Tensor, torch.nn.Parameter}
_VALUES = {type(None), bool, int, float, str, tuple, torch.Size, torch.dtype}

# How many layouts are remembered for one outline: a call's values, and its tensors' sizes.
_MOST_LAYOUTS = 8

_address_of = Tensor.data_ptr


class _Replay:
    """A call's launches. They pick from a list of addresses: those given, then those allocated."""

    def __init__(self, given: list[int], launches: list[Launched], results: list[Tensor]) -> None:
        # The results come first, in the shapes that the caller got them in.
        made = {each.data_ptr(): each for each in results}
        for launched in launches:
            for each in launched.results:
                made.setdefault(each.data_ptr(), each)
        addresses = [*given, *made]
        self._allocations = [(tuple(t.shape), t.stride(), t.dtype) for t in made.values()]
        self._steps = [
            (each.launch.enqueue, itemgetter(*map(addresses.index, each.addresses)))
            for each in launches
        ]
        self._result_count = len(results)
        self._device = launches[0].launch.index
        self._sm_limit = launches[0].launch.sm_limit

    def has_its_sms(self) -> bool:
        return sm_limit(self._device) == self._sm_limit

    def run(self, tensors: list[Tensor]) -> list[Tensor]:
        if current_index() != self._device:
            with torch.cuda.device(self._device):
                return self.run(tensors)
        made = [*starmap(empty_strided, self._allocations)]
        addresses = [*map(_address_of, tensors + made)]
        for enqueue, pick in self._steps:
            enqueue(pick(addresses))
        return made[: self._result_count]


def _only_launched(given: list[int], launches: list[Launched], results: list[Tensor]) -> bool:
    """Otherwise PyTorch did some of the work, such as a copy, or a tensor was read as a number."""
    made: set[int] = set()
    read: set[int] = set()
    for launched in launches:  # In order, because a later result may lie where a copy did.
        made |= set(map(_address_of, launched.results))
        read |= set(launched.addresses) - made
    return 0 not in made and read == set(given) and set(map(_address_of, results)) <= made


def _sharing(tensors: Sequence[Tensor]) -> list[int]:
    addresses = [*map(_address_of, tensors)]
    return [*map(addresses.index, addresses)]


def _recognizer(tensors: list[Tensor]) -> Callable[..., bool]:
    """What is learnt from tensors that share an address holds only while they do."""
    sharing = _sharing(tensors)
    if len(set(sharing)) == len(sharing):
        return guard(*tensors)
    checks = [guard(each) for each in tensors]
    return lambda *others: (
        all([check(each) for check, each in zip(checks, others, strict=True)])
        and _sharing(others) == sharing
    )


def _watch(
    function: _Function, arguments: Sequence[Any], key: Hashable, tensors: list[Tensor]
) -> list[Tensor]:
    launches = watcher.launches = []
    try:
        results = function(*arguments)
    finally:
        watcher.launches = None
    given = [*map(_address_of, tensors)]
    # An empty tensor has no address to know it by, and a misaligned one may get a slower kernel.
    if all(address and address % FULL_ALIGNMENT == 0 for address in given):
        needs_graph = is_grad_enabled() and any(each.requires_grad for each in tensors)
        repeatable = not needs_graph and _only_launched(given, launches, results)
        replay = _Replay(given, launches, results) if repeatable else None
        remember(key, [(_recognizer(tensors), replay), *derived.get(key, ())][:_MOST_LAYOUTS])
    return results


def shortcut(function: _Function, *arguments: Any) -> list[Tensor]:
    """function(*arguments), which must depend on nothing else, and return only new tensors."""
    if may_be_observed() or watcher.launches is not None:
        return function(*arguments)
    outline: list[object] = [function, is_grad_enabled()]
    tensors = []
    pending = [*arguments]
    for each in pending:
        kind = type(each)
        if kind in _VALUES:
            outline.append(each)
        elif kind in _TENSORS:
            outline += kind, each.numel()
            tensors.append(each)
        elif kind is Quantized:
            outline.append(kind)
            pending += each.__dict__.values()
        else:
            return function(*arguments)
    key = tuple(outline)
    known: Sequence[tuple[Callable[..., bool], _Replay | None]] = derived.get(key, ())
    for recognizes, replay in known:
        if recognizes(*tensors) and (not replay or replay.has_its_sms()):
            try:
                if replay:
                    return replay.run(tensors)
            except ValueError:  # An address is aligned worse than this plan needs.
                pass
            return function(*arguments)
    return _watch(function, arguments, key, tensors) if can_guard() else function(*arguments)
