"""Tiles of K against a few lines of NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from kkt import kernel_block
from numpy.testing import assert_array_equal
from support import draw

from svmfast._data._samples import to_samples
from svmfast._kernel._kernel_matrix import Mixture
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._kernel._tiling import Tiling

KERNELS = [
    Kernel("linear"),
    Kernel("rbf", 0.5),
    Kernel("poly", 0.5, 3, 1.0),
    Kernel("poly", 0.5, 6, -0.5),
    Kernel("poly", 0.5, 0, 0.0),
    Kernel("sigmoid", 2.0, 0, -1.0),
    Kernel("laplacian", 0.2),
    Kernel("chi2", 0.3),
    Kernel("cosine"),
    Kernel("intersection"),
    Kernel("tanimoto"),
]
FOR_HISTOGRAMS = "chi2", "intersection"


def reference(kernel, A, B):
    A, B = A.astype(np.longdouble), B.astype(np.longdouble)
    if kernel.name not in ("linear", "poly", "sigmoid", "rbf"):
        return kernel_block(SimpleNamespace(kernel=kernel.name), kernel.gamma, A, B)
    if kernel.name == "rbf":
        return np.exp(-kernel.gamma * np.array([((B - a) ** 2).sum(axis=1) for a in A]))
    if kernel.name == "linear":
        return A @ B.T
    inner = kernel.gamma * (A @ B.T) + kernel.coef0
    return inner**kernel.degree if kernel.name == "poly" else np.tanh(inner)


def check_tiles(kernel, A, B):
    """Blocks and products in each precision lie within the derived bound of the truth."""
    A, B = (abs(A), abs(B)) if kernel.name in FOR_HISTOGRAMS else (A, B)
    sources = to_samples(B, 1)
    tiling, truth = Tiling(kernel, sources, 1), reference(kernel, A, B)
    rows, columns = np.arange(len(A), dtype=np.int32), np.arange(len(B), dtype=np.int32)
    weights = np.random.default_rng(2).normal(size=len(B))
    coef = sp.random(5, len(B), density=0.3, format="csr", random_state=0)
    mixture = Mixture(coef.toarray(), None)
    for operand in filter(None, [tiling.exact, tiling.float32]):
        targets = tiling.operand(to_samples(A, 1, sources), operand.float32, 1)
        bound = np.outer(targets.roundoff, operand.roundoff)
        matrix, team = (tiling.matrix(targets, n, lambda: None) for n in (1, 3))
        assert (np.abs(matrix.entries(rows, columns).T - truth) <= bound).all()
        product = matrix.product(rows, columns, weights)
        assert (np.abs(product - truth @ weights) <= bound @ np.abs(weights)).all()
        assert_array_equal(team.product(rows, columns, weights), product)
        products = matrix.products(rows, columns, mixture)
        assert (np.abs(products - coef.toarray() @ truth.T) <= abs(coef) @ bound.T).all()
    return tiling


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: f"{kernel.name}{kernel.degree}")
@pytest.mark.parametrize(("n_features", "density"), [(1, 1), (3, 1), (10, 1), (203, 1), (90, 0.1)])
def test_tiles_are_within_their_bound(instruction_set, kernel, n_features, density):
    tiling = check_tiles(
        kernel, draw(131, n_features, density, 0), draw(101, n_features, density, 1)
    )
    assert tiling.exact.roundoff.mean() < 1e-5
    if kernel.name in ("rbf", "laplacian", "chi2", "cosine", "tanimoto"):
        assert tiling.float32.roundoff.mean() ** 2 < 3e-5


@pytest.mark.parametrize("density", [1, 0.1])
@pytest.mark.parametrize("offset", [30, 1e3, 1e9])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "chi2"])
def test_distances_far_from_the_origin(instruction_set, name, density, offset):
    A, B = draw(70, 40, density, 0), draw(60, 40, density, 1)
    A[:, 0] += offset
    B[:, 0] += offset
    assert check_tiles(Kernel(name, 0.5), A, B).exact.roundoff.max() < 1e-6


def test_rbf_bound_holds_for_outliers(instruction_set):
    A = draw(200, 5, 1, 0) * np.geomspace(0.01, 40, 200)[:, None]
    assert check_tiles(Kernel("rbf", 0.5), A + 0.1, A).float32 is not None


@pytest.mark.parametrize("kernel", KERNELS[-5:], ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("density", [1, 0.1])
def test_bounds_hold_for_near_copies_of_any_size(instruction_set, kernel, density):
    """Entries near 1 between long rows are where rounding shows most. Two rows are empty."""
    A = draw(60, 120, density, 0) * np.geomspace(1e-8, 60, 60)[:, None]
    A[:2] = 0
    tiling = check_tiles(kernel, A * (1 + 1e-3 * draw(60, 120, 1, 1)), A)
    every = np.arange(60, dtype=np.int32)
    for operand in tiling.exact, tiling.float32:
        K = tiling.matrix(operand, 1, lambda: None).entries(every, every)
        assert_array_equal(K, K.T)  # the solver copies one triangle to the other


@pytest.mark.parametrize("size", [1e-100, 1e-30, 1e30, 1e100])
@pytest.mark.parametrize("kernel", KERNELS[-5:], ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("density", [1, 0.1])
def test_bounds_hold_outside_the_range_of_float32(kernel, density, size):
    A, B = (size * draw(20, 30, density, seed) for seed in (0, 1))
    check_tiles(kernel._replace(gamma=kernel.gamma / size), A, B)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: f"{kernel.name}{kernel.degree}")
def test_rows_of_ones_are_counted(instruction_set, kernel):
    """The first row shares more bits with itself than a byte can count."""
    A = (draw(40, 600, 0.1, 0) != 0) * 1.0
    A[0], A[1] = 1, 0
    kernel = kernel._replace(gamma=kernel.gamma / 60)
    assert to_samples(A, 1).is_binary()
    check_tiles(kernel, A[:35], A)
    check_tiles(kernel, A[:35] / 2, A)


def test_rbf_underflows_to_zero(instruction_set):
    tiling = Tiling(Kernel("rbf", 1.0), to_samples(np.array([[1.0], [40.0]]), 1), 1)
    both = np.arange(2, dtype=np.int32)
    assert tiling.matrix(tiling.exact, 1, lambda: None).entries(both, both)[0, 1] == 0


def test_every_kernel_of_the_table_is_checked_here():
    assert {kernel.name for kernel in KERNELS} == set(KINDS) - {"precomputed"}


def test_an_unknown_kernel_gets_no_other_formula_or_bound(monkeypatch):
    samples = to_samples(np.ones((2, 2)), 1)
    with pytest.raises(ValueError, match="Unknown kernel 'wave'"):
        Tiling(Kernel("wave"), samples, 1)
    monkeypatch.setitem(KINDS, "wave", KINDS["sigmoid"])
    tiling = Tiling(Kernel("wave"), samples, 1)
    with pytest.raises(ValueError, match="no such formula"):
        tiling.matrix(tiling.exact, 1, lambda: None)
