"""A report's advice, in words."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from svmfast._diagnose._diagnosis import Diagnosis
from svmfast._diagnose._fitted import FittedSVM
from svmfast._kernel._kernels import Kernel
from svmfast._types import Table

# A feature this many times wider than another outweighs it 10,000 to 1 in a kernel.
_BAD_SCALE = 100
_NEARLY_ALL = 0.9


def worst_violation(reports: Iterable[Diagnosis]) -> float:
    return max(report.kkt_violation or 0.0 for report in reports)


def notes_on_gap(tol: float, reports: list[Diagnosis]) -> Iterator[str]:
    """For a linear or Nystroem model."""
    gaps = [each.duality_gap / each.primal_objective for each in reports if each.primal_objective]
    if max(gaps, default=0) > 2 * tol:
        yield (
            f"The relative duality gap, {max(gaps):.3g}, is above tol={tol:g}. The fit stopped "
            "early, or it had other rows, targets, weights or parameters."
        )


def notes_on_fit(fit: FittedSVM, reports: list[Diagnosis]) -> Iterator[str]:
    violation = worst_violation(reports)
    if violation > 2 * fit.tol:  # the factor spares a solver that just misses tol by rounding
        target = f"tol={fit.estimator.tol:g}"
        if fit.tol < fit.estimator.tol:
            target += f", which is {fit.tol:.3g} at the targets' scale"
        yield (
            f"The KKT violation, {violation:.3g}, is above {target}. The fit stopped early or "
            "lost accuracy, or it had other rows, targets or weights."
        )
    widths = [report.margin_width for report in reports if report.margin_width is not None]
    if any(math.isnan(width) for width in widths):
        yield "|w|^2 is negative: the kernel is indefinite, so there is no feature space or margin."
    share = len(fit.support) / np.count_nonzero(fit.bounds)
    if share >= _NEARLY_ALL and fit.model.formulation != "quantile_svr":  # which has no tube
        yield f"Nearly every row is a support vector ({share:.0%}). {_why_so_many(fit, reports)}"
    if not share and fit.formulation.task == "regression":
        yield _why_none(fit, reports[0])


def _why_so_many(fit: FittedSVM, reports: list[Diagnosis]) -> str:
    """Advice that names only the parameters that the model has."""
    sets = np.concatenate([report.kkt_set for report in reports])
    has_gamma = "gamma" in fit.model.kernel.kind.parameters
    if np.count_nonzero(sets == "on") > np.count_nonzero(sets == "bound"):
        place = "Most are free (0 < alpha < C)"
        causes = ["too large a gamma"] if has_gamma else []
        causes.append("more features than rows")
    else:
        place = "Most are at the bound"
        causes = ["too small a C"] if "C" in fit.parameters else []
        if has_gamma:
            causes.append("too small a gamma")
    if "epsilon" in fit.parameters:
        causes.append("too small an epsilon")
    if "nu" in fit.parameters:
        causes.append("too large a nu")
    return f"{place}, which suggests {', or '.join(causes)}."


def _why_none(fit: FittedSVM, report: Diagnosis) -> str:
    finding = "There is no support vector, so the model predicts a constant"
    targets = fit.targets[fit.bounds > 0]
    if targets.min() == targets.max():
        return f"{finding}: every target is {targets[0]:.6g}."
    if np.ptp(targets) > 2 * (fit.parameters.get("epsilon", 0) + fit.tol):
        return f"{finding}: the fit stopped before its first step. Lower tol, or scale y."
    return (
        f"{finding}: the targets span {np.ptp(targets):.3g}, and all fit in the tube of "
        f"epsilon={report.epsilon:.3g}. Try epsilon={0.1 * targets.std():.2g} with "
        f"C={targets.std():.2g}, or scale y with TransformedTargetRegressor and StandardScaler."
    )


def notes_on_scale(kernel: Kernel, table: Table, is_sparse: bool) -> Iterator[str]:
    """`table` has the rows with weight, stored by content. `is_sparse` is of the user's X."""
    # Among counts or shares, a rare feature is meant to be small, and none may be centred.
    if kernel.kind.for_counts:
        return
    dense = isinstance(table, np.ndarray)
    low = table.min(axis=0)
    high = table.max(axis=0)
    if not dense:
        low = low.toarray().ravel()
        high = high.toarray().ravel()
    ranges = (high - low)[high > low]
    offsets = np.maximum(low, -high)[high > low]
    if not len(ranges):
        return
    narrow = ranges.min() if dense else np.median(ranges)  # a rare feature's range means little
    advice = "Standardise them, for example with StandardScaler."
    if is_sparse:
        advice = "Scale them with MaxAbsScaler, or make X dense and use StandardScaler."
    if ranges.max() > _BAD_SCALE * narrow:
        yield (
            f"The features are badly scaled: one spans {ranges.max():.3g} and another "
            f"{narrow:.3g}, so the model hardly sees the second. {advice}"
        )
    elif "coef0" in kernel.kind.parameters and offsets.max() > _BAD_SCALE * ranges.max():
        yield (
            f"The features are badly scaled: they lie {offsets.max():.3g} from the origin and span "
            f"only {ranges.max():.3g}, which flattens the {kernel.name} kernel. {advice}"
        )
