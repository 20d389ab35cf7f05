"""A warm fit after rows were added, removed, shuffled or relabelled."""

import copy
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone
from support import (
    AWKWARD,
    ESTIMATORS,
    assert_optimal,
    assert_same_bits,
    awkward_rows,
    recipe,
    target_for,
)

from svmfast import SVC, SVR
from svmfast._data._digests import digests_of, first_equals
from svmfast._dual._warm_start import _match

X, t = recipe(2100)
N, FEW = 2000, 20
ORDER = np.random.default_rng(0).permutation(N)
CHANGES = {
    "added": (np.r_[N : N + FEW, ORDER], t),
    "removed": (ORDER[FEW:], t),
    "relabelled": (np.arange(N), np.r_[-t[:FEW], t[FEW:]]),
}


def entries(model):
    return model._counts["entries"]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("large", [False, True])
def test_a_refit_takes_less_and_is_as_optimal(estimator, large, request):
    if large:
        request.getfixturevalue("all_large")
    first = estimator(warm_start=True).fit(X[:N], target_for(estimator(), t[:N]))
    assert hasattr(first, "_memory") == large
    for rows, target in CHANGES.values():
        y = target_for(first, target[rows])
        warm, cold = pickle.loads(pickle.dumps(first)).fit(X[rows], y), clone(first).fit(X[rows], y)
        assert_optimal(warm, X[rows], y)
        assert np.sum(warm.n_iter_) < np.sum(cold.n_iter_)


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("large", [False, True])
def test_shuffled_rows_in_another_container_need_no_step(estimator, large, request):
    if large:
        request.getfixturevalue("all_large")
    rows, model = np.r_[:1000, :300], estimator(warm_start=True, gamma=0.3, tol=1e-4)
    model.fit(X[rows], target_for(model, t[rows], 3)).set_params(tol=1e-3)
    rows = np.random.default_rng(0).permutation(rows)
    assert np.sum(model.fit(sp.csr_array(X[rows]), target_for(model, t[rows], 3)).n_iter_) == 0


def test_a_large_refit_does_not_pass_over_all_support_vectors():
    X, t = recipe(16_160)
    model = SVC(warm_start=True).fit(X[160:], t[160:] > 0)
    other = copy.deepcopy(model).set_params(n_threads=1).fit(X, t > 0)
    assert entries(model.fit(X, t > 0)) < 0.25 * len(X) * len(model.support_)
    assert_same_bits(model, other)
    assert not hasattr(model.set_params(warm_start=False).fit(X[:99], t[:99] > 0), "_memory")


@pytest.mark.filterwarnings("ignore:At nu=.* the classes overlap")  # which such noisy labels have
@settings(
    max_examples=12,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(AWKWARD), st.sampled_from(ESTIMATORS), st.integers(0, 1000))
def test_traces_stay_within_their_errors_from_fit_to_fit(all_large, shape, estimator, seed):
    X, random = awkward_rows(shape, 1500, 2, seed), np.random.default_rng(seed)
    model, t = estimator(warm_start=True), np.sin(X[:, 0]) + random.normal(size=len(X))
    for gamma in 1, 1, 1.0005, 0.99:
        rows = random.permutation(len(X))[: random.integers(1400, 1500)]
        t[rows[:10]] *= -1
        y, weights = target_for(model, t[rows]), np.where(rows % 100 == seed % 7, 0.5, 1)
        assert_optimal(model.set_params(gamma=gamma).fit(X[rows], y, weights), X[rows], y, weights)
        for _, (own, coef, sums, errors) in getattr(model, "_memory", {}).get("traces", []):
            A = X[rows][own]
            truth = np.exp(-gamma * cdist(A, A[coef != 0], "sqeuclidean")) @ coef[coef != 0]
            assert (np.abs(sums - truth) <= errors + 1e-12).all()


@pytest.mark.parametrize(
    "change",
    [
        {"kernel": "poly"},
        {"gamma": 2.0},
        {"C": 3, "epsilon": 0.5},
        {"shrinking": False},
        {"kernel": "linear"},
    ],
)
def test_other_parameters_and_rows_at_once(change, all_large):
    model = SVR(warm_start=True, coef0=1).fit(X[:1000], t[:1000]).set_params(**change)
    for rows in slice(10, 1020), slice(20, 1030):
        assert_optimal(model.fit(X[rows], t[rows]), X[rows], t[rows])


def test_an_edited_model_cannot_mislead_the_certificate(all_large):
    model = SVR(warm_start=True, gamma=0.3).fit(X[:1000], t[:1000])
    model.dual_coef_ = model.dual_coef_ / 2
    model.support_vectors_ = np.r_[model.support_vectors_[:10] + 1, model.support_vectors_[10:]]
    for rows in slice(1000), slice(30, 1000):
        assert_optimal(copy.deepcopy(model).fit(X[rows], t[rows]), X[rows], t[rows])


def test_digests_tell_rows_apart_by_their_numbers_alone():
    rows = np.array([[0, 1, 2], [-0.0, 1, 2], [1, 0, 2], [0, 2, 1], [0, 1, np.nextafter(2, 3)]])
    rows = np.r_[rows, np.zeros((2, 3))]
    digests = digests_of(rows)
    np.testing.assert_array_equal(digests, digests_of(sp.csr_array(rows)))
    assert first_equals(digests).tolist() == [0, 0, 2, 3, 4, 5, 5]
    assert first_equals(np.array([[1, 2], [1, 3], [1, 2]], np.uint64)).tolist() == [0, 1, 0]


def test_each_copy_gets_a_place_of_its_own():
    keys, sought = np.array([7, 5, 7, 9, 7]), np.array([7, 7, 8, 7, 7, 5])
    assert _match(keys, sought, np.array([1, 2, 3, 4, 3, 0])).tolist() == [0, 2, -1, 4, -1, 1]


def test_labels_that_make_another_problem_are_solved_as_if_cold(all_large):
    y = X[:, 0] > 0
    model = SVC(warm_start=True, C=0.3).fit(X, y)
    y[:300] ^= True
    cold = clone(model).fit(X, y)
    assert_optimal(model.fit(X, y), X, y)
    assert model.n_iter_ == cold.n_iter_
