"""A search warns of a constant winner or of the grid's edge, and its advice works."""

import warnings

import numpy as np
import pytest
from sklearn.datasets import make_blobs, make_friedman1
from sklearn.metrics import balanced_accuracy_score
from sklearn.metrics.pairwise import linear_kernel

from svmfast import SVCCV, SVRCV

X_REG, T = make_friedman1(300, 5, noise=0.5, random_state=0)
RARE = (np.arange(900) % 16 == 0).astype(int)
X_RARE = np.random.default_rng(0).normal(size=(900, 6)) + 0.4 * RARE[:, None]


def messages(search, *data):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        search.fit(*data)
    assert all(each.filename == __file__ for each in caught)
    return [str(each.message) for each in caught]


@pytest.mark.parametrize("refit", [True, False])
def test_imbalance_is_named_in_place_of_the_edge(refit):
    (message,) = messages(SVCCV(Cs=[0.1, 1], cv=2, refit=refit), X_RARE[:450], RARE[:450])
    for words in "constant", "imbalance", 'class_weight="balanced"', "balanced_accuracy", "roc_auc":
        assert words in message


def test_a_callable_kernel_is_judged_too():
    search = SVCCV(Cs=[0.01], kernel=linear_kernel, cv=2, scoring="roc_auc")
    (message,) = messages(search, X_RARE[:300], RARE[:300])
    assert "imbalance" in message
    assert not search.predict(X_RARE[300:310]).any()


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "roc_auc"])
def test_the_advice_on_imbalance_works(scoring):
    search = SVCCV(Cs=[0.1, 1], cv=2, class_weight="balanced", scoring=scoring)
    assert "constant" not in str(messages(search, X_RARE[:450], RARE[:450]))
    assert balanced_accuracy_score(RARE[450:], search.predict(X_RARE[450:])) > 0.6


def test_advice_that_was_taken_is_not_repeated():
    search = SVCCV(Cs=[0.01], gammas=[0.1], cv=2, scoring="roc_auc")
    (message,) = messages(search, X_RARE, RARE)
    assert "class_weight" in message
    assert "scoring" not in message


def test_a_winner_that_only_memorises_is_constant():
    search = SVCCV(Cs=[10], gammas=[100], cv=2, class_weight="balanced")
    (message,) = messages(search, X_RARE, RARE)
    assert search.score(X_RARE, RARE) == 1
    assert "scoring" in message
    assert "class_weight" not in message


def test_balanced_classes_get_other_advice():
    labels = np.arange(900) % 2
    (message,) = messages(SVCCV(Cs=[1], kernel="linear", cv=2), 0 * X_RARE, labels)
    assert "say little" in message
    assert "imbalance" not in message
    assert "gamma" not in message


@pytest.mark.parametrize(("unit", "cause"), [(1e-4, "epsilon=0.1 is too large"), (1e6, "C=1 is")])
def test_a_constant_regression_warns_once_and_the_default_grid_mends_it(unit, cause):
    """The winner has the parameters at which a plain SVR gives a warning of its own."""
    search = SVRCV(Cs=[1.0], epsilons=[0.1], gammas=["scale"], cv=2)
    (message,) = messages(search, X_REG, T * unit)
    assert "The best model is no better than a constant" in message
    assert cause in message
    assert "constant" not in str(
        messages(search.set_params(Cs=None, epsilons=None), X_REG, T * unit)
    )
    assert search.best_score_ > 0.8


def test_good_models_are_not_taken_for_constants():
    search = SVRCV(Cs=[10], epsilons=[0.1], gammas=["scale"], cv=3)
    order = np.argsort(T)  # every fold then has a negative score
    assert messages(search, X_REG[order], T[order]) == []
    outliers = np.where(np.arange(300) % 50, T, 1e6)
    assert "constant" not in str(messages(search, X_REG, np.where(T < 25, T, 300)))
    assert messages(search, X_REG, outliers, outliers < 1e6) == []
    assert messages(search, X_REG, np.full(300, 0.1)) == []


@pytest.mark.parametrize("kernel", ["linear", "cosine", "tanimoto", linear_kernel, "precomputed"])
def test_a_kernel_without_gamma_has_no_edge_of_gamma(kernel):
    samples = X_REG @ X_REG.T if kernel == "precomputed" else X_REG
    search = SVCCV(kernel=kernel, Cs=[10], gammas=[0.1, 1, 10], cv=2)
    assert messages(search, samples, T > 14) == []


def test_a_larger_C_is_advised_only_if_it_would_change_the_model():
    X, y = make_blobs(60, centers=[[0, 0], [9, 9], [0, 9]], random_state=0)
    search = SVCCV(gammas=[0.1], cv=2, scoring=lambda model, *_: model.C)
    assert messages(search.set_params(Cs=[1, 1000]), X, y) == []
    (message,) = messages(search.set_params(Cs=[0.1, 0.2]), X, y)
    assert "C=0.2 is the largest" in message
