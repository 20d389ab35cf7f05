"""Several values of C in one solve.

Each pair of sides climbs all of them while its K and its scores are at hand. Solving one C after
another would compute a held K again for each.
"""

import functools
import itertools
from collections.abc import Iterable

import numpy as np

from svmfast._dual._fit import Report, model_from
from svmfast._dual._formulations import POSERS, Goal, Targets
from svmfast._dual._plan import plan_for
from svmfast._dual._problems import Solutions
from svmfast._dual._trainer import Trainer
from svmfast._model._model import Model
from svmfast._types import Table

_MAX_RUNGS = 32  # by then the shared work is a small part of each
_ARRAYS = 2  # of packed coefficients for each rung: the solution's and the model's


def fit_ladder(
    trainer: Trainer, X: Table, targets: Targets, goals: Iterable[Goal]
) -> list[tuple[Model, Report]]:
    """Fits for the first of `goals`, which differ only in an ascending C, within `cache_size`.

    There are none if a ladder does not suit these problems. Where a fit has not converged, a cold
    one may.
    """
    kernel = trainer.kernel
    settings = trainer.settings
    size = 8 * _ARRAYS * len(targets.weights) * max(targets.n_classes - 1, 1)
    goals = list(itertools.islice(goals, int(min(settings.cache_bytes / size, _MAX_RUNGS))))
    posed = [POSERS[goal.formulation](goal, targets) for goal in goals]
    posed = [(each, constant) for each, constant in posed if np.isfinite(each.high).all()]
    rungs = [problems for problems, _ in posed]
    if len(rungs) < 2 or len(rungs[0].rows) < len(rungs[-1].rows):  # a bound has underflowed
        return []
    # The trainer would move or merge the rows of the first rung alone.
    all_held = plan_for(rungs[0].starts, kernel.formula.kind.given).tasks[0, -1]
    if kernel.centre_square or (not all_held and kernel.first_copy is not None):
        return []
    chain = functools.reduce(lambda above, rung: rung._replace(above=above), rungs[::-1])
    solved: Solutions | None = trainer.solve(chain)
    fits = []
    for problems, constant in posed:
        assert solved is not None
        fits.append(model_from(kernel.formula, X, targets, goals[0], problems, solved, constant))
        solved = solved.above
    return fits
