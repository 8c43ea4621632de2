"""A context for each device, and its plans. They are never closed: a graph may hold a kernel."""

import contextlib
import ctypes
import functools
import operator
import os
import signal
import threading
import warnings
from collections.abc import Hashable, Iterator, Sequence
from types import EllipsisType, FrameType
from typing import Any

from ._emulation import emulated_gpu
from ._files import nvidia_folders
from ._library import ProgressHandler, WarningHandler, api, c_text, call, spell
from ._progress import show_progress

_opening = threading.Lock()
_heard = threading.local()

# What `configure` chose: options of gemmill_open, and a key of every GEMM.
_sharing: dict[str, object] = {"dependent_launch": True, "sms": None}
is_batch_invariant = False

# A server sets this, so that a problem's first call plans every band up to that extent.
usual_extent = 0

# A device and such options. Each has its context, so a return to earlier options plans nothing.
_Owner = tuple[int, str]
_contexts: dict[_Owner, ctypes.c_void_p] = {}
plans: dict[tuple[_Owner, str], ctypes.c_void_p] = {}

# Whatever is worked out from plans, and must be forgotten with them.
derived: dict[Hashable, Any] = {}
_MOST_DERIVED = 32768


# It only keeps them: a warning may be turned into an exception, which could not pass through C.
_hear = WarningHandler(lambda message, _: _heard.messages.append(message.decode(errors="replace")))


@functools.cache
def _load_nvrtc() -> None:
    """The library prefers an NVRTC that is loaded already. PyTorch's own suits the driver."""
    for major in (13, 12):
        with contextlib.suppress(OSError):
            ctypes.CDLL(f"libnvrtc.so.{major}", os.RTLD_NOLOAD)
            return
    if not os.environ.get("GEMMILL_NVRTC"):
        for folder in nvidia_folders():
            for path in folder.glob("libnvrtc.so.*"):
                with contextlib.suppress(OSError):
                    ctypes.CDLL(str(path))
                    return


def configure(
    *,
    sms: int | None | EllipsisType = ...,
    dependent_launch: bool | EllipsisType = ...,
    batch_invariant: bool | EllipsisType = ...,
) -> None:
    """Changes the settings that it is given, for all later ops but those of captured graphs.

    With `sms`, kernels are planned for at most that many SMs; None lifts the limit. Without
    `dependent_launch`, none starts before the one before it has ended. With `batch_invariant`, a
    row of a GEMM's result has the same bits in every batch.
    """
    global _sharing, is_batch_invariant
    for name, flag in ("dependent_launch", dependent_launch), ("batch_invariant", batch_invariant):
        if not isinstance(flag, bool | EllipsisType):
            raise TypeError(f"{name} is {flag!r}, but must be True or False")
    count = sms if sms is None or isinstance(sms, EllipsisType) else operator.index(sms)
    if isinstance(sms, bool) or (isinstance(count, int) and not 0 < count < 2**31):
        raise ValueError(f"sms is {sms!r}, but must be a positive number of SMs, or None")
    before = _sharing, is_batch_invariant
    given = {"dependent_launch": dependent_launch, "sms": count}
    _sharing = _sharing | {name: value for name, value in given.items() if value is not ...}
    if isinstance(batch_invariant, bool):
        is_batch_invariant = batch_invariant
    if (_sharing, is_batch_invariant) != before:
        derived.clear()


def sms() -> object:
    """What `configure` was given."""
    return _sharing["sms"]


def _owner(device: int, sm_limit: int = 0) -> _Owner:
    return device, spell(_sharing | {"sms": sm_limit} if sm_limit else _sharing)


def _context(owner: _Owner) -> ctypes.c_void_p:
    with _opening:
        if owner not in _contexts:
            device, sharing = owner
            if gpu := emulated_gpu():
                options = f"gpu={gpu},{sharing}"
            else:
                options = f"device={device},{sharing}"
                _load_nvrtc()
            context = ctypes.c_void_p()
            call("open", options.encode(), ctypes.byref(context))
            api.gemmill_set_warning_handler(context, _hear, None)
            _contexts[owner] = context
        return _contexts[owner]


def context_of(device: int) -> ctypes.c_void_p:
    """The one that plans where no green context has fewer SMs."""
    context: ctypes.c_void_p | None = derived.get(device)
    if context is None:
        context = derived[device] = _context(_owner(device))
    return context


def is_planned(device: int, sm_limit: int, problem: str) -> bool:
    return (_owner(device, sm_limit), problem) in plans


def plan(device: int, sm_limit: int, problem: str) -> ctypes.c_void_p:
    """`sm_limit` is what gemmill_sm_limit says now."""
    owner = _owner(device, sm_limit)
    made = plans.get((owner, problem))
    if made is None:
        made = ctypes.c_void_p()
        _heard.messages = []
        call("plan_create", _context(owner), c_text(problem), None, ctypes.byref(made))
        plans[owner, problem] = made
        for message in _heard.messages:
            warnings.warn(message, stacklevel=2)
    return made


@contextlib.contextmanager
def _postponed_interrupts() -> Iterator[list[BaseException]]:
    """Python handles a signal as C calls it back, and ctypes drops an exception from there. So what
    a handler raises, as for Ctrl-C, is only listed, and raised at the end."""
    caught: list[BaseException] = []
    is_main = threading.current_thread() is threading.main_thread()
    numbers = signal.valid_signals() if is_main else ()
    handlers = {int(each): known for each in numbers if callable(known := signal.getsignal(each))}

    def handle(number: int, frame: FrameType | None) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as raised:
            caught.append(raised)

    try:
        for number in handlers:
            signal.signal(number, handle)
        yield caught
    finally:
        for number, handler in handlers.items():
            if signal.getsignal(number) is handle:  # A handler may have replaced itself.
                signal.signal(number, handler)
        if caught:
            raise caught[0] from None


def prepare(device: int, sm_limit: int, problems: Sequence[str]) -> None:
    """`plan` for each problem, after compiling all their kernels as one batch."""
    missing = [c_text(each) for each in problems if not is_planned(device, sm_limit, each)]
    texts = (ctypes.c_char_p * len(missing))(*missing)
    context, _heard.messages = _context(_owner(device, sm_limit)), []
    with _postponed_interrupts() as caught:

        def report(done: int, total: int, _: object) -> bool:
            with contextlib.suppress(OSError, ValueError):  # stderr may be closed.
                show_progress("gemmill: compiling", done, total)
            return bool(caught)

        call("prepare", context, texts, len(texts), ProgressHandler(report), None)
    for message in _heard.messages:
        warnings.warn(message, stacklevel=3)
    for problem in problems:
        plan(device, sm_limit, problem)


def remember(key: Hashable, value: object) -> None:
    if len(derived) >= _MOST_DERIVED:
        derived.clear()
    derived[key] = value


def start_afresh() -> None:
    """A context reads the tuning table only once, so new entries take a new one."""
    with _opening:
        _contexts.clear()
        plans.clear()
        derived.clear()


def _after_fork() -> None:
    """A thread that was planning is gone, and its locks stay taken. Plans have none, and stay."""
    global _opening
    _opening = threading.Lock()
    _contexts.clear()


os.register_at_fork(after_in_child=_after_fork)
