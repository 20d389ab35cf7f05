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
