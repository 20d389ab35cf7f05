"""The duality gap of Crammer and Singer's problem.

A row's duals add up to 0. Each rival's is a *flow* of cost * |dual| from the row's class to that
rival. Free intercepts add the constraint that as much flows into each class as out of it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from svmfast._linear._certificate import ROUNDING, Certificate
from svmfast._linear._certifying import CertifyingPass
from svmfast._linear._joint import joint_sums, row_batches, row_costs
from svmfast._linear._problem import Problem
from svmfast._linear._vectors import objectives_and_gaps
from svmfast._parallel._context import Context
from svmfast._parallel._poll import let_signals_in
from svmfast._types import Floats


def certify_joint(
    problem: Problem, w: Floats, duals: Sequence[Any], context: Context
) -> Certificate:
    """The gap is the same for each class, and each has an equal share of the objective."""
    passes = CertifyingPass(problem, duals, context.n_threads, context.poll)
    free = problem.free
    totals = passes.totals()
    dual_norm = totals.positive + totals.negative
    dual_bias = problem.design.bias * (totals.positive - totals.negative)
    feasible = not totals.n_infeasible.any() and _rows_add_up(problem, duals)
    if free is not None and feasible:
        duals = list(balanced_duals(problem, duals))
        passes = CertifyingPass(problem, duals, context.n_threads, context.poll)
        totals = passes.totals()
        imbalance = np.abs(totals.positive - totals.negative).max()
        feasible = not totals.n_infeasible.any() and imbalance <= ROUNDING * dual_norm.sum()
    sums, _ = passes.certify(w, keep_scores=True)
    sums = joint_sums(problem, passes.scores, duals, sums.dual_weights)
    point = w.reshape(1, -1)
    if free is not None:
        sums = sums._replace(dual_weights=free.penalised(sums.dual_weights))
        point = free.penalised(point)
    objective, gap = objectives_and_gaps(point, sums, False, ROUNDING)
    ratio = gap[0] if feasible else np.inf
    shares = np.full(len(w), objective[0] / len(w))
    return Certificate(np.full(len(w), ratio), shares, dual_norm, dual_bias)


def _rows_add_up(problem: Problem, duals: Sequence[Any]) -> bool:
    for rows in row_batches(problem):
        block = np.array([each[rows] for each in duals], np.float64)
        if not (np.abs(block.sum(axis=0)) <= ROUNDING * block.max(axis=0)).all():
            return False
    return True


def balanced_duals(problem: Problem, duals: Sequence[Any]) -> Floats:
    """The duals, scaled down for each pair of classes until the flows balance."""
    n_classes = len(duals)
    n_rows = problem.design.n_rows
    labels = problem.targets[:n_rows].astype(np.intp)
    costs = row_costs(problem, slice(n_rows))
    flows = np.empty((n_classes, n_classes))
    for rival, vector in enumerate(duals):
        flows[:, rival] = np.bincount(labels, -costs * vector[:n_rows], n_classes)
        let_signals_in()
    np.fill_diagonal(flows, 0)
    scales = np.divide(circulation(flows), flows, np.zeros(flows.shape), where=flows > 0)
    result = np.empty((n_classes, n_rows))
    for rows in row_batches(problem):
        block = scales[labels[rows]].T * [each[rows] for each in duals]
        block[labels[rows], np.arange(block.shape[1])] = -block.sum(axis=0)
        result[:, rows] = block
    return result


def circulation(flows: Floats) -> Floats:
    """The flows, less paths from the nodes that send too much to those that receive too much.

    By the flow decomposition theorem such paths exist, and what is left consists of cycles.
    """
    flows = flows.copy()
    surplus = flows.sum(axis=1) - flows.sum(axis=0)
    for source in np.flatnonzero(surplus > 0).tolist():
        while surplus[source] > 0:
            path = _shortest_path(flows, source, surplus < 0)
            if not path:
                break
            edges = path[:-1], path[1:]
            amount = min(surplus[source], -surplus[path[-1]], flows[edges].min())
            flows[edges] -= amount
            surplus[source] -= amount
            surplus[path[-1]] += amount
    return flows


def _shortest_path(flows: Floats, source: int, is_sink: Any) -> list[int]:
    """The nodes from the source to a sink, by breadth-first search, or none."""
    parents = np.full(len(flows), -1)
    parents[source] = source
    frontier = np.array([source])
    while len(frontier) and not is_sink[frontier].any():
        let_signals_in()
        outgoing = flows[frontier]
        reached = np.flatnonzero(outgoing.any(axis=0) & (parents < 0))
        parents[reached] = frontier[outgoing[:, reached].argmax(axis=0)]
        frontier = reached
    path = frontier[is_sink[frontier]][:1].tolist()
    while path and path[-1] != source:
        path.append(int(parents[path[-1]]))
    return list(reversed(path))
