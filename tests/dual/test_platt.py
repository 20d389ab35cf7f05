"""The sigmoids against a general minimiser, on held-out values from separate fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from support import recipe

from svmfast import SVC, NuSVC
from svmfast._dual._probability import draw_folds
from svmfast._dual._problems import Problems


@pytest.mark.parametrize("cls", [SVC, NuSVC])
@pytest.mark.parametrize(("n_rows", "repeated"), [(150, False), (900, False), (900, True)])
def test_the_sigmoid_is_platts(cls, n_rows, repeated):
    X, t = recipe(n_rows)
    X, y = np.round(X) if repeated else X, (t > 0).astype(int)
    params = {"gamma": 0.3, "tol": 1e-7} | ({"nu": 0.7} if cls is NuSVC else {})
    model = cls(probability=True, random_state=0, **params).fit(X, y)

    rows = np.argsort(y, kind="stable")
    problems = Problems(rows, np.cumsum([0, *np.bincount(y)]), True, [])
    values = np.empty(n_rows)
    for fold in draw_folds(problems, np.random.RandomState(0)):
        held_out = rows[fold.variables]
        rest = np.setdiff1d(range(n_rows), held_out)
        values[held_out] = -cls(**params).fit(X[rest], y[rest]).decision_function(X[held_out])
    n_first, n_second = np.bincount(y)
    against = np.where(y == 0, 1 / (n_first + 2), 1 - 1 / (n_second + 2))

    def loss(sigmoid):
        logit = sigmoid[0] * values + sigmoid[1]
        return (np.logaddexp(0, logit) - against * logit).sum()

    assert_allclose([model.probA_[0], model.probB_[0]], minimize(loss, [0, 0]).x, atol=1e-3)


@pytest.mark.parametrize(("per_class", "n_classes", "C"), [(21, 2, 1e-3), (1, 2, 1), (1, 4, 1)])
def test_probabilities_never_favour_the_wrong_class(per_class, n_classes, C):
    y = np.repeat(np.arange(n_classes), per_class)
    X = 3 * np.eye(n_classes)[y] + 0.3 * np.random.default_rng(0).normal(size=(len(y), n_classes))
    with pytest.warns(UserWarning, match="probabilities there are only the classes' shares"):
        model = SVC(C=C, probability=True, random_state=0).fit(X, y)
    assert model.score(X, y) == 1
    assert_allclose(model.predict_proba(X), 1 / n_classes)


@pytest.mark.parametrize("cls", [SVC, NuSVC])
def test_folds_side_by_side_change_no_bit(cls):
    X, t = recipe(900)
    one, six = (cls(probability=True, random_state=0, n_threads=n).fit(X, t > 0) for n in (1, 6))
    assert (one.probA_, one.probB_) == (six.probA_, six.probB_)
    assert one._counts["entries"] == six._counts["entries"]


def test_many_threads_leave_each_pair_its_cache():
    X, t = recipe(4000, 150)
    y = np.argsort(np.argsort(t)) // 1000
    one, many = (SVC(C=100, cache_size=64, n_threads=n).fit(X, y) for n in (1, 8))
    assert one._counts["cache_hits"] > 0
    assert many._counts["entries"] < 1.1 * one._counts["entries"]
