"""A default LinearSVC or LinearSVR that is no better than a constant on its own rows warns."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning
from support import recipe

from svmfast import LinearSVC, LinearSVR

pytestmark = pytest.mark.filterwarnings("error")

X, t = recipe()
y = t > np.quantile(t, 0.6)
y3 = np.digitize(t, np.quantile(t, [0.5, 0.8]))
SQUARED = "squared_epsilon_insensitive"


@pytest.mark.parametrize("container", [np.asarray, np.float32, sp.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (LinearSVC(), y),
        (LinearSVC(penalty="l1"), y3),
        (LinearSVC(class_weight={0: 2}), y),
        (LinearSVR(), t),
        (LinearSVR(loss=SQUARED), t),
    ],
)
def test_tiny_features_warn_once(model, target, container):
    with pytest.warns(UserWarning, match="no better than a constant.*too small for C=1") as seen:
        model.fit(container(1e-5 * X), target)
    assert [each.filename for each in seen] == [__file__]
    assert model.fit(container(X), target).score(container(X), target) > 0.5


def test_large_targets_warn():
    with pytest.warns(UserWarning, match="C=1 is too small for targets"):
        LinearSVR().fit(X, 1e6 * t)


def test_a_chosen_parameter_needs_no_hint():
    LinearSVC(C=2).fit(1e-5 * X, y)
    LinearSVR(epsilon=0.1).fit(1e-5 * X, t)


def test_no_second_warning():
    with pytest.warns(ConvergenceWarning) as seen:
        LinearSVC(max_iter=0).fit(1e-5 * X, y)
    assert len(seen) == 1
    with pytest.warns(UserWarning, match="penalises its intercept") as seen:
        LinearSVR(intercept_scaling=1).fit(1e-5 * X, t + 750)
    assert len(seen) == 1


def test_a_fit_on_workers_is_not_checked():
    array = pytest.importorskip("dask.array")
    assert not LinearSVC().fit(array.from_array(1e-5 * X, 100), y).predict(1e-5 * X).any()


@pytest.mark.parametrize(
    ("model", "target"),
    [(LinearSVC(), X[:, 0] > 0), (LinearSVR(), X[:, 0]), (LinearSVR(loss=SQUARED), X[:, 0])],
)
def test_a_low_objective_spares_the_prediction(monkeypatch, model, target):
    monkeypatch.delattr("svmfast._model._useless.is_useless")
    assert model.fit(X, target).score(X, target) > 0.95


def test_one_outlier_does_not_make_a_good_model_useless():
    assert LinearSVR().fit(X, np.r_[1e12, t[1:]]).score(X, t) > 0.5
