"""From a linear problem to certified weights, by the methods that `_plan` chooses."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from svmfast._linear._certificate import Certificate, certificate_of
from svmfast._linear._certifying import CertifyingPass
from svmfast._linear._descent import Descent
from svmfast._linear._dual_start import dual_start
from svmfast._linear._joint import JointPasses
from svmfast._linear._joint_certificate import certify_joint
from svmfast._linear._lasso import lasso
from svmfast._linear._newton import newton
from svmfast._linear._outliers import without_outliers
from svmfast._linear._passes import ArrayPasses
from svmfast._linear._plan import Route, make_plan, plan_for_shards
from svmfast._linear._problem import Problem, Stopping
from svmfast._linear._sharded import ShardedDesign, sharded_passes, sharded_sums
from svmfast._parallel._blas import serial_blas
from svmfast._parallel._context import Context
from svmfast._parallel._tasks import run_team
from svmfast._types import Floats, Indices, Poll

# Descent only estimates the gap, so its own tolerance is this share of `tol`. Each certificate that
# fails multiplies it by this again.
_DESCENT_TOL_FACTOR = 0.7
_MAX_CERTIFICATES = 12
# An output in float64, with its start and its momentum, takes the memory of this many in lanes.
_LANES_PER_OUTPUT = 8
# With a free intercept, Newton's method estimates too. It tries these shares of `tol` in turn.
FREE_TOL_FACTORS = 0.5, 1e-2, 1e-4
# Numbers that the weights of a certificate have at a time.
_BATCH = 2**19
# Entries, over all outputs, that take about as long as the Python of a step.
_SMALL_LASSO = 2**18


class Solution(NamedTuple):
    """Each array has a row or an entry for each output. It serves as a start too."""

    w: Floats  # `stride` wide
    certificate: Certificate
    n_iter: Indices
    duals: Any  # if they are to be kept, for another start; else None


def zero_solution(problem: Problem, keep_duals: bool = False) -> Solution:
    n_outputs = len(problem.outputs)
    w = np.zeros((problem.design.stride, n_outputs)).T  # feature by feature, as prediction reads it
    duals = np.zeros((n_outputs, problem.design.n_rows), np.float32) if keep_duals else None
    certificate = Certificate(*[np.zeros(n_outputs) for _ in Certificate._fields])
    return Solution(w, certificate, np.zeros(n_outputs, int), duals)


def solve(
    problem: Problem,
    stopping: Stopping,
    context: Context,
    solution: Solution | None = None,
    warm: bool = False,
) -> Solution:
    """Fill in the solution, whose w and duals are zero unless it is a `warm` start.

    The caller silences NumPy's floating-point warnings: an overflow shows in the gap.
    """
    if solution is None:
        solution = zero_solution(problem)
    _Solver(problem, stopping, context, solution).run(warm)
    return solution


def certify(problem: Problem, w: Floats, duals: Sequence[Any], context: Context) -> Certificate:
    """The certificate of these weights and duals, made afresh in float64 over all rows."""
    if problem.joint:
        return certify_joint(problem, w, duals, context)
    totals = None
    if isinstance(problem.design, ShardedDesign):
        add_up = functools.partial(sharded_sums, problem, w)
    else:
        passes = CertifyingPass(problem, duals, context.n_threads, context.poll)
        add_up = functools.partial(passes.certify, w)
        if problem.free_intercept:
            totals = passes.totals()
    return certificate_of(w, add_up, problem.l1, problem.free, problem.design.bias, totals)


def batches(items: Indices, size: int) -> Iterator[Indices]:
    """The fewest batches of at most `size` items, evenly filled."""
    count = -(-len(items) // max(size, 1))
    for batch in range(count):
        yield items[len(items) * batch // count : len(items) * (batch + 1) // count]


class _Solver:
    def __init__(
        self, problem: Problem, stopping: Stopping, context: Context, solution: Solution
    ) -> None:
        self.problem = problem
        self.context = context
        self.solution = solution
        self.score_scale = 1.0
        if problem.regression and not problem.squared:
            self.score_scale, share = without_outliers(problem.targets[: problem.design.n_rows])
            stopping = stopping._replace(tol=stopping.tol * share)
        self.stopping = stopping
        self.tol_factors = FREE_TOL_FACTORS if problem.free_intercept else (1,)
        self.on_shards = isinstance(problem.design, ShardedDesign)
        if self.on_shards:
            self.plan = plan_for_shards(problem.design.stride)
        else:
            self.plan = make_plan(problem, stopping.tol, self.score_scale)

    def run(self, warm: bool) -> None:
        outputs = np.arange(len(self.problem.outputs))
        size = self.plan.descent_group
        if self.problem.l1:
            self.by_lasso(outputs)
        elif self.plan.routes:
            for first in range(0, len(outputs), size):
                self.by_routes(outputs[first : first + size], warm)
        elif warm and self.solution.duals is not None:
            self.by_newton(outputs, dict(enumerate(self.solution.duals)))
        else:
            self.by_newton(outputs, None)

    def report(self, gap: float) -> None:
        self.context.poll()
        self.stopping.report(gap)

    def stopping_of(self, outputs: Indices, tol_factor: float) -> Stopping:
        """For Newton's method, with the steps that these outputs have left."""
        steps = self.stopping.max_iter - self.solution.n_iter[outputs]
        tol = self.stopping.tol * tol_factor
        return self.stopping._replace(tol=tol, max_iter=steps, report=self.report)

    def accept(
        self, outputs: Indices, w: Floats, duals: Sequence[Any], context: Context
    ) -> Indices:
        """Certify and record a result. Returns the outputs that have not converged."""
        solution = self.solution
        solution.w[outputs] = w
        certificate = certify(self.problem.only(outputs), w, duals, context)
        for recorded, values in zip(solution.certificate, certificate, strict=True):
            recorded[outputs] = values
        if solution.duals is not None:
            for output, vector in zip(outputs, duals, strict=True):
                solution.duals[output] = vector[: self.problem.design.n_rows]
        unconverged: Indices = outputs[certificate.gap > self.stopping.tol]
        return unconverged

    def by_routes(self, group: Indices, warm: bool) -> None:
        """Each kind of descent, and then Newton's method, for what the last has left unfinished."""
        first, *later = self.plan.routes
        duals = self.by_descent(group, first, self.dual_start(group) if warm else None)
        for route in later:
            left: dict[int, Any] = {}
            size = max(self.plan.descent_group // _LANES_PER_OUTPUT, 2)
            for outputs in batches(np.array(list(duals), int), size):
                start = self.dual_start(outputs, np.array([duals[k] for k in outputs]))
                left |= self.by_descent(outputs, route, start)
            duals = left
        if duals:
            self.by_newton(np.array(list(duals)), duals)

    def by_descent(self, group: Indices, route: Route, start: Any) -> dict[int, Any]:
        """Returns the duals of the outputs that have not converged, in order."""
        problem = self.problem.only(group)
        solution = self.solution
        descent = Descent(problem, route, start)
        batch = len(group) if problem.joint else _BATCH // problem.design.stride
        going = np.arange(len(group))
        handed_over = []
        tol = self.stopping.tol
        earlier = solution.n_iter[group]
        rounds = (self.stopping.max_iter - earlier.max() + 1) // 2  # half is kept for what follows
        for _ in range(_MAX_CERTIFICATES):
            tol *= _DESCENT_TOL_FACTOR
            estimates, n_rounds = descent.run(
                going, tol, rounds, self.context.n_threads, self.report
            )
            solution.n_iter[group[going]] = (earlier + n_rounds)[going]
            close = estimates[going] <= self.stopping.tol
            handed_over += going[~close].tolist()
            failed = [group[:0]]
            for places in batches(going[close], batch):
                w = np.array([descent.weights(k) for k in places], np.float64)
                duals = [descent.duals(k) for k in places]
                failed.append(self.accept(group[places], w, duals, self.context))
            going = group.searchsorted(np.concatenate(failed))
            if not len(going):
                break
            if problem.free_intercept:  # its estimate is rougher
                tol *= _DESCENT_TOL_FACTOR
        rest = sorted([*handed_over, *going.tolist()])
        for k in rest:
            if n_rounds[k]:
                solution.w[group[k]] = descent.weights(k)
            elif start is None:  # half a sweep is no help
                descent.duals(k)[:] = 0
        return {int(group[k]): descent.duals(k) for k in rest}

    def dual_start(self, group: Indices, kept: Any = None) -> tuple[Floats, Floats]:
        if kept is None and self.solution.duals is not None:
            kept = self.solution.duals[group]
        w = self.solution.w[group]
        start = dual_start(self.problem.only(group), w, kept, self.score_scale, self.context)
        return start.w, start.duals

    def by_newton(self, outputs: Indices, duals: dict[int, Any] | None) -> None:
        for group in batches(outputs, self.plan.newton_group):
            problem = self.problem.only(group)
            w = np.ascontiguousarray(self.solution.w[group])
            centres = None if duals is None else [duals[k] for k in group]
            passes = None
            for tol_factor in self.tol_factors:
                if self.on_shards:  # the workers cannot take back outputs that they have dropped
                    passes = sharded_passes(problem)
                elif passes is None:
                    passes = self.passes_in_memory(problem, centres)
                self.solution.n_iter[group] += self.newton_steps(passes, group, w, tol_factor)
                last_duals = [] if self.on_shards else list(passes.duals)
                if not len(self.accept(group, w, last_duals, self.context)):
                    break

    def passes_in_memory(self, problem: Problem, centres: Sequence[Any] | None) -> Any:
        if problem.joint:
            return JointPasses(problem, centres)
        context = self.context
        if problem.squared:
            return ArrayPasses(problem, context.n_threads, context.poll)
        is_cold = centres is None or not any(map(np.any, centres))
        sigma = self.plan.first_sigma if is_cold else 1
        return ArrayPasses(
            problem, context.n_threads, context.poll, sigma / self.score_scale, centres
        )

    def newton_steps(self, passes: Any, group: Indices, w: Floats, tol_factor: float) -> Indices:
        """Improve w in place. Returns each output's number of steps."""
        problem = self.problem
        improve = functools.partial(
            newton,
            stopping=self.stopping_of(group, tol_factor),
            context=self.context,
            products_per_factor=self.plan.products_per_factor,
            in_row_space=self.plan.in_row_space,
            free=problem.free,
            recentre=None if problem.squared else passes.recentre,
        )
        if problem.joint:
            with serial_blas():
                _, n_steps = improve(passes, w.reshape(1, -1))
        elif self.on_shards:
            _, n_steps = improve(passes, w)
        else:
            _, n_steps = improve(passes.revive(), w)
        return n_steps

    def by_lasso(self, outputs: Indices) -> None:
        """Each thread takes whole outputs. A lone output has all the threads for its passes, and
        the outputs of a small problem go together, to share the cost of Python."""
        design = self.problem.design
        whole_hessian = self.plan.products_per_factor < 1
        size = design.n_entries + (design.stride**2 if whole_hessian else design.stride)
        groups = list(batches(outputs, _SMALL_LASSO // size))
        n_members = min(self.context.n_threads, len(groups))
        queue = iter(groups)

        def work(poll: Poll) -> None:
            context = Context(self.context.n_threads // n_members, poll=poll)
            with np.errstate(all="ignore"):
                for group in queue:
                    poll()
                    self.lasso_group(group, whole_hessian, context)

        run_team(work, n_members)

    def lasso_group(self, group: Indices, whole_hessian: bool, context: Context) -> None:
        problem = self.problem.only(group)
        w = self.solution.w[group]
        passes = ArrayPasses(problem, context.n_threads, context.poll)
        for tol_factor in self.tol_factors:
            stopping = self.stopping_of(group, tol_factor)
            n_steps = lasso(problem, passes.revive(), w, stopping, whole_hessian, context.poll)
            self.solution.n_iter[group] += n_steps
            if not len(self.accept(group, w, list(passes.duals), context)):
                break
