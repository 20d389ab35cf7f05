"""A search's `scoring` parameter as one function that gives named scores."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from svmfast._common._sklearn_private import takes_weights
from svmfast._common._types import Floats


def _accuracy(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    """`accuracy_score` without its checks of y, which take longer than the prediction."""
    return float(np.average(model.predict(X) == np.ravel(y), weights=sample_weight))


def _own_score(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    return float(model.score(X, y, sample_weight=sample_weight))


def _scorer(model: Any, scoring: Any) -> Any:
    if scoring in (None, "accuracy") and is_classifier(model):
        return _accuracy
    return _own_score if scoring is None else check_scoring(model, scoring)


class Scoring:
    """A lone score is named "score", as in GridSearchCV."""

    def __init__(self, model: Any, scoring: Any) -> None:
        if isinstance(scoring, list | tuple | set | dict):
            check_scoring(model, scoring)
            named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        else:
            named = {"score": scoring}
        self._scorers = {name: _scorer(model, value) for name, value in named.items()}
        self._weighted = {name for name in named if takes_weights(self._scorers[name])}
        # A function may return a dict of scores, whose names show only then.
        self.names = None if callable(scoring) else list(named)
        self.needs_only_labels = all(each is _accuracy for each in self._scorers.values())

    def warn_of_ignored_weights(self) -> None:
        for name, scorer in self._scorers.items():
            if name not in self._weighted:
                warnings.warn(
                    f"The scorer {scorer} does not support sample_weight, so the fits are "
                    "weighted and its scores are not.",
                    stacklevel=4,
                )

    def __call__(self, model: Any, X: Any, y: Any, weights: Any) -> dict[str, float]:
        scores = {}
        for name, scorer in self._scorers.items():
            weighted = weights is not None and name in self._weighted
            result = scorer(model, X, y, **({"sample_weight": weights} if weighted else {}))
            scores.update(result if isinstance(result, dict) else {name: result})
        return {name: float(score) for name, score in scores.items()}
