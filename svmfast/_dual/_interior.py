"""An interior-point start, for problems on which SMO crawls.

SMO needs millions of steps when K is badly conditioned. Given K = Z Z' with r columns in Z,
Mehrotra's predictor-corrector method needs a few dozen, each of n r^2 operations, however
K is conditioned. Its result is rounded to the bounds. SMO finishes and certifies it, so a
poor result here costs time and nothing else.
"""

import numpy as np

from svmfast._data import _sparse as sp
from svmfast._dual._feasible import feasible
from svmfast._dual._problems import Problem
from svmfast._linalg._blas_cholesky import cholesky, solve_cholesky
from svmfast._types import Floats, Poll, Table

# A step's Cholesky factorisation then takes about 0.1 s, and 34 MB.
MAX_RANK = 2048
_USUAL_STEPS = 30
_MAX_STEPS = 150
# Added to the Newton system's diagonal, relative to K's. It bounds the condition number.
_DAMPING = 1e-13
# Complementarity ends at this share of tol times a typical coefficient.
_ACCURACY = 1e-7
# Multiply-adds of Z' D Z between polls.
_BATCH_WORK = 1e9


def interior_work(n_variables: int, rank: int, row_length: float | None = None) -> float:
    """The expected cost of `interior_start`, in the solver's unit of work.

    `row_length` is the mean number of entries in a row of a sparse Z. The terms are the normal
    matrix, its factorisation, NumPy's passes over the variables, and the interpreter.
    """
    per_row = 2 * rank**2 if row_length is None else 300 * row_length**2
    return _USUAL_STEPS * (n_variables * per_row + rank**3 + 2e4 * n_variables + 3e7)


def interior_start(
    problem: Problem, features: Table, present: Floats, cap: float, tol: float, poll: Poll
) -> Floats | None:
    """A feasible point with a higher objective than `present`, beyond the rounding of K, or None.

    `features` is Z, a row per variable. `cap` stands in for infinite bounds.
    """

    def objective(coef: Floats) -> float:
        w = features.T @ coef
        return float(problem.p @ coef - problem.epsilon * np.abs(coef).sum() - w @ w / 2)

    with np.errstate(all="ignore"):
        coef = feasible(problem, _CentralPath(problem, features, cap, poll).follow(tol))
        if not np.isfinite(coef).all():
            return None
        for _ in range(3):
            coef = _equalise_free_gradient(problem, features, coef)
            poll()
        rounding = np.finfo(float).eps * (coef**2 @ (features * features)).sum()
        return coef if objective(coef) - rounding > objective(present) else None


class _CentralPath:
    """The central path, with b split into its positive and negative parts, each in [0, size]."""

    def __init__(self, problem: Problem, features: Table, cap: float, poll: Poll) -> None:
        positive = np.flatnonzero(problem.upper > 0)
        negative = np.flatnonzero(problem.lower < 0)
        self.n_variables = len(problem.rows)
        self.features = features
        self.poll = poll
        self.variables = np.concatenate([positive, negative])
        self.sign = np.repeat([1.0, -1.0], [len(positive), len(negative)])
        self.size = np.concatenate([problem.upper[positive], -problem.lower[negative]])
        self.size[np.isinf(self.size)] = cap
        self.p = self.sign * problem.p[self.variables] - problem.epsilon
        self.totals = np.array(problem.totals)
        groups = np.arange(len(self.totals))[:, None]
        self.sums = self.sign * (groups == (self.variables >= problem.split))
        self.damping = _DAMPING * (features * features).sum() / self.n_variables

    def follow(self, tol: float) -> Floats:
        """Walk towards the optimum, and round to the bounds. Returns b."""
        # Row 0 is about the lower bounds and row 1 the upper: distances, and multipliers.
        slack = np.tile(self.size / 2, (2, 1))
        multipliers = np.zeros(len(self.totals))
        gradient = self.p - self.times_kernel(slack[0])
        duals = np.full_like(slack, np.abs(gradient).mean() + tol)
        for _ in range(_MAX_STEPS):
            typical = slack[0] @ slack[0] / slack[0].sum()
            if not (slack * duals).mean() > _ACCURACY * tol * typical:
                break
            try:
                length, move, duals_move, multipliers_move = self.step(slack, duals, multipliers)
            except (np.linalg.LinAlgError, ValueError):  # rounding has won: keep what we have
                break
            slack += length * move
            duals += length * duals_move
            multipliers += length * multipliers_move
        at_bound = slack / typical < duals / (np.abs(self.p).std() + 1)
        part = np.where(at_bound[0], 0, np.where(at_bound[1], self.size, slack[0]))
        return self.gather(self.sign * part)

    def step(
        self, slack: Floats, duals: Floats, multipliers: Floats
    ) -> tuple[float, Floats, Floats, Floats]:
        """One predictor and corrector. Returns a length and the three moves."""
        scaling = 1 / ((duals / slack).sum(axis=0) + self.damping)
        upper = cholesky(np.asarray_chkfinite(self.normal_matrix(self.gather(scaling))))

        def solve(right: Floats) -> Floats:  # with K + diag(1 / scaling), by Woodbury's identity
            w = solve_cholesky(upper, np.asarray_chkfinite(self.to_features(scaling * right)))
            move: Floats = scaling * (right - self.from_features(w))
            return move

        along_sums = np.array([solve(row) for row in self.sums])
        residual = self.p - self.times_kernel(slack[0]) - multipliers @ self.sums
        lack = self.totals - self.sums @ slack[0]

        def direction(target: Floats) -> tuple[float, Floats, Floats, Floats]:
            centring = target / slack
            free_move = solve(residual + centring[0] - centring[1])
            multipliers_move = np.linalg.solve(
                self.sums @ along_sums.T, self.sums @ free_move - lack
            )
            move = (free_move - multipliers_move @ along_sums) * np.array([[1.0], [-1.0]])
            relative = move / slack
            duals_move = centring - duals * (1 + relative)
            worst = -min(relative.min(), (duals_move / duals).min())
            return 0.995 / max(worst, 0.995), move, duals_move, multipliers_move

        length, move, duals_move, _ = direction(np.zeros_like(slack))
        now = (slack * duals).mean()
        predicted = ((slack + length * move) * (duals + length * duals_move)).mean()
        return direction(now * (predicted / now) ** 3 - length**2 * move * duals_move)

    def normal_matrix(self, scaling: Floats) -> Floats:
        """I + Z' diag(scaling) Z."""
        rank = self.features.shape[1]
        matrix = np.eye(rank)
        batch = max(1, int(_BATCH_WORK / rank**2))
        for first in range(0, self.n_variables, batch):
            rows = slice(first, first + batch)
            part = self.features[rows] * np.sqrt(scaling[rows, None])
            matrix += _dense(part.T @ part)
            self.poll()
        return matrix

    def gather(self, parts: Floats) -> Floats:
        return np.bincount(self.variables, parts, self.n_variables).astype(np.float64, copy=False)

    def to_features(self, parts: Floats) -> Floats:
        w: Floats = self.features.T @ self.gather(self.sign * parts)
        return w

    def from_features(self, w: Floats) -> Floats:
        parts: Floats = self.sign * (self.features @ w)[self.variables]
        return parts

    def times_kernel(self, parts: Floats) -> Floats:
        return self.from_features(self.to_features(parts))


def _equalise_free_gradient(problem: Problem, features: Table, coef: Floats) -> Floats:
    """Undo the harm of rounding: the least move of the free variables that makes their gradient
    equal within each group, cut short at the first bound."""
    free = np.flatnonzero((coef > problem.lower) & (coef < problem.upper) & (coef != 0))
    if len(free) < 2 or len(free) * features.shape[1] * min(len(free), features.shape[1]) > 1e9:
        return coef
    rows = _dense(features[free])
    values = coef[free]
    gradient = problem.p[free] - problem.epsilon * np.sign(values) - rows @ (features.T @ coef)
    for group in (free < problem.split, free >= problem.split):
        if group.any():
            rows[group] -= rows[group].mean(axis=0)
            gradient[group] -= gradient[group].mean()
    import scipy.linalg  # only now, as it is slow to import

    basis, sizes, _ = scipy.linalg.svd(rows, full_matrices=False, lapack_driver="gesvd")
    kept = sizes > 1e-9 * sizes[0]
    move = basis[:, kept] @ (gradient @ basis[:, kept] / sizes[kept] ** 2)
    bound = np.where(
        move * values < 0, 0, np.where(move > 0, problem.upper[free], problem.lower[free])
    )
    share = np.where(move == 0, np.inf, (bound - values) / move)
    result = coef.copy()
    result[free] = np.where(
        share <= min(share.min(), 1), bound, values + min(share.min(), 1) * move
    )
    return feasible(problem, result)


def _dense(table: Table) -> Floats:
    array: Floats = table.toarray() if sp.issparse(table) else table
    return array
