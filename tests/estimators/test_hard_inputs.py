"""Inputs that break SVM libraries. Each is a kind of fault, tried on every estimator it fits."""

import copy
import tracemalloc
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from kkt import kkt_gaps
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from support import (
    ESTIMATORS,
    LARGE,
    SMALL,
    assert_optimal,
    assert_predicts_from_coefficients,
    assert_same_bits,
    recipe,
    target_for,
    values_of,
)

from svmfast import SVC, SVR, NuSVC, NuSVR, OneClassSVM

every_estimator = pytest.mark.parametrize("cls", ESTIMATORS)
both_sizes = pytest.mark.parametrize("n_rows", [SMALL, LARGE])


def fit(cls, X, t, weights=None, **params):
    model = cls(**{"gamma": 0.25} | ({"nu": 0.7} if cls is NuSVC else {}) | params)
    y = target_for(model, t)
    return model.fit(X, y, weights), y


MOVES = {
    "far": lambda X: X + 1e9,
    "timestamp": lambda X: X + np.array([1.7e9, 0, 0, 0]),
    "far apart": lambda X: X + np.where(np.arange(len(X)) % 2, 1e8, -1e8)[:, None],
    "clusters": lambda X: X + np.where(np.arange(len(X)) % 2, 1e3, -1e3)[:, None],
    "one far row": lambda X: np.vstack([X[:1] + 1e6, X[1:]]),
    "float32": lambda X: (X + 1e3).astype(np.float32),
}


@every_estimator
@both_sizes
@pytest.mark.parametrize("move", MOVES)
def test_rbf_anywhere(cls, n_rows, move):
    X, t = recipe(n_rows)
    X = MOVES[move](X)
    model, y = fit(cls, X, t)
    assert_optimal(model, X, y)
    assert_predicts_from_coefficients(model, X)


@pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR])
@both_sizes
@pytest.mark.parametrize("offset", [1e3, 1e9])
def test_linear_far_from_the_origin(cls, n_rows, offset):
    X, t = recipe(n_rows)
    model, y = fit(cls, X + offset, t, kernel="linear", tol=1e-5)
    assert_optimal(model, X + offset, y)
    near, _ = fit(cls, X, t, kernel="linear", tol=1e-5)
    assert_allclose(values_of(model, X + offset), values_of(near, X), atol=2e-3)


@both_sizes
@pytest.mark.parametrize("offset", [3, 300])
def test_one_class_keeps_its_origin(n_rows, offset):
    X = recipe(n_rows)[0] + offset
    model = OneClassSVM(kernel="linear").fit(X)
    assert_optimal(model, X, None, rounding=1e-5)
    assert_allclose(model.coef_, sklearn.svm.OneClassSVM(kernel="linear").fit(X).coef_, rtol=1e-3)
    assert abs((model.predict(X) < 0).mean() - 0.5) < 0.03


@pytest.mark.parametrize("cls", [SVC, SVR, NuSVR])
@both_sizes
@pytest.mark.parametrize("params", [{"gamma": 1e-7, "C": 1e6}, {"C": 1e3, "tol": 1e-8}], ids=str)
def test_where_a_rounded_kernel_fails(cls, n_rows, params):
    X, t = recipe(n_rows if "gamma" in params else min(n_rows, 600))
    model, y = fit(cls, X, t, **params)
    assert_optimal(model, X, y, rounding=1e-5 if "gamma" in params else 1e-9)


@every_estimator
@both_sizes
def test_a_tiny_tol_is_met_or_warned_of(cls, n_rows):
    X, t = recipe(n_rows)
    model, y = fit(cls, X, t, tol=1e-10)
    assert_optimal(model, X, y, rounding=1e-11)
    with pytest.warns(ConvergenceWarning, match="float64"):
        model, y = fit(cls, X, t, tol=1e-18)
    assert kkt_gaps(model, X, y) < 1e-10


@pytest.mark.filterwarnings("ignore:At nu=.* the classes overlap")
@every_estimator
@both_sizes
def test_badly_scaled_linear(cls, n_rows):
    X, t = recipe(n_rows)
    X = X * [1, 1e2, 1e4, 1e3]
    model, y = fit(cls, X, t, kernel="linear")
    assert_optimal(model, X, y, rounding=1e-4)
    assert np.max(model.n_iter_) < 3e6


@every_estimator
def test_no_end_in_sight(cls):
    X, t = recipe(1000)
    with pytest.warns(ConvergenceWarning, match="float64.*StandardScaler.*KKT gap is"):
        model, _ = fit(cls, X + 5, t, kernel="poly", degree=7, gamma=100)
    assert model.fit_status_ == 1
    assert np.max(model.n_iter_) < 3e6


@pytest.mark.parametrize("nudge", range(8))
def test_newton_steps_that_rounding_spoils_do_not_leave_smo_alone(nudge, instruction_set):
    X, t = recipe(1000)
    with pytest.warns(ConvergenceWarning, match="float64"):
        model, _ = fit(SVC, X + 5 + nudge * 1e-9, t, kernel="poly", degree=7, gamma=100)
    assert model.n_iter_ < 2e6


def test_huge_entries_alone_are_no_reason_to_give_up():
    X, t = recipe(100)
    model, y = fit(SVC, X + 5, t, kernel="poly", degree=7, gamma=100)
    assert_optimal(model, X + 5, y, rounding=1e-3)


@every_estimator
def test_overflow(cls):
    X, t = recipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model, _ = fit(cls, X * 30, t, kernel="poly", degree=14, gamma=1)
    assert np.isfinite(values_of(model, X * 30)).all()
    if cls is SVC:
        assert model.score(X * 30, t > 0) > 0.9
        with pytest.raises(ValueError, match="overflow"):
            model.predict(X * 1e40)
    with pytest.raises(ValueError, match="overflow"):
        fit(cls, X * 30, t, kernel="poly", degree=140, gamma=1)


@pytest.mark.parametrize("cls", [SVC, SVR])
@both_sizes
@pytest.mark.parametrize("case", ["linear", "poly", "repeated", "equal", "sigmoid"])
def test_hard_margin_without_a_solution(cls, n_rows, case):
    X, t = recipe(n_rows)
    kernel = case if case in ("linear", "poly", "sigmoid") else "rbf"
    if case == "repeated":
        X, t = np.vstack([X, X]), np.concatenate([t, -t])
    with pytest.raises(ValueError, match=r"not separable.*finite C"):
        fit(cls, X * (case != "equal"), t, kernel=kernel, degree=2, C=np.inf)


@both_sizes
def test_a_thin_hard_margin(n_rows):
    X, _ = recipe(n_rows)
    X[:50, 0] = np.sign(X[:50, 0]) * 1e-9
    X[:, 0] += np.sign(X[:, 0]) * 5e-5
    model, y = fit(SVC, X, X[:, 0], kernel="linear", C=np.inf)
    assert_optimal(model, X, y, rounding=1e-5)
    assert_allclose(2 / np.linalg.norm(model.coef_), 1e-4, rtol=0.01)


@pytest.mark.parametrize(("cls", "n_rows"), [(SVC, 600), (SVR, SMALL)])
def test_a_slow_hard_margin_converges(cls, n_rows):
    X, t = recipe(n_rows)
    model, y = fit(cls, X, t, C=np.inf)
    assert_optimal(model, X, y, rounding=1e-6)


def test_nu_svr_refuses_an_infinite_c():
    with pytest.raises(ValueError, match="finite C"):
        fit(NuSVR, *recipe(), C=np.inf)


@every_estimator
@both_sizes
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("spread", [0, 1])
def test_degenerate(cls, n_rows, kernel, spread):
    X, t = recipe(n_rows // 2)
    X, t = 1 + spread * np.vstack([X, X]), np.concatenate([t, -t])
    if cls is NuSVC:
        with pytest.warns(UserWarning, match="smallest nu that has one"):
            model, y = fit(cls, X, t, kernel=kernel)
    else:
        model, y = fit(cls, X, t, kernel=kernel)
    assert_optimal(model, X, y)


@every_estimator
@both_sizes
@pytest.mark.filterwarnings("ignore:At nu=.* the classes overlap")
def test_indefinite_kernel(cls, n_rows):
    X, t = recipe(n_rows)
    cost = {"C": 10} if "C" in cls().get_params() else {}
    model, y = fit(cls, X, t, kernel="sigmoid", gamma=2, coef0=-1, **cost)
    assert_optimal(model, X, y)


@pytest.mark.parametrize("n_rows", [500, LARGE])
def test_a_tiny_nu(n_rows):
    X = np.random.default_rng(0).random((n_rows, 4))
    assert (OneClassSVM(nu=1e-6).fit(X).predict(X) < 0).mean() < 0.05


@pytest.mark.parametrize("cls", [NuSVC, NuSVR, OneClassSVM])
def test_nu_of_one(cls):
    X, t = recipe()
    model, y = fit(cls, X, t - np.median(t), nu=1)
    assert_optimal(model, X, y)
    assert np.isfinite(values_of(model, X)).all()


@both_sizes
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_a_model_without_support_vectors(n_rows, kernel, container):
    X, t = recipe(n_rows)
    y = 5 + 0.01 * t
    model = SVR(kernel=kernel, epsilon=1).fit(container(X), y)
    assert len(model.support_) == 0
    assert_allclose(model.predict(container(X)), (y.min() + y.max()) / 2)


def test_huge_targets():
    X, t = recipe(LARGE)
    model = SVR().fit(X, t + 1e10)
    assert_optimal(model, X, t + 1e10)


@every_estimator
@both_sizes
@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_dropped_rows(cls, n_rows, kernel):
    X, t = recipe(n_rows)
    weights = np.r_[np.zeros(25), -np.ones(25), np.ones(n_rows - 50)]
    table = X if kernel == "rbf" else rbf_kernel(X, gamma=0.25)
    model, _ = fit(cls, table, t, weights, kernel=kernel, tol=1e-8)
    without, _ = fit(cls, X[50:], t[50:], tol=1e-8)
    assert model.support_.min() >= 50
    if kernel == "rbf":
        assert_array_equal(X[model.support_], model.support_vectors_)
    assert_allclose(values_of(model, table), values_of(without, X), atol=1e-5)


@pytest.mark.parametrize("cls", [SVC, NuSVC])
@both_sizes
@pytest.mark.parametrize("dropped", [0, 1, 2])
def test_dropped_class(cls, n_rows, dropped):
    X, t = recipe(n_rows)
    y = target_for(cls(), t, 3)
    kept, params = y != dropped, {"gamma": 0.25, "tol": 1e-8, "probability": True}
    model = cls(**params).fit(X, y, kept.astype(float))
    assert_array_equal(model.classes_, [0, 1, 2])
    assert_array_equal(model.predict(X), cls(**params).fit(X[kept], y[kept]).predict(X))
    assert_array_equal(model.decision_function(X).argmax(axis=1), model.predict(X))
    assert model.predict_proba(X)[:, dropped].max() < 1e-3


def test_a_zero_class_weight_drops_the_class():
    X, t = recipe()
    assert 1 not in SVC(class_weight={1: 0}).fit(X, target_for(SVC(), t, 3)).predict(X)


def test_an_infeasible_nu_is_refused_before_any_kernel_work():
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.1;"):
        NuSVC(kernel=lambda A, B: 1 / 0).fit(recipe()[0], np.arange(SMALL) < 10)


def csr_forms(X):
    plain = sp.csr_matrix(X)
    wide, unsorted, frozen = plain.copy(), plain.copy(), plain.copy()
    wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
    for first, end in zip(plain.indptr, plain.indptr[1:], strict=False):
        for part in unsorted.data, unsorted.indices:
            part[first:end] = part[first:end][::-1]
    for part in frozen.data, frozen.indices, frozen.indptr:
        part.flags.writeable = False
    halves = np.repeat(plain.data / 2, 2), np.repeat(plain.indices, 2), plain.indptr * 2
    doubled = sp.csr_matrix(halves, X.shape)
    single = sp.csr_matrix((halves[0].astype("f"), *halves[1:]), X.shape)
    zeros = sp.csr_matrix(X + 100)
    zeros.data[:] = X.ravel()
    return wide, unsorted, frozen, doubled, single, zeros, plain.tocsc()


@every_estimator
@pytest.mark.parametrize("shape", [(SMALL, 4, 1), (1000, 40, 0.05)])
def test_csr_forms(cls, shape):
    X, t = recipe(*shape)
    X = X.astype("f").astype(float)
    expected, _ = fit(cls, X, t, gamma="scale")
    for form in csr_forms(X):
        before = copy.deepcopy(form)
        model, _ = fit(cls, form, t, gamma="scale")
        assert_same_bits(model, expected)
        assert_array_equal(values_of(model, form), values_of(expected, X))
        for part in "data", "indices", "indptr":
            assert_array_equal(getattr(form, part), getattr(before, part))


def test_a_corrupt_csr_is_refused():
    X, t = recipe()
    broken = sp.csr_matrix(X)
    broken.indices[7] = 10**6
    with pytest.raises(ValueError, match="ind"):
        fit(SVC, broken, t)
    with pytest.raises(ValueError, match="ind"):
        fit(SVC, sp.csr_matrix(X), t)[0].predict(broken)


def peak_megabytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@every_estimator
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("n_columns", [2**30, 2**40])
def test_very_wide_sparse_data(cls, kernel, n_columns):
    X, t = recipe(700, 40, 0.05)
    X[:600, 39] = 0  # a column that only the test rows use
    narrow = sp.csr_array(X)
    columns = narrow.indices.astype(np.int64) * (n_columns // 40)
    wide = sp.csr_array((narrow.data, columns, narrow.indptr.astype(np.int64)), (700, n_columns))
    expected, _ = fit(cls, narrow[:600], t[:600], kernel=kernel, coef0=1)

    def run():
        model, _ = fit(cls, wide[:600], t[:600], kernel=kernel, coef0=1)
        assert_allclose(values_of(model, wide), values_of(expected, narrow), atol=1e-9)
        if kernel == "linear":
            assert_allclose(model.coef_.data, expected.coef_.data)
            assert_array_equal(model.coef_.indices // (n_columns // 40), expected.coef_.indices)

    assert peak_megabytes(run) < 50


def test_prediction_memory_with_many_classes():
    X, _ = recipe(4000)
    model = SVC().fit(X[:800], np.arange(800) % 80)
    assert peak_megabytes(lambda: model.decision_function(X)) < 40
    assert_array_equal(model.predict(X[:300]), model.to_sklearn().predict(X[:300]))


@every_estimator
@pytest.mark.parametrize("cache_size", [0.001, 4096, 1e6])
def test_odd_cache_sizes(cls, cache_size):
    X, t = recipe(800, 130)
    expected, _ = fit(cls, X, t, gamma="scale")
    model = cls(**expected.get_params() | {"cache_size": cache_size})
    assert peak_megabytes(lambda: model.fit(X, target_for(model, t))) < 30
    assert_same_bits(model, expected)


def test_limits_are_refused_at_once():
    with pytest.raises(ValueError, match="at most 1,073,741,823"):
        SVR().fit(np.broadcast_to(0.0, (2**30, 2)), np.broadcast_to(0.0, 2**30))
    with pytest.raises(ValueError, match="columns"):
        SVR().fit(np.broadcast_to(0.0, (2, 2**31)), [0, 1])
    with pytest.raises(ValueError, match="at most 4,096"):
        SVC().fit(np.zeros((10_000, 1)), np.arange(10_000) // 2)
