"""Cholesky, QR and conjugate gradients, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from svmfast._linalg import _blas_cholesky, _pivoted_cholesky, _products, _qr
from svmfast._linalg._blas_cholesky import cholesky, solve_cholesky, solve_triangular
from svmfast._linalg._conjugate_gradients import ConjugateGradients
from svmfast._linalg._pivoted_cholesky import PivotedCholesky, exact_factor, sampled_factor
from svmfast._parallel._poll import let_signals_in


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def semidefinite(n, rank):
    return normal(n, rank) @ normal(n, rank).T


def blocks_of(matrix):
    return lambda rows, columns: matrix[np.ix_(rows, columns)]


@pytest.mark.parametrize("n", [1, 16, 32, 75])
@pytest.mark.parametrize("columns", [(), (20,)])
def test_cholesky_in_pieces(n, columns, monkeypatch):
    monkeypatch.setattr(_blas_cholesky, "SIDE", 16)
    matrix = semidefinite(n, 5) + np.eye(n)
    b = normal(n, *columns)
    factor = cholesky(matrix.copy())
    upper = np.triu(factor)
    assert_allclose(upper.T @ upper, matrix, atol=1e-12)
    assert_allclose(upper @ solve_triangular(factor, b), b, atol=1e-12)
    assert_allclose(matrix @ solve_cholesky(factor, b), b, atol=1e-12)


def test_threads_change_no_bit_of_a_factor(monkeypatch):
    monkeypatch.setattr(_blas_cholesky, "SIDE", 64)
    monkeypatch.setattr(_pivoted_cholesky, "_STRIP_NUMBERS", 1000)
    monkeypatch.setattr(_products, "_THREADED_OPERATIONS", 1)
    matrix = semidefinite(300, 100) + np.eye(300)
    assert_array_equal(cholesky(matrix.copy(), 3), cholesky(matrix.copy(), 1))
    one, three = (sampled_factor(blocks_of(matrix), 300, 150, 0, n)[0] for n in (1, 3))
    assert_array_equal(one, three)


@pytest.mark.parametrize("shape", [(70, 50, 2), (2, 50, 2500), (0, 50, 2), (2, 0, 50)])
def test_a_thin_product(shape, monkeypatch):
    monkeypatch.setattr(_products, "_THREADED_OPERATIONS", 1)
    left = normal(*shape[:2])
    right = normal(*shape[1:])
    assert_allclose(_products.thin_product(left, right, 3), left @ right, atol=1e-12)


def test_a_singular_triangle_is_refused():
    with pytest.raises(np.linalg.LinAlgError):
        solve_triangular(np.diag([1.0, 0.0]), np.ones(2))


def test_damped_least_squares(monkeypatch):
    monkeypatch.setattr(_qr, "_PANEL", 8)
    monkeypatch.setattr(_qr, "_MAX_STRIP_ROWS", 16)
    A = normal(50, 20)
    b = normal(50, 3)
    x, upper = _qr.least_squares(A.__getitem__, 20, b, 2.0)
    normal_matrix = A.T @ A + 4 * np.eye(20)
    assert_allclose(upper.T @ upper, normal_matrix, atol=1e-12)
    assert_allclose(normal_matrix @ x, A.T @ b, atol=1e-12)


def test_pivots_that_are_alike_are_passed_over():
    rows = normal(30, 20)
    rows[7] = rows[3] + 1e-3
    matrix = rows @ rows.T
    pivoted = PivotedCholesky(blocks_of(matrix), 30, 5)
    pivoted.eliminate(np.int32([3, 7, 9]))
    pivoted.eliminate(np.int32([1]))
    pivots = [3, 9, 1]
    assert_array_equal(pivoted.pivots, pivots)
    square = matrix[np.ix_(pivots, pivots)]
    nystroem = matrix[:, pivots] @ np.linalg.solve(square, matrix[pivots])
    assert_allclose(pivoted.factor.T @ pivoted.factor, nystroem, atol=1e-12)
    assert_allclose(pivoted.residual, (matrix - nystroem).diagonal(), atol=1e-12)
    assert_allclose(pivoted.triangle(), np.linalg.cholesky(square).T, atol=1e-12)


def test_an_exact_factor_needs_its_rank_and_a_semidefinite_matrix():
    matrix = semidefinite(100, 12)
    factor = exact_factor(blocks_of(matrix), 100, 12, let_signals_in)
    assert_allclose(factor.T @ factor, matrix, atol=1e-12)
    assert exact_factor(blocks_of(matrix), 100, 11, let_signals_in) is None
    for other in (matrix - 0.01 * semidefinite(100, 1), -matrix, 0 * matrix):
        assert exact_factor(blocks_of(other), 100, 100, let_signals_in) is None


@pytest.mark.parametrize(("max_rank", "enough"), [(70, 0), (200, 0), (200, 3000)])
def test_a_sampled_factor_stops_at_its_rank_or_its_trace(max_rank, enough):
    matrix = semidefinite(200, 150)
    factor, trace = sampled_factor(blocks_of(matrix), 200, max_rank, enough)
    rest = matrix - factor.T @ factor
    assert_allclose(trace, rest.trace(), atol=1e-7)
    assert np.linalg.eigvalsh(rest)[0] > -1e-7
    assert len(factor) == max_rank or trace <= enough


def test_a_sampled_factor_of_an_asymmetric_matrix_ends():
    factor, trace = sampled_factor(blocks_of(np.eye(200) + normal(200, 200) / 4), 200, 200, 0)
    assert np.isfinite(factor).all()
    assert trace > 0


def test_conjugate_gradients_take_a_step_for_each_eigenvalue():
    scales = np.linspace(1, 100, 40)
    matrix = (np.eye(40) + semidefinite(40, 3) / 40) * np.sqrt(np.outer(scales, scales))
    b = normal(3, 40)
    b[1] = 0
    solver = ConjugateGradients(lambda v: v @ matrix, lambda r, out: np.divide(r, scales, out), b)
    solver.step(np.array([True, False, True]))
    stopped = solver.x[2].copy()
    for _ in range(3):
        solver.step(np.array([True, False, False]))
    assert_allclose(solver.x[:2] @ matrix, b[:2], atol=1e-10)
    assert_array_equal(solver.x[2], stopped)
    assert_allclose(solver.residuals, b - solver.x @ matrix, atol=1e-12)
    assert_allclose(solver.squared_norms, solver.residuals**2 @ (1 / scales), atol=1e-12)
