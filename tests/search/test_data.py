"""What must not change a search: the unit of y, rows of weight 0, and the container of X."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.metrics import get_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit, ShuffleSplit

from svmfast import SVCCV, SVR, SVRCV

pytestmark = pytest.mark.filterwarnings("ignore:The best point", "ignore:The scorer.*not support")

X, T = make_friedman1(120, 5, noise=0.5, random_state=0)
Y = np.digitize(T, [12, 17])
# The first third is dropped whole, so a fold that is cut from all rows has no weight.
KEPT = (np.arange(120) >= 40) & (np.arange(120) % 7 > 0)
WEIGHTS = KEPT * np.random.default_rng(0).uniform(0.5, 2, 120)
JUNK = 9876.5
SPOILT_X = np.where(KEPT[:, None], X, JUNK)
SPOILT_T = np.where(KEPT, T, JUNK)
SPOILT_Y = np.where(KEPT, Y, 0)


def assert_same_search(ours, expected, samples=X):
    assert ours.n_splits_ == expected.n_splits_
    for key, values in expected.cv_results_.items():
        if key.startswith(("param_", "split")):
            assert ours.cv_results_[key].tolist() == pytest.approx(values.tolist(), abs=1e-5)
    assert ours.best_index_ == expected.best_index_
    assert_allclose(ours.predict(samples), expected.predict(samples), atol=1e-5)


@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1e-6, 1), (1e6, 0), (1e6, -1e12)])
def test_the_unit_of_y_changes_no_score(unit, offset):
    plain = SVRCV(cv=2).fit(X, T / T.std())
    scaled = SVRCV(cv=2).fit(X, T / T.std() * unit + offset)
    scores = [each.cv_results_["mean_test_score"] for each in (scaled, plain)]
    assert_allclose(*scores, atol=0.01)
    assert_allclose((scaled.predict(X) - offset) / unit, plain.predict(X), atol=0.02)


@pytest.mark.parametrize(("spread", "unit"), [(0.01, 1), (500, 1), (1e-6, 1e-6), (1e6, 1e6)])
def test_a_count_of_Cs_follows_y_only_at_an_unusual_spread(spread, unit):
    search = SVRCV(Cs=5, gammas=["scale"], cv=2).fit(X, T / T.std() * spread)
    Cs = np.unique(search.cv_results_["param_C"].tolist())
    assert_allclose(Cs, unit * np.logspace(-4, 4, 5))
    assert search.best_score_ > 0.7


@pytest.mark.parametrize(
    ("search", "targets"),
    [
        (SVRCV(cv=2), SPOILT_T),
        (SVRCV(Cs=[9], kernel="laplacian", cv=ShuffleSplit(2, random_state=0)), SPOILT_T),
        (SVRCV(Cs=[9], cv=2, scoring="neg_max_error", return_train_score=True), SPOILT_T),
        (SVCCV(cv=3, class_weight="balanced"), SPOILT_Y),
        (SVCCV(Cs=[9], cv=2, gammas=["scale"], scoring=lambda model, X, y: -X.max()), SPOILT_Y),
    ],
)
@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_search_is_that_of_the_rows_with_weight(search, targets, container):
    search = clone(search)
    expected = clone(search).fit(container(X[KEPT]), targets[KEPT], WEIGHTS[KEPT])
    assert_same_search(search.fit(container(SPOILT_X), targets, WEIGHTS), expected)


def test_groups_lose_their_rows_too():
    groups = np.arange(120) // 10
    search = SVRCV(Cs=[9], gammas=[1], cv=GroupKFold(3), tol=1e-8)
    expected = clone(search).fit(X[KEPT], T[KEPT], WEIGHTS[KEPT], groups=groups[KEPT])
    assert_same_search(search.fit(SPOILT_X, SPOILT_T, WEIGHTS, groups=list(groups)), expected)


@pytest.mark.parametrize("stored", [lambda cv: cv, lambda cv: list(cv.split())])
def test_stored_splits_keep_their_row_numbers(stored):
    folds = np.arange(120) // 40
    search = SVRCV(Cs=[9], gammas=[1], tol=1e-8, scoring="neg_max_error")
    expected = clone(search).set_params(cv=PredefinedSplit(folds[KEPT]))
    expected.fit(X[KEPT], T[KEPT], WEIGHTS[KEPT])
    search.set_params(cv=stored(PredefinedSplit(folds))).fit(SPOILT_X, SPOILT_T, WEIGHTS)
    assert search.n_splits_ == 2
    assert_same_search(search, expected)
    with pytest.raises(ValueError, match="all have weight 0"):
        search.set_params(cv=[(KEPT, ~KEPT)]).fit(X, T, WEIGHTS)


def test_a_precomputed_kernel_keeps_its_columns():
    search = SVRCV(Cs=[9], gammas=[1], cv=2, tol=1e-8).fit(X, T, WEIGHTS)
    precomputed = clone(search).set_params(kernel="precomputed")
    precomputed.fit(rbf_kernel(X, gamma=1), SPOILT_T, WEIGHTS)
    assert precomputed.best_score_ == pytest.approx(search.best_score_)
    assert_allclose(precomputed.predict(rbf_kernel(X, gamma=1)), search.predict(X), atol=1e-5)


def test_routed_weights_drop_rows_unless_a_scorer_gives_them_its_own():
    with sklearn.config_context(enable_metadata_routing=True):
        search = SVRCV(Cs=[9], cv=KFold(2), tol=1e-8).set_fit_request(sample_weight="a")
        search.set_score_request(sample_weight=False)
        expected = clone(search).fit(X[KEPT], T[KEPT], a=WEIGHTS[KEPT])
        assert_same_search(search.fit(SPOILT_X, SPOILT_T, a=WEIGHTS), expected)

        scorer = get_scorer("r2").set_score_request(sample_weight="b")
        search.set_params(cv=[(KEPT, ~KEPT)], scoring=scorer, gammas=[1], epsilons=[1])
        search.fit(X, T, a=WEIGHTS, b=np.ones(120))
    model = SVR(C=9, gamma=1, epsilon=1, tol=1e-8).fit(X, T, WEIGHTS)
    assert search.best_score_ == pytest.approx(model.score(X[~KEPT], T[~KEPT]))


@pytest.mark.parametrize("kernel", ["rbf", rbf_kernel])
def test_a_search_owns_its_arrays_and_stores_no_dropped_row(kernel):
    arrays = SPOILT_X.copy(), SPOILT_T.copy(), WEIGHTS.copy()
    search = SVRCV(Cs=[9], cv=2, kernel=kernel).fit(*arrays)
    stored = pickle.dumps(search)
    assert np.float64(JUNK).tobytes() not in stored
    expected = pickle.loads(stored).predict(X)
    for array in arrays:
        array[:] = 1
    assert_array_equal(search.predict(X), expected)


@pytest.mark.parametrize("form", ["sparse frame", "Dask frame", "Dask array"])
@pytest.mark.parametrize(("search", "targets"), [(SVCCV, Y.astype(str)), (SVRCV, T)])
def test_other_containers_give_the_same_search(form, search, targets):
    frame = pd.DataFrame(X * (X > 0.3), columns=list("abcde"))
    columns = [pd.Series(each) for each in (targets, WEIGHTS, np.arange(120) % 4)]
    search = search(Cs=[9], cv=GroupKFold(2), tol=1e-8)
    expected = clone(search).fit(frame, *columns[:2], groups=columns[2])
    score = expected.score(frame, *columns[:2])
    if form == "sparse frame":
        samples = frame.astype(pd.SparseDtype(float, 0))
    elif form == "Dask frame":
        dd = pytest.importorskip("dask.dataframe")
        samples, *columns = (dd.from_pandas(each, npartitions=3) for each in (frame, *columns))
    else:
        da = pytest.importorskip("dask.array")
        samples, *columns = (da.from_array(each.to_numpy(), 50) for each in (frame, *columns))
    search.fit(samples, *columns[:2], groups=columns[2])
    assert search.best_score_ == pytest.approx(expected.best_score_)
    assert search.score(samples, *columns[:2]) == pytest.approx(score)
    assert hasattr(search, "feature_names_in_") == form.endswith("frame")
