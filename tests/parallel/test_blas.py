"""BLAS is held to one thread while we need that, and no longer."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401  for its BLAS, and NumPy's
from support import run_python
from threadpoolctl import ThreadpoolController

from svmfast._parallel._blas import guarded_blas, serial_blas

BLAS = ThreadpoolController().select(user_api="blas")

pytestmark = pytest.mark.skipif(not BLAS.info(), reason="threadpoolctl does not know this BLAS")


def counts():
    return {library["num_threads"] for library in BLAS.info()}


@pytest.fixture(autouse=True)
def two_threads():
    """This also makes the main thread the only one that threadpoolctl lets set OpenBLAS's count."""
    with BLAS.limit(limits=2):
        yield


@pytest.mark.parametrize("order", [(0, 1), (1, 0)], ids=["first in, first out", "nested"])
def test_threads_that_overlap(order):
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        threads = first, second
        sections = serial_blas(), serial_blas()
        before = [thread.submit(counts).result() for thread in threads]
        for thread, section in zip(threads, sections, strict=True):
            thread.submit(section.__enter__).result()
        for i in order:
            assert threads[i].submit(counts).result() == {1}
            threads[i].submit(sections[i].__exit__, None, None, None).result()
        assert [thread.submit(counts).result() for thread in threads] == before
    assert counts() == {2}


def test_an_interrupt_lifts_the_limit():
    with serial_blas():
        with pytest.raises(KeyboardInterrupt), serial_blas():
            raise KeyboardInterrupt
        assert counts() == {1}
    with pytest.raises(KeyboardInterrupt), serial_blas():
        raise KeyboardInterrupt
    assert counts() == {2}


def test_the_guard_leaves_blas_its_threads():
    with guarded_blas():
        assert counts() == {2}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_does_not_inherit_another_threads_limit(tmp_path):
    program = """
        import os
        from concurrent.futures import ThreadPoolExecutor
        import scipy.linalg
        from threadpoolctl import threadpool_info, threadpool_limits
        from svmfast._parallel._blas import serial_blas
        threadpool_limits(2)
        section = serial_blas()
        ThreadPoolExecutor(1).submit(section.__enter__).result()
        if os.fork() == 0:
            print({library["num_threads"] for library in threadpool_info()}, flush=True)
            os._exit(0)
        os.wait()
    """
    assert run_python(program, tmp_path) == "{2}\n"
