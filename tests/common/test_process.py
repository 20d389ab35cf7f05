"""Signals, threads, forks and running out of memory."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from support import recipe, run_python, target_for
from threadpoolctl import threadpool_limits

from svmfast import SVC
from svmfast._common._threads import run_team, thread_count

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")

PRELUDE = """
import os, signal, threading
import numpy as np
from svmfast import SVC
random = np.random.default_rng(0)
X = random.normal(size=(1500, 4))
y = X[:, 0] + random.normal(size=1500) > 0
"""


@posix_only
@pytest.mark.parametrize(
    "call",
    [
        "model.fit(big, random.integers(2, size=len(big)))",
        "model.fit(big, random.integers(4, size=len(big)))",
        "model.set_params(kernel='linear', C=1e3).fit(big, random.integers(2, size=len(big)))",
        "[model.predict(big) for _ in range(10**4)]",
    ],
)
def test_ctrl_c(call, tmp_path):
    """The timer's thread can only send the signal if the call releases the GIL."""
    program = f"""
model = SVC().fit(X, y)
before, big = model.decision_function(X), random.normal(size=(3_000_000, 4))
timer = threading.Timer(1.5, os.kill, [os.getpid(), signal.SIGINT])
timer.start()
try:
    {call}
except KeyboardInterrupt:
    timer.join()
    print((model.decision_function(X) == before).all(), threading.active_count())
"""
    assert run_python(PRELUDE + program, tmp_path) == "True 1\n"


@posix_only
def test_a_forked_child_can_fit(tmp_path):
    program = """
expected = SVC(n_threads=2).fit(X, y).decision_function(X)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int((SVC(n_threads=2).fit(X, y).decision_function(X) != expected).any()))
print(os.wait()[1])
"""
    assert run_python(PRELUDE + program, tmp_path) == "0\n"


@pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="needs a cap on address space, which the address sanitizer cannot run under",
)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("first", ["", "SVC(n_threads=2).fit(X, y)"], ids=["cold", "warm"])
def test_running_out_of_memory(first, n_classes, tmp_path):
    program = f"""
import resource
{first}
X, y = random.normal(size=(4500, 200)), np.arange(4500) % {n_classes}
outcomes, most = set(), resource.getrlimit(resource.RLIMIT_AS)[1]
for megabytes in 2, 5, 9, 14, 20, 30, 45, 70, 1000:
    used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + megabytes * 2**20, most))
    try:
        outcomes.add(SVC(n_threads=2).fit(X, y).fit_status_)
    except MemoryError:
        outcomes.add("MemoryError")
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
print(outcomes == {{0, "MemoryError"}})
"""
    assert run_python(PRELUDE + program, tmp_path) == "True\n"


def test_fits_side_by_side_equal_fits_in_turn():
    X, t = recipe(1200)
    y = target_for(SVC(), t, 3)

    def probabilities(seed):
        return SVC(probability=True, random_state=seed, n_threads=2).fit(X, y).predict_proba(X)

    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(
            list(pool.map(probabilities, range(8))), list(map(probabilities, range(8)))
        )


def test_one_model_serves_many_threads():
    X, t = recipe(1200)
    model = SVC().fit(X, t > 0)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.predict, [X] * 16))
    assert_array_equal(results, [model.decision_function(X) >= 0] * 16)


def test_thread_limits_are_respected(tmp_path):
    with threadpool_limits(1, "openmp"):
        assert thread_count(None) == 1
    program = """
        import joblib
        from svmfast._common._threads import thread_count
        counts = joblib.Parallel(2)(joblib.delayed(thread_count)(None) for _ in range(2))
        print(sum(counts) <= max(2, joblib.cpu_count()))
    """
    if "OMP_NUM_THREADS" not in os.environ:
        assert run_python(program, tmp_path) == "True\n"


def test_a_failure_stops_the_whole_team():
    def work(poll):
        if threading.current_thread() is not caller:
            raise ZeroDivisionError
        while True:
            poll()

    caller = threading.current_thread()
    with pytest.raises(ZeroDivisionError):
        run_team(work, 2)
