"""Metadata routing, against GridSearchCV around an estimator with the search's requests."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.fixes import parse_version

from svmfast import SVCCV, SVR, SVRCV

pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")

X, y = make_friedman1(90, 5, noise=0.5, random_state=0)
random = np.random.default_rng(0)
W, V = random.uniform(0.1, 3, (2, len(y)))
GROUPS, OTHERS = random.integers(0, 9, (2, len(y)))
GRID = {"Cs": [1, 10], "gammas": [1], "epsilons": [0.1], "tol": 1e-8, "n_jobs": 1}


@pytest.fixture(autouse=True)
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


def mae(weights):
    return get_scorer("neg_mean_absolute_error").set_score_request(sample_weight=weights)


def worst_group(y_true, y_pred, groups, power):
    return -np.bincount(groups, np.abs(y_true - y_pred) ** power).max()


def by_group():
    return make_scorer(worst_group).set_score_request(groups=True, power=True)


# The requests for the weights of fit and of score, the search's parameters, and the metadata.
CASES = {
    "groups": lambda: (None, None, {"cv": GroupKFold(2)}, {"groups": GROUPS}),
    "their alias": lambda: (
        *(None, None, {"cv": GroupKFold(2).set_split_request(groups="inner")}),
        {"inner": OTHERS},
    ),
    "both weighted": lambda: (True, True, {}, {"sample_weight": W}),
    "fits weighted": lambda: (True, False, {}, {"sample_weight": W}),
    "scores weighted": lambda: (False, True, {}, {"sample_weight": W}),
    "two weights": lambda: ("a", "b", {}, {"a": W, "b": V}),
    "scorer declines": lambda: (True, None, {"scoring": mae(False)}, {"sample_weight": W}),
    "scorer alone": lambda: (False, None, {"scoring": mae(True)}, {"sample_weight": W}),
    "scorer's own": lambda: ("a", None, {"scoring": mae(True)}, {"a": W, "sample_weight": V}),
    "two scorers": lambda: (
        *(True, None, {"scoring": {"a": mae(True), "b": mae(False)}, "refit": "a"}),
        {"sample_weight": W},
    ),
    "other metadata": lambda: (None, None, {"scoring": by_group()}, {"groups": GROUPS, "power": 3}),
}


def searches(fit, score, params):
    params = {"cv": 2, "return_train_score": True} | params
    ours = SVRCV(**GRID, **params)
    model = SVR(gamma=1, tol=1e-8)
    for each in ours, model:
        each.set_fit_request(sample_weight=fit)
        if score is not None:
            each.set_score_request(sample_weight=score)
    return ours, GridSearchCV(model, {"C": GRID["Cs"]}, **params)


def assert_same_results(ours, theirs):
    for key in (key for key in theirs.cv_results_ if key.startswith("split")):
        assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-4)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_metadata_goes_where_grid_search_sends_it(case):
    *settings, metadata = CASES[case]()
    ours, theirs = searches(*settings)
    assert_same_results(ours.fit(X, y, **metadata), theirs.fit(X, y, **metadata))


@pytest.mark.parametrize("case", CASES)
def test_metadata_goes_there_through_cross_validate(case):
    """The reference is a loop, since before 1.8 cross_validate gives GridSearchCV.score nothing."""
    if case == "other metadata" and parse_version(sklearn.__version__).release < (1, 8):
        pytest.skip("this cross_validate does not ask a search what its scorer needs")
    *settings, metadata = CASES[case]()
    ours, theirs = searches(*settings)
    ours = pickle.loads(pickle.dumps(ours))
    found = cross_validate(
        ours, X, y, cv=2, params=metadata, return_estimator=True, error_score="raise"
    )
    for fold, (train, test) in enumerate(KFold(2).split(X)):
        theirs.fit(X[train], y[train], **of_rows(metadata, metadata, train))
        wanted = theirs.get_metadata_routing().consumes("score", metadata)
        expected = theirs.score(X[test], y[test], **of_rows(metadata, wanted, test))
        assert_allclose(found["test_score"][fold], expected, atol=1e-4)
        assert_same_results(found["estimator"][fold], theirs)


def of_rows(metadata, names, rows):
    return {
        name: metadata[name][rows] if np.ndim(metadata[name]) else metadata[name] for name in names
    }


def test_weights_that_nobody_requested_are_refused_from_outside():
    for search in searches(None, None, {}):
        with pytest.raises(UnsetMetadataPassedError, match="sample_weight"):
            make_pipeline(search).fit(X, y, sample_weight=W)
        with pytest.raises(UnsetMetadataPassedError, match="sample_weight"):
            make_pipeline(search).fit(X, y).score(X, y, sample_weight=W)


@pytest.mark.parametrize("scoring", [None, "r2"])
def test_its_own_arguments_need_no_request(scoring):
    search = SVRCV(**GRID, cv=GroupKFold(2), scoring=scoring)
    with sklearn.config_context(enable_metadata_routing=False):
        plain = clone(search).fit(X, y, W, groups=GROUPS)
        expected = plain.score(X, y, V)
    assert_same_results(search.fit(X, y, W, groups=GROUPS), plain)
    assert search.score(X, y, V) == expected
    # The search's request for groups replaces its splitter's.
    outer = make_pipeline(clone(search).set_fit_request(sample_weight=True, groups="inner"))
    assert_same_results(outer.fit(X, y, sample_weight=W, inner=GROUPS)[-1], plain)


@pytest.mark.parametrize("enabled", [False, True])
def test_unknown_arguments_are_refused(enabled):
    search = SVCCV(Cs=[1], gammas=[1], cv=2).fit(X, y > 14)
    with sklearn.config_context(enable_metadata_routing=enabled):
        for method in search.fit, search.score:
            with pytest.raises(TypeError, match="sample_weights"):
                method(X, y > 14, sample_weights=W)
