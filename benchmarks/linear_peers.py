"""LIBLINEAR's multi-core build and ReHLine, each run until it reaches our objective.

They stop by rules of their own. So each of a peer's methods gets ever smaller tolerances, and the
peer's time is that of its quickest run that comes within `tol` of us. Only the solver is timed, not
the conversion of X. A peer that needs over MOST_TIMES our time is stopped, and given that.
"""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any

import clock
import joblib
import measures
import numpy as np
import scipy.sparse as sp
from job import OURS, Figures, Job, Trial
from linear_judge import Judge

MOST_TIMES = 5
TOLERANCES = [10 ** (-halves / 2) for halves in range(21)]
LIBLINEAR_SOLVERS = {"squared_hinge": (2, 1), "hinge": (3,), "epsilon_insensitive": (13,)}

# It takes a tolerance, and returns the weights of each output, with the intercept last.
Method = Callable[[float], Any]


def liblinear_methods(model: Any, judge: Judge, y: Any) -> Iterator[Method]:
    from liblinear.liblinearutil import parameter, problem, train

    labels = y if judge.signs is None else np.unique(y, return_inverse=True)[1]
    posed = problem(labels.astype(float), sp.csr_matrix(judge.X))
    options = f"-q -B 1 -c {model.C} -p {judge.epsilon} -m {os.cpu_count()}"

    def solve(solver: int, tol: float) -> Any:
        fitted = train(posed, parameter(f"{options} -s {solver} -e {tol}"))
        shape = judge.X.shape[1] + 1, judge.targets.shape[1]
        w = np.ctypeslib.as_array(fitted.w, shape).T.copy()
        if judge.signs is None:
            return w
        order = fitted.get_labels()  # as they first occur. A lone output is the first's.
        return w[np.argsort(order)] if len(w) > 1 else w * (1 if order[0] else -1)

    for solver in (4,) if judge.joint else (5,) if judge.l1 else LIBLINEAR_SOLVERS[model.loss]:
        yield partial(solve, solver)


def rehline_methods(model: Any, judge: Judge, y: Any) -> Iterator[Method]:
    """Its loss is a sum of max(U s + V, 0), or of max(S s + T, 0)^2 / 2, over the scores s."""
    from rehline import ReHLine_solver

    ones = np.ones((len(y), 1))
    X = sp.hstack([judge.X, ones], "csr") if sp.issparse(judge.X) else np.c_[judge.X, ones]
    none = np.empty((0, len(y)))

    def solve_one(targets: Any, tol: float) -> Any:
        slopes = -targets[None]
        offsets = ones.T
        if judge.signs is None:
            slopes = np.r_[ones.T, -ones.T]
            offsets = np.array([-targets, targets]) - judge.epsilon
        settings = {"tol": tol, "max_iter": 10**9, "verbose": 0}
        if not judge.squared:
            return ReHLine_solver(X, model.C * slopes, model.C * offsets, **settings).beta
        root = np.sqrt(2 * model.C)
        terms = {"S": root * slopes, "T": root * offsets, "Tau": np.full(slopes.shape, np.inf)}
        return ReHLine_solver(X, none, none, **terms, **settings).beta

    yield lambda tol: np.array([solve_one(targets, tol) for targets in judge.targets.T])


METHODS = {"liblinear-multicore": liblinear_methods, "rehline": rehline_methods}


def attempt(call: Callable[[], Any], limit: float) -> tuple[float, Any] | None:
    """The best time and the result, from a forked process, or None if it takes over `limit`."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe()

    def run() -> None:
        results = []
        times = []
        sender.send(None)
        while len(times) < 2 or sum(times) < clock.BUDGET / 10:  # the first starts its threads
            times.append(clock.seconds(lambda: results.append(call())))
            sender.send((min(times), results.pop()))
        sender.send(None)

    child = context.Process(target=run)
    child.start()
    sender.close()
    receiver.recv()
    best = None
    while receiver.poll(limit + clock.BUDGET) and (latest := receiver.recv()) is not None:
        best = latest
    child.kill()
    child.join()
    return best


def time_to_reach(method: Method, judge: Judge, goal: Any, limit: float) -> float:
    for tol in TOLERANCES:
        outcome = attempt(partial(method, tol), limit)
        if outcome is None or outcome[0] > limit:
            break
        seconds, w = outcome
        if (judge.primal(SimpleNamespace(coef_=w[:, :-1], intercept_=w[:, -1])) <= goal).all():
            return seconds
    return limit


def race(trial: Trial) -> Figures:
    """Our first turn leaves the peers a goal. Like theirs, its intercept is penalised."""
    X, y, _, _ = trial.data
    if trial.side not in METHODS:
        figures = measures.linear(trial)
        if trial.side == OURS and trial.is_judged:
            model = trial.model(intercept_scaling=1).fit(X, y)
            goal = Judge(model, X, y).primal(model) * (1 + model.tol)
            joblib.dump((model, goal, MOST_TIMES * figures["seconds"]["fit"]), "goal.joblib")
        return figures
    model, goal, limit = joblib.load("goal.joblib")
    judge = Judge(model, X, y)
    best = limit
    for method in METHODS[trial.side](model, judge, y):
        best = time_to_reach(method, judge, goal, best)
    return {"seconds": {"fit": best}, "stopped": best == limit}


def raced(job: Job) -> Job:
    """With scikit-learn, and those of the two that can pose its problem."""
    peers = ["sklearn", "liblinear-multicore"]
    if not job.params.keys() & {"penalty", "multi_class"}:
        peers.append("rehline")
    return replace(job, measure=race, peers=tuple(peers))
