"""The number of threads, and teams of Python threads."""

import _thread
import os
import sys
import threading

import joblib
import pytest
from numpy.testing import assert_array_equal
from support import recipe, run_python, target_for
from threadpoolctl import threadpool_limits

from svmfast import SVC, SVCCV
from svmfast._estimators import _sklearn_private
from svmfast._parallel import _cores, _threads
from svmfast._parallel._threads import Abandoned, abandoned_at, run_team, thread_count


@pytest.fixture
def eight_cores(monkeypatch):
    monkeypatch.setattr(_threads, "cores", lambda: _cores.Cores(8, 16, set()))
    monkeypatch.setenv("OMP_NUM_THREADS", "16")  # or scikit-learn would count the real ones


@pytest.mark.usefixtures("eight_cores")
@pytest.mark.parametrize("user_api", ["openmp", None])
@pytest.mark.parametrize(("limit", "expected"), [(1, 1), (3, 3), (9, 8)])
def test_threadpoolctl_limits_the_default(limit, expected, user_api):
    with threadpool_limits(limit, user_api):
        assert thread_count(None) == expected
        assert thread_count(5) == 5


def test_the_environment_and_joblib_limit_the_default(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    program = """
        import os, joblib
        from svmfast._parallel._threads import thread_count
        print(thread_count(None))
        del os.environ["OMP_NUM_THREADS"]
        counts = joblib.Parallel(2)(joblib.delayed(thread_count)(None) for _ in range(2))
        print(sum(counts) <= max(2, joblib.cpu_count()))
    """
    assert run_python(program, tmp_path) == "1\nTrue\n"


def test_the_limit_where_the_runtime_cannot_be_called(monkeypatch):
    with threadpool_limits(1, "openmp"):
        assert _sklearn_private.openmp_threads() == 1
    monkeypatch.setattr(_sklearn_private._openmp_helpers, "_openmp_parallelism_enabled", bool)
    for text, expected in ("3", 3), ("4,2", 4), ("", sys.maxsize), ("0", sys.maxsize):
        monkeypatch.setenv("OMP_NUM_THREADS", text)
        assert _sklearn_private.openmp_threads() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's topology")
@pytest.mark.parametrize(
    ("cpus", "quota", "expected"),
    [(range(8), 8, 4), ([0, 4], 8, 1), ([0, 1, 2], 8, 3), (range(8), 2, 2), ([0, 4, 9], 8, 3)],
    ids=["all", "one core", "three cores", "quota", "unknown topology"],
)
def test_hyper_threads_are_not_cores(cpus, quota, expected, tmp_path, monkeypatch):
    for cpu in range(8):
        (tmp_path / str(cpu)).write_text(f"{cpu % 4},{cpu % 4 + 4}\n")
    monkeypatch.setattr(_cores, "_SIBLINGS", f"{tmp_path}/{{}}")
    monkeypatch.setattr(_cores._team, "set_cores", lambda *_: None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(cpus))
    monkeypatch.setattr(joblib, "cpu_count", lambda: len(cpus))
    monkeypatch.setattr(_cores, "cpu_quota", lambda: quota)
    assert _cores.cores.__wrapped__().physical == expected


@pytest.mark.parametrize("caller_fails", [False, True])
def test_a_failure_stops_the_whole_team(caller_fails):
    def work(poll):
        try:
            everyone.wait()
            if (threading.get_ident() == caller) == caller_fails:
                raise ZeroDivisionError
            while True:
                poll()
        finally:
            ended.append(True)

    caller, everyone, ended = threading.get_ident(), threading.Barrier(3, timeout=60), []
    with pytest.raises(ZeroDivisionError):
        run_team(work, 3)
    assert len(ended) == 3


def test_a_team_ends_when_its_caller_is_abandoned():
    def work(poll):
        both.wait()
        while threading.get_ident() != caller:
            event.set()
            poll()

    caller, both, event = threading.get_ident(), threading.Barrier(2, timeout=60), threading.Event()
    with abandoned_at(event), pytest.raises(Abandoned):
        run_team(work, 2)


def test_a_late_member_is_left_out(monkeypatch):
    late, calls = [], []
    monkeypatch.setattr(_thread, "start_new_thread", lambda *call: late.append(call))
    run_team(calls.append, 2)
    monkeypatch.undo()
    ((member, arguments),) = late
    thread = threading.Thread(target=member, args=arguments)
    thread.start()
    thread.join()
    assert len(calls) == 1


@pytest.mark.filterwarnings("ignore:The best point")
@pytest.mark.parametrize("model", [SVC(n_threads=2), SVCCV(Cs=[1, 3], gammas=[0.2], n_threads=2)])
def test_fits_go_on_when_no_thread_can_start(model, monkeypatch):
    def refuse(*_):
        raise RuntimeError("can't start new thread")

    X, t = recipe(900)
    y = target_for(model, t, 3)
    expected = model.fit(X, y).decision_function(X)
    monkeypatch.setattr(_thread, "start_new_thread", refuse)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert_array_equal(model.fit(X, y).decision_function(X), expected)


def test_progress_bars_start_no_thread(tmp_path):
    program = """
        import threading, warnings
        from svmfast import SVC, SVCCV
        warnings.simplefilter("ignore")
        X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
        SVC(verbose=True).fit(X, y), SVCCV(Cs=[1], gammas=[1], cv=2).fit(X, y)
        print(threading.active_count())
    """
    assert run_python(program, tmp_path) == "1\n"
