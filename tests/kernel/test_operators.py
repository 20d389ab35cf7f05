"""The three kinds of KernelOperator, against the matrix that they stand for."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

from svmfast._data._samples import to_samples
from svmfast._kernel._callable import CallableOperator
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import FormulaOperator, PrecomputedOperator, every_row
from svmfast._kernel._user_function import take_rows
from svmfast._parallel._context import Context

X = np.random.default_rng(0).normal(size=(70, 4))
QUADRATIC = Kernel("poly", 1.0, 2, 1.0)
CONTEXT = Context(1)


def quadratic(A, B):
    return (A @ B.T + 1) ** 2


def formula_operator(A, B):
    columns = to_samples(B, 1)
    rows = columns if A is B else to_samples(A, 1, columns)
    return FormulaOperator(QUADRATIC, rows, columns, CONTEXT)


OPERATORS = {
    "formula": formula_operator,
    "precomputed": lambda A, B: PrecomputedOperator(quadratic(A, B), CONTEXT),
    "callable": lambda A, B: CallableOperator(quadratic, A, B, CONTEXT, piece_size=200),
    "symmetric": lambda A, B: CallableOperator(
        quadratic, A, B, CONTEXT, piece_size=200, symmetric=True
    ),
}
every_kind = pytest.mark.parametrize("make", OPERATORS.values(), ids=list(OPERATORS))


@every_kind
@pytest.mark.parametrize("A", [X, X[:33] + 1], ids=["square", "oblong"])
@pytest.mark.parametrize("block_length", [16, 512])
def test_blocks_products_and_the_diagonal(make, A, block_length, monkeypatch):
    monkeypatch.setattr("svmfast._kernel._operator._BLOCK_LENGTH", block_length)
    K = make(A, X)
    matrix = quadratic(A, X)
    rows = every_row(len(A))[::-1].copy()
    assert K.shape == matrix.shape
    assert_allclose(K.diagonal(), matrix.diagonal())
    for columns in rows, every_row(len(X))[5:], every_row(1):
        block = matrix[np.ix_(rows, columns)]
        assert_allclose(K.block(rows, columns), block, atol=1e-12)
        for weights in X[columns, 0], X[columns, :1], X[columns]:
            assert_allclose(K.matmul(rows, columns, weights), block @ weights, atol=1e-10)


@every_kind
def test_a_readers_products_lie_within_their_bounds(make):
    every = every_row(len(X))
    weights = X[:, 0].copy()
    sums, bounds = make(X, X).reader().bounded_product(every, every, weights)
    assert (np.abs(sums - quadratic(X, X) @ weights) <= bounds).all()
    assert bounds.max() < 1e-9


def test_new_rows_share_the_columns_and_nothing_else():
    K = formula_operator(X, X)
    every = every_row(len(X))
    before = K.block(every, every)
    first = K.with_rows(to_samples(X + 1, 1, K.B), CONTEXT)
    assert_allclose(first.block(every, every), quadratic(X + 1, X), atol=1e-12)
    second = first.with_rows(to_samples(X + 2, 1, K.B), CONTEXT)
    assert_allclose(second.block(every, every), quadratic(X + 2, X), atol=1e-12)
    assert second.columns is K.columns
    assert_array_equal(K.block(every, every), before)


def test_rows_or_columns_that_would_overflow_are_refused():
    for A, B in (X, 1e100 * X), (1e100 * X, X):
        with pytest.raises(ValueError, match="poly kernel would overflow"):
            formula_operator(A, B)


def test_a_symmetric_function_is_asked_for_half_of_a_square():
    calls = []

    def counted(A, B):
        calls.append(A is B)
        return quadratic(A, B)

    every = every_row(len(X))
    CallableOperator(counted, X, X, CONTEXT, piece_size=35**2, symmetric=True).block(every, every)
    assert calls == [True, False, True]


@pytest.mark.parametrize(
    "container",
    [
        np.asarray,
        list,
        tuple,
        sp.coo_array,
        sp.csc_matrix,
        sp.lil_array,
        lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]),
    ],
)
def test_rows_are_taken_by_position_and_keep_their_container(container):
    samples = container(X)
    rows = np.array([3, 0, 3], np.int32)
    taken = take_rows(samples, rows)
    assert type(taken) is type(samples)
    assert_array_equal(taken.toarray() if sp.issparse(taken) else taken, X[rows])
