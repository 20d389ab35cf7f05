"""Solutions against independent KKT conditions and scikit-learn, on every fast path."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from hypothesis import given, settings
from hypothesis import strategies as st
from kkt import kkt_gaps
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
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

from svmfast import SVC, SVR, NuSVC
from svmfast._dual import _driver


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "precomputed", "callable"])
@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_optimal_and_as_scikit_learn(cls, kernel, storage):
    X, t = recipe(1500) if storage == "dense" else recipe(1500, 60, 0.05)
    X = X + 0.5 * (X != 0)
    params = {"kernel": kernel, "gamma": 0.01 if kernel == "sigmoid" else 0.1, "coef0": 0.5}
    params |= {"nu": 0.7} if cls is NuSVC else {}
    if kernel == "precomputed":
        X = (X @ X.T / 10 + 1) ** 2
    elif storage == "sparse":
        X = sp.csr_matrix(X)
    if kernel == "callable":
        params["kernel"] = lambda A, B: A @ B.T / 10
    model = cls(tol=1e-5, **params)
    y = target_for(model, t)
    assert_optimal(model.fit(X, y), X, y)
    if kernel != "sigmoid":  # which is indefinite, and has no single answer
        expected = values_of(getattr(sklearn.svm, cls.__name__)(tol=1e-5, **params).fit(X, y), X)
        # LIBSVM rounds K to float32, so its own answer is good to a few parts in 10,000.
        assert_allclose(values_of(model, X), expected, atol=1e-3 * np.abs(expected).max())
    if kernel not in ("precomputed", "callable"):
        assert_predicts_from_coefficients(model, X)


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("shape", [(SMALL, 4, 1), (LARGE, 4, 1), (1200, 150, 1), (1500, 80, 0.05)])
def test_each_instruction_set(instruction_set, cls, shape):
    X, t = recipe(*shape)
    model = cls(n_threads=2)
    y = target_for(model, t)
    assert_optimal(model.fit(X, y), X, y)
    assert_predicts_from_coefficients(model, X)


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("shape", [(LARGE, 4, 1), (900, 150, 1), (1500, 80, 0.05)])
def test_same_bits_on_any_threads_cache_and_container(cls, kernel, shape):
    X, t = recipe(*shape)
    X = X / np.sqrt(shape[1] * shape[2]) + 0.1 * (X != 0)
    first = cls(kernel=kernel, n_threads=1, **({"nu": 0.65} if cls is NuSVC else {}))
    y = target_for(first, t, n_classes=3)
    first.fit(X, y)
    for table, change in (X, {"cache_size": 0.001}), (sp.csr_array(X), {"n_threads": 3}):
        other = cls(**first.get_params() | change).fit(table, y)
        assert_same_bits(first, other)
        assert_array_equal(values_of(first, X), values_of(other, table))


def test_dear_rows_go_through_the_cache():
    X, t = recipe(LARGE, 150)
    roomy, tight, none = (SVC(C=10, cache_size=size).fit(X, t > 0) for size in (200, 36, 0.001))
    assert roomy._counts["cache_hits"] > tight._counts["cache_hits"] > 0
    assert tight._counts["cache_misses"] > roomy._counts["cache_misses"]
    assert roomy._counts["entries"] < 0.7 * none._counts["entries"]
    assert none._counts["cache_misses"] == 0
    assert_same_bits(roomy, tight)
    assert_same_bits(roomy, none)
    assert_optimal(roomy, X, t > 0)


def test_shrinking_saves_entries():
    X, t = recipe(LARGE)
    on, off = (SVC(C=100, shrinking=flag).fit(X, t > 0) for flag in (True, False))
    assert on._counts["entries"] < off._counts["entries"]
    assert_optimal(off, X, t > 0)


@pytest.mark.parametrize("cls", [SVC, SVR])
def test_more_free_variables_than_a_block_holds(cls):
    X, t = recipe(5000, 6)
    model = cls(C=10, gamma=2)
    y = target_for(model, t)
    assert_optimal(model.fit(X, y), X, y)
    assert (np.abs(model.dual_coef_) < 10).sum() > 2048


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("n_rows", [SMALL, LARGE])
@pytest.mark.parametrize("max_iter", [0, 2, 20])
def test_the_gap_is_true_after_max_iter(cls, n_rows, max_iter):
    X, t = recipe(n_rows)
    model = cls(max_iter=max_iter)
    y = target_for(model, t)
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(X, y)
    assert f"max_iter={max_iter}" in str(caught[0].message)
    assert f"gap is {model.kkt_gap_[0]:.3g}" in str(caught[0].message)
    assert model.fit_status_ == 1
    assert np.all(model.n_iter_ == max_iter)
    if cls.__name__ != "NuSVR":
        assert_allclose(model.kkt_gap_, kkt_gaps(model, X, y), atol=1e-9)


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("density", [1, 0.02])
def test_repeated_rows_with_weights(cls, density):
    X, t = recipe(LARGE, 4 if density == 1 else 30, density)
    X, t, weights = np.sign(X), np.round(t), np.random.default_rng(1).uniform(-0.2, 3, LARGE)
    model = cls(**({"nu": 0.6} if cls is NuSVC else {}))
    y = target_for(model, t - 0.1)
    assert_optimal(model.fit(X, y, weights), X, y, weights)


def test_many_classes_with_class_weights():
    X, t = recipe(LARGE)
    y, weights = target_for(SVC(), t, 7), np.random.default_rng(1).uniform(0.5, 2, LARGE)
    params = {"class_weight": "balanced", "tol": 1e-6, "decision_function_shape": "ovo"}
    ours, theirs = SVC(**params).fit(X, y, weights), sklearn.svm.SVC(**params).fit(X, y, weights)
    assert_optimal(ours, X, y, weights)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    assert_array_equal(ours.predict(X), ours.to_sklearn().predict(X))


def test_predict_is_exact_on_the_boundary():
    X, t = recipe(LARGE)
    model = SVC().fit(X, t > 0)
    sides = model.predict(X)
    inside, outside = X[sides][:500], X[~sides][:500]
    for _ in range(30):  # bisect to where float32 cannot tell the sign
        middle = (inside + outside) / 2
        positive = model.decision_function(middle)[:, None] >= 0
        inside, outside = np.where(positive, middle, inside), np.where(positive, outside, middle)
    assert model.predict(inside).all()
    assert not model.predict(outside).any()


def test_the_intercept_is_the_midpoint_without_free_vectors():
    X, y = [[0.0], [1.0], [3.0], [7.0]], [0, 0, 1, 1]
    model = SVC(kernel="linear", C=0.01).fit(X, y)
    assert_allclose(model.coef_, [[0.09]])
    assert_allclose(model.intercept_, [((-1 - 0) + (1 - 0.63)) / 2])


@pytest.mark.filterwarnings("ignore:At nu=.* the classes overlap")
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    cls=st.sampled_from(ESTIMATORS),
    kernel=st.sampled_from(["linear", "poly", "rbf", "sigmoid"]),
    n_rows=st.sampled_from([6, 40, 130, 450, 900]),
    n_features=st.integers(1, 30),
    density=st.sampled_from([1, 0.5, 0.1]),
    scale=st.sampled_from([1e-6, 0.1, 1, 20]),
    copies=st.sampled_from([0, 0.5]),
    cost=st.sampled_from([0.01, 1, 30]),
    weighted=st.booleans(),
    seed=st.integers(0, 2**16),
)
def test_any_problem_ends_at_a_kkt_point(
    cls, kernel, n_rows, n_features, density, scale, copies, cost, weighted, seed
):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features)) * (random.random((n_rows, n_features)) < density)
    X[: int(copies * n_rows)] = X[random.integers(n_rows, size=int(copies * n_rows))]
    t = X.sum(axis=1) + random.normal(size=n_rows)
    X = X * scale if seed % 2 else sp.csr_matrix(X * scale)
    weights = random.choice([0, 0.3, 1, 4], n_rows) if weighted and n_rows > 100 else None
    model = cls(kernel=kernel, coef0=0.5)
    model.set_params(**{k: v for k, v in {"C": cost, "nu": 0.4}.items() if hasattr(model, k)})
    y = target_for(model, t - np.median(t))
    assert_optimal(model.fit(X, y, weights), X, y, weights, rounding=1e-6)


@pytest.mark.parametrize("cls", ESTIMATORS)
@pytest.mark.parametrize("n_features", [4, 150])
def test_a_pause_changes_nothing(cls, n_features, monkeypatch):
    """With room for no interior-point start, the driver's looks are only pauses."""
    X, t = recipe(LARGE, n_features)
    y, looks, scores = target_for(cls(), t), [], _driver._Driver._gradient
    plain = cls(tol=1e-4).fit(X, y)
    monkeypatch.setattr(_driver, "_FIRST_REVIEW", 0)
    monkeypatch.setattr(_driver, "_USUAL_PASSES", 0)
    monkeypatch.setattr(_driver._Driver, "_features", lambda *_: None)
    monkeypatch.setattr(
        _driver._Driver, "_gradient", lambda *args: looks.append(1) or scores(*args)
    )
    assert_same_bits(cls(tol=1e-4).fit(X, y), plain)
    assert looks or n_features == 4
