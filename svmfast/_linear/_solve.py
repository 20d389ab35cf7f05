"""From a linear problem to certified weights, by the methods that `_plan` chooses."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from svmfast._linear._certificate import Verdict as Verdict
from svmfast._linear._certificate import verdict_of
from svmfast._linear._descent import Descent
from svmfast._linear._joint import JointPasses, make_feasible
from svmfast._linear._joint_certificate import certify_joint
from svmfast._linear._lasso import lasso
from svmfast._linear._newton import Limits, newton
from svmfast._linear._passes import ArrayPasses
from svmfast._linear._plan import make_plan
from svmfast._linear._problem import LinearProblem
from svmfast._parallel._threads import let_signals_in, run_team, serial_blas
from svmfast._types import Floats, Indices, Poll

# Descent aims this far below `tol`, since it only estimates the gap. Each certificate that fails
# multiplies its aim by this again.
_AIM = 0.7
_MAX_CERTIFICATES = 12
# With a free intercept, Newton's method estimates too. It aims at these shares of `tol` in turn.
FREE_AIMS = 0.5, 1e-2, 1e-4
# Numbers that the weights of a certificate have at a time.
_BATCH = 2**19
# Entries, over all outputs, that take about as long as the Python of a step.
_SMALL_LASSO = 2**18
# A target is wild if it lies this many times further out than the range of the middle 80%.
_WILD = 10
_SAMPLE_ROWS = 1000


class Settings(NamedTuple):
    tol: float
    max_iter: int
    n_threads: int
    report: Callable[[float], None]  # gets a relative gap now and then


@dataclass
class Solution:
    """Each array has a row for each output. It serves as a start too."""

    w: Floats  # `stride` wide
    verdicts: Floats  # a column for each field of a Verdict
    n_iter: Indices
    duals: Any  # if they are to be kept, for another start; else None


def solve(problem: LinearProblem, settings: Settings, solution: Solution, warm: bool) -> None:
    """Fill in the solution, whose w and duals are zero unless it is a `warm` start."""
    with np.errstate(all="ignore"):  # an overflow shows in the gap
        _Solver(problem, settings, solution).run(warm)


def certify(
    problem: LinearProblem, w: Floats, duals: Sequence[Any], n_threads: int, poll: Poll
) -> Verdict:
    """Judge these weights and duals afresh, in float64 over all rows."""
    if problem.joint:
        return certify_joint(problem, w, duals, n_threads, poll)
    add_up = functools.partial(ArrayPasses(problem, n_threads, poll).certify, w, duals)
    return verdict_of(w, add_up, problem.l1, problem.free, problem.design.bias)


def batches(items: Indices, size: int) -> Iterator[Indices]:
    """The fewest batches of at most `size` items, evenly filled."""
    count = -(-len(items) // max(size, 1))
    return (items[len(items) * b // count : len(items) * (b + 1) // count] for b in range(count))


def without_outliers(targets: Floats) -> tuple[float, float]:
    """The targets' mean deviation if the wildest were cut back, and its share of the true one.

    A row far outside its tube pulls no harder than a near one. Yet it can be nearly all of the
    objective, and then any weights are within `tol`. So the tolerance shrinks by that share.
    """
    step = len(targets) // _SAMPLE_ROWS + 1
    some = np.sort(targets[::step])
    middle = some[len(some) // 2]
    deviations = np.abs(targets - middle)
    cut = _WILD * (some[len(some) * 9 // 10] - some[len(some) // 10])
    whole = float(deviations.mean())
    if not whole:
        return abs(float(middle)) or 1.0, 1.0
    tame = float(np.minimum(deviations, cut).mean()) or whole
    return tame, tame / whole


class _Solver:
    def __init__(self, problem: LinearProblem, settings: Settings, solution: Solution) -> None:
        self.problem = problem
        self.solution = solution
        self.score_scale = 1.0
        if problem.regression and not problem.squared:
            self.score_scale, share = without_outliers(problem.targets[: problem.design.n_rows])
            settings = settings._replace(tol=settings.tol * share)
        self.settings = settings
        self.plan = make_plan(problem, settings.tol, self.score_scale)

    def run(self, warm: bool) -> None:
        outputs = np.arange(len(self.problem.outputs))
        size = self.plan.descent_group
        if self.problem.l1:
            self.by_lasso(outputs)
        elif self.plan.descend:
            for first in range(0, len(outputs), size):
                self.by_descent(outputs[first : first + size], warm)
        else:
            duals = self.solution.duals if warm else None
            self.by_newton(outputs, None if duals is None else dict(enumerate(duals)))

    def report(self, gap: float) -> None:
        let_signals_in()
        self.settings.report(gap)

    def aims(self) -> list[float]:
        """The tolerances for Newton's method to try in turn."""
        return [self.settings.tol * share for share in (FREE_AIMS if self.problem.free else [1])]

    def limits(self, outputs: Indices, tol: float, n_threads: int) -> Limits:
        steps = self.settings.max_iter - self.solution.n_iter[outputs]
        products = self.plan.products_per_factor
        return Limits(tol, steps, products, n_threads, self.report, self.problem.free)

    def accept(
        self, outputs: Indices, w: Floats, duals: Sequence[Any], n_threads: int, poll: Poll
    ) -> Any:
        """Certify and record a result. Returns the outputs that have not converged."""
        self.solution.w[outputs] = w
        for field, values in enumerate(
            certify(self.problem.only(outputs), w, duals, n_threads, poll)
        ):
            self.solution.verdicts[outputs, field] = values
        if self.solution.duals is not None:
            for output, vector in zip(outputs, duals, strict=True):
                self.solution.duals[output] = vector[: self.problem.design.n_rows]
        return outputs[~(self.solution.verdicts[outputs, 0] <= self.settings.tol)]

    def by_descent(self, group: Indices, warm: bool) -> None:
        """Coordinate descent, and then Newton's method for what it has left unfinished."""
        problem = self.problem.only(group)
        settings = self.settings
        solution = self.solution
        start = self.dual_start(group) if warm else None
        descent = Descent(problem, self.plan.in_lanes, start)
        batch = len(group) if problem.joint else _BATCH // problem.design.stride
        first = group[0]
        going = group
        handed_over = []
        aim = settings.tol
        rounds = (settings.max_iter + 1) // 2  # the other half is kept for Newton's method
        for _ in range(_MAX_CERTIFICATES):
            aim *= _AIM
            estimates, n_rounds = descent.run(
                going - first, aim, self.plan.allowance, rounds, settings.n_threads, self.report
            )
            solution.n_iter[going] = n_rounds[going - first]
            close = estimates[going - first] <= settings.tol
            handed_over += list(going[~close])
            failed = [going[:0]]
            for outputs in batches(going[close], batch):
                w = np.array([descent.weights(k) for k in outputs - first], np.float64)
                duals = [descent.duals(k) for k in outputs - first]
                failed.append(self.accept(outputs, w, duals, settings.n_threads, let_signals_in))
            going = np.concatenate(failed)
            if not len(going):
                break
            if problem.free_intercept:
                # The method of multipliers: centre the penalty on the intercept as it is now.
                bias_pulls = Verdict(*solution.verdicts.T).bias_pull
                for output in going:
                    descent.weights(output - first)[problem.design.n_features] += bias_pulls[output]
                aim *= _AIM
        if not handed_over and not len(going):
            return
        rest = np.sort(np.array([*handed_over, *going], int))
        for output in rest[solution.n_iter[rest] > 0]:
            solution.w[output] = descent.weights(output - first)
        self.by_newton(rest, {output: descent.duals(output - first) for output in rest})

    def dual_start(self, group: Indices) -> tuple[Floats, Floats] | None:
        """The kept duals, or their best multiple where that is simple, with the weights."""
        if self.solution.duals is None:
            return None
        problem = self.problem.only(group)
        duals = self.solution.duals[group].astype(float)
        if problem.joint:
            make_feasible(problem, duals)
        zeros = np.zeros((len(group), problem.design.stride))
        passes = ArrayPasses(problem, self.settings.n_threads, let_signals_in)
        sums, _ = passes.certify(zeros, duals)
        if problem.free_intercept:
            column = problem.design.n_features
            sums.pull[:, column] = self.solution.w[group, column]
        if problem.joint or problem.free_intercept:
            return sums.pull, duals
        # At w = 0 the slack is the loss less the duals' linear gain, plus their `squares`.
        squares = problem.squared * sums.squares
        gain = sums.loss - sums.slack + squares
        scales = gain / (2 * squares + np.square(sums.pull).sum(axis=1))
        scales = np.clip(np.nan_to_num(scales), 0, None if problem.squared else 1)[:, None]
        return scales * sums.pull, scales * duals

    def by_newton(self, outputs: Indices, duals: dict[int, Any] | None) -> None:
        n_threads = self.settings.n_threads
        solution = self.solution
        for group in batches(outputs, self.plan.newton_group):
            problem = self.problem.only(group)
            w = np.ascontiguousarray(solution.w[group])
            centres = duals and [duals[k] for k in group]
            passes: Any
            if problem.joint:
                passes = JointPasses(problem, centres or None)
            elif problem.squared:
                passes = ArrayPasses(problem, n_threads, let_signals_in).prepare()
            else:
                passes = ArrayPasses(problem, n_threads, let_signals_in)
                passes.prepare(1 / self.score_scale, centres)
            recentre = None if problem.squared else passes.recentre
            for aim in self.aims():
                limits = self.limits(group, aim, n_threads)
                if problem.joint:
                    with serial_blas():
                        _, n_steps = newton(passes, w.reshape(1, -1), limits, recentre)
                else:
                    _, n_steps = newton(passes.revive(), w, limits, recentre)
                solution.n_iter[group] += n_steps
                if not len(self.accept(group, w, list(passes.duals), n_threads, let_signals_in)):
                    break

    def by_lasso(self, outputs: Indices) -> None:
        """Each thread takes whole outputs. A lone output has all the threads for its passes, and
        the outputs of a small problem go together, to share the cost of Python."""
        design = self.problem.design
        size = design.n_entries + design.stride * (
            1 if self.plan.products_per_factor else design.stride
        )
        groups = list(batches(outputs, _SMALL_LASSO // size))
        n_members = min(self.settings.n_threads, len(groups))
        n_threads = self.settings.n_threads // n_members
        queue = iter(groups)

        def work(poll: Poll) -> None:
            with np.errstate(all="ignore"):
                for group in queue:
                    problem = self.problem.only(group)
                    w = self.solution.w[group]
                    passes = ArrayPasses(problem, n_threads, poll).prepare()
                    for aim in self.aims():
                        limits = self.limits(group, aim, n_threads)
                        n_steps = lasso(problem, passes.revive(), w, limits, poll)
                        self.solution.n_iter[group] += n_steps
                        if not len(self.accept(group, w, list(passes.duals), n_threads, poll)):
                            break

        run_team(work, n_members)
