"""The jobs on probabilities, quantiles and compression, and how they are measured."""

from dataclasses import replace
from functools import partial
from typing import Any

import clock
import numpy as np
import recipes as r
import sklearn.svm
from job import Figures, Job, Trial
from measures import judged, n_vectors
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss, r2_score


def probabilities(trial: Trial) -> Figures:
    """The loop is CalibratedClassifierCV around our plain model. Our `gap` is the share of the
    rows whose likeliest class is not their label from a plain fit."""
    X, y, X_test, y_test = trial.data
    plain = trial.model()
    if trial.side == "loop":
        model = CalibratedClassifierCV(plain, ensemble=False)
    else:
        model = trial.model(probability=True)
    seconds = {"fit": clock.best_time(partial(model.fit, X, y))}
    found = model.predict_proba(X_test)
    is_known = np.isin(y_test, model.classes_)
    loss = log_loss(y_test[is_known], found[is_known], labels=model.classes_)
    figures = {"seconds": seconds, "log loss": loss}
    if trial.side == "loop":
        return figures
    seconds["plain fit"] = clock.best_time(partial(plain.fit, X, y))
    seconds["one row"] = clock.best_time(partial(model.predict_proba, X_test[:1]))
    seconds["plain row"] = clock.best_time(partial(plain.predict, X_test[:1]))
    differs = model.classes_[found.argmax(axis=1)] != plain.predict(X_test)
    return figures | {"gap": differs.mean(), "tol": 0}


def quantiles(trial: Trial) -> Figures:
    """The loop fits each quantile alone. scikit-learn has only the median, as an SVR."""
    X, y, X_test, y_test = trial.data
    params = trial.job.params
    if trial.side == "sklearn":
        models = [sklearn.svm.SVR(C=params["C"] / 2, epsilon=0)]
    elif trial.side == "loop":
        models = [trial.model(quantile=quantile) for quantile in params["quantile"]]
    else:
        models = [trial.model()]
    figures = {"seconds": {"fit": clock.best_time(lambda: [each.fit(X, y) for each in models])}}
    if trial.side in ("sklearn", "loop"):
        return figures
    (model,) = models
    shares = (y_test[:, None] <= model.predict(X_test).reshape(len(y_test), -1)).mean(axis=0)
    figures |= {"D2": model.score(X_test, y_test), "miss": np.abs(shares - model.quantile_).max()}
    return figures | judged(trial, model)


def compression(trial: Trial, agreement: float = 0.99) -> Figures:
    """From the training rows. All that is reported is of the test rows."""
    import svmfast

    X, y, X_test, y_test = trial.data
    model = trial.model().fit(X, y)
    results = []
    seconds = clock.seconds(lambda: results.append(svmfast.compress(model, X, agreement=agreement)))
    (small,) = results
    before = model.predict(X_test)
    after = small.predict(X_test)
    return {
        "seconds": {
            "compress": seconds,
            "predict": clock.best_time(partial(small.predict, X_test)),
            "whole predict": clock.best_time(partial(model.predict, X_test)),
        },
        "vectors": n_vectors(small),
        "whole vectors": n_vectors(model),
        "kept": np.mean(before == after) if is_classifier(model) else r2_score(before, after),
        "change": small.score(X_test, y_test) - model.score(X_test, y_test),
    }


def calibrated(recipe: r.Recipe, n_rows: int, estimator: str = "LinearSVC", **params: Any) -> Job:
    if estimator == "NystroemSVC":
        params |= {"n_components": 300, "random_state": 0}
    return Job(recipe, n_rows, estimator, params, probabilities, ("loop",))


def ranged(recipe: r.Recipe, n_rows: int, quantile: Any, C: float = 2) -> Job:
    peers = ("loop",) if np.ndim(quantile) else ("sklearn",)
    return Job(recipe, n_rows, "QuantileSVR", {"quantile": quantile, "C": C}, quantiles, peers)


def compressed(recipe: r.Recipe, n_rows: int, estimator: str = "SVC", **params: Any) -> Job:
    return Job(recipe, n_rows, estimator, params, compression)


PROBABILITIES = {
    "a9a": calibrated(r.a9a_sparse, 32_561),
    "a9a-hinge": calibrated(r.a9a_sparse, 32_561, loss="hinge"),
    "w8a": calibrated(r.w8a, 40_000),
    "magic": calibrated(r.magic, 15_000),
    "letter": calibrated(r.letter, 16_000),
    "banking": calibrated(r.banking, 10_003),
    "wordnet": calibrated(r.wordnet, 30_000),
    "digits": calibrated(r.digits, 1400),
    "heart": calibrated(r.heart, 200),
    "magic-nystroem": calibrated(r.magic, 15_000, "NystroemSVC"),
    "letter-nystroem": calibrated(r.letter, 8000, "NystroemSVC"),
}
RANGE = 0.05, 0.5, 0.95
DECILES = tuple(tenths / 10 for tenths in range(1, 10))
QUANTILES = {
    "diamonds-median": ranged(r.diamonds, 10_000, 0.5),
    "diamonds-range": ranged(r.diamonds, 10_000, RANGE),
    "diamonds-deciles": ranged(r.diamonds, 500, DECILES),
    "friedman-range": ranged(r.friedman, 5000, RANGE, C=20),
    "wide-deciles": ranged(partial(r.regression, n_columns=1000), 2000, DECILES, C=20),
}
# The first three have a target. magic has no more than 15,000 training rows.
COMPRESSION = {
    "noisy-magic": compressed(r.magic, 15_000),
    "noisy-a9a": compressed(r.a9a_sparse, 20_000),
    "noisy-clusters": compressed(r.clusters, 20_000),
    "magic-hard": compressed(r.magic, 8000, C=100, gamma=0.3),
    "letter": compressed(r.letter, 16_000, C=10),
    "shuttle": compressed(r.shuttle, 43_500, C=10),
    "diamonds": compressed(r.diamonds, 20_000, "SVR"),
    "diamonds-0.999": replace(compressed(r.diamonds, 20_000, "SVR"), options={"agreement": 0.999}),
}
