"""Rows, targets and the kernel matrix: all that fits with different C have in common."""

from typing import Any, NamedTuple

import numpy as np

from svmfast._data._samples import Samples, to_samples
from svmfast._dual._formulations import Parameters, Targets
from svmfast._dual._problems import Problems, SolverOptions
from svmfast._dual._solve import Solved, Start, solve
from svmfast._kernel._gamma import choose_kernel
from svmfast._kernel._kernels import Kernel, as_linear
from svmfast._kernel._operator import FormulaOperator, KernelOperator
from svmfast._kernel._stored_sums import StoredSums
from svmfast._parallel._context import Context
from svmfast._types import Floats, Indices, Table

# Nearly every row is a quantile's support vector, so its fit reads as much of K as so many others.
_FITS_PER_QUANTILE = 4
# That of 600 dense columns. Three quantiles on 3,000 rows took 1.7 times as long from stored sums
# with 300 columns, and two thirds as long with 1,000.
_LEAST_STORED_COST = 1200


class Centre(NamedTuple):
    """Linear data far from the origin is moved by its centre m, which keeps its digits.

    With x = z + m and a fixed sum(b), K b = Z Z' b + sum(b) Z m + m.w. That is a new term in p, and
    a constant for the intercept.
    """

    products: Floats  # each row's z.m
    square: float  # m.m


class TrainingSet(NamedTuple):
    """For a kernel with a formula, rows of weight 0 are left out, so that they count nowhere."""

    X: Table | None  # None if the user computes the kernel
    targets: Targets
    kernel: Kernel
    K: KernelOperator  # it may have a simpler kernel, on other samples
    shape: tuple[int, ...]  # of the caller's X
    kept: Indices | None = None  # the caller's numbers of the rows, if some are left out
    centre: Centre | None = None

    def places_of(self, rows: Indices) -> Indices:
        """Where some of the caller's rows are in this set, or -1."""
        kept = np.arange(self.shape[0]) if self.kept is None else self.kept
        places = np.searchsorted(kept, rows)
        return np.where(kept.take(places, mode="clip") == rows, places, -1)

    def solve(self, problems: Problems, options: SolverOptions, start: Start) -> Solved:
        """`solve` on K, with any centre allowed for."""
        if self.centre is None:
            return solve(self.K, problems, options, start)
        products = self.centre.products[problems.rows]
        totals = []
        variants = []
        for variant in problems.variants:
            total = 0.0  # b sums to 0, unless a lone range has a share
            if variant.sum_share and not problems.is_paired:
                total = variant.sum_share * variant.upper.sum()
            variants.append(variant._replace(p=variant.p - total * products))
            if variant.held_out is None:
                totals.append(total)
        solved = solve(self.K, problems._replace(variants=variants), options, start)
        for solution, total in zip(solved.solutions, totals, strict=True):
            constant = problems.sums(solution.coef * products) + total * self.centre.square
            solution.intercept[:] -= constant
        return solved


def simplified(
    kernel: Kernel, samples: Samples, n_threads: int
) -> tuple[Kernel, Samples, Centre | None]:
    """The kernel and samples that the solver sees, and the centre that they were moved by."""
    simplest, samples = as_linear(kernel, samples, n_threads)
    if not simplest.kind.linear:
        return simplest, samples, None
    samples, products, square = samples.near_origin(n_threads)
    return simplest, samples, Centre(products, square) if square else None


def training_set(
    X: Table | KernelOperator, targets: Targets, parameters: Parameters, context: Context
) -> TrainingSet:
    """X holds the samples, or is their kernel matrix if the user computes it."""
    if isinstance(X, KernelOperator):
        kernel = Kernel("precomputed", 0.0, parameters.degree, parameters.coef0)
        n_rows = len(targets.weights)
        return TrainingSet(None, targets, kernel, X, (n_rows, n_rows))

    shape: Any = X.shape
    kept = None
    if np.count_nonzero(targets.weights) < len(targets.weights):
        kept = np.flatnonzero(targets.weights)
        X = X[kept]
        targets = targets.of_rows(kept)
    n_threads = context.n_threads
    samples = to_samples(X, n_threads)
    kernel = choose_kernel(
        parameters.kernel, parameters.gamma, parameters.degree, parameters.coef0, samples, n_threads
    )
    simplest, samples, centre = simplified(kernel, samples, n_threads)
    K = FormulaOperator(simplest, samples, samples, context)
    n_outputs = len(parameters.quantiles)
    if n_outputs > 1 and not simplest.kind.linear and K.reader().entry_cost >= _LEAST_STORED_COST:
        K = StoredSums(samples, _FITS_PER_QUANTILE * n_outputs, context).operator(simplest, context)
    return TrainingSet(X, targets, kernel, K, shape, kept, centre)
