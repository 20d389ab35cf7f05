"""Turning the patch on and off, here and in the processes that work for this one."""

import functools
import multiprocessing
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

import joblib

from svmfast._estimators._docs import public
from svmfast._interop._patch._loops import loops
from svmfast._interop._patch._meta_methods import meta_methods
from svmfast._interop._patch._methods import methods

_lock = threading.Lock()
# Who wants the patch: the program, and each task that a patched process has sent here.
_holders: set[object] = set()
_PROGRAM = object()
# Each class or closure's cell and the name that is patched, and what it had there, if anything.
_replaced: list[tuple[Any, str, Any]] = []


@public
def patch_sklearn() -> None:
    """Have scikit-learn's seven SVMs and KernelRidge fit and predict with svmfast's solvers.

    Its cross-validation functions, and its one-vs-rest, multi-output and calibrated models, then
    share the work of their fits as svmfast's do.

    The classes stay scikit-learn's, so the order of imports does not matter, and a pickle opens
    without svmfast. A fit also sets `kkt_gap_`, or for a linear model `duality_gap_`. The patch
    reaches joblib's workers, and processes that multiprocessing starts while it is on. A second
    call changes nothing.
    """
    _hold(_PROGRAM)


@public
def unpatch_sklearn() -> None:
    """Undo `patch_sklearn`, if it is in force. Models that were fitted under it go on working."""
    _release(_PROGRAM)


def _hold(holder: object) -> None:
    with _lock:
        if not _holders:
            for cls, name, method in [*methods(), *meta_methods(), *_process_methods()]:
                _replaced.append((cls, name, vars(cls).get(name)))
                setattr(cls, name, method)
            for cell, function in list(loops()):
                _replaced.append((cell, "cell_contents", cell.cell_contents))
                cell.cell_contents = function
        _holders.add(holder)


def _release(holder: object) -> None:
    with _lock:
        _holders.discard(holder)
        if _holders:
            return
        while _replaced:
            cls, name, original = _replaced.pop()
            if original is None:
                delattr(cls, name)
            else:
                setattr(cls, name, original)


def _process_methods() -> Iterator[tuple[type, str, Any]]:
    """The methods that take the patch to other processes, which import scikit-learn afresh."""
    run_tasks = joblib.Parallel.__call__

    @functools.wraps(run_tasks)
    def run(self: Any, iterable: Iterable[Any]) -> Any:
        tasks = ((_PatchedTask(function), *arguments) for function, *arguments in iterable)
        if isinstance(iterable, Sized):  # joblib then reports progress out of a total
            return run_tasks(self, list(tasks))
        return run_tasks(self, tasks)

    yield joblib.Parallel, "__call__", run
    # Not their base class: joblib's workers have it too, and they outlive the patch.
    contexts: Any = map(multiprocessing.get_context, multiprocessing.get_all_start_methods())
    for cls in multiprocessing.Process, *(context.Process for context in contexts):
        yield cls, "start", _start


def _start(process: Any) -> None:
    process._svmfast = _PatchOnArrival()
    multiprocessing.process.BaseProcess.start(process)


class _PatchOnArrival:
    def __reduce__(self) -> Any:
        return patch_sklearn, ()


class _PatchedTask:
    """A function that runs under the patch wherever it is sent. joblib reuses its workers, so the
    patch ends there with the task."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __reduce__(self) -> Any:
        return functools.partial, (_run_patched, self._function)


def _run_patched(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    holder = object()
    _hold(holder)
    try:
        return function(*args, **kwargs)
    finally:
        _release(holder)
