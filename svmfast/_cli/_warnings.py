"""What is amiss with a kernel fit, in the terms of the command's options."""

from collections.abc import Iterator

import numpy as np

from svmfast._cli._advice import SCALE, useless_message
from svmfast._cli._arguments import Arguments
from svmfast._cli._summary import Fit
from svmfast._dual._fit import Report
from svmfast._dual._formulations import FORMULATIONS, Parameters
from svmfast._dual._margin import MAX_RESCALED_GAP
from svmfast._dual._problems import Outcome
from svmfast._model._model import Model
from svmfast._model._useless import Training, why_useless

# From fewer rows, many classes say nothing about the kind of the labels.
_FEW_ROWS = 20
# The command sets no limit on the steps, so a fit never runs out of them.
_NOT_CONVERGED = {
    Outcome.STALLED: f"The solver stopped making progress. {SCALE}, or lower -c, -g or -d.",
    Outcome.IMPRECISE: f"-e is below what float64 can resolve on this problem. {SCALE}, raise -e, "
    "or lower -c, -g or -d.",
}


def fit_warnings(fit: Fit) -> Iterator[str]:
    report = fit.report
    n_rows = len(fit.targets.weights)
    if n_rows > _FEW_ROWS and fit.targets.n_classes > round(n_rows / 2):
        yield "There are more than half as many classes as rows. For regression use -s 3 or -s 4."
    yield from solve_warnings(fit.parameters, fit.model, report)
    if report.outcome == Outcome.CONVERGED and _has_defaults(fit) and fit.targets.y is not None:
        training = Training(fit.X, fit.targets.y, fit.targets.weights, fit.targets.n_classes)
        epsilon = fit.parameters.epsilon
        if found := why_useless(fit.model, training, report.training_error, epsilon, fit.context):
            yield useless_message(*found, epsilon)


def solve_warnings(parameters: Parameters, model: Model, report: Report) -> Iterator[str]:
    """Those that also concern a fold."""
    if report.outcome != Outcome.CONVERGED:
        aim = f"-e is {parameters.tol:g}"
        if report.tol < parameters.tol:
            aim += f", or {report.tol:.3g} at this problem's scale"
        cause = _NOT_CONVERGED.get(report.outcome, "The solver ran out of steps.")
        yield f"{cause} The KKT gap is {report.gap.max():.3g}; {aim}."
    if model.sigmoids is not None:
        slopes = model.sigmoids[:, 0]
        if not slopes.all():
            yield (
                f"For {np.count_nonzero(slopes == 0)} of {len(slopes)} pairs of classes, held-out "
                "rows did not score higher for their own class, so the probabilities there are "
                "only the classes' shares, and may disagree with -b 0. Use more rows or a "
                "larger -c."
            )
    if report.nu is not None:
        yield from _margin_warnings(parameters, report, report.nu)


def _margin_warnings(parameters: Parameters, report: Report, nu: float) -> Iterator[str]:
    """Of nu-SVC, which was solved at this nu."""
    if nu > parameters.nu:
        yield (
            f"At -n {parameters.nu:g} the classes overlap too much to leave a margin, so the "
            f"model was fitted at -n {nu:.4g}, the smallest nu that has one. A larger -n often "
            "predicts better."
        )
    gap = (report.gap / report.scale).max()
    if gap > MAX_RESCALED_GAP and report.outcome == Outcome.CONVERGED:
        yield (
            "The margin is too thin for this -e: in the units of the decision values the KKT gap "
            f"is {gap:.3g}. Raise -n or lower -e."
        )


def _has_defaults(fit: Fit) -> bool:
    """A user who has chosen -c or -p needs no hint that they matter. Nor does one whose kernel has
    a gamma, which is the likelier cause, and which `svmfast grid` is there to find."""
    if "gamma" in fit.model.kernel.kind.parameters:
        return False
    has_tube = "epsilon" in FORMULATIONS[fit.parameters.formulation].parameters
    if has_tube and fit.parameters.epsilon != Arguments.epsilon:
        return False
    return fit.parameters.C == Arguments.C
