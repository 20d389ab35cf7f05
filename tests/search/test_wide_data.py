"""A search on wide data computes its dot products once."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV
from support import recipe, target_for

from svmfast import SVC, SVCCV, SVR, SVRCV
from svmfast._kernel import _stored_sums

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian"])
@pytest.mark.parametrize(
    ("search", "model", "scoring"),
    [(SVCCV, SVC, "roc_auc"), (SVCCV, SVC, "accuracy"), (SVRCV, SVR, "r2")],
)
def test_scores_are_those_of_a_plain_search(monkeypatch, search, model, scoring, kernel):
    calls = []
    all_sums = _stored_sums.all_sums
    monkeypatch.setattr(_stored_sums, "all_sums", lambda *a: calls.append(1) or all_sums(*a))
    X, t = recipe(70, 500)
    X[:, :3] *= 10
    X = pd.DataFrame(X)
    y = target_for(model(), t, 3 if scoring == "accuracy" else 2)
    grid = {"C": [0.01, 1, 10], "gamma": [1e-4, 1e-3]}
    axes = {"Cs": grid["C"], "gammas": grid["gamma"]}
    if not is_classifier(model()):
        axes["epsilons"] = [0.1]
    options = {"scoring": scoring, "return_train_score": True}
    ours = search(**axes, kernel=kernel, tol=1e-8, **options).fit(X, y)
    plain = GridSearchCV(model(kernel=kernel, tol=1e-8), grid, **options).fit(X, y)
    assert len(calls) == 1
    for name in "mean_test_score", "mean_train_score":
        np.testing.assert_allclose(ours.cv_results_[name], plain.cv_results_[name], atol=1e-6)
