"""`explain`, beside shap's PermutationExplainer on scikit-learn's model."""

from functools import partial
from typing import Any

import clock
import numpy as np
import recipes
import sklearn.svm
from job import Figures, Job, Trial
from shapley_judge import brute_force

BACKGROUND_ROWS = 100
ROWS = 10
JUDGED_COLUMNS = 12


def output_of(model: Any) -> Any:
    return getattr(model, "decision_function", model.predict)


def measure(trial: Trial) -> Figures:
    """The times are for each row. A first call, in which shap compiles, does not count."""
    X, y, X_test, _ = trial.data
    background = X[:BACKGROUND_ROWS]
    if trial.side == "shap":
        import shap

        model = getattr(sklearn.svm, trial.job.estimator)(**trial.job.params).fit(X, y)
        explainer = shap.PermutationExplainer(output_of(model), background, seed=0)
        explainer(X_test[:1], max_evals=2 * X.shape[1] + 1)
        return {"seconds": {"explain": clock.seconds(partial(explainer, X_test[:2])) / 2}}
    from svmfast import explain

    model = trial.model().fit(X, y)
    call = partial(explain, model, X_test[:ROWS], background, n_threads=model.n_threads)
    figures = {"seconds": {"explain": clock.best_time(call) / ROWS}, "vectors": len(model.support_)}
    if not trial.is_judged:
        return figures
    # Every subset can be tried where the background differs from the row in only a few columns.
    x = X_test[:1]
    near = np.where(np.arange(X.shape[1]) < JUDGED_COLUMNS, background[:3], x)
    error = explain(model, x, near).values - brute_force(output_of(model), x, near)
    whole = call()
    miss = whole.values.sum(axis=1) + whole.base_values - output_of(model)(X_test[:ROWS])
    return figures | {"gap": max(np.abs(error).max(), np.abs(miss).max()), "tol": 1e-6}


def job(recipe: recipes.Recipe, n_rows: int, estimator: str = "SVC", **params: Any) -> Job:
    return Job(recipe, n_rows, estimator, params, measure, ("shap", "one-thread"))


def cancer(folder: recipes.Folder, n_rows: int) -> recipes.Data:
    return recipes.standardised(recipes.cancer(folder, n_rows))


def clusters(n_columns: int) -> recipes.Recipe:
    return partial(recipes.clusters, n_columns=n_columns)


JOBS = {
    "cancer-30": job(cancer, 400),
    "clusters-30": job(clusters(30), 1000),
    "clusters-60": job(clusters(60), 1000),
    "narrow-45": job(clusters(45), 500, C=100, gamma=0.1),
    "poly-45": job(clusters(45), 500, kernel="poly", coef0=1),
    "regression-45": job(clusters(45), 500, "SVR"),
}
