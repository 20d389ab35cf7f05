"""The choice among methods, from the sizes of the problem and never from a clock or the threads.

Costs are in nanoseconds on one core of a recent x86, as measured on data of many shapes. Only
their ratios matter.
"""

import math
from typing import NamedTuple

import numpy as np

from svmfast._linear._descent import lanes
from svmfast._linear._passes import count_matrix_parts
from svmfast._linear._problem import Problem
from svmfast._linear._vectors import dot


class _Rates(NamedTuple):
    """What an entry of X costs."""

    in_pass: float
    in_hessian: float  # for each pair of entries in a row
    in_sweep: float
    in_lanes: float
    in_row_products: float  # for each row


_DENSE = _Rates(in_pass=0.3, in_hessian=0.06, in_sweep=0.8, in_lanes=1.0, in_row_products=0.08)
_SPARSE = _Rates(in_pass=0.8, in_hessian=1.0, in_sweep=2.5, in_lanes=5.0, in_row_products=0.15)
_ROW_IN_PASS = 6.0
_ROW_IN_SWEEP = 35.0
_FACTOR_CUBED = 0.012
_FACTOR_SQUARED = 1.5
_STEP = 1000.0
_WEIGHT_IN_STEP = 3.0
_PYTHON_PER_STEP = 45_000.0  # with conjugate gradients, or Crammer and Singer's passes
_PYTHON_PER_DESCENT = 50_000.0  # beyond that of Newton's method
_FREE_DESCENTS = 3  # a free intercept takes several, each with a certificate
_JOINT_SCORE = 150.0  # NumPy's work in a step, for each row and class
# Newton's passes share out over threads, and a lone block of descent does not. The plan must not
# depend on their number, so it counts on a little.
_THREAD_GAIN = 1.5
_THREADED_ENTRIES = 10**5
# Typical counts: Newton's steps without and with a kink, the products in each, and the fewest
# sweeps in which descent ends.
_STEPS = 6
_KINKED_STEPS = 20
_PRODUCTS = 12
_KINKED_PRODUCTS = 300
_SWEEPS = 10
_SWEEPS_PER_CONDITION = 5
# With momentum, the rows that the first sweep moves get this many visits for each unit of the
# condition's root, up to a limit. All rows get the worth of a few.
_SWEEPS_PER_ROOT = 15
_KINKED_SWEEPS_PER_ROOT = 5
_MOST_SWEEPS = 100
_WHOLE_SWEEPS = 3
_LEAST_PROBED = 1000  # with fewer rows, the start of a sweep does not tell how many will move
_LEAST_MOVING = 0.005  # a smaller share of the rows would be too rare to try for
_JOINT_VISIT = 3  # over that of one output, as a row has a few rivals
# Descent is quickest if the constant column's square is about this share of the rest of a row's.
# Shortening it by less than the greatest share gains nothing, and below the least, digits cancel.
_BIAS_SQUARE = 0.3
_GREATEST_BIAS_SHARE = 0.25
_LEAST_BIAS_SHARE = 1e-6
_LEAST_IN_LANES = 0.03  # which have float32
# At a large condition number, a sharp kink lets each of Newton's first steps free only a few rows.
# So it is rounded off more at first, up to this factor.
_MOST_ROUNDING = 64
# Wider than this, a few sweeps in lanes pay even as a start: they leave the Hessians fewer rows.
_START_WIDTH = 100
# Bytes for the outputs that are solved together. Hessians may also have what a float32 copy of X
# would take.
_MEMORY = 40 * 2**20
# Bytes for what those outputs keep for each row.
_ROW_MEMORY = 128 * 2**20
# Below this, rounding hides the gap from descent's estimate, and a squared loss is Newton's.
_LEAST_DESCENT_TOL = 1e-13
# A squared loss's gap bounds w only by its root. Descent stops just within it, wherever the rows'
# order has led, while factored steps land on the optimum. So below this they are preferred.
_LEAST_TOL_BESIDE_FACTOR = 1e-8
# A wider factor would keep Ctrl-C waiting.
MAX_FACTORED = 2100
# So would dearer products of the rows. Each thread also has a matrix with a side of these rows.
_MOST_FOR_ROW_PRODUCTS = 2e7
_MAX_ROW_SPACE = 512
_MAX_SHARD_GROUP = 16  # each output takes 25 bytes a row on the workers
# Float32 serves while its rounding, which grows with cost * |x|^2, is well below the tolerance.
_FLOAT32_ROUNDING = 1e-7


class Route(NamedTuple):
    """A kind of coordinate descent, and when it gives way to the next method."""

    in_lanes: bool
    allowance: float  # visits of rows that cost as much as that method on one output
    most_moving: float = 1.0  # the share of the rows that the first sweep may move
    bias_share: float = 1.0  # what `_recentring` shortens the constant column to


class Plan(NamedTuple):
    routes: tuple[Route, ...]  # to try in turn, before Newton's method
    descent_group: int  # outputs at a time
    products_per_factor: float  # below 1: always factor; infinite: never
    newton_group: int
    in_row_space: bool = False  # whether Newton's method factors a matrix of rows by rows instead
    first_sigma: float = 1.0  # of a cold method of multipliers, in units of the scores


class _NewtonCosts(NamedTuple):
    each_output: float
    products_per_factor: float
    group: int
    in_row_space: bool = False


def make_plan(problem: Problem, tol: float, score_scale: float) -> Plan:
    """`score_scale` is the targets' unit, where the costs have that unit too, and else 1."""
    design = problem.design
    n_outputs = len(problem.outputs)
    n_rows = design.n_rows
    row_size = design.n_entries / design.n_rows
    rates = _SPARSE if design.sparse else _DENSE

    # The mean of cost * |x|^2 sets the condition number. On tall data, descent's sweeps grow
    # with it. On other data they do not, but Newton's products grow with its root.
    condition = float(dot(design.norms[None], problem.weights[None, :n_rows])[0]) / n_rows
    condition *= max(max(costs) for _, *costs in problem.outputs.tolist()) / score_scale
    is_tall = n_rows > 4 * design.n_features
    n_products: float = _PRODUCTS if problem.squared else _KINKED_PRODUCTS
    if not is_tall:
        n_products = min(n_products * math.sqrt(max(condition, 1)), _KINKED_PRODUCTS)
    newton = _joint_newton(problem, rates) if problem.joint else _newton(problem, rates, n_products)

    visit = _ROW_IN_SWEEP + rates.in_sweep * row_size
    bias_share = _bias_share(problem)
    if problem.joint:
        route = Route(False, newton.each_output / (_JOINT_VISIT * visit), 1, bias_share)
        return Plan((route,), n_outputs, newton.products_per_factor, n_outputs)
    steps = newton.products_per_factor, newton.group, newton.in_row_space
    is_factored = newton.in_row_space or not newton.products_per_factor
    least_tol = _LEAST_TOL_BESIDE_FACTOR if is_factored else _LEAST_DESCENT_TOL
    if problem.l1 or (problem.squared and tol < least_tol):
        return Plan((), n_outputs, *steps)

    routes = []
    n_descents = _FREE_DESCENTS if problem.free_intercept else 1
    cheapest = newton.each_output - n_descents * _PYTHON_PER_DESCENT / n_outputs
    n_sweeps: float = _SWEEPS
    if is_tall:
        per_root = _SWEEPS_PER_ROOT if problem.squared else _KINKED_SWEEPS_PER_ROOT
        n_sweeps = min(n_sweeps + per_root * math.sqrt(condition), _MOST_SWEEPS)
    allowance = cheapest / visit
    if n_outputs == 1 and design.n_entries > _THREADED_ENTRIES:
        allowance /= _THREAD_GAIN
    most_moving = (allowance / n_rows - _WHOLE_SWEEPS) / n_sweeps
    is_probed = n_rows > max(_LEAST_PROBED, 4 * design.stride)
    if most_moving >= (_LEAST_MOVING if is_probed else 1):
        routes.append(Route(False, allowance, most_moving, bias_share))
        cheapest = min(cheapest, _SWEEPS * n_rows * visit)

    lanes_visit = _ROW_IN_SWEEP + rates.in_lanes * row_size
    n_lanes = min(n_outputs, lanes())
    in_lanes = n_lanes * visit > 2 * lanes_visit and _FLOAT32_ROUNDING * (1 + condition) < 10 * tol
    if n_outputs <= n_lanes and design.n_entries > _THREADED_ENTRIES:
        lanes_visit *= _THREAD_GAIN
    n_sweeps = _SWEEPS
    if design.stride <= _START_WIDTH:
        n_sweeps += _SWEEPS_PER_CONDITION * condition
    elif not newton.in_row_space:
        n_sweeps = 0
    if n_sweeps * n_rows * lanes_visit > cheapest * n_lanes:
        in_lanes = False
    if in_lanes:
        routes.insert(0, Route(True, cheapest / lanes_visit, 1, max(bias_share, _LEAST_IN_LANES)))
    n_together = n_lanes if in_lanes else 1
    fitting = min(
        _MEMORY // (8 * design.stride), _ROW_MEMORY // (4 * n_rows if in_lanes else 20 * n_rows)
    )
    group = max(fitting // n_together, 2) * n_together
    first_sigma = 1 / min(max(math.sqrt(condition), 1), _MOST_ROUNDING)
    return Plan(tuple(routes), group, *steps, first_sigma)


def _bias_share(problem: Problem) -> float:
    """On small values or with a small C, it gained 2.5 times for Crammer and Singer's problem, 1.2
    times for the hinge with a free intercept, and nothing for the others."""
    design = problem.design
    is_free_hinge = problem.free_intercept and not (problem.squared or problem.regression)
    if not (design.bias and (problem.joint or is_free_hinge)):
        return 1
    square = float(design.norms.sum()) / design.n_rows / design.bias**2 - 1
    share = math.sqrt(max(_BIAS_SQUARE * square, _LEAST_BIAS_SHARE**2))
    return share if share < _GREATEST_BIAS_SHARE else 1


def _newton(problem: Problem, rates: _Rates, n_products: float) -> _NewtonCosts:
    """Over a whole solve, each row enters the Hessian about once, and leaves it or not."""
    design = problem.design
    n_outputs = len(problem.outputs)
    n_rows = design.n_rows
    width = design.stride
    entries = design.n_entries
    if design.sparse:
        sizes = np.subtract(design.starts[None, 1:], design.starts[:-1], dtype=float)
        pairs = float(dot(sizes, sizes)[0]) / 2
    else:
        pairs = n_rows * (width + 24) * width / 2
    n_steps = _STEPS if problem.squared else _KINKED_STEPS
    one_pass = rates.in_pass * entries + _ROW_IN_PASS * n_rows + width
    searches = 0 if problem.squared else 2 * _ROW_IN_PASS * n_rows  # a kink takes more trials
    product = one_pass + 6 * width + _PYTHON_PER_STEP / 4 / n_outputs
    factor = rates.in_hessian * pairs / _STEPS + _FACTOR_SQUARED * width**2
    if not problem.l1:
        factor += _FACTOR_CUBED * width**3

    room = _MEMORY + (0 if design.sparse else 4 * entries)
    matrix_bytes = 8 * width**2 * (1 + count_matrix_parts(design, 1))
    products_per_factor = 0 if factor < 2 * _PRODUCTS * product else factor / product
    if width > MAX_FACTORED or matrix_bytes > room or (problem.l1 and products_per_factor > 0):
        products_per_factor = math.inf
        factor = math.inf
    direction = min(factor, n_products * product + _PYTHON_PER_STEP / n_outputs)
    by_rows = _row_space_step(problem, rates, n_steps) + 2 * one_pass
    in_row_space = by_rows < direction
    direction = min(direction, by_rows)
    # Against the rest, a class among many leaves few rows free.
    if n_outputs > 1:
        direction *= 0.5
    step = 2 * one_pass + searches + direction + _WEIGHT_IN_STEP * width + _STEP
    output_bytes = 32 * n_rows + 80 * width
    if factor < math.inf:
        output_bytes += 16 * width**2
    group = max((room + min(8 * n_rows * n_outputs, _ROW_MEMORY)) // output_bytes, 1)
    return _NewtonCosts(n_steps * step, products_per_factor, group, in_row_space)


def _row_space_step(problem: Problem, rates: _Rates, n_steps: int) -> float:
    """As if all rows were free. All steps of all outputs share the rows' products."""
    n_rows: int = problem.design.n_rows
    products: float = rates.in_row_products * n_rows * problem.design.n_entries
    if problem.l1 or n_rows > _MAX_ROW_SPACE or products > _MOST_FOR_ROW_PRODUCTS:
        return math.inf
    factor = _FACTOR_SQUARED * n_rows**2 + _FACTOR_CUBED * n_rows**3
    return factor + products / (n_steps * len(problem.outputs))


def _joint_newton(problem: Problem, rates: _Rates) -> _NewtonCosts:
    design = problem.design
    n_classes = len(problem.outputs)
    width = n_classes * design.stride
    one_pass = (_JOINT_SCORE * design.n_rows + rates.in_pass * design.n_entries) * n_classes
    step = one_pass + 6 * _PYTHON_PER_STEP
    if width > MAX_FACTORED:
        return _NewtonCosts(_KINKED_STEPS * _KINKED_PRODUCTS * step / 4, math.inf, n_classes)
    return _NewtonCosts(_KINKED_STEPS * (step + _FACTOR_CUBED * width**3), 0, n_classes)


def plan_for_shards(width: int) -> Plan:
    """On a cluster each pass waits for the network and the scheduler, so the Hessian is factored
    whenever it can be."""
    if width > MAX_FACTORED:
        products_per_factor = math.inf
        output_bytes = 80 * width
    else:
        products_per_factor = 0
        output_bytes = 16 * width**2
    group = max(min(_MEMORY // output_bytes, _MAX_SHARD_GROUP), 1)
    return Plan((), group, products_per_factor, group)
