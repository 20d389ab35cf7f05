import signal

import pytest

from svmfast._simd import _routines

pytest.register_assert_rewrite("support")


def pytest_configure(config):
    # A shell starts background jobs with Ctrl-C ignored, and some tests press it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=_routines.instruction_sets())
def instruction_set(request):
    """Run a test once on each instruction set that this CPU has."""
    _routines.use_instruction_set(request.param)
    yield request.param
    _routines.use_instruction_set(_routines.instruction_sets()[-1])


@pytest.fixture
def all_large(monkeypatch):
    """Send a few thousand rows down the paths that are meant for many more."""
    monkeypatch.setattr("svmfast._kernel._operator._LEAST_NEAR_ROWS", 600)
    monkeypatch.setattr("svmfast._dual._start.Starter.least_size", 600)
    monkeypatch.setattr("svmfast._dual._start._LEAST_STAGED", 600)
    monkeypatch.setattr("svmfast._dual._stages._FIRST_STAGE", 150)
    monkeypatch.setattr("svmfast._dual._stages._LEAST_BOUND", 100)
    monkeypatch.setattr("svmfast._dual._stages._SPARE_PASSES", 1)  # steps weigh more here
    monkeypatch.setattr("svmfast._dual._stages._BAND_FACTOR", 2)  # so that it misses some
