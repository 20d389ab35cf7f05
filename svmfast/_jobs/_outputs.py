"""From the decision values of folds to what the job wants: an estimator's outputs, or scores."""

import collections
import contextlib
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import process_routing

from svmfast._dual._stack import starts_of
from svmfast._estimators._kernel_svm import KernelSVM
from svmfast._jobs._inputs import FoldInputs
from svmfast._jobs._job import Fit, Job, Metadata, Result, routes_metadata
from svmfast._jobs._metrics import QUICK_METRICS, Tested
from svmfast._jobs._sklearn_private import Metric, calls_score_method, metric_of, named_scorers
from svmfast._model import _pairwise
from svmfast._model._plain_weights import largest_outputs
from svmfast._types import Floats, Indices


class FoldValues(NamedTuple):
    values: Floats  # outputs x test rows, as a Model has them
    classes: Any  # None for a regression
    warnings: Sequence[Warning] = ()


class Values(NamedTuple):
    """Of the test rows of several folds, one fold after another, which have the same classes."""

    values: Floats  # outputs x rows, as a Model has them
    starts: Indices  # of each fold, and the end of the last
    rows: Indices  # of X
    y: Any
    classes: Any  # None for a regression


def _methods_of(estimator: Any) -> set[str]:
    """Those whose output follows from the decision values."""
    return {"predict", "decision_function"} if is_classifier(estimator) else {"predict"}


def outputs_for(job: Job, estimator: Any) -> "Outputs | None":
    """None if the job wants more than decision values tell. `estimator` is its last step."""
    if job.keeps_estimators or job.scores_training:
        return None
    if getattr(estimator, "break_ties", False) and estimator.decision_function_shape == "ovo":
        return None  # `predict` has the words for it
    if job.method is not None and job.method not in _methods_of(estimator):
        return None
    scorers = named_scorers(job.scorer) or ({} if job.scorer is None else {"score": job.scorer})
    found = {}
    for name, scorer in scorers.items():
        metric = metric_of(scorer)
        if calls_score_method(scorer):
            function = metrics.accuracy_score if is_classifier(estimator) else metrics.r2_score
            metric = Metric(function, {}, 1, ("predict",))
        if metric is None or metric.methods[0] not in _methods_of(estimator):
            return None
        found[name] = metric
    return Outputs(job, estimator, found)


class Outputs:
    def __init__(self, job: Job, estimator: Any, metrics: dict[str, Metric]) -> None:
        self._method = job.method
        self._scorer = job.scorer
        self._metrics = metrics
        self._breaks_ties = getattr(estimator, "break_ties", False)
        self._votes = isinstance(estimator, KernelSVM)
        self._by_pairs = getattr(estimator, "decision_function_shape", "") == "ovo"

    def results(
        self, fits: Sequence[Fit], found: Sequence[FoldValues | None], inputs: FoldInputs
    ) -> list[Result | None]:
        """None for a fit without values, or that cannot be scored here."""
        alike = collections.defaultdict(list)
        for place, (fit, own) in enumerate(zip(fits, found, strict=True)):
            if own is not None:
                labels = () if own.classes is None else tuple(own.classes.tolist())
                alike[labels, id(fit.score_params)].append((place, fit, own))
        results: list[Result | None] = [None] * len(fits)
        for members in alike.values():
            places, some_fits, values = zip(*members, strict=True)
            with contextlib.suppress(ValueError, TypeError):
                folds = Values(
                    np.concatenate([own.values for own in values], axis=1),
                    starts_of([len(fit.test) for fit in some_fits]),
                    np.concatenate([fit.test for fit in some_fits]),
                    np.concatenate([inputs.y(fit, fit.test) for fit in some_fits]),
                    values[0].classes,
                )
                scored = self._results(folds, some_fits[0].score_params)
                for place, own, result in zip(places, values, scored, strict=True):
                    results[place] = result
                    if result is not None:
                        result.warnings += own.warnings
        return results

    def _results(self, folds: Values, score_params: Metadata) -> Sequence[Result | None]:
        """`score_params` are for all rows of X."""
        edges = list(itertools.pairwise(folds.starts.tolist()))
        results = [Result(classes=folds.classes) for _ in edges]
        if self._method is not None:
            output = _public(self._output(self._method, folds), self._method, folds)
            for result, (first, end) in zip(results, edges, strict=True):
                result.output = output[first:end]
        if self._scorer is None:
            return results
        weights = self._weights(score_params)
        scores = [self._scores(self._metrics[name], folds, weights[name]) for name in weights]
        is_named = named_scorers(self._scorer) is not None
        for result, own in zip(results, zip(*scores, strict=True), strict=True):
            if None not in own:
                result.test_scores = dict(zip(weights, own, strict=True)) if is_named else own[0]
        return [None if result.test_scores is None else result for result in results]

    def _weights(self, score_params: Metadata) -> dict[str, Any]:
        """Each metric's `sample_weight`. Raises ValueError if it gets anything else."""
        routed = dict.fromkeys(self._metrics, score_params)
        is_routed = score_params and routes_metadata()
        if is_routed and named_scorers(self._scorer) is not None:
            by_name = process_routing(self._scorer, "score", **score_params)
            routed = {name: by_name[name].score for name in routed}
        if any(set(params) - {"sample_weight"} for params in routed.values()):
            raise ValueError("A scorer takes other metadata than sample_weight.")
        return {name: params.get("sample_weight") for name, params in routed.items()}

    def _output(self, method: str, folds: Values) -> Any:
        """As the estimator's method gives it, but with class numbers for labels."""
        values = folds.values
        if folds.classes is None:
            return values[0]
        n_classes = len(folds.classes)
        if not self._votes:
            if method == "predict":
                return largest_outputs(np.ascontiguousarray(values.T))
            return values[0] if n_classes == 2 else values.T
        if n_classes == 2:
            return (values[0] <= 0).astype(np.intp) if method == "predict" else 0 - values[0]
        if method == "decision_function":
            return values.T if self._by_pairs else _pairwise.one_vs_rest(values, n_classes)
        if self._breaks_ties:
            return _pairwise.one_vs_rest(values, n_classes).argmax(axis=1)
        n_pairs, n_rows = values.shape
        return _pairwise.winners(values, n_classes, np.zeros(n_rows), np.zeros(n_pairs), 1)

    def _scores(self, metric: Metric, folds: Values, weights: Any) -> list[float | None]:
        method = metric.methods[0]
        output = self._output(method, folds)
        if weights is not None:
            weights = np.asarray(weights, np.float64)[folds.rows]
        quick = _quick_scores(metric, folds, output, weights)
        scores: list[float | None] = (metric.sign * quick).tolist()
        rest = np.flatnonzero(~np.isfinite(quick))
        if not len(rest):
            return scores
        output = _public(output, method, folds)
        is_plain = folds.classes is None or metric.pos_label in (None, folds.classes[-1])
        for fold in rest:
            own = slice(*folds.starts[fold : fold + 2])
            options = {} if weights is None else {"sample_weight": weights[own]}
            scores[fold] = None
            if is_plain:
                with contextlib.suppress(Exception):  # the fit by itself will report it
                    score = metric.function(folds.y[own], output[own], **metric.options, **options)
                    scores[fold] = metric.sign * score if np.ndim(score) == 0 else None
        return scores


def _public(output: Any, method: str, folds: Values) -> Any:
    has_labels = method == "predict" and folds.classes is not None
    return folds.classes.take(output) if has_labels else output


def _quick_scores(metric: Metric, folds: Values, output: Any, weights: Floats | None) -> Floats:
    """NaN for each fold that scikit-learn's metric must score."""
    counts = np.diff(folds.starts)
    unknown = np.full(len(counts), np.nan)
    quick = QUICK_METRICS.get(metric.function)
    if quick is None or not quick.options.issuperset(metric.options) or output.ndim > 1:
        return unknown
    if (quick.method, quick.classifies) != (metric.methods[0], folds.classes is not None):
        return unknown
    if weights is not None and not (np.isfinite(weights) & (weights >= 0)).all():
        return unknown
    numbers = np.repeat(np.arange(len(counts)), counts)
    truth = folds.y
    has_other_class = np.zeros(len(counts), bool)
    if folds.classes is not None:
        truth = np.searchsorted(folds.classes, folds.y).clip(max=len(folds.classes) - 1)
        has_other_class[numbers[folds.classes[truth] != folds.y]] = True
    weights = np.ones(len(truth)) if weights is None else weights
    with np.errstate(all="ignore"):
        tested = Tested(truth, output, weights, numbers, folds.classes)
        return np.where(has_other_class, np.nan, quick.compute(tested, **metric.options))
