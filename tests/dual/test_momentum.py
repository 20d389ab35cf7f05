"""Longer steps, where the free variables fill many working sets."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import ESTIMATORS, assert_optimal, assert_same_bits, recipe, target_for
from thresholds import replaced

from svmfast import SVR
from svmfast._data._samples import to_samples
from svmfast._dual._iterate import Iterate
from svmfast._dual._precision import Precision
from svmfast._dual._problems import Problem
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import FormulaOperator
from svmfast._parallel._context import Context
from svmfast._smo import Solver

X, t = recipe(800)


@pytest.fixture(autouse=True)
def small_sets_and_no_newton():
    sizes = {"working_set.MIN_SIZE": 32, "working_set.MAX_SIZE": 32, "momentum.LEAST_FREE": 32}
    with replaced(sizes | {"newton.MAX_STEP_BYTES": 0, "momentum.MOST_HELD_BACK": 0.3}):
        yield


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("cache_cost", [1, 128])
def test_every_formulation_reaches_its_optimum(estimator, cache_cost):
    y = target_for(estimator(), t)
    with replaced({"kernel_cache.CACHE_COST": cache_cost}):
        model = estimator(gamma=1, tol=1e-5, n_threads=1).fit(X, y)
        assert_same_bits(model, estimator(gamma=1, tol=1e-5, n_threads=3).fit(X, y))
    assert model._counts["momentum_steps"] > 0
    assert_optimal(model, X, y)


def test_it_spares_steps():
    model = SVR(C=10, gamma=0.5, epsilon=0.01)
    n_steps = model.fit(X, t).n_iter_
    with replaced({"momentum.LEAST_FREE": np.inf}):
        assert n_steps < 0.7 * model.fit(X, t).n_iter_


@pytest.mark.parametrize("in_float32", [False, True])
def test_the_gradient_stays_within_its_errors(in_float32):
    n = len(X)
    samples = to_samples(X, 1)
    K = FormulaOperator(Kernel("rbf", 0.5), samples, samples, Context(1))
    precision = Precision(K.reader(), K.float32_reader() if in_float32 else None)
    solver = Solver(Iterate(precision, n, 1e8), -1, True)
    bounds = np.full(n, 3.0)
    solver.active.pose(Problem(np.arange(n, dtype=np.int32), t, -bounds, bounds, n, (0.0,), 0.01))
    solver.active.clear()
    solver.start_at(np.zeros(n), 1e-3)
    assert solver.run(np.inf)
    assert solver.momentum.n_taken > 5
    coef, gradient, errors = solver.active.point
    truth = t - np.exp(-0.5 * cdist(X, X, "sqeuclidean")) @ coef
    assert (np.abs(truth - gradient) <= errors).all()
    assert abs(coef.sum()) < 1e-10
