"""The Gaussian kernel's own bounds, against brute force."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from support import AWKWARD, assert_predicts_from_coefficients, awkward_rows

from svmfast import SVC, SVR
from svmfast._data._samples import to_samples
from svmfast._kernel._gaussian import change_of_width
from svmfast._kernel._gaussian_reader import GaussianReader
from svmfast._kernel._kernels import FORMULAS, Kernel
from svmfast._kernel._operator import FormulaOperator, every_row
from svmfast._kernel._preparation import MAX_FLOAT32_ROUNDOFF
from svmfast._parallel._context import Context

cases = settings(max_examples=40, deadline=None, derandomize=True, database=None)
shapes = st.sampled_from(AWKWARD)
seeds = st.integers(0, 1000)


def gaussian(gamma, A, B):
    return np.exp(-gamma * cdist(A, B, "sqeuclidean"))


class Product(NamedTuple):
    reader: GaussianReader
    sums: np.ndarray
    bounds: np.ndarray
    trusted: np.ndarray  # a mask of the rows that the bounds hold for


def products(gamma, A, B, weights, n_threads=1):
    """In float64, and then in float32 if that is good enough."""
    columns = to_samples(B, 1)
    K = FormulaOperator(
        Kernel("rbf", gamma), to_samples(A, 1, columns), columns, Context(n_threads)
    )
    for float32 in [False] if K.columns.float32 is None else [False, True]:
        reader = K.gaussian_reader(float32)
        sums, bounds = reader.bounded_product(every_row(len(A)), every_row(len(B)), weights)
        trusted = K.prepared_rows(float32).roundoff <= MAX_FLOAT32_ROUNDOFF
        yield Product(reader, sums, bounds, trusted)


@cases
@given(shapes, st.integers(1, 6), st.floats(-2, 2), st.sampled_from([0, 3]), seeds)
def test_sums_lie_within_their_bounds(shape, n_features, log_gamma, digits, seed):
    random = np.random.default_rng(seed)
    A, B = np.split(awkward_rows(shape, 1700, n_features, seed), [1301])
    gamma = 10**log_gamma
    weights = random.choice([-1, 1], len(B)) * 10 ** random.uniform(-digits, digits, len(B))
    truth = gaussian(gamma, A, B) @ weights
    for _, sums, bounds, trusted in products(gamma, A, B, weights):
        assert (np.abs(sums - truth) <= bounds)[trusted].all()


def test_far_columns_are_skipped_and_threads_change_no_bit(instruction_set):
    A, B = np.split(awkward_rows("even", 9000, 2, 0), 2)  # more than one slab
    weights = np.cos(np.arange(4500))
    truth = gaussian(20, A[::9], B) @ weights
    for alone, threaded in zip(*(products(20, A, B, weights, n) for n in (1, 3)), strict=True):
        assert alone.reader.n_entries < 0.5 * len(A) * len(B)
        assert (np.abs(alone.sums[::9] - truth) <= alone.bounds[::9]).all()
        np.testing.assert_array_equal(alone.sums, threaded.sums)
        np.testing.assert_array_equal(alone.bounds, threaded.bounds)


def test_the_float32_bound_follows_the_entries():
    X = np.random.default_rng(0).normal(size=(1000, 10))
    weights = X[:, 0].copy()
    samples = to_samples(X, 1)
    rows = every_row(len(X))
    K = FormulaOperator(Kernel("rbf", 0.1), samples, samples, Context(1))
    _, plain_bounds = K.formula_reader(float32=True).bounded_product(rows, rows, weights)
    _, in_float32 = products(0.1, X, X, weights)
    assert (in_float32.bounds < plain_bounds / 3).all()


@cases
@given(shapes, st.integers(1, 6), st.floats(-2, 1), st.floats(-0.5, 0.5), seeds)
def test_values_move_with_gamma_within_the_bound(shape, n_features, log_gamma, change, seed):
    X = awkward_rows(shape, 120, n_features, seed)
    old = Kernel("rbf", 10**log_gamma)
    new = Kernel("rbf", 10**log_gamma * (1 + change))
    K = gaussian(old.gamma, X, X)
    bound = change_of_width(old, new, X.shape[1])
    moves = gaussian(new.gamma, X, X) - K
    # Column i moves row i most for its |w|.
    worst = np.linalg.solve(K + 1e-6 * np.eye(len(X)), moves)
    norms = np.sqrt(np.einsum("ji,jk,ki->i", worst, K, worst).clip(1e-30))
    assert (np.abs(np.einsum("ij,ji->i", moves, worst)) <= bound * norms + 1e-12).all()


def test_no_other_kernel_gets_these_bounds(all_large):
    X = np.abs(awkward_rows("even", 700, 2, 0))
    for name in FORMULAS:
        samples = to_samples(X, 1)
        K = FormulaOperator(Kernel(name, 1.0, 2), samples, samples, Context(1))
        assert isinstance(K.reader(), GaussianReader) == (name == "rbf")


@pytest.mark.parametrize(("model", "n_classes"), [(SVC, 2), (SVC, 3), (SVR, 2)])
def test_predictions_that_skip_agree_with_those_that_do_not(model, n_classes, monkeypatch):
    X = awkward_rows("even", 3500, 2, 0)
    y = np.floor(X).sum(axis=1) % n_classes
    model = model(gamma=30, C=10).fit(X[:1000], y[:1000])
    test = X[1000:]
    test[::100] *= 1e4
    values = getattr(model, "decision_function", model.predict)
    expected_values = values(test)
    expected_predictions = model.predict(test)
    readers = []

    def kept_reader(*arguments):
        readers.append(GaussianReader(*arguments))
        return readers[-1]

    monkeypatch.setattr("svmfast._model._sums._LEAST_NEAR_ROWS", 100)
    monkeypatch.setattr("svmfast._kernel._gaussian.GaussianReader", kept_reader)
    np.testing.assert_allclose(values(test), expected_values, rtol=0, atol=1e-11)
    np.testing.assert_allclose(model.predict(test), expected_predictions, rtol=0, atol=1e-11)
    assert len(readers) == 2
    assert readers[0].n_entries < 0.6 * (n_classes - 1) * len(test) * len(model.support_)
    if n_classes == 2:
        assert_predicts_from_coefficients(model, test)
