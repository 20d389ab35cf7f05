import signal

import pytest

from svmfast._simd import _leaves

pytest.register_assert_rewrite("support")


def pytest_configure(config):
    # A shell starts background jobs with Ctrl-C ignored, and some tests press it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(params=_leaves.instruction_sets())
def instruction_set(request):
    """Run a test once on each instruction set that this CPU has."""
    _leaves.use_instruction_set(request.param)
    yield request.param
    _leaves.use_instruction_set(_leaves.instruction_sets()[-1])


@pytest.fixture
def all_large(monkeypatch):
    """Send a few thousand rows down the paths that are meant for many more."""
    monkeypatch.setattr("svmfast._solvers._shared_kernel._LEAST_NEAR_ROWS", 600)
    monkeypatch.setattr("svmfast._training._starter.Starter.least_size", 600)
    monkeypatch.setattr("svmfast._training._starter._LEAST_STAGED", 600)
    monkeypatch.setattr("svmfast._solvers._stages._FIRST_STAGE", 150)
    monkeypatch.setattr("svmfast._solvers._stages._LEAST_BOUND", 100)
    monkeypatch.setattr("svmfast._solvers._stages._SPARE_PASSES", 1)  # steps weigh more here
    monkeypatch.setattr("svmfast._solvers._stages._BAND_FACTOR", 2)  # so that it misses some
