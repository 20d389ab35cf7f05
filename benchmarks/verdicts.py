"""Whether a time counts. The judges share no code with the solvers."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from job import OURS, Figures
from kkt import kkt_gaps, sampled_gap
from linear_judge import Judge
from nystroem_judge import NystroemJudge
from recipes import Data
from sklearn.base import is_outlier_detector
from sklearn.metrics.pairwise import pairwise_kernels

SAMPLED_FROM = 90_000  # rows
RIDGE_ROWS = 500
RIDGE_TOL = 1e-6  # of the relative residual
MOST_SCORE_LOSS = 0.002
MOST_DIFFERENCE = 0.002  # between two sides' results, in the mean


def ridge_residual(model: Any, X: Any, y: Any) -> float:
    rows = np.random.default_rng(0).permutation(len(y))[:RIDGE_ROWS]
    params = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
    K = pairwise_kernels(X[rows], X, model.kernel, filter_params=True, **params)
    fitted = K @ model.dual_coef_
    residual = fitted + model.alpha * model.dual_coef_[rows] - y[rows]
    return np.linalg.norm(residual) / np.linalg.norm(y[rows])


def judge(model: Any, X: Any, y: Any) -> Figures:
    """A `gap` that may not pass `tol`, or for a linear model its `objectives`."""
    name = type(model).__name__
    if name == "KernelRidge":
        return {"gap": ridge_residual(model, X, y), "tol": RIDGE_TOL}
    if name.startswith("Linear"):
        figures = {"objectives": Judge(model, X, y).primal(model).tolist(), "tol": model.tol}
        if hasattr(model, "duality_gap_"):
            figures["own gap"] = np.max(model.duality_gap_)
        return figures
    if name.startswith("Nystroem"):
        gap = NystroemJudge(model, X, y).primal_and_gap()[1].max()
    elif len(y) >= SAMPLED_FROM:
        gap = sampled_gap(model, X, y)
    else:
        # Rows that are mostly zeros are judged sooner as CSR.
        is_sparse = isinstance(model.kernel, str) and (X != 0).mean() < 0.05
        gap = kkt_gaps(model, sp.csr_array(X) if is_sparse else X, y).max()
    return {"gap": gap, "tol": model.tol}


def score(model: Any, data: Data) -> Figures:
    """Accuracy, R squared, or the share of inliers."""
    if is_outlier_detector(model):
        value = np.mean(model.predict(data.X_test) == 1)
    else:
        value = model.score(data.X_test, data.y_test)
    return {"score": value, "test rows": len(data.y_test)}


def of_others(sides: dict[str, Figures], key: str) -> list[Any]:
    return [figures[key] for side, figures in sides.items() if side != OURS and key in figures]


def excess(sides: dict[str, Figures]) -> float:
    """How far our objective lies above the best of the other sides', in the worst class."""
    others = of_others(sides, "objectives")
    if not others:
        return np.nan
    return np.max(sides[OURS]["objectives"] / np.min(others, axis=0) - 1)


def is_checked(sides: dict[str, Figures]) -> bool:
    """Whether anything but the solver's own word stands behind our result."""
    keys = "objectives", "score", "difference"
    return "gap" in sides[OURS] or any(of_others(sides, key) for key in keys)


def objection(sides: dict[str, Figures]) -> str | None:
    """Why our time does not count. A peer that stops short only gains by it, so its time counts."""
    for side, figures in sides.items():
        if "error" in figures:
            return f"{side} failed: {figures['error']}"
        if not figures.get("difference", 0) <= MOST_DIFFERENCE:
            return f"the results differ from those of {side} by {figures['difference']:.2g}"
    ours = sides[OURS]
    for key in "gap", "own gap":
        if key in ours and not ours[key] <= ours["tol"]:
            return f"the {key} is {ours[key]:.3g}, above {ours['tol']:g}"
    if "objectives" in ours:
        if of_others(sides, "objectives") and not excess(sides) <= 2 * ours["tol"]:
            return f"the objective is {excess(sides):.2g} above another side's"
    elif scores := of_others(sides, "score"):
        allowed = max(MOST_SCORE_LOSS, 1.5 / ours["test rows"])  # one row may fall either way
        if not ours["score"] >= min(scores) - allowed:
            return f"the score is {ours['score']:.4f}, against {min(scores):.4f}"
    return None
