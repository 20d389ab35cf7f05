"""Folds of a linear SVM on wide data, each behind a StandardScaler of its own.

Each fold has its own K = X W X', where W holds one over its columns' variances, and to compute that
would be nearly all of its work. But every W is close to that of all rows, whose K0 is stored. And
the gradient p - K b equals p' - K0 b, with p' = p - (K - K0) b, which takes only two products with
X. So the folds are solved on K0, and p' is corrected, until a solve takes no step. That one
has certified the fold's own gradient at its own b. K0 decides how soon that is, and nothing else.

The coefficients sum to 0, so the scaler's centring changes no decision value.
"""

import numpy as np

from svmfast._dual._problems import Outcome, Problems, Solution, SolverOptions
from svmfast._dual._solve import Start, solve
from svmfast._dual._stack import FoldRows
from svmfast._kernel._operator import PrecomputedOperator
from svmfast._parallel._blas import serial_blas
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import BLAS_OPERATIONS, pieces, spaced
from svmfast._types import Floats

# Each solve leaves about a tenth of the last one's error. A fold that needs more is unusual.
_MAX_SOLVES = 16
# A fold's own K must cost more than several solves and products do.
_LEAST_COLUMNS = 256
# A variance under this share of the mean square has lost digits, and is computed again.
_CANCELLED = 1e-4
_CENTRE_ROWS = 31
_PROBED_FOLDS = 5
_MAX_EXCESS = 0.25
_EPSILON = np.finfo(np.float64).eps
_ROUNDING_MARGIN = 1e3  # of `tol` over the rounding of p'


def suits(n_rows: int, n_columns: int, context: Context) -> bool:
    """It keeps K0, and two copies of X."""
    is_wide = n_columns >= max(_LEAST_COLUMNS, n_rows / 2)
    return is_wide and 8 * n_rows * (n_rows + 2 * n_columns) <= context.cache_bytes / 2


class ScaledLinear:
    """Several threads may use an instance at once."""

    def __init__(self, X: Floats) -> None:
        some = np.sort(spaced(X, _CENTRE_ROWS), axis=0)
        self._centre = some[len(some) // 2]  # a value of the column, so a constant one becomes 0
        with np.errstate(all="ignore"), serial_blas():
            self._X = X - self._centre
            self._squares = np.square(self._X)
            self._weights = self._column_weights(np.ones((1, len(X))))
            scaled = self._X * np.sqrt(self._weights)
            self._K0 = _product(scaled, scaled.T)

    def _column_weights(self, counts: Floats) -> Floats:
        """For folds that have each row this often. A column that does not vary gets 0."""
        sizes = counts.sum(axis=1, keepdims=True)
        means = _product(counts / sizes, self._X)
        mean_squares = _product(counts / sizes, self._squares)
        variances = mean_squares - np.square(means)
        is_cancelled = variances < _CANCELLED * mean_squares
        for fold in np.flatnonzero(is_cancelled.any(axis=1)):
            rows = np.repeat(np.arange(len(self._X)), counts[fold].astype(np.intp))
            values = self._X[np.ix_(rows, is_cancelled[fold])]
            variances[fold, is_cancelled[fold]] = (values - values[0]).var(axis=0)
        means += self._centre
        varies = variances > np.square(sizes * _EPSILON * means)  # StandardScaler's own rule
        return np.divide(1, variances, out=np.zeros_like(variances), where=varies)

    def is_like(self, rows: FoldRows) -> bool:
        """Whether the corrections of the first few folds would shrink, as they do if K < 2 K0.

        A column whose weight more than doubles, as when it loses an outlier, adds up to n to an
        eigenvalue of K. Their mean is the number of columns.
        """
        with np.errstate(all="ignore"), serial_blas():
            weights = self._column_weights(self._counts(rows, _PROBED_FOLDS))
            excess = (1 - 2 * self._weights / np.maximum(weights, self._weights)).clip(min=0)
        n_rows, n_columns = self._X.shape
        return bool(n_rows * np.nansum(excess, axis=1).max() <= _MAX_EXCESS * n_columns)

    def solve(
        self, problems: Problems, rows: FoldRows, options: SolverOptions, context: Context
    ) -> tuple[Solution, Floats]:
        """`problems` has a set of one problem for each fold, on the rows of X.

        Returns its solution, with the outcome STALLED where a fold has not come to rest, and each
        fold's K @ coef on all rows.
        """
        with np.errstate(all="ignore"), serial_blas():
            weights = self._column_weights(self._counts(rows, problems.n_sets))
            return self._iterate(problems, weights, options, context)

    def _counts(self, rows: FoldRows, n_folds: int) -> Floats:
        """How often each of the first folds trains on each row."""
        parts = zip(rows.starts[:n_folds], rows.n_train, strict=False)
        n_rows = len(self._X)
        counts = [np.bincount(rows.rows[first : first + n], minlength=n_rows) for first, n in parts]
        return np.array(counts, np.float64)

    def _iterate(
        self, problems: Problems, weights: Floats, options: SolverOptions, context: Context
    ) -> tuple[Solution, Floats]:
        (variant,) = problems.variants
        sums = np.zeros((problems.n_sets, len(self._X)))
        corrections = np.zeros_like(sums)
        by_row = np.zeros_like(sums)  # the coefficients
        # Each variable's place in those tables, and the sign of its p.
        sizes = np.diff(problems.starts)
        folds, is_mirrored = np.divmod(np.arange(len(sizes)), problems.n_ranges)
        cells = np.repeat(folds * len(self._X), sizes) + problems.rows
        signs = np.repeat(1 - 2 * is_mirrored, sizes)

        K0 = PrecomputedOperator(self._K0, context)
        coef = None
        for _ in range(_MAX_SOLVES):
            corrected = variant._replace(p=variant.p - signs * corrections.take(cells))
            own = problems._replace(variants=[corrected])
            (solution,) = solve(K0, own, options, Start(coef)).solutions
            coef = solution.coef
            before = by_row
            by_row = np.bincount(cells, coef[0], sums.size).reshape(sums.shape).astype(np.float64)
            has_moved = (by_row != before).any(axis=1)
            if not has_moved.any():
                break
            w = _product(by_row[has_moved], self._X)
            w *= weights[has_moved]
            sums[has_moved] = _product(w, self._X.T)
            corrections[has_moved] = sums[has_moved] - _product(by_row[has_moved], self._K0)
            if not np.isfinite(corrections).all():
                raise ValueError("The scaled rows overflow float64.")
        rounding = _EPSILON * self._K0.diagonal().max() * np.abs(by_row).sum(axis=1)
        solution.outcome[has_moved | (_ROUNDING_MARGIN * rounding > variant.tol)] = Outcome.STALLED
        return solution, sums


def _product(A: Floats, B: Floats) -> Floats:
    parts = pieces(len(A), BLAS_OPERATIONS / B.size)
    product = np.empty((len(A), B.shape[1]))
    for rows in parts:
        np.matmul(A[rows], B, out=product[rows])
    return product
