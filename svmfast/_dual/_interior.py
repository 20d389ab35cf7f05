"""An interior-point start, for problems on which SMO crawls.

SMO needs millions of steps when K is badly conditioned. Given K = Z Z' with r columns in Z,
Mehrotra's predictor-corrector method needs a few dozen, each of n r^2 operations, however
K is conditioned. Its result is rounded to the bounds. SMO finishes and certifies it, so a
poor result here costs time and nothing else.
"""

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from svmfast._dual._batch import feasible
from svmfast._dual._problems import Problem
from svmfast._types import Floats, Poll, Table

# One Cholesky factorisation of this size takes about 0.1 s, and cannot be interrupted.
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
    problem: Problem, features: Table, rival: Floats, cap: float, tol: float, poll: Poll
) -> Floats | None:
    """A feasible point with a higher objective than `rival`, beyond the rounding of K, or None.

    `features` is Z, a row per variable. `cap` stands in for infinite bounds.
    """

    def objective(coef: Floats) -> float:
        w = features.T @ coef
        return float(problem.linear @ coef - problem.epsilon * np.abs(coef).sum() - w @ w / 2)

    with np.errstate(all="ignore"):
        coef = feasible(problem, _CentralPath(problem, features, cap, poll).follow(tol))
        if not np.isfinite(coef).all():
            return None
        for _ in range(3):
            coef = _level_free_scores(problem, features, coef)
            poll()
        rounding = np.finfo(float).eps * (coef**2 @ (features * features)).sum()
        return coef if objective(coef) - rounding > objective(rival) else None


class _CentralPath:
    """The central path, with b split into its positive and negative parts, each in [0, size]."""

    def __init__(self, problem: Problem, features: Table, cap: float, poll: Poll) -> None:
        rising = np.flatnonzero(problem.high > 0)
        falling = np.flatnonzero(problem.low < 0)
        self.n_variables = len(problem.rows)
        self.features = features
        self.poll = poll
        self.owner = np.concatenate([rising, falling])
        self.sign = np.repeat([1.0, -1.0], [len(rising), len(falling)])
        self.size = np.concatenate([problem.high[rising], -problem.low[falling]])
        self.size[np.isinf(self.size)] = cap
        self.linear = self.sign * problem.linear[self.owner] - problem.epsilon
        self.totals = np.array(problem.totals)
        groups = np.arange(len(self.totals))[:, None]
        self.sums = self.sign * (groups == (self.owner >= problem.split))
        self.damping = _DAMPING * (features * features).sum() / self.n_variables

    def follow(self, tol: float) -> Floats:
        """Walk towards the optimum, and round to the bounds. Returns b."""
        # Row 0 is about the lower bounds and row 1 the upper: distances, and multipliers.
        slack = np.tile(self.size / 2, (2, 1))
        level = np.zeros(len(self.totals))
        score = self.linear - self.times_kernel(slack[0])
        price = np.full_like(slack, np.abs(score).mean() + tol)
        for _ in range(_MAX_STEPS):
            typical = slack[0] @ slack[0] / slack[0].sum()
            if not (slack * price).mean() > _ACCURACY * tol * typical:
                break
            try:
                length, move, price_move, level_move = self.step(slack, price, level)
            except (np.linalg.LinAlgError, ValueError):  # rounding has won: keep what we have
                break
            slack += length * move
            price += length * price_move
            level += length * level_move
        at_bound = slack / typical < price / (np.abs(self.linear).std() + 1)
        part = np.where(at_bound[0], 0, np.where(at_bound[1], self.size, slack[0]))
        return self.gather(self.sign * part)

    def step(
        self, slack: Floats, price: Floats, level: Floats
    ) -> tuple[float, Floats, Floats, Floats]:
        """One predictor and corrector. Returns a length and the three moves."""
        ease = 1 / ((price / slack).sum(axis=0) + self.damping)
        normal = scipy.linalg.cho_factor(self.normal_matrix(self.gather(ease)))

        def solve(right: Floats) -> Floats:  # with K + diag(1 / ease), by Woodbury's identity
            w = scipy.linalg.cho_solve(normal, self.to_features(ease * right))
            move: Floats = ease * (right - self.from_features(w))
            return move

        along_sums = np.array([solve(row) for row in self.sums])
        residual = self.linear - self.times_kernel(slack[0]) - level @ self.sums
        lack = self.totals - self.sums @ slack[0]

        def direction(aim: Floats) -> tuple[float, Floats, Floats, Floats]:
            pull = aim / slack
            free_move = solve(residual + pull[0] - pull[1])
            level_move = np.linalg.solve(self.sums @ along_sums.T, self.sums @ free_move - lack)
            move = (free_move - level_move @ along_sums) * np.array([[1.0], [-1.0]])
            relative = move / slack
            price_move = pull - price * (1 + relative)
            worst = -min(relative.min(), (price_move / price).min())
            return 0.995 / max(worst, 0.995), move, price_move, level_move

        length, move, price_move, _ = direction(np.zeros_like(slack))
        now = (slack * price).mean()
        predicted = ((slack + length * move) * (price + length * price_move)).mean()
        return direction(now * (predicted / now) ** 3 - length**2 * move * price_move)

    def normal_matrix(self, ease: Floats) -> Floats:
        """I + Z' diag(ease) Z."""
        rank = self.features.shape[1]
        matrix = np.eye(rank)
        batch = max(1, int(_BATCH_WORK / rank**2))
        for first in range(0, self.n_variables, batch):
            rows = slice(first, first + batch)
            part = self.features[rows] * np.sqrt(ease[rows, None])
            matrix += _dense(part.T @ part)
            self.poll()
        return matrix

    def gather(self, parts: Floats) -> Floats:
        return np.bincount(self.owner, parts, self.n_variables).astype(np.float64, copy=False)

    def to_features(self, parts: Floats) -> Floats:
        w: Floats = self.features.T @ self.gather(self.sign * parts)
        return w

    def from_features(self, w: Floats) -> Floats:
        parts: Floats = self.sign * (self.features @ w)[self.owner]
        return parts

    def times_kernel(self, parts: Floats) -> Floats:
        return self.from_features(self.to_features(parts))


def _level_free_scores(problem: Problem, features: Table, coef: Floats) -> Floats:
    """Undo the harm of rounding: the least move of the free variables that makes their scores
    equal within each group, cut short at the first bound."""
    free = np.flatnonzero((coef > problem.low) & (coef < problem.high) & (coef != 0))
    if len(free) < 2 or len(free) * features.shape[1] * min(len(free), features.shape[1]) > 1e9:
        return coef
    rows = _dense(features[free])
    values = coef[free]
    scores = problem.linear[free] - problem.epsilon * np.sign(values) - rows @ (features.T @ coef)
    for group in (free < problem.split, free >= problem.split):
        if group.any():
            rows[group] -= rows[group].mean(axis=0)
            scores[group] -= scores[group].mean()
    basis, sizes, _ = scipy.linalg.svd(rows, full_matrices=False, lapack_driver="gesvd")
    kept = sizes > 1e-9 * sizes[0]
    move = basis[:, kept] @ (scores @ basis[:, kept] / sizes[kept] ** 2)
    bound = np.where(
        move * values < 0, 0, np.where(move > 0, problem.high[free], problem.low[free])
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
