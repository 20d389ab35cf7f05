"""The Gaussian kernel's own bounds, against brute force."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from support import AWKWARD, assert_predicts_from_coefficients, awkward_rows

from svmfast import SVC, SVR
from svmfast._data._samples import to_samples
from svmfast._kernel._gaussian import Neighbours, change_of_width
from svmfast._kernel._kernel_blocks import every_row
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._kernel._near import NearMatrix
from svmfast._kernel._operator import FormulaOperator
from svmfast._kernel._tiling import MAX_SINGLE_ROUNDOFF, Tiling
from svmfast._parallel._context import Context

cases = settings(max_examples=40, deadline=None, derandomize=True, database=None)
shapes, seeds = st.sampled_from(AWKWARD), st.integers(0, 1000)


def gaussian(gamma, A, B):
    return np.exp(-gamma * cdist(A, B, "sqeuclidean"))


def products(gamma, A, B, weights, n_threads=1):
    """For each precision: the matrix, its sums, their bounds, and the rows that they hold for."""
    sources = to_samples(B, 1)
    targets, tiling = to_samples(A, 1, sources), Tiling(Kernel("rbf", gamma), sources, 1)
    for operand in filter(None, [tiling.exact, tiling.float32]):
        prepared = tiling.operand(targets, operand.float32, 1)
        matrix = Neighbours(tiling, targets, sources).matrix(prepared, n_threads, lambda: None)
        sums, bounds = matrix.bounded_product(every_row(len(A)), every_row(len(B)), weights)
        yield matrix, sums, bounds, prepared.roundoff <= MAX_SINGLE_ROUNDOFF


@cases
@given(shapes, st.integers(1, 6), st.floats(-2, 2), st.sampled_from([0, 3]), seeds)
def test_sums_lie_within_their_bounds(shape, n_features, log_gamma, digits, seed):
    X, random = awkward_rows(shape, 1700, n_features, seed), np.random.default_rng(seed)
    A, B, gamma = X[:1301], X[1301:], 10**log_gamma
    weights = random.choice([-1, 1], len(B)) * 10 ** random.uniform(-digits, digits, len(B))
    truth = gaussian(gamma, A, B) @ weights
    for _, sums, bounds, trusted in products(gamma, A, B, weights):
        assert (np.abs(sums - truth) <= bounds)[trusted].all()


def test_far_sources_are_skipped_and_threads_change_no_bit(instruction_set):
    X = awkward_rows("even", 9000, 2, 0)
    A, B, weights = X[:4500], X[4500:], np.cos(np.arange(4500))  # more than one slab
    truth = gaussian(20, A[::9], B) @ weights
    for alone, team in zip(*(products(20, A, B, weights, n) for n in (1, 3)), strict=True):
        matrix, sums, bounds, _ = alone
        assert matrix.n_entries < 0.5 * len(A) * len(B)
        assert (np.abs(sums[::9] - truth) <= bounds[::9]).all()
        np.testing.assert_array_equal(alone[1:3], team[1:3])


def test_the_float32_bound_follows_the_entries():
    X = np.random.default_rng(0).normal(size=(1000, 10))
    tiling, rows = Tiling(Kernel("rbf", 0.1), to_samples(X, 1), 1), every_row(len(X))
    plain = tiling.matrix(tiling.float32, 1, lambda: None).bounded_product(
        rows, rows, X[:, 0].copy()
    )
    *_, (_, _, bounds, _) = products(0.1, X, X, X[:, 0].copy())
    assert (bounds < plain[1] / 3).all()


@cases
@given(shapes, st.integers(1, 6), st.floats(-2, 1), st.floats(-0.5, 0.5), seeds)
def test_values_move_with_gamma_within_the_bound(shape, n_features, log_gamma, change, seed):
    X = awkward_rows(shape, 120, n_features, seed)
    old, new = (Kernel("rbf", 10**log_gamma * factor) for factor in (1, 1 + change))
    K, bound = gaussian(old.gamma, X, X), change_of_width(old, new, X.shape[1])
    moves = gaussian(new.gamma, X, X) - K
    worst = np.linalg.solve(
        K + 1e-6 * np.eye(len(X)), moves
    )  # column i moves row i most for its |w|
    norms = np.sqrt(np.einsum("ji,jk,ki->i", worst, K, worst).clip(1e-30))
    assert (np.abs(np.einsum("ij,ji->i", moves, worst)) <= bound * norms + 1e-12).all()


def test_no_other_kernel_gets_these_bounds(all_large):
    X = np.abs(awkward_rows("even", 700, 2, 0))
    for name in (name for name, kind in KINDS.items() if not kind.given):
        samples = to_samples(X, 1)
        K = FormulaOperator(Kernel(name, 1.0, 2), samples, samples, Context(1))
        assert isinstance(K.reader(), NearMatrix) == (name == "rbf")


@pytest.mark.parametrize(("model", "n_classes"), [(SVC, 2), (SVC, 3), (SVR, 2)])
def test_predictions_that_skip_agree_with_those_that_do_not(model, n_classes, monkeypatch):
    X = awkward_rows("even", 3500, 2, 0)
    y = np.floor(X).sum(axis=1) % n_classes
    model, test = model(gamma=30, C=10).fit(X[:1000], y[:1000]), X[1000:]
    test[::100] *= 1e4
    values = getattr(model, "decision_function", model.predict)
    expected, skipped = (values(test), model.predict(test)), []
    monkeypatch.setattr("svmfast._model._sums._LEAST_NEAR_SIDE", 100)
    make = Neighbours.matrix
    monkeypatch.setattr(Neighbours, "matrix", lambda *a: skipped.append(make(*a)) or skipped[-1])
    np.testing.assert_allclose(values(test), expected[0], rtol=0, atol=1e-11)
    np.testing.assert_allclose(model.predict(test), expected[1], rtol=0, atol=1e-11)
    assert len(skipped) == 2
    assert skipped[0].n_entries < 0.6 * (n_classes - 1) * len(test) * len(model.support_)
    if n_classes == 2:
        assert_predicts_from_coefficients(model, test)
