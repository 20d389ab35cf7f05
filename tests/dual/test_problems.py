"""Any number of duals on one K, and SMO itself against a few lines of NumPy."""

import numpy as np
import pytest
from kkt import violation
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from support import recipe

from svmfast._data._samples import to_samples
from svmfast._dual._problems import HeldOut, Problems, SolverOptions, Variant
from svmfast._dual._solve import solve
from svmfast._kernel._kernels import Kernel
from svmfast._kernel._operator import FormulaOperator
from svmfast._parallel._context import Context

TOL = 1e-6


def operator_on(X, n_threads=1):
    samples = to_samples(X, 1)
    return FormulaOperator(Kernel("rbf", 0.3), samples, samples, Context(n_threads))


def labelled(labels, C, **more):
    """C-SVC on one range: b = y alpha."""
    return Variant(labels, np.minimum(C * labels, 0), np.maximum(C * labels, 0), TOL, **more)


def numpy_steps(K, variant, b, relaxation):
    """The point after a step with second-order selection, for each i that ties for the highest,
    and each j whose gain is within the accuracy of the solver's ranking."""
    gradient = variant.p - K @ b
    in_up = np.where(b < variant.upper, gradient, -np.inf)
    for i in np.flatnonzero(in_up > in_up.max() - 1e-9):
        violations = np.where(b > variant.lower, gradient[i] - gradient, 0).clip(0)
        curvatures = np.maximum(K[i, i] + K.diagonal() - 2 * K[i], 1e-12)
        gains = violations**2 / curvatures
        for j in np.flatnonzero(gains > 0.9 * gains.max()):
            room = min(variant.upper[i] - b[i], b[j] - variant.lower[j])
            length = min(relaxation * violations[j] / curvatures[j], room)
            yield b + length * (np.arange(len(b)) == i) - length * (np.arange(len(b)) == j)


def test_the_steps_are_those_of_textbook_smo(instruction_set):
    X, t = recipe(60)
    variant = Variant(t, np.full(60, -1.0), np.ones(60) + np.arange(60) / 100, TOL)
    problems = Problems(np.arange(60, dtype=np.int32), np.array([0, 60]), False, [variant])
    K, b = rbf_kernel(X, gamma=0.3), np.zeros(60)
    for n_steps in range(1, 60):
        (solution,) = solve(operator_on(X), problems, SolverOptions(max_iter=n_steps)).solutions
        assert solution.n_steps == n_steps
        steps = numpy_steps(K, variant, b, 1 if n_steps <= 32 else 1.3)  # as _smo.pyx over-relaxes
        assert min(np.abs(each - solution.coef[0]).max() for each in steps) < 1e-9
        b = solution.coef[0]


@pytest.mark.parametrize("repeats", [False, True])
@pytest.mark.parametrize("sizes", [[40], [700], [30, 700, 0, 120, 600]])
def test_each_range_and_variant_gets_its_own_optimum(sizes, repeats):
    """Ranges draw their own rows. Variants differ in targets, bounds and start."""
    X, t = recipe(800)
    X = np.round(X) if repeats else X
    random = np.random.default_rng(0)
    rows = np.concatenate([random.permutation(800)[:size] for size in sizes]).astype(np.int32)
    starts = np.cumsum([0, *sizes])
    first, second = np.where(t[rows] > 0, 1.0, -1.0), np.where(X[rows, 1] > 0, 1.0, -1.0)
    every_third = np.arange(0, len(rows), 3, dtype=np.int32)
    kept = np.arange(len(rows)) % 3 > 0
    variants = [
        labelled(first, 1),
        labelled(first, 10, start=0, growth=10),
        labelled(second, 1, start=0),
        labelled(second, kept, start=2, held_out=HeldOut(every_third, every_third)),
        labelled(second, kept),
    ]
    problems = Problems(rows, starts, False, variants)
    solutions = solve(operator_on(X), problems, SolverOptions()).solutions
    threaded = solve(operator_on(X, 3), problems, SolverOptions()).solutions
    np.testing.assert_equal(threaded, solutions)

    for number, own in enumerate(map(slice, starts, starts[1:])):
        if own.start == own.stop:
            continue
        K = rbf_kernel(X[rows[own]], gamma=0.3)
        for variant, solution in zip([*variants[:3], variants[4]], solutions, strict=True):
            coef = solution.coef[0, own]
            gap = violation(variant.p[own] - K @ coef, coef, variant.lower[own], variant.upper[own])
            assert abs(coef.sum()) < 1e-9
            assert gap == pytest.approx(solution.gap[number], abs=1e-9)
            assert gap <= TOL
        without = K @ solutions[3].coef[0, own] + solutions[3].intercept[number]
        held_out = np.flatnonzero(~kept[own])
        assert_allclose(
            solutions[2].held_out[0, own.start + held_out], without[held_out], atol=1e-4
        )


def test_a_start_must_be_an_earlier_solution():
    X, t = recipe(20)
    variants = [labelled(np.sign(t), 1, start=0)]
    problems = Problems(np.arange(20, dtype=np.int32), np.array([0, 20]), False, variants)
    with pytest.raises(ValueError, match="earlier solution"):
        solve(operator_on(X), problems, SolverOptions())
