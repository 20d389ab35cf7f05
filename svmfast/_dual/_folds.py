"""The decision values of many folds on their test rows, with no model made.

Small folds are the sets of one `Problems`, and so are solved in one compiled loop. Where folds
differ in few rows, as in leave-one-out, they start from the solution of the first.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from svmfast._dual._formulations import FORMULATIONS, Parameters, Targets
from svmfast._dual._margin import has_margin
from svmfast._dual._plan import is_stored_alone
from svmfast._dual._problems import Outcome, Problems, SolverOptions, Variant
from svmfast._dual._shared import SharedSamples
from svmfast._dual._solve import Start, solve
from svmfast._dual._stack import FoldRows, Scaler, stacked_operator, starts_of
from svmfast._dual._test_values import kernel_sums
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._kernel._operator import KernelOperator
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices

# Copying this many numbers for a fold takes about as long as the Python of a solve of its own.
_MAX_COPIED = 2**17
# A fold starts from another only if each lacks at most this share of all rows.
_MAX_LEFT_OUT = 0.21
# And only if that one's decision values spread over this many times `tol`. Otherwise nearly any
# point passes as optimal, and the start, which has seen the fold's test rows, would decide.
_LEAST_SPREAD = 100
_PROBED_ROWS = 32


class Fold(NamedTuple):
    """`pose_fold` makes it. The same one may be used with any columns."""

    rows: Indices  # of X: the training rows that have weight, then the test rows
    n_train: int
    problems: Problems  # whose rows are places in `rows`
    offset: float


def pose_fold(train: Indices, test: Indices, targets: Targets, parameters: Parameters) -> Fold:
    """`targets` are those of the training rows. The formulation has one output, and no novelty."""
    if not targets.weights.all():
        kept = np.flatnonzero(targets.weights)
        train = train[kept]
        targets = targets.of_rows(kept)
    problems, offset = FORMULATIONS[parameters.formulation].pose(parameters, targets)
    return Fold(np.concatenate([train, test], dtype=np.int64), len(train), problems, offset)


class Part(NamedTuple):
    """One fit: a fold, on some columns."""

    fold: Fold
    columns: Indices | None
    group: int  # parts with the same number have the same columns, and the same y for every row


class _Solved(NamedTuple):
    values: Floats | None  # on the test rows
    start: Floats | None = None  # coefficients by variable number, if others may start from them


class FoldSolver:
    """With columns or a scaler, it needs `shared.dense`. One thread uses an instance at a time."""

    def __init__(
        self, shared: SharedSamples, parameters: Parameters, scaler: Scaler, context: Context
    ) -> None:
        self._shared = shared
        self._parameters = parameters
        self._scaler = scaler
        self._context = context
        kind = KINDS[parameters.kernel]
        self._gamma_varies = parameters.gamma == "scale" and "gamma" in kind.parameters
        self._kernel = Kernel(parameters.kernel, 0.0, parameters.degree, parameters.coef0)

    def test_values(self, parts: Sequence[Part]) -> list[Floats | None]:
        """Each part's outputs x test rows, as a Model has them. The parts have the same classes.

        None stands for a fit that is not certified, or that needs more than a plain solve.
        """
        leaders: dict[int, int] = {}  # the place of each group's first part that suits
        followers = []
        for place, part in enumerate(parts):
            if self._may_start_warm(part.fold) and leaders.setdefault(part.group, place) != place:
                followers.append(place)
        if not followers:
            return [each.values for each in self._solve_all(parts, [], False)]

        others = sorted(set(range(len(parts))) - set(followers))
        first = self._solve_all([parts[place] for place in others], [], True)
        solved = dict(zip(others, first, strict=True))
        starts = [solved[leaders[parts[place].group]].start for place in followers]
        second = self._solve_all([parts[place] for place in followers], starts, False)
        solved.update(zip(followers, second, strict=True))
        return [solved[place].values for place in range(len(parts))]

    def _may_start_warm(self, fold: Fold) -> bool:
        """An indefinite kernel has many KKT points, and max_iter leaves a fit where it is."""
        return (
            fold.n_train >= (1 - _MAX_LEFT_OUT) * self._shared.n_rows
            and self._parameters.max_iter < 0
            and self._kernel.kind.semidefinite(self._kernel)
        )

    def _solve_all(
        self, parts: Sequence[Part], starts: list[Floats | None], keeps_starts: bool
    ) -> list[_Solved]:
        """`starts` has one for each part, or is empty."""
        is_stacked = any(self._scaler) or parts[0].columns is not None
        are_joined = len(parts) > 1 and all(_is_small(part.fold.problems) for part in parts)
        if are_joined and self._gamma_varies and not is_stacked:
            is_stacked = self._is_quick_to_copy()
            are_joined = is_stacked
        solved = []
        for some in pieces(len(parts), len(parts) if are_joined else 1):
            solved += self._solve(parts[some], is_stacked, starts[some], keeps_starts)
        return solved

    def _is_quick_to_copy(self) -> bool:
        shared = self._shared
        assert shared.table is not None
        n_numbers = shared.n_rows * shared.table.shape[1]
        return n_numbers <= _MAX_COPIED and shared.dense is not None and not shared.is_far

    def _solve(
        self,
        parts: Sequence[Part],
        is_stacked: bool,
        starts: list[Floats | None],
        keeps_starts: bool,
    ) -> list[_Solved]:
        folds = [part.fold for part in parts]
        rows = FoldRows(
            np.concatenate([fold.rows for fold in folds]),
            starts_of([len(fold.rows) for fold in folds]),
            np.array([fold.n_train for fold in folds], np.int64),
        )
        K = self._operator(parts, rows, is_stacked)
        guess = None
        if starts:
            guess = np.hstack([self._guess(*pair) for pair in zip(folds, starts, strict=True)])
        options = SolverOptions(self._parameters.max_iter, self._parameters.shrinking)
        row_of_K = np.arange(len(rows.rows)) if is_stacked else rows.rows
        sets = _SolvedSets(K, folds, rows.starts, row_of_K.astype(np.int32), options, guess)

        middles = rows.starts[:-1] + rows.n_train
        tests = map(slice, middles.tolist(), rows.starts[1:].tolist())
        solved = [_Solved(values) for values in sets.values(tests)]
        if keeps_starts:
            steps = rows.n_train // _PROBED_ROWS + 1
            probes = map(slice, rows.starts.tolist(), middles.tolist(), steps.tolist())
            for number, values in enumerate(sets.values(probes)):
                if values is not None and np.ptp(values, axis=1).min() >= _LEAST_SPREAD * sets.tol:
                    start = self._by_number(folds[number], sets.coef(number))
                    solved[number] = solved[number]._replace(start=start)
        return solved

    def _operator(self, parts: Sequence[Part], rows: FoldRows, is_stacked: bool) -> KernelOperator:
        shared = self._shared
        if not is_stacked:
            kernel = shared.kernel(self._parameters, rows.rows[: rows.n_train[0]])
            return shared.operator(kernel, self._context)
        columns = [part.columns for part in parts if part.columns is not None] or None
        assert shared.dense is not None
        return stacked_operator(
            shared.dense, rows, columns, self._scaler, self._parameters, self._context
        )

    def _variable_numbers(self, fold: Fold) -> Indices:
        """Numbers that all folds give to the same variables. In nu-SVR a row has two."""
        problems = fold.problems
        numbers: Indices = fold.rows[problems.rows]
        if len(numbers) > fold.n_train:
            numbers[problems.starts[1] :] += self._shared.n_rows
        return numbers

    def _by_number(self, fold: Fold, coef: Floats) -> Floats:
        by_number = np.zeros((len(coef), 2 * self._shared.n_rows))
        by_number[:, self._variable_numbers(fold)] = coef
        return by_number

    def _guess(self, fold: Fold, by_number: Floats | None) -> Floats:
        if by_number is None:
            return np.zeros(fold.problems.packed_shape)
        return by_number.take(self._variable_numbers(fold), axis=1)


class _SolvedSets:
    """One solve, with a set for each fold. The folds' rows lie one after another in `row_of_K`."""

    def __init__(
        self,
        K: KernelOperator,
        folds: list[Fold],
        row_starts: Indices,
        row_of_K: Indices,
        options: SolverOptions,
        guess: Floats | None,
    ) -> None:
        self._K = K
        self._row_of_K = row_of_K
        self._offsets = [fold.offset for fold in folds]
        self._problems = _joined([fold.problems for fold in folds], row_starts, row_of_K)
        self.tol = self._problems.variants[0].tol
        (self._solution,) = solve(K, self._problems, options, Start(guess)).solutions
        is_good = self._solution.outcome == Outcome.CONVERGED
        if self._problems.divides_by_margin:
            is_good &= has_margin(self._solution, self.tol)
        self._is_good = is_good.reshape(len(folds), -1).all(axis=1)

    def coef(self, number: int) -> Floats:
        edges = self._problems.starts[:: self._problems.n_ranges]
        return self._solution.coef[:, edges[number] : edges[number + 1]]

    def values(self, places: Iterable[slice]) -> list[Floats | None]:
        """Each fold's outputs on its slice of the rows, or None if it is not solved."""
        rows = [self._row_of_K[each] for each in places]
        counts = [len(each) for each in rows]
        starts = starts_of(counts)
        solution = self._solution
        reader = self._K.reader()
        values = kernel_sums(reader, self._problems, solution.coef, np.concatenate(rows), starts)
        values += np.repeat(solution.intercept.reshape(len(rows), -1).T, counts, axis=1)
        if self._problems.divides_by_margin:
            values /= np.repeat(solution.scale.reshape(len(rows), -1).T, counts, axis=1)
        values += np.repeat(self._offsets, counts)
        if not np.isfinite(values).all():
            return [None] * len(rows)
        edges = zip(itertools.pairwise(starts.tolist()), self._is_good.tolist(), strict=True)
        return [values[:, first:end] if is_good else None for (first, end), is_good in edges]


def _is_small(problems: Problems) -> bool:
    """Larger classes have a better plan by themselves."""
    return problems.n_ranges <= 2 or bool(is_stored_alone(len(problems.rows)))


def _joined(sets: list[Problems], row_starts: Indices, row_of_K: Indices) -> Problems:
    sizes = [len(each.rows) for each in sets]
    places = np.concatenate([each.rows for each in sets]) + np.repeat(row_starts[:-1], sizes)
    range_sizes = np.diff([each.starts for each in sets]).ravel()
    variants = [each.variants[0] for each in sets]
    variant: Variant = variants[0]._replace(
        p=np.concatenate([each.p for each in variants]),
        lower=np.concatenate([each.lower for each in variants]),
        upper=np.concatenate([each.upper for each in variants]),
        tol=min(each.tol for each in variants),
    )
    return sets[0]._replace(
        rows=row_of_K[places], starts=starts_of(range_sizes), variants=[variant], n_sets=len(sets)
    )
