"""Eigenvalues that are found a piece at a time, against LAPACK's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from svmfast._linalg._eigen import absolute_factor, least_eigenpair, symmetrise
from svmfast._linalg._tridiagonal import eigenpairs


@pytest.mark.parametrize("n", [1, 2, 3, 64, 65, 66, 200])
@pytest.mark.parametrize("rank", [0, 2, 300])
def test_least_eigenpair(n, rank):
    factor = np.random.default_rng(0).normal(size=(n, rank))
    matrix = (factor * (-1) ** np.arange(rank)) @ factor.T
    value, vector = least_eigenpair(matrix)
    assert_allclose([value, vector @ vector], [np.linalg.eigvalsh(matrix)[0], 1], atol=1e-10)
    assert_allclose(matrix @ vector, value * vector, atol=1e-10)


@pytest.mark.parametrize("n", [1, 256, 600])
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_symmetrise(n, unit):
    A = np.random.default_rng(0).normal(size=(n, n))
    matrix = unit * A
    norms = symmetrise(matrix)
    assert_allclose(norms, [unit * np.linalg.norm(A), unit * np.linalg.norm(A - A.T)])
    assert_allclose(matrix / unit, (A + A.T) / 2, atol=1e-15)


def spectra(n):
    random = np.random.default_rng(n)
    signs = random.choice([-1, 1], n)
    return {
        "even": random.normal(size=n),
        "graded": signs * np.logspace(0, -20, n),
        "two values": signs,
        "clusters": signs + 1e-14 * random.normal(size=n),
        "low rank": np.where(np.arange(n) < 3, signs, 0),
        "tiny": 1e-200 * random.normal(size=n),
        "zero": np.zeros(n),
    }


@pytest.mark.parametrize("n", [1, 9, 70, 150])
@pytest.mark.parametrize("spectrum", spectra(1))
@pytest.mark.parametrize("in_pieces", [False, True])
def test_absolute_factor(n, spectrum, in_pieces, monkeypatch):
    if in_pieces:
        monkeypatch.setattr("svmfast._linalg._eigen._MAX_WHOLE", 0)
        monkeypatch.setattr("svmfast._linalg._eigen.SIDE", 32)
        monkeypatch.setattr("svmfast._linalg._eigen._STRIP", 16)
        monkeypatch.setattr("svmfast._linalg._tridiagonal._MAX_UNDIVIDED", 4)
    values = spectra(n)[spectrum]
    Q = np.linalg.qr(np.random.default_rng(0).normal(size=(n, n)))[0]
    factor = absolute_factor(Q * values @ Q.T, 1e-11)
    lifted = np.maximum(np.abs(values), 1e-11 * np.abs(values).max() or 1)
    assert_allclose(factor.T @ factor, Q * lifted @ Q.T, rtol=0, atol=2e-13 * lifted.max())
    assert not np.tril(factor, -1).any()


@pytest.mark.parametrize("glue", [0, 1e-14, 1e-8, 1])
def test_wilkinsons_matrices_glued_together(glue, monkeypatch):
    """Their eigenvalues come in tight clusters."""
    monkeypatch.setattr("svmfast._linalg._tridiagonal._MAX_UNDIVIDED", 4)
    diagonal = np.tile(np.abs(np.arange(-10.0, 11)), 7)
    off_diagonal = np.tile(np.append(np.ones(20), glue), 7)[:-1]
    values, vectors = eigenpairs(diagonal, off_diagonal)
    matrix = np.diag(diagonal) + np.diag(off_diagonal, 1) + np.diag(off_diagonal, -1)
    assert_allclose(vectors @ vectors.T, np.eye(147), rtol=0, atol=1e-13)
    assert_allclose(vectors.T * values @ vectors, matrix, rtol=0, atol=1e-12)
