"""What is amiss with a fit, in the terms of the command's options."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from svmfast._cli._arguments import Arguments
from svmfast._cli._summary import Fit
from svmfast._dual._formulations import FORMULATIONS
from svmfast._dual._margin import MAX_RESCALED_GAP
from svmfast._dual._problems import Outcome
from svmfast._io._csr import CSR
from svmfast._linear import _fit, _problem
from svmfast._linear._pose import with_class_weights
from svmfast._model._baseline import Cause, beats_constant, is_useless, likely_cause, predictions
from svmfast._model._model import Model
from svmfast._model._predictor import Predictor
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices

# From fewer rows, many classes say nothing about the kind of the labels.
_FEW_ROWS = 20
_MAX_SILENT_HARM = 0.05
_SCALE = "Scale the features, as svmfast scale does"
# The command sets no limit on the steps, so a fit never runs out of them.
_NOT_CONVERGED = {
    Outcome.STALLED: f"The solver stopped making progress. {_SCALE}, or lower -c, -g or -d.",
    Outcome.IMPRECISE: f"-e is below what float64 can resolve on this problem. {_SCALE}, raise -e, "
    "or lower -c, -g or -d.",
}
_ADVICE = {
    Cause.WIDE_TUBE: "Most labels lie within -p {epsilon:g} of one value: their spread is "
    "{size:.2g}. Scale the labels, or lower -p.",
    Cause.WIDE_TARGETS: "-c 1 is too small for labels with a spread of {size:.2g}. Scale the "
    "labels, or raise -c.",
    Cause.SMALL_VALUES: f"The features' values are too small for -c 1. {_SCALE}, or raise -c.",
    Cause.IMBALANCE: "One class has {size:.0%} of the rows. Weigh the others with -wLABEL.",
}
_GENERAL_ADVICE = f"{_SCALE}, and search for better options, starting with a larger -c."


def fit_warnings(fit: Fit) -> Iterator[str]:
    report = fit.report
    n_rows = len(fit.targets.weights)
    if n_rows > _FEW_ROWS and fit.targets.n_classes > round(n_rows / 2):
        yield "There are more than half as many classes as rows. For regression use -s 3 or -s 4."
    if report.outcome != Outcome.CONVERGED:
        aim = f"-e is {fit.parameters.tol:g}"
        if report.tol < fit.parameters.tol:
            aim += f", or {report.tol:.3g} at this problem's scale"
        cause = _NOT_CONVERGED.get(report.outcome, "The solver ran out of steps.")
        yield f"{cause} The KKT gap is {report.gap.max():.3g}; {aim}."
    if fit.model.sigmoids is not None:
        slopes = fit.model.sigmoids[:, 0]
        if not slopes.all():
            yield (
                f"For {np.count_nonzero(slopes == 0)} of {len(slopes)} pairs of classes, held-out "
                "rows did not score higher for their own class, so the probabilities there are "
                "only the classes' shares, and may disagree with -b 0. Use more rows or a "
                "larger -c."
            )
    if report.nu is not None:
        yield from _margin_warnings(fit, report.nu)
    if report.outcome == Outcome.CONVERGED and _has_defaults(fit) and fit.targets.y is not None:
        yield from _uselessness(
            fit.model,
            fit.X,
            fit.targets.y,
            fit.targets.weights,
            fit.targets.n_classes,
            fit.parameters.epsilon,
            report.training_error,
            fit.context,
        )


def linear_warnings(
    X: Any,
    y: Any,
    parameters: _problem.Parameters,
    context: Context,
    model: Model,
    report: _fit.Report,
    is_final: bool,
) -> Iterator[str]:
    """A fold speaks only of its convergence, and without figures, so that all say the same."""
    gap = report.gaps.max()
    if gap > parameters.tol:
        figure = f"is {gap:.3g}," if is_final else "of a fold is"
        yield f"The duality gap {figure} above -e {parameters.tol:g}. {_SCALE}, or lower -c."
    elif is_final and report.intercept_harm > _MAX_SILENT_HARM:
        yield (
            "The weight of -B's feature is penalised like the others, and here that spoils the "
            f"fit: the data lies far from the origin. {_SCALE}, raise -B, or use -B 1 -R."
        )
    elif is_final and parameters.C == Arguments.C and parameters.epsilon in (0, Arguments.epsilon):
        n_classes = 0 if parameters.classes is None else len(parameters.classes)
        weights = with_class_weights(y, np.ones(len(y)), parameters)
        error = report.training_error
        for message in _uselessness(
            model, X, y, weights, n_classes, parameters.epsilon, error, context
        ):
            yield message if parameters.bias else f"{message} It has no intercept without -B 1."


def _margin_warnings(fit: Fit, nu: float) -> Iterator[str]:
    """Of nu-SVC, which was solved at this nu."""
    if nu > fit.parameters.nu:
        yield (
            f"At -n {fit.parameters.nu:g} the classes overlap too much to leave a margin, so the "
            f"model was fitted at -n {nu:.4g}, the smallest nu that has one. A larger -n often "
            "predicts better."
        )
    gap = (fit.report.gap / fit.report.scale).max()
    if gap > MAX_RESCALED_GAP and fit.report.outcome == Outcome.CONVERGED:
        yield (
            "The margin is too thin for this -e: in the units of the decision values the KKT gap "
            f"is {gap:.3g}. Raise -n or lower -e."
        )


def _has_defaults(fit: Fit) -> bool:
    """A user who has chosen -c or -p needs no hint that they matter. Nor does one whose kernel has
    a gamma, which is the likelier cause, and which `svmfast grid` is there to find."""
    if "gamma" in fit.model.kernel.kind.parameters:
        return False
    defaults = Arguments()
    has_tube = "epsilon" in FORMULATIONS[fit.parameters.formulation].parameters
    if has_tube and fit.parameters.epsilon != defaults.epsilon:
        return False
    return fit.parameters.C == defaults.C


def _uselessness(
    model: Model,
    X: Any,
    y: Any,
    weights: Floats,
    n_classes: int,
    epsilon: float,
    training_error: float,
    context: Context,
) -> Iterator[str]:
    if n_classes == 1 or beats_constant(n_classes > 0, training_error, y, weights):
        return
    predictor = Predictor(model, X.shape[1], context)
    classes = np.arange(n_classes) if n_classes else None

    def predict(rows: Indices) -> Any:
        return predictions(predictor, classes, X[rows], context)

    if is_useless(classes, predict, y, weights):
        features = None if model.kernel.kind.precomputed else X
        if isinstance(X, CSR):
            features = X.table()
        cause, size = likely_cause(n_classes > 0, model.kernel.name, epsilon, features, y, weights)
        advice = _ADVICE.get(cause, _GENERAL_ADVICE).format(size=size, epsilon=epsilon)
        yield f"The model is no better than a constant on its own training rows. {advice}"
