"""Tiles of K against a few lines of NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from kkt import kernel_block
from numpy.testing import assert_array_equal
from support import draw
from thresholds import replaced

from svmfast._data._samples import to_samples
from svmfast._kernel._formula_reader import SparseWeights
from svmfast._kernel._kernels import KINDS, Kernel, unit_roundoff
from svmfast._kernel._operator import FormulaOperator, every_row
from svmfast._kernel._sparse_sums import CommonFeatures
from svmfast._parallel._context import Context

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
    Kernel("minmax"),
]
NOT_IN_LIBSVM = [kernel for kernel in KERNELS if kernel.kind.libsvm is None]


def training_operator(kernel, X):
    samples = to_samples(X, 1)
    return FormulaOperator(kernel, samples, samples, Context(1))


def precisions(K):
    return [False] if K.columns.float32 is None else [False, True]


def reference(kernel, A, B):
    A = A.astype(np.longdouble)
    B = B.astype(np.longdouble)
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
    if kernel.kind.nonnegative:
        A = abs(A)
        B = abs(B)
    training = training_operator(kernel, B)
    K = training.with_rows(to_samples(A, 1, training.B), Context(1))
    truth = reference(kernel, A, B)
    rows = every_row(len(A))
    columns = every_row(len(B))
    weights = np.random.default_rng(2).normal(size=len(B))
    coef = sp.random(5, len(B), density=0.3, format="csr", random_state=0)
    for float32 in precisions(K):
        bound = np.outer(K.prepared_rows(float32).roundoff, K.columns.prepared(float32).roundoff)
        reader = K.formula_reader(float32)
        assert (np.abs(reader.transposed_block(rows, columns).T - truth) <= bound).all()
        product = reader.product(rows, columns, weights)
        assert (np.abs(product - truth @ weights) <= bound @ np.abs(weights)).all()
        threaded = K.using(Context(3)).formula_reader(float32)
        assert_array_equal(threaded.product(rows, columns, weights), product)
        sums = reader.weighted_sums(rows, columns, SparseWeights(coef.toarray(), None))
        assert (np.abs(sums - coef.toarray() @ truth.T) <= abs(coef) @ bound.T).all()
    return training


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: f"{kernel.name}{kernel.degree}")
@pytest.mark.parametrize(("n_features", "density"), [(1, 1), (3, 1), (10, 1), (203, 1), (90, 0.1)])
def test_tiles_are_within_their_bound(instruction_set, kernel, n_features, density):
    K = check_tiles(kernel, draw(131, n_features, density, 0), draw(101, n_features, density, 1))
    assert K.columns.float64.roundoff.mean() < 1e-5
    if kernel.name in ("rbf", "laplacian", "chi2", "cosine", "tanimoto", "minmax"):
        assert K.columns.float32.roundoff.mean() ** 2 < 3e-5


@pytest.mark.parametrize("density", [1, 0.1])
@pytest.mark.parametrize("offset", [30, 1e3, 1e9])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "chi2"])
def test_distances_far_from_the_origin(instruction_set, name, density, offset):
    A = draw(70, 40, density, 0)
    B = draw(60, 40, density, 1)
    A[:, 0] += offset
    B[:, 0] += offset
    assert check_tiles(Kernel(name, 0.5), A, B).columns.float64.roundoff.max() < 1e-6


def test_rbf_bound_holds_for_outliers(instruction_set):
    A = draw(200, 5, 1, 0) * np.geomspace(0.01, 40, 200)[:, None]
    assert check_tiles(Kernel("rbf", 0.5), A + 0.1, A).columns.float32 is not None


@pytest.mark.parametrize("kernel", NOT_IN_LIBSVM, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("density", [1, 0.1])
def test_bounds_hold_for_near_copies_of_any_size(instruction_set, kernel, density):
    """Entries near 1 between long rows are where rounding shows most. Two rows are empty."""
    A = draw(60, 120, density, 0) * np.geomspace(1e-8, 60, 60)[:, None]
    A[:2] = 0
    K = check_tiles(kernel, A * (1 + 1e-3 * draw(60, 120, 1, 1)), A)
    for float32 in False, True:
        block = K.formula_reader(float32).transposed_block(every_row(60), every_row(60))
        assert_array_equal(block, block.T)  # the solver copies one triangle to the other


@pytest.mark.parametrize("size", [1e-100, 1e-30, 1e30, 1e100])
@pytest.mark.parametrize("kernel", NOT_IN_LIBSVM, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("density", [1, 0.1])
def test_bounds_hold_outside_the_range_of_float32(kernel, density, size):
    A = size * draw(20, 30, density, 0)
    B = size * draw(20, 30, density, 1)
    check_tiles(kernel._replace(gamma=kernel.gamma / size), A, B)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: f"{kernel.name}{kernel.degree}")
def test_rows_of_ones_are_counted(instruction_set, kernel):
    """The first row shares more bits with itself than a byte can count."""
    A = (draw(40, 600, 0.1, 0) != 0) * 1.0
    A[0] = 1
    A[1] = 0
    kernel = kernel._replace(gamma=kernel.gamma / 60)
    assert to_samples(A, 1).is_binary()
    check_tiles(kernel, A[:35], A)
    check_tiles(kernel, A[:35] / 2, A)


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: f"{kernel.name}{kernel.degree}")
@pytest.mark.parametrize("common_share", [0, 1])
@pytest.mark.parametrize("is_binary", [False, True])
def test_sparse_rows_with_fixed_lines_or_without(instruction_set, kernel, common_share, is_binary):
    A = draw(70, 90, 0.1, 0)
    A[0] = 0
    if is_binary:
        A = (A != 0) * 1.0
    with replaced({"sparse_sums.COMMON_SHARE": common_share}):
        K = check_tiles(kernel._replace(gamma=kernel.gamma / 9), A[:65], A)
        assert CommonFeatures(K.B).are_all == (common_share == 0)


@pytest.mark.parametrize("float32", [False, True])
def test_powers_of_two_are_within_six_units(instruction_set, float32):
    """With one column, centred on 0, the tiles' exponent is exactly a row's term."""
    X = np.r_[0, np.linspace(-12, 12, 20_001)][:, None]
    K = training_operator(Kernel("rbf", 0.35), X)
    entries = K.formula_reader(float32).transposed_block(every_row(len(X)), every_row(1))[0]
    truth = np.exp2(K.columns.prepared(float32).terms.astype(np.longdouble))
    assert np.abs(entries / truth - 1).max() <= 6 * unit_roundoff(float32)
    assert entries[0] == 1


def documents(n_rows, length, seed):
    """Counts of 2,000 words by Zipf's law. One row is empty, and one has every word."""
    words = np.random.default_rng(seed).zipf(1.2, (n_rows, length)) % 2000
    counts = np.array([np.bincount(row, minlength=2000) for row in words], float)
    counts[0] = 0
    counts[1] += 1
    return counts


@pytest.mark.parametrize("common_share", [1 / 32, 0.3, 1])
@pytest.mark.parametrize("slab_columns", [1, 1536])
def test_dots_of_common_and_rare_features(instruction_set, common_share, slab_columns):
    A = documents(70, 60, 0) / 7
    B = documents(150, 60, 1) / 7
    thresholds = {"COMMON_SHARE": common_share, "SLAB_COLUMNS": slab_columns}
    with replaced({f"sparse_sums.{name}": value for name, value in thresholds.items()}):
        K = check_tiles(Kernel("rbf", 0.05), A, B)
        assert CommonFeatures(K.B).count == np.sum((B != 0).mean(axis=0) > common_share)
        some = np.random.default_rng(0).integers(150, size=200, dtype=np.int32)
        for float32 in False, True:
            reader = K.formula_reader(float32)
            whole = reader.transposed_block(every_row(150), every_row(150))
            assert_array_equal(whole, whole.T)
            assert_array_equal(reader.transposed_block(some, some[:99]), whole[some[:99]][:, some])


@pytest.mark.parametrize("unit", [1, 1.1])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "chi2"])
def test_distances_of_long_sparse_rows_with_near_copies(instruction_set, name, unit):
    """Most entries underflow. The near ones must not lose digits to the rows' lengths."""
    B = documents(40, 300, 0)[2:] * 1000
    A = B + (B > 0) * (np.random.default_rng(0).random(B.shape) < 0.02)
    K = check_tiles(Kernel(name, 0.5), A * unit, B * unit)
    assert K.columns.formula().by_distances
    assert K.columns.float64.roundoff.max() < 1e-6


@pytest.mark.parametrize("n_rows", [1, 47, 64, 65, 211])
@pytest.mark.parametrize("density", [1, 0.02])
def test_a_mirrored_square_has_the_bits_of_a_computed_one(instruction_set, n_rows, density):
    rows = np.random.default_rng(0).integers(150, size=n_rows, dtype=np.int32)
    with replaced({"tiles.MIRROR_COST": 1, "tiles.SLAB_BYTES": 2e4, "entries.THREAD_WORK": 1}):
        K = training_operator(Kernel("rbf", 0.5), draw(150, 200, density, 0)).using(Context(3))
        for float32 in False, True:
            reader = K.formula_reader(float32)
            computed = reader.transposed_block(rows, rows.copy())
            assert_array_equal(reader.transposed_block(rows, rows), computed)


@pytest.mark.parametrize("n_rows", [1, 47, 64, 65, 211, 4500])
@pytest.mark.parametrize("density", [1, 0.02])
def test_a_mirrored_product_is_the_plain_one(instruction_set, n_rows, density):
    random = np.random.default_rng(0)
    rows = random.integers(150, size=n_rows, dtype=np.int32)
    weights = random.normal(size=n_rows)
    X = draw(150, 60 if density < 1 else 4, density, 0)
    with replaced({"tiles.MIRROR_COST": 1, "tiles.SLAB_BYTES": 2e4, "entries.THREAD_WORK": 1}):
        K = training_operator(Kernel("rbf", 0.5), X)
        product = K.formula_reader().square_product(rows, weights)
        threaded = K.using(Context(3)).formula_reader().square_product(rows, weights)
    truth = reference(K.kernel, X, X) @ np.bincount(rows, weights, 150)
    assert np.abs(product - truth[rows]).max() < 1e-11
    assert_array_equal(threaded, product)


def test_rbf_underflows_to_zero(instruction_set):
    K = training_operator(Kernel("rbf", 1.0), np.array([[1.0], [40.0]]))
    assert K.block(every_row(2), every_row(2))[0, 1] == 0


def test_every_kernel_of_the_table_is_checked_here():
    assert {kernel.name for kernel in KERNELS} == set(KINDS) - {"precomputed"}


def test_an_unknown_kernel_gets_no_other_formula_or_bound(monkeypatch):
    X = np.ones((2, 2))
    with pytest.raises(ValueError, match="Unknown kernel 'wave'"):
        training_operator(Kernel("wave"), X)
    monkeypatch.setitem(KINDS, "wave", KINDS["sigmoid"])
    K = training_operator(Kernel("wave"), X)
    with pytest.raises(ValueError, match="no such formula"):
        K.reader()
