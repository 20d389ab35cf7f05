"""Under a limit on memory a call gives its usual answer or MemoryError: no hang, and no exit."""

import os
import sys

import pytest
from support import run_python

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="needs a cap on address space, which the address sanitizer cannot run under",
)

# Each limit is tried in a child that has not yet used BLAS or started a thread. The last is ample.
# An imported library's thread, such as pyarrow's, leaves glibc a heap of 64 MB that the limit has
# counted already. So the child first fills whatever it can have without more room.
PROGRAM = """
import contextlib, os, resource, signal, warnings
import numpy as np
from svmfast import *
warnings.simplefilter("ignore")
random = np.random.default_rng(0)
X = random.normal(size=(900, 30))
t = X[:, 0] + random.normal(size=900)
two = t > 0
three = np.digitize(t, [-0.5, 0.5])
def sizes(call, kind, field):
    for megabytes in 0, 4, 12, 25, 40, 60, 80, 110, 160, 230, 20_000:
        pipe = os.pipe()
        if os.fork() == 0:
            signal.alarm(60)
            pages = open("/proc/self/statm").read().split()[field]
            in_use = int(pages) * resource.getpagesize()
            _, hard = resource.getrlimit(kind)
            ballast = []
            resource.setrlimit(kind, (in_use, hard))
            with contextlib.suppress(MemoryError):
                while True:
                    ballast.append(np.empty(2**20, np.uint8))
            resource.setrlimit(kind, (in_use + megabytes * 2**20, hard))
            try:
                result = float(np.abs(eval(call)).sum())
            except MemoryError:
                result = None
            os.write(pipe[1], repr(result).encode())
            os._exit(0)
        assert os.wait()[1] == 0, (call, megabytes)
        yield eval(os.read(pipe[0], 100))
for call in {calls}:
    found = list(sizes(compile(call, call, "eval"), resource.{limit}, {field}))
    assert found[-2] is not None, (call, found)
    assert all(size is None or abs(size / found[-1] - 1) < 1e-9 for size in found), (call, found)
    print(found[0])
"""
INTERIOR = "SVC(kernel='linear', C=100, n_threads=2).fit(X, {}).dual_coef_"
CALLS = [
    "SVC(n_threads=2).fit(np.tile(X, 8), two).dual_coef_",
    "SVC(n_threads=2).fit(np.tile(X, 8), three).dual_coef_",
    INTERIOR.format("two"),
    INTERIOR.format("three"),
    "SVC(kernel=lambda A, B: np.exp(A @ B.T / 30)).fit(X, two).decision_function(X)",
    "SVCCV(Cs=[1, 3], gammas=[0.01], cv=2, n_threads=2).fit(np.tile(X, 8), two).best_score_",
    "KernelRidge(kernel='rbf').fit(X, np.c_[t, -t]).predict(X)",
]


def test_a_limit_on_address_space(tmp_path):
    program = PROGRAM.format(calls=CALLS, limit="RLIMIT_AS", field=0)
    assert run_python(program, tmp_path) == "None\n" * len(CALLS)


def test_a_limit_on_data(tmp_path):
    program = PROGRAM.format(calls=[INTERIOR.format("three")], limit="RLIMIT_DATA", field=5)
    assert run_python(program, tmp_path) == "None\n"
