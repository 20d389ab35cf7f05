"""The package's names load on first use, and behave as if they had been there all along."""

import pytest
from support import run_python

import svmfast
from svmfast import _public

LOADED_ON_FIRST_USE = {"joblib", "scipy.linalg", "threadpoolctl", "tqdm"}


def test_help_and_bad_usage_import_no_library(tmp_path):
    program = """
import contextlib, io, sys, svmfast
from svmfast.__main__ import main
with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
    assert [main(w.split()) for w in ("--help", "--version", "train -h", "train")] == [0, 0, 0, 1]
assert set(svmfast.__all__) <= set(dir(svmfast)) and not hasattr(svmfast, "missing")
print({"numpy", "scipy", "sklearn", "joblib", "tqdm"} & set(sys.modules))
"""
    assert run_python(program, tmp_path) == "set()\n"


def test_the_core_loads_only_numpy(tmp_path):
    """The commands' start depends on it. For scipy.sparse, import `svmfast._data._sparse`."""
    program = f"""
import sys
import numpy
needed_anyway = set(sys.modules)
import svmfast._data._check, svmfast._dual._fit, svmfast._linear._fit, svmfast._model._predictor
from svmfast._parallel._threads import thread_count
if sys.platform == "linux":
    thread_count(None)
slow = {{"sklearn", "scipy", "numpy.ma", "numpy.random", "concurrent", *{LOADED_ON_FIRST_USE}}}
print(slow & (set(sys.modules) - needed_anyway))
"""
    assert run_python(program, tmp_path) == "set()\n"


def test_the_estimators_leave_a_fit_no_library_to_load(tmp_path):
    """It could fail for want of memory, and a child forked meanwhile would wait for ever."""
    program = (
        f"import sys; from svmfast import SVC; print({LOADED_ON_FIRST_USE} - set(sys.modules))"
    )
    assert run_python(program, tmp_path) == "set()\n"


def test_first_use_from_threads_and_pickles(tmp_path):
    program = """
import pickle, svmfast
from concurrent.futures import ThreadPoolExecutor
def load(name):
    return pickle.loads(f"csvmfast\\n{name}\\n.".encode())
with ThreadPoolExecutor(len(svmfast.__all__)) as pool:
    things = list(pool.map(load, svmfast.__all__))
from svmfast import *
print(things == [globals()[name] for name in svmfast.__all__])
"""
    assert run_python(program, tmp_path) == "True\n"


def test_the_two_lists_agree():
    loaded = {name for name in vars(_public) if not name.startswith("_")}
    assert loaded | {"kernels", "plot"} == set(svmfast.__all__)
    with pytest.raises(ImportError, match="cannot import name 'SVM'"):
        from svmfast import SVM  # noqa: F401
