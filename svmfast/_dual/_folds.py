"""The decision values of many folds on their test rows, with no model made.

Small folds are the sets of one `Problems`, and so are solved in one compiled loop. Where folds
differ in few rows, as in leave-one-out, they start from the solution of the first.
"""

import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from svmfast._dual._formulations import FORMULATIONS, Parameters, Targets
from svmfast._dual._margin import has_margin
from svmfast._dual._plan import is_stored_alone
from svmfast._dual._problems import Outcome, Problems, Solution, SolverOptions, Variant
from svmfast._dual._shared import SharedSamples
from svmfast._dual._solve import Start, solve
from svmfast._dual._stack import FoldRows, Scaler, stacked_operator, starts_of
from svmfast._dual._start import Starter
from svmfast._dual._test_values import kernel_sums
from svmfast._kernel._kernels import KINDS, Kernel
from svmfast._kernel._operator import FormulaOperator, KernelOperator
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import pieces
from svmfast._types import Floats, Indices

# A fold starts from another only if each lacks at most this share of all rows. Ten folds then take
# two thirds of the time, and five gain nothing. Large fits have a quick cold start, in stages.
_MAX_LEFT_OUT = 0.15
_MAX_LEFT_OUT_IF_LARGE = 0.02
# And only if that one's decision values spread over this many times `tol`. Otherwise nearly any
# point passes as optimal, and the start, which has seen the fold's test rows, would decide.
_LEAST_SPREAD = 100
_PROBED_ROWS = 32
# Folds share a K if their gammas are this close, so that its bounds on rounding suit them all.
_LEAST_GAMMA_SHARE = 0.5
_MAX_STACKED = 2**20  # numbers, which a last-level cache keeps until they are read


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


def may_start_warm(parameters: Parameters, n_train: int, n_rows: int) -> bool:
    """An indefinite kernel has many KKT points, and max_iter leaves a fit where it is."""
    kernel = Kernel(parameters.kernel, 0.0, parameters.degree, parameters.coef0)
    left_out = _MAX_LEFT_OUT if n_train < Starter.least_size else _MAX_LEFT_OUT_IF_LARGE
    is_close = n_train >= (1 - left_out) * n_rows
    return is_close and parameters.max_iter < 0 and kernel.kind.semidefinite(kernel)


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

    def test_values(self, parts: Sequence[Part]) -> list[Floats | None]:
        """Each part's outputs x test rows, as a Model has them. The parts have the same classes.

        None stands for a fit that is not certified, or that needs more than a plain solve.
        """
        values: list[Floats | None] = [None] * len(parts)
        if self._corrects(parts[0].fold.problems.n_problems, parts[0].columns):
            with contextlib.suppress(ValueError):
                values = self._by_corrections([part.fold for part in parts])
        rest = [place for place, each in enumerate(values) if each is None]
        for some in self._within_memory(parts, rest):
            for place, each in zip(some, self._directly([parts[i] for i in some]), strict=True):
                values[place] = each
        return values

    def _corrects(self, n_problems: int, columns: Indices | None) -> bool:
        """Whether such a fit is solved as _scaled_linear.py says."""
        parameters = self._parameters
        is_plain = n_problems == 1 and columns is None and parameters.max_iter < 0
        is_scaled_linear = self._scaler.scales and parameters.kernel == "linear"
        return is_plain and is_scaled_linear and self._shared.scaled_linear is not None

    def _within_memory(self, parts: Sequence[Part], places: list[int]) -> Iterator[list[int]]:
        """As many at a time as may have copies of their samples."""
        if not places:
            return
        width = 0
        if parts[0].columns is not None:
            width = max(len(part.columns) for part in parts if part.columns is not None)
        elif any(self._scaler):
            width = self._shared.n_columns
        for some in pieces(len(places), _MAX_STACKED / (1 + width * self._shared.n_rows)):
            yield places[some]

    def _by_corrections(self, folds: list[Fold]) -> list[Floats | None]:
        assert self._shared.scaled_linear is not None
        rows = _rows_of(folds)
        problems = _joined([fold.problems for fold in folds], rows.starts, rows.rows)
        options = SolverOptions(-1, self._parameters.shrinking)
        solved = self._shared.scaled_linear.solve(problems, rows, options, self._context)
        if solved is None:
            return [None] * len(folds)
        solution, sums = solved
        sums += solution.intercept[:, None]
        sums /= solution.scale[:, None]
        return [
            own[None, fold.rows[fold.n_train :]] + fold.offset if is_good else None
            for fold, own, is_good in zip(folds, sums, _are_good(problems, solution), strict=True)
        ]

    def _directly(self, parts: Sequence[Part]) -> list[Floats | None]:
        leaders: dict[int, int] = {}  # the place of each group's first part that suits
        followers = []
        sizes = {part.fold.n_train for part in parts}
        warm = {n for n in sizes if may_start_warm(self._parameters, n, self._shared.n_rows)}
        for place, part in enumerate(parts):
            if part.fold.n_train in warm and leaders.setdefault(part.group, place) != place:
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

    def _solve_all(
        self, parts: Sequence[Part], starts: list[Floats | None], keeps_starts: bool
    ) -> list[_Solved]:
        """`starts` has one for each part, or is empty."""
        are_joined = len(parts) > 1 and all(_is_small(part.fold.problems) for part in parts)
        gammas = None
        if not (any(self._scaler) or parts[0].columns is not None):
            trains = [part.fold.rows[: part.fold.n_train] for part in parts]
            gammas = np.zeros(len(parts))
            if "gamma" in KINDS[self._parameters.kernel].parameters:
                gammas = self._shared.gammas(self._parameters, trains)
            are_joined = are_joined and gammas.min() >= _LEAST_GAMMA_SHARE * gammas.max()
        solved = []
        for some in pieces(len(parts), len(parts) if are_joined else 1):
            own_gammas = None if gammas is None else gammas[some]
            solved += self._solve(parts[some], own_gammas, starts[some], keeps_starts)
        return solved

    def _solve(
        self,
        parts: Sequence[Part],
        gammas: Floats | None,
        starts: list[Floats | None],
        keeps_starts: bool,
    ) -> list[_Solved]:
        """Without `gammas`, each part has samples of its own."""
        folds = [part.fold for part in parts]
        rows = _rows_of(folds)
        shares = None
        if gammas is None:
            K = self._stacked(parts, rows)
            row_of_K = np.arange(len(rows.rows), dtype=np.int32)
        else:
            K = self._shared_operator(float(gammas.max()), len(parts))
            row_of_K = rows.rows.astype(np.int32)
            if gammas.min() < gammas.max():
                shares = gammas / gammas.max()
        problems = _joined([fold.problems for fold in folds], rows.starts, row_of_K)
        problems = problems._replace(gamma_shares=shares)
        guess = None
        if starts:
            guess = np.hstack([self._guess(*pair) for pair in zip(folds, starts, strict=True)])
        options = SolverOptions(self._parameters.max_iter, self._parameters.shrinking)
        offsets = [fold.offset for fold in folds]
        sets = _SolvedSets(K, problems, offsets, row_of_K, options, guess)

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

    def _shared_operator(self, gamma: float, n_parts: int) -> KernelOperator:
        parameters = self._parameters
        kernel = Kernel(parameters.kernel, gamma, parameters.degree, parameters.coef0)
        K = self._shared.operator(kernel, self._context)
        return K.without_skipping() if n_parts > 1 and isinstance(K, FormulaOperator) else K

    def _stacked(self, parts: Sequence[Part], rows: FoldRows) -> KernelOperator:
        shared = self._shared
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
        problems: Problems,
        offsets: list[float],
        row_of_K: Indices,
        options: SolverOptions,
        guess: Floats | None,
    ) -> None:
        self._K = K
        self._row_of_K = row_of_K
        self._offsets = offsets
        self._problems = problems
        self.tol = self._problems.variants[0].tol
        (self._solution,) = solve(K, self._problems, options, Start(guess)).solutions
        self._are_good = _are_good(problems, self._solution)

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
        edges = zip(itertools.pairwise(starts.tolist()), self._are_good, strict=True)
        return [values[:, first:end] if is_good else None for (first, end), is_good in edges]


def _rows_of(folds: list[Fold]) -> FoldRows:
    return FoldRows(
        np.concatenate([fold.rows for fold in folds]),
        starts_of([len(fold.rows) for fold in folds]),
        np.array([fold.n_train for fold in folds], np.int64),
    )


def _are_good(problems: Problems, solution: Solution) -> list[bool]:
    """For each set: whether it is certified, and needs nothing more."""
    is_good = solution.outcome == Outcome.CONVERGED
    if problems.divides_by_margin:
        is_good &= has_margin(solution, problems.variants[0].tol)
    are_good: list[bool] = is_good.reshape(problems.n_sets, -1).all(axis=1).tolist()
    return are_good


def _is_small(problems: Problems) -> bool:
    """Many classes have a better plan by themselves, and large problems a better start."""
    size = len(problems.rows)
    return size < Starter.least_size if problems.n_ranges <= 2 else bool(is_stored_alone(size))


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
        rows=row_of_K[places].astype(np.int32, copy=False),
        starts=starts_of(range_sizes),
        variants=[variant],
        n_sets=len(sets),
    )
