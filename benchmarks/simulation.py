"""Simulated times on more cores than the machine has. docs/performance.md has the method.

svmfast has two ways to use threads, and each gets a stand-in that does all the work on one thread,
times its pieces, and replays them on many cores. recorder.c is that of `parallel_for`, and
`Simulation.run_team` that of `run_team`. svmfast itself knows nothing of them.
"""

import ctypes
import heapq
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import clock
import numpy as np
from threadpoolctl import threadpool_limits

Poll = Callable[[], None]
Work = Callable[[Poll], None]

RECORDER = Path(__file__).with_name("recorder.c")
N_PROBES = 101
N_REPEATS = 3
SHORT = 0.2  # simulated seconds


class Costs(NamedTuple):
    """In seconds. recorder.c explains the first three."""

    handover: float
    waking: float
    awake: float
    new_thread: float  # for a Python thread to start


class Simulated(NamedTuple):
    """Seconds of a call. What is neither in loops nor in teams is serial."""

    whole: float
    in_loops: float
    in_teams: float


def compiled_recorder(source: Path) -> ctypes.CDLL:
    command = [*shlex.split(os.environ.get("CC", "cc")), "-O2", "-shared", "-fPIC"]
    if sys.platform == "darwin":
        command += ["-undefined", "dynamic_lookup"]
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "recorder.so")
        subprocess.run([*command, source, "-o", library, "-lm"], check=True)
        recorder = ctypes.CDLL(str(library))
    recorder.simulated_clock.restype = ctypes.c_double
    return recorder


def replace_pointer(capsule: Any, function: Any) -> ctypes.c_void_p:
    """Cython's modules find each other's functions in capsules. Returns the old pointer."""
    api = ctypes.PyDLL(None)
    api.PyCapsule_GetName.restype = ctypes.c_char_p
    api.PyCapsule_GetPointer.restype = ctypes.c_void_p
    held = ctypes.py_object(capsule)
    old = api.PyCapsule_GetPointer(held, api.PyCapsule_GetName(held))
    api.PyCapsule_SetPointer(held, function)
    return ctypes.c_void_p(old)


def replay_team(setup: float, pieces: list[float], size: int, new_thread: float) -> float:
    """Each piece goes to the member that is free first."""
    free_at = [setup + member * new_thread for member in range(size)]
    end = setup
    for seconds in pieces:
        end = max(end, free_at[0] + seconds)
        heapq.heapreplace(free_at, free_at[0] + seconds)
    return end


class Simulation:
    """Takes over svmfast's threads for the rest of the process, which must not have used them."""

    def __init__(self, source: Path = RECORDER) -> None:
        if "svmfast._parallel._team" in sys.modules:
            raise RuntimeError("A simulation must begin before svmfast's modules are imported.")
        from svmfast._parallel import _team

        self.recorder = compiled_recorder(source)
        capsule = _team.__pyx_capi__["parallel_for"]
        self._real_for = replace_pointer(capsule, self.recorder.recorded_for)
        from svmfast._parallel import _tasks

        self._real_team = _tasks.run_team
        _tasks.run_team = self.run_team
        self._costs = Costs(0, 0, 0, 0)
        self._loops = ctypes.c_double.in_dll(self.recorder, "seconds_in_loops")
        self._saved = 0.0
        self._in_teams = 0.0

    def measured_costs(self) -> Costs:
        """Medians on the real threads, which need two idle cores."""

        def probe(length: float, pause: float) -> list[float]:
            delays = (ctypes.c_double * 3)()
            if pause:
                time.sleep(pause)
            self.recorder.probe_pool(self._real_for, ctypes.c_double(length), delays)
            return list(delays)

        def start_thread() -> float:
            both = threading.Barrier(2)
            return clock.seconds(partial(self._real_team, lambda _: both.wait(), 2))

        waking, awake, _ = np.median([probe(5e-4, 6e-3) for _ in range(N_PROBES)], axis=0)
        _, _, handover = np.median([probe(1e-5, 0) for _ in range(N_PROBES)], axis=0)
        new_thread = np.median([start_thread() for _ in range(N_PROBES)])
        return Costs(*map(float, (handover, waking, awake, new_thread)))

    def charge(self, costs: Costs) -> None:
        self._costs = costs
        (ctypes.c_double * 3).in_dll(self.recorder, "costs")[:] = costs[:3]

    def now(self) -> float:
        return self.recorder.simulated_clock() - self._saved

    def time(self, call: clock.Call) -> Simulated:
        self._loops.value = 0
        self._in_teams = 0
        with threadpool_limits(1):  # other threads' time would go unseen
            start = self.now()
            call()
            return Simulated(self.now() - start, self._loops.value, self._in_teams)

    def best_time(self, call: clock.Call) -> float:
        """A short call is repeated, since the first may pay for a process's start."""
        times = [self.time(call).whole]
        while len(times) < N_REPEATS and sum(times) < SHORT:
            times.append(self.time(call).whole)
        return min(times)

    def run_team(self, work: Work, size: int) -> None:
        """One member empties the queue. A piece begins wherever `work` itself calls its poll, so a
        team that never does is serial. No team ends sooner than its turns with the GIL add up to.
        """
        if size == 1:
            self._real_team(work, 1)
            return
        start = self.now()
        loops_before = self._loops.value
        teams_before = self._in_teams
        marks, gil_share = self._record_member(work)
        outside_loops = marks[-1] - start - (self._loops.value - loops_before)
        setup, *pieces = np.diff([start, *marks])
        seconds = replay_team(setup, pieces, size, self._costs.new_thread)
        other_setups = (min(size, len(pieces)) - 1) * setup if pieces else 0
        seconds = max(seconds, gil_share * outside_loops + other_setups)
        self._loops.value = loops_before
        self._in_teams = teams_before + seconds
        self._saved += self.now() - (start + seconds)

    def _record_member(self, work: Work) -> tuple[list[float], float]:
        """When each piece begins and the last one ends, and the share that held the GIL."""
        marks = []

        def poll() -> None:
            if sys._getframe(2).f_code is member.__code__:
                marks.append(self.now())

        def member() -> None:
            work(poll)

        names = "n_samples", "n_samples_with_gil"
        counters = [ctypes.c_long.in_dll(self.recorder, name) for name in names]
        before = np.array([counter.value for counter in counters])
        self.recorder.sample_gil(1)
        try:
            member()
        finally:
            self.recorder.sample_gil(0)
        marks.append(self.now())
        n_samples, n_with_gil = np.array([counter.value for counter in counters]) - before
        return marks, n_with_gil / max(n_samples, 1)
