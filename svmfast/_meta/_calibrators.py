"""scikit-learn's calibrators, fitted and applied for all classes at once."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression

from svmfast._meta._sklearn_private import CalibratedClassifier, Sigmoid, temperature_calibrator
from svmfast._model._calibration import fit_free_sigmoids
from svmfast._types import Floats, Indices


def calibrated(
    member: Any,
    scores: Floats,
    labels: Indices,
    weights: Floats | None,
    classes: Any,
    method: str,
    n_threads: int,
) -> Any:
    """The fitted member with its calibrators. `scores` are samples x columns, on held-out rows
    whose places among the `classes` are `labels`."""
    if method == "temperature":
        if len(member.classes_) < len(classes):
            raise ValueError('method="temperature" needs every class in every training part.')
        calibrators = [temperature_calibrator().fit(scores, labels, weights)]
    else:
        places = scored_classes(member, classes, scores.shape[1])
        calibrators = _calibrators(
            scores.T[: len(places)], labels == places[:, None], weights, method, n_threads
        )
    return CalibratedClassifier(member, calibrators, classes=classes, method=method)


def scored_classes(member: Any, classes: Any, n_columns: int) -> Indices:
    """The place among the classes of each column of a member's scores."""
    if len(classes) == 2:
        return np.ones(1, np.intp)
    places: Indices = np.searchsorted(classes, member.classes_)[:n_columns]
    return places


def _calibrators(
    scores: Floats, is_positive: Any, weights: Floats | None, method: str, n_threads: int
) -> list[Any]:
    """One for each row of the scores."""
    if method == "isotonic":
        targets = zip(scores, is_positive.astype(int), strict=True)
        return [IsotonicRegression(out_of_bounds="clip").fit(*each, weights) for each in targets]
    sizes = 1.0 if weights is None else np.maximum(weights, 0)
    counts = np.where(is_positive, sizes, -sizes)
    sigmoids = []
    for slope, constant in fit_free_sigmoids(
        np.array(scores, np.float64, order="C"), counts, n_threads
    ):
        sigmoid = Sigmoid()
        sigmoid.a_ = slope
        sigmoid.b_ = constant
        sigmoids.append(sigmoid)
    return sigmoids


def probabilities(pair: Any, scores: Floats) -> Floats:
    """The `predict_proba` of a calibrated classifier whose member has given these scores."""
    if pair.method == "temperature":
        return np.asarray(pair.calibrators[0].predict(scores))
    n_classes = len(pair.classes)
    places = scored_classes(
        pair.estimator, pair.classes, min(scores.shape[1], len(pair.calibrators))
    )
    values = _applied(pair.calibrators[: len(places)], scores[:, : len(places)])
    if n_classes == 2:
        return np.hstack([1 - values, values])
    result: Floats = values
    if len(places) < n_classes:
        result = np.zeros((len(scores), n_classes))
        result[:, places] = values
    totals = result.sum(axis=1, keepdims=True)
    if not totals.all():  # no class is likelier than another there
        result[totals[:, 0] == 0] = 1
        totals[totals == 0] = n_classes
    result /= totals
    return result


def _applied(calibrators: list[Any], scores: Floats) -> Floats:
    """Each calibrator on its column."""
    if set(map(type, calibrators)) == {Sigmoid}:
        values: Floats = np.multiply(scores, [-each.a_ for each in calibrators])
        values -= [each.b_ for each in calibrators]
        expit(values, out=values)
        return values
    values = np.empty(scores.shape)
    for column, each in enumerate(calibrators):
        if type(each) is IsotonicRegression and each.out_of_bounds == "clip":
            values[:, column] = np.interp(scores[:, column], each.X_thresholds_, each.y_thresholds_)
        else:
            values[:, column] = each.predict(scores[:, column])
    return values
