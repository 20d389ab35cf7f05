"""The private steps of scikit-learn's cross-validation, which give its results and messages."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from sklearn.metrics._scorer import _MultimetricScorer, _PassthroughScorer, _Scorer
from sklearn.model_selection._validation import (
    _enforce_prediction_order as in_order_of_classes,
)
from sklearn.model_selection._validation import _insert_error_scores as insert_error_scores
from sklearn.model_selection._validation import _score as checked_score
from sklearn.model_selection._validation import _shuffle as shuffled
from sklearn.model_selection._validation import (
    _warn_or_raise_about_fit_failures as report_failures,
)
from sklearn.utils._param_validation import validate_params
from sklearn.utils.metaestimators import _safe_split as split_rows

__all__ = [  # passed on
    "checked_score",
    "in_order_of_classes",
    "insert_error_scores",
    "report_failures",
    "shuffled",
    "split_rows",
    "validate_params",
]


class Metric(NamedTuple):
    """What `make_scorer` was given."""

    function: Callable[..., Any]
    options: dict[str, Any]
    sign: int
    methods: tuple[str, ...]  # the first that the estimator has gives the metric's input

    @property
    def pos_label(self) -> Any:
        parameter = inspect.signature(self.function).parameters.get("pos_label")
        return self.options.get("pos_label", getattr(parameter, "default", None))


def metric_of(scorer: Any) -> Metric | None:
    if type(scorer) is not _Scorer:
        return None
    methods = scorer._response_method
    if isinstance(methods, str):
        methods = [methods]
    return Metric(scorer._score_func, scorer._kwargs, scorer._sign, tuple(methods))


def calls_score_method(scorer: Any) -> bool:
    return type(scorer) is _PassthroughScorer


def named_scorers(scorer: Any) -> dict[str, Any] | None:
    """The parts of a scorer that was made from a list or a dict."""
    return scorer._scorers if isinstance(scorer, _MultimetricScorer) else None


def constraints_of_function(function: Any) -> dict[str, Any]:
    return dict(function._skl_parameter_constraints)
