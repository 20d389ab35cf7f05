"""Ending long work early: at Ctrl-C, or when another thread no longer wants its result."""

import contextlib
import contextvars
import threading
from collections.abc import Iterator


class Abandoned(BaseException):
    """Nobody waits for this thread's result any more."""


# Signals reach only the main thread. Work on another ends when it finds one of these events set.
_stop_events: contextvars.ContextVar[tuple[threading.Event, ...]] = contextvars.ContextVar(
    "stop_events", default=()
)


def let_signals_in() -> None:
    """The usual poll. Python runs signal handlers on entering any function."""
    for event in _stop_events.get():
        if event.is_set():
            raise Abandoned


@contextlib.contextmanager
def abandoned_at(*events: threading.Event) -> Iterator[None]:
    """This thread's polls raise `Abandoned` once one of the events is set."""
    token = _stop_events.set((*_stop_events.get(), *events))
    try:
        yield
    finally:
        _stop_events.reset(token)


def stop_events() -> tuple[threading.Event, ...]:
    """The events at which this thread's work is abandoned, to pass on to threads that it starts."""
    return _stop_events.get()
