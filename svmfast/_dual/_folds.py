"""The decision values of many folds on their test rows, with no model made.

Small folds are the sets of one `Problems`, and so are solved in one compiled loop. Where folds
differ in few rows, as in leave-one-out, they start from the solution of the first.
"""

import contextlib
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from svmfast._dual._fold_sets import Fold, FoldSets, fold_sets
from svmfast._dual._formulations import Parameters
from svmfast._dual._margin import has_margin
from svmfast._dual._plan import is_stored_alone
from svmfast._dual._problems import Outcome, Problems, Solution, SolverOptions
from svmfast._dual._shared import SharedSamples
from svmfast._dual._solve import Start, solve
from svmfast._dual._stack import Scaler, stacked_operator, starts_of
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


def may_start_warm(parameters: Parameters, n_train: int, n_rows: int) -> bool:
    """An indefinite kernel has many KKT points, and max_iter leaves a fit where it is."""
    kernel = Kernel(parameters.kernel, 0.0, parameters.degree, parameters.coef0)
    left_out = _MAX_LEFT_OUT if n_train < Starter.least_size else _MAX_LEFT_OUT_IF_LARGE
    is_close = n_train >= (1 - left_out) * n_rows
    return is_close and parameters.max_iter < 0 and kernel.kind.semidefinite(kernel)


class _Solved(NamedTuple):
    values: Floats | None = None  # on the test rows
    start: Floats | None = None  # coefficients by `_variable_numbers`, for others to start from


class FoldSolver:
    """With columns or a scaler, it needs `shared.dense`. One thread uses an instance at a time."""

    def __init__(
        self,
        shared: SharedSamples,
        parameters: Parameters,
        context: Context,
        scaler: Scaler = Scaler(),  # noqa: B008  It is a tuple.
        is_balanced: bool = False,
    ) -> None:
        self._shared = shared
        self._parameters = parameters
        self._context = context
        self._scaler = scaler
        self._is_balanced = is_balanced
        self._options = SolverOptions(parameters.max_iter, parameters.shrinking)

    def test_values(self, folds: Sequence[Fold]) -> list[Floats | None]:
        """Each fold's outputs x test rows, as a Model has them. The targets have the same classes.

        None stands for a fold that lacks a class, is not certified, or needs more than one solve.
        """
        values: list[Floats | None] = [None] * len(folds)
        if self._may_correct(folds[0]):
            with contextlib.suppress(ValueError):
                values = self._by_corrections(folds)
        rest = [place for place, each in enumerate(values) if each is None]
        width = self._shared.n_columns if any(self._scaler) else 0
        if folds[0].columns is not None:
            width = max(len(fold.columns) for fold in folds if fold.columns is not None)
        for some in pieces(len(rest), _MAX_STACKED / (1 + width * self._shared.n_rows)):
            found = self._directly([folds[place] for place in rest[some]])
            for place, each in zip(rest[some], found, strict=True):
                values[place] = each
        return values

    def _sets(self, folds: Sequence[Fold]) -> FoldSets:
        return fold_sets(folds, self._parameters, self._shared.n_rows, self._is_balanced)

    def _may_correct(self, fold: Fold) -> bool:
        """Whether such folds may be solved as _scaled_linear.py says."""
        is_plain = fold.target.problems.n_problems == 1 and fold.columns is None
        is_scaled_linear = self._scaler.scales and self._parameters.kernel == "linear"
        if not (is_plain and is_scaled_linear and self._parameters.max_iter < 0):
            return False
        return self._shared.scaled_linear is not None

    def _by_corrections(self, folds: Sequence[Fold]) -> list[Floats | None]:
        scaled = self._shared.scaled_linear
        assert scaled is not None
        sets = self._sets(folds)
        if not (all(sets.is_sound) and scaled.is_like(sets.rows)):
            return [None] * len(folds)
        solution, values = scaled.solve(sets.problems, sets.rows, self._options, self._context)
        values += solution.intercept[:, None]
        values /= solution.scale[:, None]
        values += sets.offsets[:, None]
        found = zip(folds, values, _are_good(sets.problems, solution), strict=True)
        return [own[None, fold.test] if is_good else None for fold, own, is_good in found]

    def _directly(self, folds: list[Fold]) -> list[Floats | None]:
        """First the folds that start cold, then those that start from one of them."""
        sizes = {len(fold.train) for fold in folds}
        warm = {n for n in sizes if may_start_warm(self._parameters, n, self._shared.n_rows)}
        firsts: dict[tuple[int, int], int] = {}
        leaders = {}  # by the place of each warm fold
        for place, fold in enumerate(folds):
            if len(fold.train) in warm:
                first = firsts.setdefault((id(fold.target), id(fold.columns)), place)
                if first != place:
                    leaders[place] = first
        cold = [place for place in range(len(folds)) if place not in leaders]
        found = self._solve([folds[place] for place in cold], [], bool(leaders))
        solved = dict(zip(cold, found, strict=True))
        if leaders:
            starts = [solved[first].start for first in leaders.values()]
            found = self._solve([folds[place] for place in leaders], starts, False)
            solved.update(zip(leaders, found, strict=True))
        return [solved[place].values for place in range(len(folds))]

    def _solve(
        self, folds: list[Fold], starts: list[Floats | None], keeps_starts: bool
    ) -> list[_Solved]:
        """In one solve if they suit that. `starts` has one for each fold, or is empty."""
        if len(folds) == 1 or all(map(_is_small, folds)):
            sets = self._sets(folds)
            on_one = self._on_one_operator(folds, sets) if all(sets.is_sound) else None
            if on_one is not None:
                return self._solve_sets(*on_one, sets, starts, keeps_starts)
            if len(folds) == 1:
                return [_Solved()]
            length = (len(folds) + 1) // 2  # which soon finds the few that do not suit
        else:
            length = 1
        solved = []
        for some in pieces(len(folds), length):
            solved += self._solve(folds[some], starts[some], keeps_starts)
        return solved

    def _on_one_operator(
        self, folds: list[Fold], sets: FoldSets
    ) -> tuple[KernelOperator, Problems, Indices] | None:
        """K, the problems on it, and its row for each of the folds' rows."""
        shared = self._shared
        parameters = self._parameters
        if any(self._scaler) or folds[0].columns is not None:
            assert shared.dense is not None
            columns = [fold.columns for fold in folds if fold.columns is not None] or None
            stacked = stacked_operator(
                shared.dense, sets.rows, columns, self._scaler, parameters, self._context
            )
            problems = sets.problems._replace(rows=sets.places.astype(np.int32))
            return stacked, problems, np.arange(len(sets.rows.rows))

        gammas = np.zeros(1)
        if "gamma" in KINDS[parameters.kernel].parameters:
            gammas = shared.gammas(parameters, [fold.train for fold in folds])
        largest = float(gammas.max())
        problems = sets.problems
        if gammas.min() < _LEAST_GAMMA_SHARE * largest:
            return None
        if gammas.min() < largest:
            problems = problems._replace(gamma_shares=gammas / largest)
        kernel = Kernel(parameters.kernel, largest, parameters.degree, parameters.coef0)
        K = shared.operator(kernel, self._context)
        if len(folds) > 1 and isinstance(K, FormulaOperator):
            K = K.without_skipping()
        return K, problems, sets.rows.rows

    def _solve_sets(
        self,
        K: KernelOperator,
        problems: Problems,
        row_of_K: Indices,
        sets: FoldSets,
        starts: list[Floats | None],
        keeps_starts: bool,
    ) -> list[_Solved]:
        edges = problems.starts[:: problems.n_ranges].tolist()
        variables = [slice(*pair) for pair in itertools.pairwise(edges)]
        guess = None
        if starts or keeps_starts:
            numbers = self._variable_numbers(sets)
            guess = np.zeros(problems.packed_shape)
            for start, own in zip(starts, variables, strict=False):
                if start is not None:
                    guess[:, own] = start[:, numbers[own]]
        (solution,) = solve(K, problems, self._options, Start(guess if starts else None)).solutions

        def values_at(firsts: Indices, counts: Indices, steps: Indices) -> list[Floats | None]:
            """For each fold, on evenly spaced ones of its rows."""
            ends = starts_of(counts)
            places = np.arange(ends[-1]) - np.repeat(ends[:-1], counts)
            places = np.repeat(firsts, counts) + np.repeat(steps, counts) * places
            rows = row_of_K.take(places).astype(np.int32)
            return _values(K, problems, solution, sets.offsets, rows, ends)

        firsts = sets.rows.starts[:-1]
        n_train = sets.rows.n_train
        n_test = np.diff(sets.rows.starts) - n_train
        solved = [_Solved(each) for each in values_at(firsts + n_train, n_test, n_test * 0 + 1)]
        if not keeps_starts:
            return solved
        steps = n_train // _PROBED_ROWS + 1
        least = _LEAST_SPREAD * problems.variants[0].tol
        for fold, values in enumerate(values_at(firsts, n_train // steps, steps)):
            if values is not None and np.ptp(values, axis=1).min() >= least:
                start = np.zeros((len(solution.coef), 2 * self._shared.n_rows))
                start[:, numbers[variables[fold]]] = solution.coef[:, variables[fold]]
                solved[fold] = solved[fold]._replace(start=start)
        return solved

    def _variable_numbers(self, sets: FoldSets) -> Indices:
        """Numbers that all folds give to the same variables. In nu-SVR a row has two."""
        sizes = np.diff(sets.problems.starts)
        is_second = np.arange(len(sizes)) % sets.problems.n_ranges == 1
        numbers: Indices = sets.problems.rows + np.repeat(is_second * self._shared.n_rows, sizes)
        return numbers


def _is_small(fold: Fold) -> bool:
    """Many classes have a better plan by themselves, and large problems a better start."""
    problems = fold.target.problems
    if problems.n_ranges <= 2:
        return len(problems.rows) < Starter.least_size
    return bool(is_stored_alone(len(fold.train)))


def _are_good(problems: Problems, solution: Solution) -> list[bool]:
    """For each set: whether it is certified, and needs nothing more."""
    is_good = solution.outcome == Outcome.CONVERGED
    if problems.divides_by_margin:
        is_good &= has_margin(solution, problems.variants[0].tol)
    are_good: list[bool] = is_good.reshape(problems.n_sets, -1).all(axis=1).tolist()
    return are_good


def _values(
    K: KernelOperator,
    problems: Problems,
    solution: Solution,
    offsets: Floats,
    rows: Indices,
    starts: Indices,
) -> list[Floats | None]:
    """Each set's outputs on its run of `rows`, or None if it is not solved."""
    counts = np.diff(starts)
    values = kernel_sums(K.reader(), problems, solution.coef, rows, starts)
    values += np.repeat(solution.intercept.reshape(len(counts), -1).T, counts, axis=1)
    if problems.divides_by_margin:
        values /= np.repeat(solution.scale.reshape(len(counts), -1).T, counts, axis=1)
    values += np.repeat(offsets, counts)
    if not np.isfinite(values).all():
        return [None] * len(counts)
    runs = zip(itertools.pairwise(starts.tolist()), _are_good(problems, solution), strict=True)
    return [values[:, first:end] if is_good else None for (first, end), is_good in runs]
