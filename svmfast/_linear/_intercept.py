"""What penalising the intercept costs a linear fit, and where to put the origin of a free one.

The *harm* is how far the penalised fit's objective, without its intercept's penalty, lies above the
free fit's. It is judged against the loss of the best constant prediction, so that it reads as a
fall in R^2. docs/proofs.md derives the estimate that spares most fits a second solve.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from svmfast._linear._certificate import Certificate
from svmfast._linear._columns import squared_distance
from svmfast._linear._outliers import clipped_deviations, median_and_outlier_limit
from svmfast._linear._problem import Problem
from svmfast._linear._rows import Moments, Rows, Sample
from svmfast._model._plain_weights import largest_outputs
from svmfast._types import Floats

# Harm that is tolerated, as a share of the best constant's loss: about a point of R^2, or a point
# of accuracy, where a constant errs on half the rows.
_REGRESSION_HARM = 0.01
_CLASSIFICATION_HARM = 0.02
# In regression the errors themselves matter too. This share is of the free fit's objective.
MAX_EXCESS = 0.1
# An estimated harm below this share settles the matter. The estimate is good to a small factor.
NEGLIGIBLE_HARM = 0.005
# A column that lies this many deviations from 0 is harm enough: it multiplies the condition number
# by their square, so the penalised problem is not tried. A deviation counts as at least 1.
_REMOTE = 50
# The estimate knows the covariance of this many columns, those with the largest means.
_CORRELATED_COLUMNS = 32
# Damping may add about the inverse of this to the curvature along a free intercept.
_INVERSE_DAMPING = 30
# The constant column is also as long as a typical row, in case the rows on the margin lie far out.
# In wide data they surround the origin, and a long column would only slow coordinate descent.
_TALL = 4
_WIDE_SHARE = 1 / 16
_LARGEST_SQUARE = 1e280


class Objective(NamedTuple):
    """A problem, and what is known of its rows in all."""

    problem: Problem
    totals: Floats  # the weight of each class, or in regression of all rows
    largest_square: float  # the largest squared norm of a row


class Origin(NamedTuple):
    """A fit with a free intercept subtracts these from X and y, which changes only its rounding."""

    offsets: Floats
    target: float
    bias: float  # the constant column's value
    moments: Moments  # of X - offsets


class Fit(NamedTuple):
    """A solution in terms of the user's X and y. Arrays have a row for each output."""

    coef: Floats
    intercept: Floats
    duals: Any  # or None
    certificate: Certificate
    n_iter: int
    worst_gap: float
    total_objective: float


def constant_loss(objective: Objective, rows: Rows) -> float:
    """The loss of the best constant scores, over all outputs. In regression it is an estimate,
    in which outliers are clipped."""
    problem = objective.problem
    totals = objective.totals.tolist()
    outputs = problem.outputs.tolist()
    weight = math.fsum(totals)
    if problem.regression:
        errors = np.maximum(clipped_deviations(rows.sample().targets) - problem.epsilon, 0)
        losses = errors * errors if problem.squared else errors
        return float(outputs[0][1] * weight * losses.sum() / len(losses))
    if problem.joint:
        return float(outputs[0][1] * min(weight, 2 * (weight - max(totals))))
    loss = 0.0
    for label, own, other in outputs:
        inside = own * totals[int(label)]
        outside = other * (weight - totals[int(label)])
        if inside > 0 and outside > 0:
            loss += 4 / (1 / inside + 1 / outside) if problem.squared else 2 * min(inside, outside)
    return loss


def is_remote(objective: Objective, rows: Rows) -> bool:
    """Whether some column is too far from 0 for a penalised intercept."""
    if objective.largest_square < _REMOTE**2:
        return False
    sample = rows.sample()
    return bool((np.square(sample.mean / _REMOTE) > np.maximum(sample.variances, 1)).any())


def estimated_harm(objective: Objective, rows: Rows, fit: Fit, tol: float) -> float:
    """About the harm, as a share, from the penalised fit alone.

    The loss falls with the intercept at a slope s, and bends by about h = dual_norm^2 / objective.
    If the weights move along, a Newton step gains s^2 (1 + D^2) / 2h, where D is the Mahalanobis
    distance from the rows' mean to the origin. So weights that stand in for the intercept count.
    """
    certificate = fit.certificate
    bias = objective.problem.design.bias
    regression = objective.problem.regression
    total = fit.total_objective
    unsure = 0.0  # what the solve may have left of the objective
    gain = 0.0
    penalised_gain = 0.0
    curvature = 0.0
    for gap, primal, dual_norm, dual_bias in zip(*map(np.ndarray.tolist, certificate), strict=True):
        unsure += min(gap, tol) * primal
        if dual_norm > 0 and primal > 0:
            slope = dual_bias / bias
            gain += primal * (slope / dual_norm) ** 2 / 2
            penalised_gain += slope * slope / 2
            curvature += dual_norm / primal * dual_norm / len(certificate.gap)
    if regression:  # a large intercept's penalty can be nearly all of the objective
        whole = total - float(fit.intercept[0] / bias) ** 2 / 2
    else:
        whole = constant_loss(objective, rows)
    if not (whole > 0 and curvature > 0):
        return math.inf if regression and total > 0 else 0.0

    # The penalty on the weights keeps D^2 below h |mean|^2. That of l1 lets them grow further.
    weight_growth = max(total / len(certificate.gap), 1) if objective.problem.l1 else 1
    bound = (unsure + gain + penalised_gain * weight_growth * objective.largest_square) / whole
    if bound < NEGLIGIBLE_HARM:
        return bound
    ridge = 1 / (curvature * weight_growth)
    distance = _squared_distance(rows.sample(), ridge)
    variance = float(rows.sample().variances.sum())
    own = 1 if regression else 1 - 1 / max(variance / rows.n_features / bias**2, 1)
    estimate = gain * (own**2 + distance)
    if objective.problem.l1 and estimate >= NEGLIGIBLE_HARM * whole:
        # Where the rows do not vary, as in the sum of a one-hot group, weights change no loss. They
        # can save only their own penalty. Two ridges leave such directions out of the distance.
        varying = 2 * _squared_distance(rows.sample(), 2 * ridge) - distance
        estimate = min(estimate, gain * (own**2 + max(varying, 0)) + float(np.abs(fit.coef).sum()))
    return (unsure + estimate) / whole


def origin_of(objective: Objective, rows: Rows) -> Origin:
    """The medians of a sample. That of a sparse column is 0, unless the column is nearly full."""
    sample = rows.sample()
    problem = objective.problem
    medians = sample.medians()
    if isinstance(sample.table, np.ndarray):  # is most of a column nearer its median than 0 is?
        n_near = (np.abs(sample.table - medians) < np.abs(medians)).sum(axis=0)
        is_worth_a_copy = n_near.max() > len(sample.table) // 2
    else:  # a few common words are not worth filling in their columns
        is_most_of_a_row = np.square(medians).sum() > sample.variances.sum()
        is_worth_a_copy = is_most_of_a_row or is_remote(objective, rows)
    offsets = medians if is_worth_a_copy else np.zeros(rows.n_features)
    moments = rows.moments(offsets)
    if problem.regression:
        curvature = float(problem.outputs[0, 1] * objective.totals.sum())
        if not problem.squared:
            curvature /= float(clipped_deviations(sample.targets).sum()) / len(sample.targets) or 1
    else:
        curvature = constant_loss(objective, rows) / len(problem.outputs)
    share = _WIDE_SHARE if rows.n_rows < _TALL * rows.n_features else 1
    square = share * moments.mean_square + _INVERSE_DAMPING / max(curvature, 1 / _LARGEST_SQUARE)
    target = median_and_outlier_limit(sample.targets)[0] if problem.regression else 0.0
    return Origin(offsets, target, math.sqrt(square), moments)


def intercept_shift(coef: Floats, origin: Origin) -> Floats:
    """What the intercepts gain, from the centred X and y to the user's."""
    shift: Floats = origin.target - np.einsum("kj,j->k", coef, origin.offsets)
    return shift


def is_harmed(objective: Objective, rows: Rows, origin: Origin, penalised: Fit, free: Fit) -> bool:
    """From both fits. The penalised one has a constant column of 1."""
    sizes = (
        np.abs(penalised.intercept) if objective.problem.l1 else np.square(penalised.intercept) / 2
    )
    least = free.total_objective
    harm = penalised.total_objective - float(sizes.sum()) - least
    if objective.problem.regression:
        return harm > tolerated_harm(objective, rows, least)
    constant = constant_loss(objective, rows)
    harm += _mean_score_penalty(objective, origin, penalised) - _mean_score_penalty(
        objective, origin, free
    )
    if not harm > _CLASSIFICATION_HARM * constant:
        return False
    # Among a few rows that is less than one row's loss, and counts only if a label is wrong.
    n_rows = max(rows.n_rows, float(objective.totals.sum()))  # a weight may stand for repeated rows
    return harm > constant / n_rows or _has_wrong_labels(penalised, rows.sample())


def tolerated_harm(objective: Objective, rows: Rows, least: float) -> float:
    """In regression, where the free fit's objective is `least`."""
    return min(_REGRESSION_HARM * constant_loss(objective, rows), MAX_EXCESS * least)


def _has_wrong_labels(fit: Fit, sample: Sample) -> bool:
    """The sample must have every class, as it does where there are few rows."""
    best = largest_outputs(sample.scores(fit.coef, fit.intercept))
    return bool((np.unique(sample.targets)[best] != sample.targets).any())


def _mean_score_penalty(objective: Objective, origin: Origin, fit: Fit) -> float:
    """What a classifier's mean scores would cost, if they were held back as its weights are.

    A small C shrinks all scores, which changes few labels. Freeing only the intercept would
    then favour the larger class. So that much of the penalty does not count as harm, and on
    standardised columns none of it does.
    """
    moments = origin.moments
    mean = moments.mean + origin.offsets
    variance = max((moments.mean_square - np.square(moments.mean).sum()) / len(mean), 1)
    mean_scores = np.einsum("kj,j->k", fit.coef, mean) + fit.intercept
    if objective.problem.l1:
        return float(np.abs(mean_scores).sum() / max(math.sqrt(variance), np.abs(mean).max()))
    return float(np.square(mean_scores).sum() / (2 * (variance + np.square(mean).sum())))


def _squared_distance(sample: Sample, ridge: float) -> float:
    """mean' (covariance + ridge)^-1 mean."""
    n_correlated = min(_CORRELATED_COLUMNS, len(sample.targets) // 2)
    ridge = max(ridge, 1 / _LARGEST_SQUARE)
    return squared_distance(sample.table, sample.mean, sample.variances, ridge, n_correlated)
