"""Signals, forks, affinity and the program's own threads."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from numpy.testing import assert_array_equal
from support import recipe, run_python, target_for

from svmfast import SVC

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and libgomp")

PRELUDE = """
import os, signal, sys, threading
from pathlib import Path
import numpy as np
from svmfast import SVC
random = np.random.default_rng(0)
X = random.normal(size=(1500, 4))
y = X[:, 0] + random.normal(size=1500) > 0
LINUX = sys.platform == "linux"
def is_helper(task):
    try:
        return (task / "comm").read_text() == "svmfast\\n"
    except (FileNotFoundError, ProcessLookupError):  # a Python thread that has just ended
        return False
def helpers():
    return [int(task.name) for task in Path("/proc/self/task").iterdir() if is_helper(task)]
"""


@posix_only
def test_ctrl_c(tmp_path):
    """The timer's thread can only send the signal if the call releases the GIL."""
    program = """
big = random.normal(size=(3_000_000, 4))
for call in (
    lambda: model.fit(big, random.integers(2, size=len(big))),
    lambda: model.fit(big, random.integers(4, size=len(big))),
    lambda: model.set_params(kernel="linear", C=1e3).fit(big, random.integers(2, size=len(big))),
    lambda: [model.predict(big) for _ in range(10**4)],
):
    model = SVC().fit(X, y)
    before = model.decision_function(X)
    timer = threading.Timer(1.5, os.kill, [os.getpid(), signal.SIGINT])
    timer.start()
    try:
        call()
    except KeyboardInterrupt:
        timer.join()
        print((model.decision_function(X) == before).all(), threading.active_count())
"""
    assert run_python(PRELUDE + program, tmp_path) == "True 1\n" * 4


@posix_only
def test_a_forked_child_fits_on_threads_of_its_own(tmp_path):
    program = """
from svmfast._parallel._threads import thread_count
expected = SVC(n_threads=3).fit(X, y).decision_function(X)
if os.fork() == 0:
    signal.alarm(60)
    values = SVC(n_threads=3).fit(X, y).decision_function(X)
    print((values == expected).all(), thread_count(3), not LINUX or len(helpers()) == 2, flush=True)
    os._exit(0)
print(os.wait()[1])
"""
    assert run_python(PRELUDE + program, tmp_path) == "True 3 True\n0\n"


@posix_only
@pytest.mark.parametrize(
    "hold",
    [
        "PreparedColumns._rounded = stopping(PreparedColumns._rounded)",
        "_sums.RowByRow = stopping(_sums.RowByRow)",
        "_progress._DELAY = 0; _bar.tqdm.display = stopping(_bar.tqdm.display)",
    ],
)
def test_a_child_forked_in_the_middle_of_another_threads_call_can_fit(hold, tmp_path):
    """The other thread stops where it makes a table on first use, or draws its bar."""
    program = f"""
from svmfast._parallel import _bar
from svmfast._kernel._preparation import PreparedColumns
from svmfast._model import _sums
from svmfast._parallel import _progress
parent = os.getpid()
inside = threading.Event()
def stopping(function):
    def stop(*arguments, **options):
        if os.getpid() == parent:
            inside.set()
            threading.Event().wait()
        return function(*arguments, **options)
    return stop
def work():
    SVC(n_threads=1, verbose=True).fit(X, y).predict(X[:1])
{hold}
threading.Thread(target=work, daemon=True).start()
assert inside.wait(60)
if os.fork() == 0:
    signal.alarm(60)
    work()
    os._exit(0)
print(os.wait()[1], flush=True)
os._exit(0)
"""
    assert run_python(PRELUDE + program, tmp_path) == "0\n"


@linux_only
def test_a_child_can_fit_though_its_parent_ran_openmp(tmp_path):
    program = """
        import os, signal
        os.environ["OMP_NUM_THREADS"] = "2"
        import numpy as np
        from sklearn.cluster import KMeans
        X = np.random.default_rng(0).normal(size=(2000, 10))
        KMeans(2, max_iter=1).fit(X)
        if os.fork() == 0:
            signal.alarm(60)
            from svmfast import SVC
            os._exit(SVC(n_threads=2).fit(X, X[:, 0] > 0).fit_status_)
        print(os.wait()[1])
    """
    assert run_python(program, tmp_path) == "0\n"


@linux_only
def test_idle_helpers_sleep_and_take_no_signals(tmp_path):
    program = """
import time
SVC(n_threads=3).fit(X, y)
def status(helper):
    return dict(line.split(":\\t") for line in Path(f"/proc/self/task/{helper}/status").open())
signal.alarm(60)
while any(status(helper)["State"][0] != "S" for helper in helpers()):
    time.sleep(0.01)
print([int(status(helper)["SigBlk"], 16) >> (signal.SIGINT - 1) & 1 for helper in helpers()])
"""
    assert run_python(PRELUDE + program, tmp_path) == "[1, 1]\n"


@linux_only
@pytest.mark.parametrize(
    ("setting", "n_cpus"),
    [("OMP_PROC_BIND=true", 2), ("OMP_PLACES=threads", 2), ("OMP_PROC_BIND=true", 1)],
)
def test_openmp_binds_none_of_our_threads_but_affinity_does(setting, n_cpus, tmp_path, monkeypatch):
    cpus = set(sorted(os.sched_getaffinity(0))[:n_cpus])
    if min(len(cpus), joblib.cpu_count()) < n_cpus:
        pytest.skip("needs two CPUs")
    monkeypatch.setenv(*setting.split("="))
    program = """
from svmfast._parallel._cores import cores
from svmfast._parallel._tasks import run_team
bound = os.sched_getaffinity(0)
seen = []
both = threading.Barrier(2, timeout=60)
SVC(n_threads=2).fit(X, y)
run_team(lambda poll: (both.wait(), seen.append(os.sched_getaffinity(0))), 2)
print(cores().logical, *map(os.sched_getaffinity, helpers()), max(seen, key=len))
print(len(bound), os.sched_getaffinity(0) == bound)
"""
    output = run_python(f"import os; os.sched_setaffinity(0, {cpus})" + PRELUDE + program, tmp_path)
    assert output == f"{n_cpus} {cpus} {cpus}\n1 True\n"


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
