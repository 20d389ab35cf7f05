"""The compiled steps around a solve, against a few lines of NumPy."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from svmfast._data._table import take_rows
from svmfast._dual._variables import bounded_rows, support_of


@pytest.mark.parametrize("C", [1e-200, 3, np.inf])
def test_rows_with_a_bound_are_sorted_by_class(C):
    random = np.random.default_rng(0)
    weights = random.choice([0, 1e-200, 1, 2], 50)
    labels = random.choice([0, 1, 3], 50).astype(np.int16)
    bounds = np.multiply(C, weights, out=np.zeros(50), where=weights > 0)
    expected = np.flatnonzero(bounds)
    assert_array_equal(bounded_rows(C, weights)[0], expected)
    expected = expected[labels[expected].argsort(kind="stable")]
    rows, starts, upper = bounded_rows(C, weights, labels, 5)
    assert_array_equal(rows, expected)
    assert_array_equal(starts, labels[expected].searchsorted(np.arange(6)))
    assert_array_equal(upper, bounds[expected])


@pytest.mark.parametrize("labels", [[0, 2], [-1, 0], [0]])
def test_wrong_class_numbers_are_refused(labels):
    with pytest.raises(ValueError, match="class number"):
        bounded_rows(1, np.ones(2), labels, 2)


@pytest.mark.parametrize("share", [0, 0.2, 1])
def test_the_support_is_the_variables_with_a_coefficient(share):
    random = np.random.default_rng(0)
    coef = random.normal(size=(3, 40)) * (random.random((3, 40)) < share)
    rows = random.permutation(40).astype(np.int32)
    starts = np.array([0, 7, 7, 30, 40], np.int64)
    used = np.flatnonzero(coef.any(axis=0))
    support, kept, counts = support_of(coef, rows, starts)
    assert_array_equal(support, rows[used])
    assert_array_equal(kept, coef[:, used])
    assert_array_equal(counts, np.diff(used.searchsorted(starts)))
    for wild in np.nan, -np.inf:
        coef[2, 39] = wild
        assert support_of(coef, rows, starts) is None


@pytest.mark.parametrize("n_rows", [0, 5, 900])
def test_threads_take_the_same_rows(n_rows):
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 100))
    rows = random.permutation(1000)[:n_rows].astype(np.int32)
    assert_array_equal(take_rows(X, rows, 2), X[rows])


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("n_rows", [0, 1, 20])
def test_sparse_rows_are_taken(n_rows, index_type):
    random = np.random.default_rng(0)
    X = sp.csr_array(random.normal(size=(30, 6)) * (random.random((30, 6)) < 0.2))
    X.indices = X.indices.astype(index_type)
    X.indptr = X.indptr.astype(index_type)
    rows = random.permutation(30)[:n_rows].astype(np.int32)
    assert_array_equal(take_rows(X, rows, 1).toarray(), X.toarray()[rows])
