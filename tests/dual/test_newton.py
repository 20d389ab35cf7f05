"""Newton steps on the free variables: against NumPy, the KKT judge, and on any threads."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from support import assert_optimal, assert_same_bits, recipe, target_for

from svmfast import SVC, SVR, NuSVC, NuSVR, OneClassSVM

# Badly conditioned, so that pair steps alone crawl.
HARD = [
    (SVC, {"C": 1e5, "gamma": 0.1}),
    (SVC, {"C": 1e3, "kernel": "poly", "coef0": 1}),
    (NuSVC, {"nu": 0.22, "gamma": 0.2, "tol": 1e-7}),
    (SVR, {"C": 1e3, "gamma": 0.2}),
    (SVR, {"C": 100, "gamma": 0.5, "epsilon": 0}),
    (NuSVR, {"C": 1e3, "gamma": 0.2}),
]


def fit(cls, n_rows, table=np.asarray, **params):
    X, t = recipe(n_rows)
    model = cls(**params)
    y = target_for(model, t)
    return model.fit(table(X), y), X, y


@pytest.mark.parametrize(("cls", "params"), HARD, ids=str)
@pytest.mark.parametrize("n_rows", [200, 1500])
def test_hard_problems_take_few_steps(instruction_set, cls, params, n_rows):
    model, X, y = fit(cls, n_rows, **params)
    assert_optimal(model, X, y, rounding=1e-6)
    assert model._counts["newton_steps"] > 0
    assert np.max(model.n_iter_) < 100 * n_rows


@pytest.mark.parametrize(("cls", "params"), HARD, ids=str)
def test_same_bits_on_any_threads_cache_and_container(cls, params):
    first = fit(cls, 1500, n_threads=1, **params)[0]
    assert_same_bits(first, fit(cls, 1500, sp.csr_array, n_threads=3, cache_size=1, **params)[0])


@pytest.mark.parametrize("n_rows", [31, 64, 65, 300])
def test_interpolation_solves_the_linear_system(instruction_set, n_rows):
    model, X, y = fit(SVR, n_rows, C=np.inf, epsilon=0, gamma=n_rows / 2000, tol=1e-6)
    system = np.pad(rbf_kernel(X, gamma=n_rows / 2000), (0, 1), constant_values=1)
    system[-1, -1] = 0
    expected = np.linalg.solve(system, np.append(y, 0))
    assert model._counts["newton_steps"] > 0
    found = np.append(model.dual_coef_, model.intercept_)
    assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_an_indefinite_kernel_ends_at_a_kkt_point():
    X, t = recipe(600)
    K = rbf_kernel(X, gamma=0.2) - 1e-3 * rbf_kernel(X, gamma=0.4)
    model = SVR(kernel="precomputed", C=1e3).fit(K, t)
    assert model._counts["newton_steps"] > 0
    assert_optimal(model, K, t)


@pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_a_well_conditioned_problem_takes_none(cls):
    assert fit(cls, 1500, gamma=30)[0]._counts["newton_steps"] == 0


def test_the_factor_keeps_to_the_memory_of_a_block():
    tracemalloc.start()
    model = fit(SVR, 2200, C=1e3, gamma=2, epsilon=0.01, cache_size=1)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model._counts["newton_steps"] > 0
    assert peak < 36 * 2**20
