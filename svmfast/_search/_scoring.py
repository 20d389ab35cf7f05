"""A search's `scoring` parameter as named scorers."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from svmfast._estimators._sklearn_private import takes_weights
from svmfast._jobs._job import Metadata
from svmfast._types import Floats


def _accuracy(estimator: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    """`accuracy_score` without its checks of y, which take longer than the prediction."""
    return float(np.average(estimator.predict(X) == np.ravel(y), weights=sample_weight))


def _own_score(estimator: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    return float(estimator.score(X, y, sample_weight=sample_weight))


def _scorer(estimator: Any, scoring: Any) -> Any:
    if scoring in (None, "accuracy") and is_classifier(estimator):
        return _accuracy
    return _own_score if scoring is None else check_scoring(estimator, scoring)


def _named(estimator: Any, scoring: Any) -> dict[str, Any] | None:
    """Each score's own `scoring`, if this lists several."""
    if not isinstance(scoring, list | tuple | set | dict):
        return None
    check_scoring(estimator, scoring)
    return scoring if isinstance(scoring, dict) else {name: name for name in scoring}


def public_scorer(estimator: Any, scoring: Any) -> Any:
    """GridSearchCV's `scorer_`."""
    named = _named(estimator, scoring)
    if named:
        return {name: check_scoring(estimator, value) for name, value in named.items()}
    return check_scoring(estimator, scoring)


class Scoring:
    """A lone score is named "score", as in GridSearchCV."""

    def __init__(self, estimator: Any, scoring: Any) -> None:
        named = _named(estimator, scoring)
        if not named:
            named = {"score": scoring}
        self.scorers = {name: _scorer(estimator, value) for name, value in named.items()}
        # A function may return a dict of scores, whose names show only then.
        self.names = None if callable(scoring) else list(named)
        self.needs_only_labels = all(each is _accuracy for each in self.scorers.values())
        self.needs_only_outputs = all(
            each in (_accuracy, _own_score) or type(each).__module__.startswith("sklearn.metrics")
            for each in self.scorers.values()
        )

    def is_accuracy(self, name: str | None) -> bool:
        return name is not None and self.scorers.get(name) is _accuracy

    def warn_of_ignored_weights(self, metadata: dict[str, Metadata]) -> None:
        for name, scorer in self.scorers.items():
            if not takes_weights(scorer) and "sample_weight" not in metadata[name]:
                warnings.warn(
                    f"The scorer {scorer} does not support sample_weight, so the fits are "
                    "weighted and its scores are not.",
                    stacklevel=4,
                )

    def scores(
        self, name: str, estimator: Any, X: Any, y: Any, metadata: Metadata
    ) -> dict[str, float]:
        """What one scorer gives."""
        result = self.scorers[name](estimator, X, y, **metadata)
        named = result if isinstance(result, dict) else {name: result}
        return {key: float(score) for key, score in named.items()}
