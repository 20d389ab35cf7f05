"""The one fit of kernel ridge regression: pose the system, solve it, and make the Model."""

import math
from typing import NamedTuple

import numpy as np

from svmfast._data._gram_check import asymmetry
from svmfast._data._samples import to_samples
from svmfast._kernel._callable import CallableOperator
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import (
    FormulaOperator,
    KernelOperator,
    PrecomputedOperator,
    every_row,
)
from svmfast._model._model import Model
from svmfast._parallel._blas import serial_blas
from svmfast._parallel._context import Context
from svmfast._parallel._pieces import spaced
from svmfast._ridge._direct import solve_directly
from svmfast._ridge._iterative import solve_iteratively
from svmfast._ridge._primal import as_polynomial, needs_features, solve_on_features
from svmfast._ridge._system import Outcome, Solution, System
from svmfast._types import Floats, Table

# K is too large to store beyond this many rows, which take 3.2 GB.
_MAX_STORED_ROWS = 20_000
# Iterations pay only if Cholesky costs more than the preconditioner and a usual run of them.
_USUAL_PRODUCTS = 25
# The time of an entry of K, in Cholesky's floating-point operations: a tile's formula, and a
# lower bound for NumPy's passes over a block. Each feature and each target adds two.
_TILE_COST = 40
_UNTILED_COST = 1000
_SYMMETRIC = 1e-6  # asymmetry up to this is the rounding of float32
_TRIAL_ROWS = 16  # on which a callable's symmetry is tried


class Parameters(NamedTuple):
    kernel: Kernel  # "precomputed" if `fit` gets an operator
    alphas: Floats  # one for each target
    row_length: float  # the mean number of entries stored for a sample, which sets the cost of K


class Report(NamedTuple):
    """How a fit went."""

    outcome: Outcome
    error: float  # see Outcome
    asymmetry: float  # of K, relative to its large entries
    # Rows x targets. They are the Model's too, unless that has the weights of a polynomial's
    # features, which predict more accurately.
    dual_coef: Floats


def fit(
    samples: Table | KernelOperator,
    y: Floats,
    weights: Floats,
    parameters: Parameters,
    context: Context,
) -> tuple[Model, Report]:
    """`samples` is a Table, or the operator of a precomputed or callable kernel. y has a column for
    each target. Rows of weight 0 get a coefficient of 0."""
    kernel = parameters.kernel
    if isinstance(samples, KernelOperator):
        K = samples.using(context)
        vectors = None
    else:
        prepared = to_samples(samples, context.n_threads)
        K = FormulaOperator(kernel, prepared, prepared, context)
        vectors = samples
    rows = np.flatnonzero(weights).astype(np.int32)
    scale = np.sqrt(weights[rows])
    system = System(K, rows, scale, scale[:, None] * y[rows], parameters.alphas)

    polynomial = as_polynomial(kernel)
    w = None
    with serial_blas():
        skew = _asymmetry(K)
        if polynomial is not None and needs_features(polynomial, prepared, weights, system.alphas):
            x, w = solve_on_features(system, polynomial, vectors)
            solution = Solution(x)
        else:
            # As in scikit-learn, a callable is taken to be symmetric, and asked for one triangle.
            is_symmetric = skew <= _SYMMETRIC or isinstance(K, CallableOperator)
            solution = _solve(system, _entry_cost(K, parameters), is_symmetric)

    dual_coef = np.zeros(y.shape)
    dual_coef[rows] = scale[:, None] * solution.x
    if not np.isfinite(dual_coef).all():
        raise ValueError("The dual coefficients overflow float64. Scale y, or raise alpha.")
    report = Report(solution.outcome, solution.error, skew, dual_coef)
    if w is None:
        return ridge_model(kernel, vectors, dual_coef), report
    assert polynomial is not None
    return ridge_model(polynomial, None, w), report


def ridge_model(kernel: Kernel, vectors: Table | None, coef: Floats) -> Model:
    """From a column of coefficients for each target. There is no intercept."""
    return Model("ridge", kernel, vectors, coef.T, np.zeros(coef.shape[1]))


def _solve(system: System, entry_cost: float, is_symmetric: bool) -> Solution:
    """Where K can be stored, iterations get the work that Cholesky would take, and then give up."""
    n = len(system.rows)
    if n > _MAX_STORED_ROWS:
        return solve_iteratively(system, math.inf)
    max_products = len(set(system.alphas.tolist())) * n / 3 / entry_cost
    if is_symmetric and max_products >= _USUAL_PRODUCTS:
        solution = solve_iteratively(system, max_products)
        if solution.outcome is Outcome.SOLVED:
            return solution
    return solve_directly(system, is_symmetric)


def _entry_cost(K: KernelOperator, parameters: Parameters) -> float:
    """The floating-point operations that a product spends on an entry of K."""
    n_targets = len(parameters.alphas)
    if isinstance(K, FormulaOperator):
        return _TILE_COST + 2 * (K.kernel.kind.cost * parameters.row_length + n_targets)
    return _UNTILED_COST + 2 * (parameters.row_length + n_targets)


def _asymmetry(K: KernelOperator) -> float:
    """Of all of a precomputed matrix, or of a sample of a callable's."""
    if isinstance(K, PrecomputedOperator):
        return asymmetry(K.matrix, K.context.n_threads)
    if isinstance(K, CallableOperator):
        rows = spaced(every_row(K.shape[0]), _TRIAL_ROWS)
        return asymmetry(K.block(rows, rows.copy()), 1)  # a copy, to get both triangles
    return 0.0
