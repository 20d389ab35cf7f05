"""The four meta-estimators give what scikit-learn's give around our estimators."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from kkt import dense
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.base import clone
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from support import recipe

import svmfast
from svmfast import (
    SVC,
    SVR,
    CalibratedClassifierCV,
    LinearSVC,
    LinearSVR,
    MultiOutputClassifier,
    MultiOutputRegressor,
    NuSVC,
    NuSVR,
    OneVsRestClassifier,
)
from svmfast._interop._convert_meta import META_CLASSES
from svmfast._meta._one_vs_rest import misleads_sklearn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
quick = settings(max_examples=12, deadline=None, derandomize=True, database=None)
TOL = {"tol": 1e-8}
LINEAR_TOL = {"tol": 1e-12, "max_iter": 100_000}
METHODS = ["sigmoid", "isotonic", "temperature"][
    : 2 + hasattr(sklearn.calibration, "_TemperatureScaling")
]
CLASSIFIERS = [
    SVC(**TOL),
    SVC(kernel="linear", class_weight="balanced", **TOL),
    SVC(gamma=0.3, probability=True, random_state=0, **TOL),
    SVC(gamma=0.3, break_ties=True, **TOL),
    NuSVC(nu=0.1, **TOL),
    LinearSVC(**LINEAR_TOL),
]
REGRESSORS = [
    SVR(**TOL),
    SVR(kernel="poly", coef0=1, **TOL),
    NuSVR(**TOL),
    LinearSVR(loss="squared_epsilon_insensitive", **LINEAR_TOL),
]
ALL_ROWS, _ = recipe(110)
X = ALL_ROWS[:80]
ROWS = ALL_ROWS[80:]


def values(seed, n_targets):
    random = np.random.default_rng(seed)
    return X @ random.normal(size=(4, n_targets)) + random.normal(size=(len(X), n_targets))


def classes(seed, n_classes):
    """Equally many rows of each."""
    return values(seed, 1)[:, 0].argsort().argsort() * n_classes // len(X)


@st.composite
def setups(draw, estimators):
    """An estimator, a function that makes X's container, and weights or None."""
    estimator = clone(draw(st.sampled_from(estimators)))
    weights = draw(st.sampled_from([None, 1 + np.arange(len(X)) % 3 / 2]))
    with sklearn.config_context(enable_metadata_routing=True):
        estimator.set_fit_request(sample_weight=True)
    front = draw(st.sampled_from([None, None, MaxAbsScaler(), SelectKBest(k=3)]))
    if front is not None and (estimators is CLASSIFIERS or isinstance(front, MaxAbsScaler)):
        estimator = make_pipeline(front, estimator)
    container = draw(st.sampled_from([np.asarray, sp.csr_matrix, frame]))
    return estimator, container, weights


def frame(rows):
    return pd.DataFrame(rows, columns=list("abcd"))


def assert_same(model, y, container=np.asarray, weights=None, atol=1e-4, **params):
    theirs = META_CLASSES[type(model)](**model.get_params(deep=False))
    if weights is not None:
        params["sample_weight"] = weights
    with sklearn.config_context(enable_metadata_routing=bool(params)):
        for each in model, theirs:
            each.fit(container(X), y, **params)
    assert vars(model).keys() == vars(theirs).keys()
    rows = container(ROWS)
    for name in "predict", "decision_function", "predict_proba":
        # scikit-learn asks only the first member, and a constant one has every method.
        works = all(hasattr(each, name) for each in (theirs, *getattr(theirs, "estimators_", ())))
        assert hasattr(model, name) == (works or name == "predict")
        if name == "predict" and isinstance(model, OneVsRestClassifier) and misleads_sklearn(model):
            assert_array_equal(dense(model.predict(rows)), model.decision_function(rows) > 0)
        elif hasattr(model, name):
            # The second shows that the members are ordinary ones.
            by_their_code = getattr(type(theirs), name)(model, rows)
            found = getattr(model, name)(rows)
            assert_alike(found, by_their_code, 1e-9)
            assert_alike(found, getattr(theirs, name)(rows), atol)
    return model


def assert_alike(found, expected, atol):
    assert type(found) is type(expected)
    if isinstance(found, list):
        for each in zip(found, expected, strict=True):
            assert_alike(*each, atol)
        return
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    if found.dtype.kind == "f":
        assert_allclose(found, expected, rtol=0, atol=atol)
    else:
        assert_array_equal(dense(found), dense(expected))


@quick
@given(setups(CLASSIFIERS), st.integers(0, 99), st.integers(2, 4), st.booleans())
def test_one_vs_rest_of_classes(setup, seed, n_classes, as_strings):
    estimator, container, weights = setup
    y = classes(seed, n_classes)
    y = np.array(list("dcba"))[y] if as_strings else y
    assert_same(OneVsRestClassifier(estimator), y, container, weights)


@quick
@given(
    setups(CLASSIFIERS),
    st.integers(0, 99),
    st.sampled_from([np.asarray, sp.csr_matrix, sp.csc_array]),
    st.dictionaries(st.integers(0, 3), st.integers(0, 1), max_size=2),
)
def test_one_vs_rest_of_labels(setup, seed, y_container, constants):
    estimator, container, weights = setup
    y = (values(seed, 4) > 0.3).astype(int)
    for column, value in constants.items():
        y[:, column] = value
    assert_same(OneVsRestClassifier(estimator), y_container(y), container, weights)


@pytest.mark.parametrize("y", [classes(0, 2), classes(0, 3), values(0, 3) > 0, np.ones(len(X))])
def test_one_vs_rest_of_regressors(y):
    assert_same(OneVsRestClassifier(SVR(**TOL)), y)


@quick
@given(setups(REGRESSORS), st.integers(0, 99), st.integers(1, 4))
def test_many_targets(setup, seed, n_targets):
    estimator, container, weights = setup
    assert_same(MultiOutputRegressor(estimator), values(seed, n_targets), container, weights)


@quick
@given(setups(CLASSIFIERS), st.lists(st.integers(2, 4), min_size=1, max_size=3), st.booleans())
def test_many_targets_of_classes(setup, counts, as_strings):
    estimator, container, weights = setup
    Y = np.column_stack([classes(*each) for each in enumerate(counts)])
    Y = np.array(["a", "bb", "c", "d"])[Y] if as_strings else Y
    model = assert_same(MultiOutputClassifier(estimator), Y, container, weights)
    assert list(map(len, model.classes_)) == counts


SPLITTERS = [
    3,
    model_selection.KFold(4, shuffle=True, random_state=0),
    model_selection.PredefinedSplit(np.arange(len(X)) % 2),
]


@settings(quick, max_examples=18)
@given(
    setups(CLASSIFIERS),
    st.integers(0, 99),
    st.integers(2, 4),
    st.sampled_from(METHODS),
    st.sampled_from(SPLITTERS),
    st.sampled_from([True, False, "auto"]),
)
def test_calibration(setup, seed, n_classes, method, cv, ensemble):
    estimator, container, weights = setup
    model = CalibratedClassifierCV(estimator, method=method, cv=cv, ensemble=ensemble)
    assert_same(model, classes(seed, n_classes), container, weights, atol=1e-3)


@pytest.mark.parametrize("ensemble", [True, False])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_calibration_on_folds_that_lack_a_class(method, ensemble):
    y = classes(0, 4)
    folds = np.where(y == 1, 0, np.arange(len(y)) % 3)
    cv = list(model_selection.PredefinedSplit(folds).split())
    model = CalibratedClassifierCV(SVC(**TOL), method=method, cv=cv, ensemble=ensemble)
    assert_same(model, y, atol=1e-3)


def test_a_sigmoid_may_fall():
    """Held-out scores favour the wrong class here."""
    y = (X[:, 0] > 0) ^ (np.arange(len(X)) < 40)
    model = assert_same(CalibratedClassifierCV(SVC(**TOL), cv=model_selection.KFold(2)), y)
    assert all(pair.calibrators[0].a_ > 0 for pair in model.calibrated_classifiers_)


def test_groups_are_routed_to_the_splitter():
    model = CalibratedClassifierCV(SVC(**TOL), cv=model_selection.GroupKFold(3))
    assert_same(model, classes(0, 3), groups=np.arange(len(X)) % 7)


@pytest.mark.parametrize("method", METHODS)
def test_a_frozen_estimator(method):
    y = classes(0, 3)
    frozen = FrozenEstimator(SVC().fit(X[::2], y[::2]))
    model = assert_same(CalibratedClassifierCV(frozen, method=method), y)
    assert model.calibrated_classifiers_[0].estimator.estimator is frozen.estimator


@pytest.mark.skipif("temperature" not in METHODS, reason="scikit-learn has it from 1.8")
def test_temperature_takes_any_labels():
    y = classes(0, 3)
    model = CalibratedClassifierCV(SVC(), method="temperature")
    expected = clone(model).fit(X, y).predict_proba(ROWS)
    assert_allclose(model.fit(X, 5 * y - 1).predict_proba(ROWS), expected)


def test_the_default_estimator_is_ours():
    model = CalibratedClassifierCV().fit(X, classes(0, 3))
    assert type(model.calibrated_classifiers_[0].estimator) is LinearSVC


def models(classifier, regressor):
    """One of each class, and a y for it."""
    return [
        (OneVsRestClassifier(classifier), classes(0, 3)),
        (MultiOutputRegressor(regressor), values(0, 2)),
        (MultiOutputClassifier(classifier), values(0, 2) > 0),
        (CalibratedClassifierCV(classifier), classes(0, 3)),
    ]


@pytest.mark.parametrize(("model", "y"), models(LogisticRegression(), Ridge()))
def test_around_other_estimators_they_are_scikit_learns(model, y):
    assert_same(model, y, atol=0)


@pytest.mark.parametrize(
    ("model", "y"), models(svmfast.NystroemSVC(random_state=0), svmfast.KernelRidge(kernel="rbf"))
)
def test_around_our_other_families(model, y):
    assert_same(model, y, atol=1e-2)


def cubic(A, B):
    return (A @ B.T / 4 + 1) ** 3


@pytest.mark.parametrize("kernel", ["precomputed", cubic])
@pytest.mark.parametrize("place", range(4))
def test_given_kernels(kernel, place):
    model, y = models(SVC(kernel=kernel, **TOL), SVR(kernel=kernel, **TOL))[place]
    if kernel is cubic:
        assert_same(model, y)
    elif place < 3:
        assert_same(model, y, lambda rows: cubic(rows, X))
    else:
        assert_same(model.set_params(ensemble=False), y, lambda rows: cubic(rows, X))


@pytest.mark.parametrize(("model", "y"), models(SVC(), SVR()))
def test_a_failed_fit_leaves_the_earlier_one(model, y):
    expected = model.fit(X, y).predict(ROWS)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(np.full((len(X), 2), np.nan), y)
    assert_array_equal(model.predict(ROWS), expected)
    with pytest.raises(ValueError, match="features"):
        model.predict(ROWS[:, :3])
    with pytest.raises(ValueError, match="inconsistent"):
        model.fit(X[:-1], y)


class OnlyConvertible:
    """It has no shape and no length."""

    def __init__(self, array):
        self._array = array

    def __array__(self, dtype=None, copy=None):
        return self._array


@pytest.mark.parametrize(("model", "y"), models(SVC(gamma=0.2), SVR()))
def test_lists_and_other_array_likes(model, y):
    expected = model.fit(X, y).predict(ROWS)
    for container in np.ndarray.tolist, OnlyConvertible:
        assert_array_equal(model.fit(container(X), container(y)).predict(container(ROWS)), expected)
    with pytest.raises(ValueError, match="None"):
        model.fit(X, None)


@pytest.mark.parametrize(("model", "y"), models(SVC(max_iter=1), SVR(max_iter=1)))
def test_one_warning_for_all_the_members(model, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert [each.category for each in caught] == [sklearn.exceptions.ConvergenceWarning]


@pytest.mark.parametrize("svm", [SVC(**TOL), LinearSVC(**LINEAR_TOL)], ids=str)
def test_the_last_fit_does_not_scale_the_X_that_the_folds_read(svm):
    def calibrated(copy):
        pipeline = make_pipeline(StandardScaler(copy=copy), svm)
        return CalibratedClassifierCV(pipeline, ensemble=False)

    given = X.copy()
    y = X[:, 0] > 0
    model = calibrated(copy=False).fit(given, y)
    assert_array_equal(given, X)
    expected = calibrated(copy=True).fit(X, y).predict_proba(ROWS)
    assert_allclose(model.predict_proba(ROWS.copy()), expected)
