"""Platt's folds, as variants of a classifier's duals."""

import numpy as np

from svmfast._dual._formulations import Targets
from svmfast._dual._problems import HeldOut, Problems, Solution, Variant
from svmfast._model._calibration import fit_sigmoids
from svmfast._types import Floats

N_FOLDS = 5


def draw_folds(problems: Problems, random: "np.random.RandomState") -> list[HeldOut]:
    """Every class is spread evenly over them."""
    n_variables = len(problems.rows)
    labels = np.repeat(np.arange(problems.n_ranges, dtype=np.int16), np.diff(problems.starts))
    shuffled = random.permutation(n_variables)
    dealt = shuffled[np.argsort(labels[shuffled], kind="stable")].astype(np.int32)
    folds = [np.sort(dealt[fold::N_FOLDS]) for fold in range(N_FOLDS)]
    return [HeldOut(variables, variables) for variables in folds]


def fold_variants(variant: Variant, solution: int, folds: list[HeldOut]) -> list[Variant]:
    """The variant without each fold, starting from its own solution, which has this number."""
    variants = []
    for fold in folds:
        upper = variant.upper.copy()
        upper[fold.variables] = 0
        variants.append(variant._replace(upper=upper, start=solution, growth=1.0, held_out=fold))
    return variants


def sigmoids_of(problems: Problems, solution: Solution, targets: Targets, n_threads: int) -> Floats:
    """Rows count by their sample weights, scaled to a mean of 1: the unit of the weights belongs to
    C, and says nothing of how much evidence there is."""
    weights = targets.sample_weights[problems.rows]
    weights /= weights.max()
    weights /= weights.mean()
    return fit_sigmoids(solution.held_out, weights, problems.starts, n_threads)
