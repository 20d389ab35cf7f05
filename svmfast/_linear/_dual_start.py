"""The duals from which a warm solve starts: those that were kept, or those that w calls for.

The scores determine the duals of a squared loss. With a kink they determine only those of the rows
off the margin. A row on it takes the middle of its dual's range.
"""

from typing import Any, NamedTuple

import numpy as np

from svmfast._linear._certifying import CertifyingPass
from svmfast._linear._joint import JointPasses, make_feasible
from svmfast._linear._passes import ArrayPasses
from svmfast._linear._problem import Problem
from svmfast._parallel._blas import serial_blas
from svmfast._parallel._context import Context
from svmfast._types import Floats

# A dual goes from one bound to the other within the inverse of this, in units of the scores. At
# the usual tolerance, the rows on the margin are ten times closer to it.
_SIGMA = 30.0
# Kept duals need no rival if their weights differ from w by this share of its squared norm.
_CLOSE = 0.01


class DualStart(NamedTuple):
    """Feasible duals, with a row for each output."""

    w: Floats  # their dual weights, but for a free intercept
    duals: Floats
    objective: Floats  # of the dual


def dual_start(
    problem: Problem, w: Floats, kept: Any, score_scale: float, context: Context
) -> DualStart:
    """The better of the two for each output. `kept` may be None, and may belong to other rows."""
    if kept is None:
        halves = None if problem.squared or problem.regression else _halves(problem)
        return _scaled(problem, w, _of_scores(problem, w, halves, score_scale, context), context)
    kept = kept.astype(float)
    if problem.joint:
        make_feasible(problem, kept)
    start = _scaled(problem, w, kept, context)
    if np.square(start.w - w).sum() <= _CLOSE * np.square(w).sum():
        return start
    derived = dual_start(problem, w, None, score_scale, context)
    is_worse = derived.objective > start.objective
    for chosen, better in zip(start, derived, strict=True):
        chosen[is_worse] = better[is_worse]
    return start


def _of_scores(
    problem: Problem, w: Floats, centres: Any, score_scale: float, context: Context
) -> Floats:
    n_rows = problem.design.n_rows
    passes: Any
    if problem.joint:
        passes = JointPasses(problem, centres, _SIGMA)
        with serial_blas():
            passes.evaluate(w)
    else:
        sigma = 2 if problem.squared else _SIGMA / score_scale
        passes = ArrayPasses(problem, context.n_threads, context.poll, sigma, centres)
        passes.evaluate(w)
    duals: Floats = passes.duals[:, :n_rows]
    return duals


def _halves(problem: Problem) -> Floats:
    """The middle of each dual's range, in classification."""
    targets = problem.targets[: problem.design.n_rows]
    return np.where(targets == problem.outputs[:, :1], 0.5, -0.5)


def _scaled(problem: Problem, old_w: Floats, duals: Floats, context: Context) -> DualStart:
    """The best multiple of the duals. It is the same for all of Crammer and Singer's classes."""
    passes = CertifyingPass(problem, duals, context.n_threads, context.poll)
    sums, totals = passes.certify(np.zeros(old_w.shape))
    w = sums.dual_weights
    intercept = problem.design.n_features
    if problem.free_intercept:
        w[:, intercept] = 0
    # The dual objective is gain * scale - curvature * scale^2 / 2.
    curvature = np.square(w).sum(axis=1)
    if problem.joint:
        gain = np.full(len(w), totals.positive.sum())
        curvature[:] = curvature.sum()
    else:  # at w = 0, the rows' gap is the loss less the gain, plus the duals' `squares`
        gain = sums.loss - sums.row_gap
        if problem.squared:
            gain += sums.squares
            curvature += 2 * sums.squares
    scales = np.clip(np.nan_to_num(gain / curvature), 0, None if problem.squared else 1)
    w *= scales[:, None]
    if problem.free_intercept:
        w[:, intercept] = old_w[:, intercept]
    return DualStart(w, scales[:, None] * duals, scales * (gain - curvature * scales / 2))
