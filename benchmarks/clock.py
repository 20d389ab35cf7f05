"""The instruments: wall time, added memory, and the longest wait for a signal handler."""

import multiprocessing
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

Call = Callable[[], Any]

SHORT = 1  # second
BUDGET = 0.1  # seconds within which repeats start
MOST_REPEATS = 200
TICK = 0.02  # seconds between signals


def seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def seconds_until(call: Call, limit: float) -> float | None:
    """None if the call had to be interrupted after `limit` seconds, as by Ctrl-C."""
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, limit)
        return seconds(call)
    except KeyboardInterrupt:
        if signal.getitimer(signal.ITIMER_REAL)[0]:
            raise
        return None
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def best_time(call: Call, budget: float = BUDGET, first: float | None = None) -> float:
    """A call of under a second is repeated, since the first may pay for a process's start."""
    times = [seconds(call) if first is None else first]
    while times[0] < SHORT and sum(times[1:]) < budget and len(times) < MOST_REPEATS:
        times.append(seconds(call))
    return min(times)


def best_time_within(
    call: Call, limit: float, budget: float, report: Callable[[], dict[str, Any]]
) -> tuple[float | None, dict[str, Any]]:
    """`best_time` in a forked process, and what `report` then says there.

    They are None and nothing if the first call takes clearly longer than `limit`.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe()

    def run() -> None:
        sender.send(None)
        first = seconds(call)
        sender.send(None)
        sender.send((best_time(call, budget, first), report()))

    child = context.Process(target=run)
    child.start()
    sender.close()  # so that a child that fails is an EOFError, and no lost race
    receiver.recv()
    outcome: tuple[float | None, dict[str, Any]] = None, {}
    if receiver.poll(limit + BUDGET):
        receiver.recv()
        outcome = receiver.recv()
    child.kill()
    child.join()
    return outcome


def resident_megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def time_and_memory(call: Call) -> tuple[float, float | None]:
    """`best_time`, and on Linux the megabytes that the calls add to the peak of resident memory."""
    if sys.platform != "linux":
        return best_time(call), None
    with suppress(OSError):  # without the reset, the peak can only be overstated
        Path("/proc/self/clear_refs").write_text("5")
    before = resident_megabytes("VmRSS")
    best = best_time(call)
    return best, resident_megabytes("VmHWM") - before


def place(frame: FrameType | None) -> str:
    """The innermost line of svmfast on the stack, or else the innermost line."""
    lines = [(Path(f.f_code.co_filename), number) for f, number in traceback.walk_stack(frame)]
    package = Path(sys.modules["svmfast"].__path__[0])
    ours = [line for line in lines if line[0].is_relative_to(package)]
    path, number = (ours or lines)[0]
    return f"{path.parent.name}/{path.name}:{number}"


def longest_wait(call: Call, limit: float) -> dict[str, Any]:
    """The longest stretch of the call in which Python runs no signal handler, and where it ends.

    `wait` is this thread's CPU time, which other processes do not change. `wall` also counts time
    spent asleep. After `limit` seconds of CPU time, the call is interrupted as by Ctrl-C.
    """
    result: dict[str, Any] = {"wait": 0.0, "wall": 0.0, "where": "", "finished": False}
    start = last_cpu = time.thread_time()
    last_wall = time.perf_counter()

    def note(frame: FrameType | None) -> None:
        nonlocal last_cpu, last_wall
        wait = time.thread_time() - last_cpu
        result["wall"] = max(result["wall"], time.perf_counter() - last_wall)
        last_cpu = time.thread_time()
        last_wall = time.perf_counter()
        if wait > result["wait"]:
            result.update(wait=wait, where=place(frame))

    def on_signal(_: int, frame: FrameType | None) -> None:
        note(frame)
        if last_cpu - start > limit:
            raise KeyboardInterrupt
        signal.setitimer(signal.ITIMER_REAL, TICK)

    signal.signal(signal.SIGALRM, on_signal)
    signal.setitimer(signal.ITIMER_REAL, TICK)
    try:
        call()
        result["finished"] = True
    except KeyboardInterrupt:
        if last_cpu - start <= limit:
            raise
    finally:
        # In this order, since a last signal would start the timer again, or end the process.
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0)
    note(sys._getframe())
    return result | {"length": last_cpu - start}
