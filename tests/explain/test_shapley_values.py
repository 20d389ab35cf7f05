"""The values of every kernel, against their definition and against a few lines of NumPy."""

import signal
import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from kkt import dense
from numpy.polynomial.legendre import leggauss
from numpy.testing import assert_allclose, assert_array_equal
from shapley_judge import brute_force
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svmfast import SVC, SVR, KernelRidge, LinearSVC, explain
from svmfast._explain import _explain, _quadrature, _shares

KERNELS = "linear poly rbf laplacian chi2 intersection cosine tanimoto minmax".split()  # noqa: SIM905
SIGNED = "linear", "poly", "rbf", "laplacian", "cosine", "tanimoto"


def draw(kernel, n_rows, n_columns, density=1.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns)) * (random.random((n_rows, n_columns)) < density)
    return (X if kernel in SIGNED else np.abs(X)), random.normal(size=n_rows)


def assert_exact(model, X, background, atol=1e-7):
    explanation = explain(model, X, background)
    expected = brute_force(model.predict, dense(X), dense(background))
    assert np.abs(expected).max() > 1000 * atol
    assert_allclose(dense(explanation.values), expected, rtol=0, atol=atol)
    assert_allclose(explanation.base_values, model.predict(background).mean(), atol=1e-12)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("n_columns", "density"), [(9, 1), (9, 0.6), (40, 0.08)])
def test_against_every_subset(kernel, n_columns, density, instruction_set):
    X, y = draw(kernel, 45, n_columns, density)
    X[[0, 3, 9]] = 0  # an empty row to explain, in the background and among the vectors
    X[4] = X[1]
    model = SVR(kernel=kernel, coef0=-0.5, epsilon=0).fit(sp.csr_array(X), y)
    assert_exact(model, sp.csr_array(X[:3]), X[3:7])


@pytest.mark.parametrize("kernel", ["tanimoto", "minmax", "cosine"])
@pytest.mark.parametrize("orders", [0, 3, 40])
def test_quotients_of_bits_and_of_wide_ranges(kernel, orders):
    X, y = draw(kernel, 30, 8, 0.5)
    X = (X != 0) * 10 ** np.random.default_rng(1).uniform(-orders, orders, X.shape)
    assert_exact(SVR(kernel=kernel).fit(X, y), X[:3], X[3:7])


@pytest.mark.parametrize("degree", [1, 2, 4, 7, 16])
def test_degrees(degree):
    X, y = draw("poly", 20, 7)
    X[:, 0] *= 2  # one large change loses most digits
    gamma = 1 / np.square(X).sum(axis=1).max()
    model = KernelRidge(1e-2, kernel="poly", degree=degree, gamma=gamma, coef0=0.3).fit(X, y)
    assert_exact(model, X[:10], X[10:14])


def exact_rbf(model, x, r):
    """With enough nodes for the integrand's degree, and logarithms against underflow."""
    nodes, weights = leggauss(len(x) // 2 + 1)
    t = (nodes[:, None, None] + 1) / 2
    log_u = -model.gamma_ * np.square(x - model.support_vectors_)
    log_v = -model.gamma_ * np.square(r - model.support_vectors_)
    factors = np.logaddexp(np.log(t) + log_u, np.log(1 - t) + log_v)
    others = np.exp(factors.sum(axis=2, keepdims=True) - factors)
    shares = np.tensordot(weights / 2, others, 1) * (np.exp(log_u) - np.exp(log_v))
    return model.dual_coef_[0] @ shares


@pytest.mark.parametrize(
    ("n_columns", "times_scale"), [(40, 0.01), (40, 1), (60, 8), (100, 30), (150, 1e4), (1100, 1e5)]
)
def test_every_size_of_rule(n_columns, times_scale):
    """The narrow kernels need rules in several parts, where 2^-n_columns underflows."""
    X, y = draw("rbf", 6, n_columns)
    model = SVR(gamma=times_scale / n_columns, C=100, epsilon=0).fit(X, y)
    expected = exact_rbf(model, X[0], X[1])
    assert np.abs(expected).max() > 1e-4
    assert_allclose(explain(model, X[:1], X[1:2]).values[0], expected, rtol=0, atol=1e-7)


def test_many_bits_against_counting():
    """Against an empty row, the bits that x shares with z are alike, and so are the others."""
    n_shared = 60
    n_others = 90
    z = np.repeat([1.0, 0, 1], [n_shared, n_others, 5])[None]
    x = np.repeat([1.0, 0], [n_shared + n_others, 5])[None]
    model = KernelRidge(1, kernel="tanimoto").fit(z, [2])  # its coefficient is 1
    # A shared bit gains 1 / union, and each number of other bits is equally likely before it.
    shared = np.mean(1 / (z.sum() + np.arange(n_others + 1)))
    other = (model.predict(x)[0] - n_shared * shared) / n_others
    expected = np.repeat([shared, other, 0], [n_shared, n_others, 5])
    assert_allclose(explain(model, x, 0 * x).values[0], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("power", [0.5, 1.0])
@pytest.mark.parametrize("digits", range(9, 15))
def test_sums_of_exponentials_keep_their_tolerance(power, digits):
    sums = _quadrature.exponential_sums(power, 10.0**-digits)
    for k, reach in enumerate(sums.reaches):
        terms = slice(*sums.starts[k : k + 2])
        u = np.geomspace(1, reach, 101)
        found = np.exp(-np.outer(u, sums.rates[terms])) @ sums.amounts[terms]
        assert np.abs(found * u**power - 1).max() < 10.0**-digits + 1e-15 * np.log(8 * reach)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian"])
def test_a_sparse_column_far_from_the_origin(kernel):
    X, y = draw(kernel, 30, 40, 0.06)
    near = X + np.eye(40)[0] * np.arange(30)[:, None] / 8
    far = near + np.eye(40)[0] * 1e8
    values = [
        explain(SVR(kernel=kernel, gamma=0.2, tol=1e-8).fit(rows, y), rows[:4], rows).values
        for rows in (near, far)
    ]
    assert_allclose(*values, rtol=0, atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "tanimoto"])
@pytest.mark.parametrize("density", [1, 0.1])
def test_threads_change_no_bit_and_pieces_only_rounding(kernel, density, monkeypatch):
    X, y = draw(kernel, 110, 20, density)
    model = SVC(kernel=kernel).fit(sp.csr_array(X), np.digitize(y, [-0.5, 0.5]))
    whole = explain(model, X[:5], X[:9]).values
    monkeypatch.setattr(_shares, "_TASK_SIZE", 1)
    monkeypatch.setattr(_shares, "_BATCH_SIZE", 1400)
    monkeypatch.setattr(_explain, "_PIECE_VALUES", 120)
    values = explain(model, X[:5], X[:9], n_threads=1).values
    assert_allclose(values, whole, rtol=0, atol=1e-13)
    assert_array_equal(explain(model, X[:5], X[:9], n_threads=3).values, values)
    from_sparse = explain(model, sp.coo_array(X[:5]), sp.csc_matrix(X[:9]), n_threads=2)
    assert_allclose(from_sparse.for_output((0, 2)).values.toarray(), values[:, :, 1], atol=1e-13)


@pytest.mark.parametrize("model", [SVC(), SVC(kernel="linear"), SVC(kernel="cosine")], ids=repr)
def test_empty_columns_cost_nothing(model):
    X, y = draw("rbf", 40, 30, 0.1)
    narrow = sp.csr_array(X)
    stretch = 2**25
    wide = sp.csr_array((narrow.data, narrow.indices * stretch, narrow.indptr), (40, 30 * stretch))
    model.set_params(gamma=0.3)
    expected = explain(model.fit(narrow, y > 0), narrow, narrow).values
    model.fit(wide, y > 0)
    tracemalloc.start()
    explanation = explain(model, wide, wide)
    text = repr(explanation)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25
    assert f"x{abs(expected).sum(axis=0).argmax() * stretch} " in text.splitlines()[1]
    assert_array_equal(explanation.values.indices, expected.indices * stretch)
    assert_allclose(explanation.values.data, expected.data, atol=1e-9)


def test_dense_weights_are_read_only_where_rows_have_entries():
    X, y = draw("rbf", 20, 30, 0.1)
    wide = sp.hstack([sp.csr_array(X), sp.csr_array((20, 2**20))], "csr")
    model = LinearSVC().fit(wide, np.digitize(y, [-0.5, 0.5]))
    tracemalloc.start()
    values = explain(model, wide, wide).for_output(1).values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < model.coef_.nbytes / 8
    assert_allclose(values[:, :30].toarray(), (X - X.mean(axis=0)) * model.coef_[1, :30])


@pytest.mark.parametrize("model", [SVR(), SVR(kernel="linear"), SVR(kernel="poly", degree=0)])
@pytest.mark.filterwarnings("ignore:.*no better than a constant")
def test_nothing_to_share(model):
    X, y = draw("rbf", 20, 5)
    zeros = np.zeros((2, 5))
    assert not explain(model.fit(X, y), zeros, zeros).values.any()
    assert not explain(model, X[:1], X[:1]).values.any()
    assert not explain(model.fit(X, y / 1000), X, X).values.any()  # it has no support vector


def test_rounding_is_never_silent():
    X, y = draw("rbf", 30, 4)
    model = SVR().fit(X, y)
    model.support_vectors_ = model.support_vectors_[np.arange(len(model.support_)) // 2 * 2]
    cancelling = np.resize([1, -1], len(model.support_) // 2 * 2)
    coef = model.dual_coef_.copy()
    huge = np.pad(cancelling, (0, coef.size - len(cancelling)))
    model.dual_coef_ = coef + 1e12 * huge
    with pytest.warns(UserWarning, match="miss the model's outputs"):
        explain(model, X, X)
    model.dual_coef_ = coef + 1e15 * huge
    with pytest.raises(ValueError, match="miss the model's outputs"):
        explain(model, X, X)


def test_limits(monkeypatch):
    X, y = draw("rbf", 20, 5)
    with pytest.raises(ValueError, match="between 0 and 1e-140"):
        explain(SVR(kernel="cosine").fit(X, y), X * [1, 1, 1, 1, 1e-200], X)
    monkeypatch.setattr(_explain, "_MAX_VALUES", 99)
    with pytest.raises(ValueError, match="100 values"):
        explain(LinearSVC().fit(X, y > 0), X, X)


def test_progress(monkeypatch, capsys):
    X, y = draw("rbf", 40, 5)
    model = make_pipeline(StandardScaler(), SVR()).fit(X, y)
    explain(model, X[:1], X[:1])
    monkeypatch.setattr(_explain, "_DELAY", 0)
    explain(model, X, X, verbose=False)
    assert not capsys.readouterr().err
    explain(model, X, X)
    assert "100%" in capsys.readouterr().err


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer")
@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c_ends_one_long_row(n_threads, monkeypatch):
    """Each task would take minutes."""
    X, y = draw("minmax", 64, 1000)
    model = SVR(kernel="minmax", epsilon=0).fit(X, y)
    background = np.tile(X[1:] ** 8, (30, 1))
    batch = _shares._batch

    def interrupted_batch(*arguments):
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        batch(*arguments)
        pytest.fail("The batch ran to its end.")

    monkeypatch.setattr(_shares, "_batch", interrupted_batch)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            explain(model, X[:1], background, background_size=None, n_threads=n_threads)
    finally:
        signal.signal(signal.SIGALRM, handler)
