"""The number of threads, and teams of Python threads."""

import _thread
import os
import sys
import threading

import pytest
from numpy.testing import assert_array_equal
from support import recipe, run_python, target_for
from threadpoolctl import threadpool_limits

from svmfast import SVC, SVCCV
from svmfast._parallel import _cores, _openmp, _threads
from svmfast._parallel._poll import Abandoned, abandoned_at
from svmfast._parallel._tasks import run_team
from svmfast._parallel._threads import thread_count


@pytest.fixture
def eight_cores(monkeypatch):
    eight = _cores.cores()._replace(physical=8, logical=16)
    monkeypatch.setattr(_threads, "cores", lambda: eight)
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
        import os, joblib, sklearn
        from svmfast._parallel._threads import thread_count
        print(thread_count(None))
        del os.environ["OMP_NUM_THREADS"]
        counts = joblib.Parallel(2)(joblib.delayed(thread_count)(None) for _ in range(2))
        print(sum(counts) <= max(2, joblib.cpu_count()))
    """
    assert run_python(program, tmp_path) == "1\nTrue\n"


def test_the_limit_where_the_runtime_cannot_be_called(monkeypatch):
    module = sys.modules[_openmp.SKLEARN_MODULE]
    with threadpool_limits(1, "openmp"):
        assert _openmp.limit_in_module(module) == 1
    monkeypatch.setattr(module, "_openmp_parallelism_enabled", bool)
    for text, expected in ("3", 3), ("4,2", 4), ("", sys.maxsize), ("0", sys.maxsize):
        monkeypatch.setenv("OMP_NUM_THREADS", text)
        assert _openmp.limit_in_module(module) == expected


def test_the_variable_is_the_limit_until_scikit_learn_is_loaded(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    program = """
        import sys
        from svmfast._parallel._cores import cores
        print(cores().thread_limit(), "sklearn" in sys.modules)
        import sklearn, threadpoolctl
        with threadpoolctl.threadpool_limits(3, "openmp"):
            print(cores().thread_limit())
    """
    assert run_python(program, tmp_path) == "5 False\n3\n"


@pytest.mark.parametrize(
    ("size", "expected"), [(39_999, 1), (40_000, 2), (60_000, 3), (1_280_000, 16), (2**70, 64)]
)
def test_a_pass_gets_the_threads_that_it_pays_for(size, expected):
    assert _threads.threads_for_pass(size, 64) == expected
    assert _threads.threads_for_pass(size, 3) == min(expected, 3)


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
    monkeypatch.delenv("LOKY_MAX_CPU_COUNT", raising=False)
    monkeypatch.setattr(_cores, "cpu_quota", lambda: quota)
    assert _cores._count_cores.__wrapped__(None).physical == expected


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

    caller = threading.get_ident()
    everyone = threading.Barrier(3, timeout=60)
    ended = []
    with pytest.raises(ZeroDivisionError):
        run_team(work, 3)
    assert len(ended) == 3


def test_a_team_ends_when_its_caller_is_abandoned():
    def work(poll):
        both.wait()
        while threading.get_ident() != caller:
            event.set()
            poll()

    caller = threading.get_ident()
    both = threading.Barrier(2, timeout=60)
    event = threading.Event()
    with abandoned_at(event), pytest.raises(Abandoned):
        run_team(work, 2)


def test_a_late_member_is_left_out(monkeypatch):
    late = []
    calls = []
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
