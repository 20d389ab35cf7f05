"""KernelRidge against scikit-learn's, by both of its solvers."""

import decimal
import math
import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.kernel_ridge
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import kernel_metrics, rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import need

from svmfast import KernelRidge
from svmfast._kernel._kernels import Kernel
from svmfast._linalg import _blas_cholesky, _qr
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._ridge import _fit, _iterative
from svmfast._ridge._system import scaled_matmul

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(size=(300, 5))
NEW = RANDOM.uniform(size=(40, 5))
Y = np.sin(4 * X[:, :3]) * [1, 100, 0] + 0.1 * RANDOM.normal(size=(300, 3)) * [1, 1, 0]
WEIGHTS = RANDOM.uniform(0.1, 3, 300) * (np.arange(300) % 9 > 0)


@pytest.fixture(params=["stored", "not stored"])
def either_solver(request, monkeypatch):
    monkeypatch.setattr(_blas_cholesky, "SIDE", 128)  # several strips, the last one short
    if request.param == "not stored":
        monkeypatch.setattr(_fit, "_MAX_STORED_ROWS", 0)


def assert_agrees(params, data=X, y=Y, weights=None, new=NEW):
    ours = KernelRidge(**params).fit(data, y, weights)
    with warnings.catch_warnings(action="ignore"):  # it calls an indefinite matrix singular
        theirs = sklearn.kernel_ridge.KernelRidge(**params).fit(data, y, weights)
    predicted = ours.predict(new)
    expected = theirs.predict(new)
    assert_allclose(predicted, expected, rtol=0, atol=1e-6)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, rtol=1e-5, atol=1e-5)
    for a, b in (predicted, expected), (ours.dual_coef_, theirs.dual_coef_):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        assert a.dtype == np.float64


@parametrize_with_checks(
    [KernelRidge(), KernelRidge(kernel="rbf"), KernelRidge(kernel="precomputed")]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_parameters_are_those_of_scikit_learn():
    assert KernelRidge().get_params() == sklearn.kernel_ridge.KernelRidge().get_params()


@pytest.mark.usefixtures("either_solver")
@pytest.mark.parametrize("kernel", sorted(kernel_metrics()))
def test_named_kernels(kernel):
    params = {"kernel": kernel, "alpha": 0.1, "gamma": 0.5}
    assert_agrees(params, y=Y[:, 0])
    assert_agrees(params, weights=WEIGHTS)


@pytest.mark.usefixtures("either_solver")
def test_other_kernels_and_inputs():
    def thin(data):
        return sp.csr_matrix(data * (data > 0.8))

    assert_agrees({"kernel": "rbf", "alpha": [0.01, 5, 0.01]}, weights=WEIGHTS)
    assert_agrees({"kernel": "poly", "degree": 2.5}, y=Y[:, :1], weights=2.0)
    assert_agrees({"kernel": Matern()})
    assert_agrees({"kernel": "precomputed"}, rbf_kernel(X), Y, WEIGHTS, rbf_kernel(NEW, X))
    for kernel in "linear", "rbf", "cosine":
        assert_agrees({"kernel": kernel}, thin(X), new=thin(NEW))
        assert_agrees({"kernel": kernel}, thin(X).tocsc())


@pytest.mark.usefixtures("either_solver")
def test_a_callable_takes_two_samples():
    table = rbf_kernel(X[:30])

    def look_up(a, b, scale):  # integer rows stay integers
        return scale * table[a[0], b[0]]

    numbers = np.arange(30)[:, None]
    params = {"kernel": look_up, "kernel_params": {"scale": 2}}
    assert_agrees(params, numbers[:20], Y[:20], new=numbers[20:])


def test_far_from_the_origin():
    near = KernelRidge(kernel="rbf").fit(X, Y[:, 0]).predict(NEW)
    far = KernelRidge(kernel="rbf").fit(X + 1e8, Y[:, 0]).predict(NEW + 1e8)
    assert_allclose(far, near, atol=1e-6)


def test_a_constant_column_stands_for_an_intercept():
    """The coefficients then nearly sum to 0, but the rest of their sum is the whole intercept."""
    data = np.column_stack([X, np.full(300, 1e4)])
    y = 1 + 100 * (Y[:, 0] - Y[:, 0].mean())
    model = KernelRidge().fit(data, y)
    assert_allclose(model.predict(data), y - model.dual_coef_, atol=0.01)


def test_a_singular_system_gets_least_squares():
    with pytest.warns(UserWarning, match="singular"):
        model = KernelRidge(alpha=0).fit(X, Y)
    assert_allclose(model.predict(NEW), NEW @ np.linalg.lstsq(X, Y, rcond=None)[0], atol=1e-8)


def exact_ridge(K, y, alpha):
    """(K + alpha I)^-1 y, by elimination in Decimals."""
    rows = np.column_stack([K + alpha * np.eye(len(K), dtype=int), as_decimal(y)])
    for i in range(len(rows)):
        pivot = rows[i] / rows[i, i]
        rows = rows - np.outer(rows[:, i], pivot)
        rows[i] = pivot
    return rows[:, -1]


as_decimal = np.frompyfunc(decimal.Decimal, 1, 1)
TIMESTAMPS = [0, 0, 0, 0, 1.7e9], [1, 1, 1, 1, 3e7]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
@pytest.mark.parametrize(
    ("degree", "offset", "scale"),
    [
        (1, 0, [1, 1, 1e7, 1, 1]),
        (1, 0, [1e14, 1, 1, 1, 1e9]),
        (1, *TIMESTAMPS),
        (2, 0, 1e5),
        (3, 0, 1e3),
    ],
)
def test_unscaled_columns(degree, offset, scale, container, monkeypatch):
    monkeypatch.setattr(_qr, "_PANEL", 8)
    data = X[:40] * scale + offset
    new = NEW * scale + offset
    y = Y[:40]
    weights = WEIGHTS[:40] + 1
    kernel = {"kernel": "poly", "degree": degree, "gamma": 1} if degree > 1 else {}
    model = KernelRidge([1, 3, 1], **kernel).fit(container(data), y, weights)
    model = pickle.loads(pickle.dumps(model))
    with decimal.localcontext(prec=80):
        coef0 = 1 if degree > 1 else 0
        K = (as_decimal(data) @ as_decimal(data).T + coef0) ** degree
        K_new = (as_decimal(new) @ as_decimal(data).T + coef0) ** degree
        coef = exact_ridge(K, y[:, 1], 3 / as_decimal(weights))
        assert_allclose(model.predict(new)[:, 1], (K_new @ coef).astype(float), atol=1e-6)
    assert_allclose(model.dual_coef_[:, 1], coef.astype(float), atol=1e-6)
    model.dual_coef_ *= 0
    assert not model.predict(new).any()


@pytest.mark.parametrize("coef0", [1, -1])
def test_what_rounding_spoils_is_warned_of_and_the_rest_is_kept(coef0):
    data = 3000 * (X - 0.5)
    y = X[:, 0] + X[:, 1] - 1 + 0.01 * np.sin(np.arange(300))
    K = (data @ data.T / 5 + coef0) ** 3
    with pytest.warns(UserWarning, match="Scale the data"):
        model = KernelRidge(kernel="precomputed").fit(K[:200, :200], y[:200])
    assert model.score(K[200:, :200], y[200:]) > 0.99


def test_an_ill_conditioned_system_is_warned_of():
    data = X * [1, 1, 1, 1, 1e7]
    with pytest.warns(UserWarning, match="ill-conditioned"):
        KernelRidge(kernel="precomputed").fit(data @ data.T, Y)


def test_a_singular_indefinite_system_gets_least_squares():
    K = (X * [1, -1, 1, -1, 1]) @ X.T
    with pytest.warns(UserWarning, match="singular"):
        model = KernelRidge(0, kernel="precomputed").fit(K, Y)
    assert_allclose(K @ model.dual_coef_, X @ np.linalg.lstsq(X, Y, rcond=None)[0], atol=1e-6)


@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, sp.csr_array])
def test_an_asymmetric_matrix_is_solved_as_it_is(container):
    K = rbf_kernel(X)
    K[7, 101] += 0.5
    with pytest.warns(UserWarning, match="not symmetric"):
        coef = KernelRidge(kernel="precomputed").fit(container(K), Y, WEIGHTS).dual_coef_
    assert_allclose(coef, WEIGHTS[:, None] * (Y - K @ coef), atol=1e-8)


def test_an_asymmetric_callable_is_warned_of():
    with pytest.warns(UserWarning, match="not symmetric"):
        KernelRidge(kernel=lambda a, b: a @ b + a[0]).fit(X[:20], Y[:20])


def test_iterations_that_fail_give_up_or_warn(monkeypatch):
    hard = {"kernel": "rbf", "gamma": 3, "alpha": 1e-4}
    monkeypatch.setattr(_fit, "_USUAL_PRODUCTS", 0)  # a budget of two products
    assert_agrees(hard, y=Y[:, 0])
    monkeypatch.setattr(_fit, "_MAX_STORED_ROWS", 0)
    with pytest.warns(ConvergenceWarning, match="relative residual"):
        KernelRidge(alpha=0).fit(X, Y)


def test_a_large_fit_holds_no_matrix_and_needs_few_products(monkeypatch):
    data = np.random.default_rng(1).normal(size=(6000, 3))
    y = np.sin(data).sum(axis=1)
    products = []

    def counted_matmul(*arguments):
        products.append(1)
        return scaled_matmul(*arguments)

    monkeypatch.setattr(_iterative, "scaled_matmul", counted_matmul)
    tracemalloc.start()
    try:
        model = KernelRidge(0.01, kernel="rbf").fit(data, y)
        fitted = model.predict(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * len(y) ** 2 / 5
    assert 0 < len(products) < 15
    assert_allclose(fitted[:99], rbf_kernel(data[:99], data) @ model.dual_coef_, atol=1e-10)
    assert_allclose(fitted + 0.01 * model.dual_coef_, y, atol=1e-8)


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"alpha": [1, 2]}, (X, Y), "each of the 3 targets"),
        ({"alpha": [1, -2, 1]}, (X, Y), "not negative"),
        ({"alpha": math.nan}, (X, Y), "'alpha' parameter"),
        ({"kernel": "precomputed"}, (X, Y), "square"),
        ({"kernel": "poly", "degree": 900, "gamma": 9}, (X, Y), "overflow"),
        ({"kernel": lambda a, b: math.nan}, (X[:5, :2], Y[:5]), "NaN or infinity"),
        ({}, (X[:, :2], Y, WEIGHTS * math.nan), "sample_weight"),
        ({}, (X, ["a"] * 300), "string"),
    ],
)
def test_a_refused_fit_leaves_the_earlier_one(params, arguments, message):
    model = KernelRidge().fit(X, Y)
    before = model.predict(NEW)
    defaults = model.get_params()
    with pytest.raises(ValueError, match=message):
        model.set_params(**params).fit(*arguments)
    assert_array_equal(model.set_params(**defaults).predict(NEW), before)


def test_the_callers_kernel_is_not_changed():
    K = rbf_kernel(X)
    KernelRidge(kernel="precomputed").fit(K, Y, WEIGHTS + 1)
    assert_array_equal(K, rbf_kernel(X))


def cosine(a, b):
    return a @ b / math.sqrt((a @ a) * (b @ b))


@pytest.mark.parametrize("container", [np.array, sp.csr_array, pd.DataFrame])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "precomputed", cosine])
def test_the_model_owns_its_rows(kernel, container):
    if callable(kernel) and container is sp.csr_array:
        kernel = lambda a, b: (a @ b.T).sum()  # noqa: E731
    data = rbf_kernel(X[:8]) if kernel == "precomputed" else X[:8]
    passed = container(data.copy())
    model = KernelRidge(kernel=kernel).fit(passed, Y[:8])
    numbers = (
        each.data if sp.issparse(each) else np.asarray(each) for each in (model.X_fit_, passed)
    )
    assert not np.shares_memory(*numbers)
    assert_array_equal(sp.csr_array(model.X_fit_).toarray(), data)


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
@pytest.mark.parametrize("kernel", [*sorted(kernel_metrics()), "tanimoto", "precomputed", cosine])
def test_rows_of_weight_zero_count_nowhere(kernel, container):
    if kernel in ("additive_chi2", cosine):
        container = np.array
    data = X[:30].copy()
    new = NEW
    weights = WEIGHTS[:30]
    kept = weights > 0
    secret = -1.2345e200
    fitted = data[kept]
    fitted_new = new
    if kernel == "precomputed":
        new = rbf_kernel(new, data)
        data = rbf_kernel(data)
        fitted = data[kept][:, kept]
        fitted_new = new[:, kept]
        data[:, ~kept] = secret
    data[~kept] = secret
    model = KernelRidge(kernel=kernel).fit(container(data), Y[:30], weights)
    plain = KernelRidge(kernel=kernel).fit(fitted, Y[:30][kept], weights[kept])
    assert_allclose(model.predict(new), plain.predict(fitted_new), atol=1e-8)
    assert (model.X_fit_.shape, model.dual_coef_.shape) == (data.shape, (30, 3))
    assert np.float64(secret).tobytes() not in pickle.dumps(model)


@pytest.mark.usefixtures("either_solver")
@pytest.mark.parametrize("params", [{"kernel": "rbf"}, {"alpha": 1e-12}])
def test_the_unit_of_the_targets_changes_nothing(params):
    plain = KernelRidge(**params).fit(X, Y).predict(NEW)
    small = KernelRidge(**params).fit(X, 1e-6 * Y).predict(NEW)
    assert_allclose(1e6 * small, plain, atol=1e-7)


def test_sparse_and_dask_frames():
    need("pyarrow")
    frame = pd.DataFrame(X * (X > 0.5), columns=list("abcde"))
    y = pd.Series(Y[:, 0])
    expected = KernelRidge(kernel="rbf").fit(frame, y).predict(frame)
    lazy = need("dask.dataframe").from_pandas
    for table, targets in (frame.astype(pd.SparseDtype(float, 0)), y), (lazy(frame, 3), lazy(y, 3)):
        model = KernelRidge(kernel="rbf").fit(table, targets, sample_weight=0 * targets + 1)
        assert_allclose(model.predict(table), expected, atol=1e-9)


def test_predictions_follow_the_attributes():
    model = KernelRidge(kernel="rbf").fit(X, Y)

    def assert_follows():
        expected = rbf_kernel(NEW, model.X_fit_, model.gamma) @ model.dual_coef_
        assert_allclose(model.predict(NEW), expected, atol=1e-9)

    assert_follows()
    model.dual_coef_[3] += 1
    assert_follows()
    model.set_params(gamma=2)
    assert_follows()
    rows = X[::-1].copy()
    model.X_fit_ = rows
    assert_follows()
    assert rows.flags.writeable
    with pytest.raises(ValueError, match="read-only"):
        model.X_fit_[0] = 0
    for altered in (X[:-1], X[:, :-1]):
        model.X_fit_ = altered
        with pytest.raises(ValueError, match="altered"):
            model.predict(NEW)


@pytest.mark.parametrize("container", [np.float32, np.asfortranarray, sp.csr_array])
def test_a_precomputed_matrix_predicts_in_any_form(container):
    model = KernelRidge(kernel="precomputed").fit(rbf_kernel(X), Y)
    K = container(rbf_kernel(NEW, X))
    assert_allclose(model.predict(K), K @ model.dual_coef_, atol=1e-9)


@pytest.mark.parametrize(("unit", "has_vectors"), [(1, True), (1e7, False)])
def test_the_core_returns_the_model_that_the_estimator_predicts_with(unit, has_vectors):
    data = X * [1, 1, 1, 1, unit]
    context = Context(1)
    parameters = _fit.Parameters(Kernel("linear"), np.ones(3), 5)
    model, report = _fit.fit(data, Y, WEIGHTS, parameters, context)
    estimator = KernelRidge().fit(data, Y, WEIGHTS)
    assert (model.vectors is not None) == has_vectors
    assert_array_equal(report.dual_coef, estimator.dual_coef_)
    assert_allclose(Predictor(model, 5, context).decision(data, context), estimator.predict(data))


def test_pickles_are_public_and_versioned():
    model = KernelRidge(kernel="rbf").fit(X, Y)
    stored = pickle.dumps(model)
    assert b"svmfast._" not in stored
    assert_array_equal(pickle.loads(stored).predict(NEW), model.predict(NEW))
    with pytest.raises(ValueError, match="newer svmfast"):
        KernelRidge().__setstate__(model.__getstate__() | {"_format_version": 10**6})
    with pytest.raises(NotFittedError):
        pickle.loads(pickle.dumps(KernelRidge())).predict(NEW)
