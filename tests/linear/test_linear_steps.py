"""The linear solvers' shortcuts: CSR of ones, the lasso's step, momentum, and sparse moments."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_classification
from support import draw

from svmfast import LinearSVC
from svmfast._linear import _solve
from svmfast._linear._columns import squared_distance
from svmfast._linear._design import DesignMatrix
from svmfast._linear._lasso_step import LassoStep
from svmfast._linear._passes import ArrayPasses
from svmfast._linear._problem import Problem, pad
from svmfast._linear._rows import Rows, shifted
from svmfast._linear._shards import OneShard, Shard
from svmfast._parallel._poll import let_signals_in

STORAGES = {"float64": np.asarray, "float32": np.float32, "sparse": sp.csr_array}


def test_sparse_ones_give_the_bits_of_other_values(instruction_set):
    """Halving w and doubling X, whose values must then be read, changes no product."""
    X = sp.csr_array(draw(300, 40, 0.2, 0) != 0, dtype=float)
    w = np.random.default_rng(0).normal(size=(3, 48)) * (np.arange(48) < 40)
    results = []
    for unit in 1, 2:
        outputs = np.array([[0, 2, 1], [1, 0.5, 1], [2, 1, 1]], float)
        rows = pad(np.arange(300) % 3), pad(np.ones(300)), DesignMatrix(unit * X, 1.5, 1)
        problem = Problem(outputs, True, False, 0.0, *rows)
        passes = ArrayPasses(problem, 1, let_signals_in)
        sums = passes.evaluate(w / unit)
        hessians = np.triu(passes.hessian())[:, :40, :40]
        results.append([sums.loss, sums.dual_weights[:, :40] / unit, hessians / unit**2])
    for ones, twos in zip(*results, strict=True):
        assert_array_equal(ones, twos)


@pytest.mark.parametrize("max_support", [0, 5, 2000])
@pytest.mark.parametrize("free", [-1, 30])
@pytest.mark.parametrize("storage", [*STORAGES, "ones", "hessian"])
def test_a_lasso_step_is_optimal(monkeypatch, instruction_set, storage, free, max_support):
    monkeypatch.setattr("svmfast._linear._lasso_step.MAX_SUPPORT", max_support)
    random = np.random.default_rng(0)
    X = draw(90, 30, 0.4, 0).astype(np.float32).astype(float)
    costs = random.uniform(1, 2, 45)
    if storage == "ones":
        X = (X != 0) * 1.0
        costs[:] = 3
    rows = np.arange(0, 90, 2)
    A = np.c_[X, np.ones(90)][rows]
    hessian = 2 * A.T * costs @ A
    step = LassoStep(31, free, let_signals_in)
    if storage == "hessian":
        step.set_hessian(np.triu(hessian))
    else:
        design = DesignMatrix(STORAGES.get(storage, sp.csr_array)(X), 1, 1)
        step.set_columns(design, rows, costs, np.arange(31))
    w = random.normal(size=31) * (random.random(31) < 0.3)
    dual_weights = hessian @ (random.normal(size=31) * (random.random(31) < 0.3) - w)
    new = step.solve(w, dual_weights, 0, 1e-9)
    slopes = dual_weights - hessian @ (new - w)
    penalties = np.arange(31) != free
    assert 5 < np.count_nonzero(new) < 31
    assert (np.abs(slopes) <= penalties + 1e-6).all()
    assert_allclose(slopes[new != 0], (penalties * np.sign(new))[new != 0], atol=1e-6)


def test_l1_on_wide_columns_of_mixed_units():
    X, y = make_classification(60, 300, random_state=1)
    model = LinearSVC(penalty="l1", max_iter=60).fit(X * np.geomspace(1, 1000, 300), y)
    assert model.duality_gap_ <= model.tol


@pytest.mark.parametrize("container", [np.asarray, lambda X: sp.csr_array(np.c_[X, 0 * X, 0 * X])])
def test_momentum_solves_raw_digits_by_descent_alone(monkeypatch, container):
    X, y = load_digits(return_X_y=True)
    monkeypatch.setattr(_solve._Solver, "by_newton", None)
    model = LinearSVC(multi_class="crammer_singer", max_iter=80)
    assert model.fit(container(X[:500]), y[:500]).n_iter_ < 40


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_moments_about_offsets(container):
    X = np.c_[draw(50, 6, 0.3, 0), 1e9 + np.arange(50) % 2]
    weights = np.linspace(0.1, 2, 50)
    offsets = np.array([0, 1, 0, -2, 0, 0, 1e9])
    rows = Rows(OneShard(Shard(container(X), weights, weights, None), 1), [50], 7)
    mean, mean_square = rows.moments(offsets)
    assert_allclose(mean, np.average(X - offsets, 0, weights))
    assert_allclose(mean_square, np.average(np.square(X - offsets).sum(axis=1), 0, weights))
    assert_array_equal(rows.sample().scores(np.eye(7), np.zeros(7)), X)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(("n", "d"), [(1, 3), (6, 40), (7, 9), (50, 70)])
def test_the_statistics_of_a_sample(storage, n, d):
    random = np.random.default_rng(0)
    X = np.float32(random.normal(1, 1, (n, d)) * (random.random((n, d)) < random.random(d)))
    X = X.astype(float)
    ones = np.ones(n)
    sample = Rows(OneShard(Shard(STORAGES[storage](X), ones, ones, None), 1), [n], d).sample()
    mean = X.mean(axis=0)
    assert_allclose(sample.mean, mean)
    assert_allclose(sample.variances, X.var(axis=0), atol=1e-15)
    assert_array_equal(sample.medians(), np.sort(X, axis=0)[n // 2])
    for coef in random.normal(size=(1, d)), random.normal(size=(d, 3)).T:
        assert_allclose(sample.scores(coef, coef[:, 0]), X @ coef.T + coef[:, 0])

    for count in 0, 2, 11:
        largest, others = np.split(np.argsort(-np.abs(mean), kind="stable"), [count])
        deviations = (X - mean)[:, largest]
        matrix = deviations.T @ deviations / n + 0.3 * np.eye(len(largest))
        terms = (mean**2 - X.var(axis=0) / n) / (X.var(axis=0) + 0.3)
        distance = mean[largest] @ np.linalg.solve(matrix, mean[largest])
        found = squared_distance(sample.table, sample.mean, sample.variances, 0.3, count)
        assert_allclose(found, distance + max(terms[others].sum(), 0))


@pytest.mark.parametrize("copied_numbers", [20, 2**20])
def test_shifted_sparse_rows_stay_canonical(monkeypatch, copied_numbers):
    monkeypatch.setattr("svmfast._linear._rows.COPIED_NUMBERS", copied_numbers)
    X = np.round(draw(30, 7, 0.4, 0))
    X[4] = 0
    offsets = np.array([1, 0, 0, -1, 0.5, 0, 1])
    result = shifted(sp.csr_array(X), offsets)
    expected = sp.csr_array(X - offsets)
    for name in "data", "indices", "indptr":
        assert_array_equal(getattr(result, name), getattr(expected, name))
