"""A search's `scoring` parameter as named scorers."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring

from svmfast._estimators._sklearn_private import takes_weights
from svmfast._search._routing import Metadata
from svmfast._types import Floats


def _accuracy(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    """`accuracy_score` without its checks of y, which take longer than the prediction."""
    return float(np.average(model.predict(X) == np.ravel(y), weights=sample_weight))


def _own_score(model: Any, X: Any, y: Any, sample_weight: Floats | None = None) -> float:
    return float(model.score(X, y, sample_weight=sample_weight))


def _scorer(model: Any, scoring: Any) -> Any:
    if scoring in (None, "accuracy") and is_classifier(model):
        return _accuracy
    return _own_score if scoring is None else check_scoring(model, scoring)


def _named(model: Any, scoring: Any) -> dict[str, Any] | None:
    """Each score's own `scoring`, if this lists several."""
    if not isinstance(scoring, list | tuple | set | dict):
        return None
    check_scoring(model, scoring)
    return scoring if isinstance(scoring, dict) else {name: name for name in scoring}


def public_scorer(model: Any, scoring: Any) -> Any:
    """GridSearchCV's `scorer_`."""
    if named := _named(model, scoring):
        return {name: check_scoring(model, value) for name, value in named.items()}
    return check_scoring(model, scoring)


class Scoring:
    """A lone score is named "score", as in GridSearchCV."""

    def __init__(self, model: Any, scoring: Any) -> None:
        named = _named(model, scoring) or {"score": scoring}
        self.scorers = {name: _scorer(model, value) for name, value in named.items()}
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

    def scores(self, name: str, model: Any, X: Any, y: Any, metadata: Metadata) -> dict[str, float]:
        """What one scorer gives."""
        result = self.scorers[name](model, X, y, **metadata)
        named = result if isinstance(result, dict) else {name: result}
        return {key: float(score) for key, score in named.items()}
