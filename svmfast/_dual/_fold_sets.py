"""Posing many folds at once, as the sets of one `Problems`.

A target is posed once, on all rows. A fold takes the variables of its own training rows.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from svmfast._data._class_weights import class_weights
from svmfast._dual._formulations import FORMULATIONS, Parameters, Posed, Targets
from svmfast._dual._problems import Problems
from svmfast._dual._selection import select_variables
from svmfast._dual._stack import FoldRows, starts_of
from svmfast._types import Floats, Indices


class Fold(NamedTuple):
    """One fit. Its rows are int64 and not empty, and the training rows all have weight."""

    target: Posed  # from `pose_target`
    train: Indices
    test: Indices
    columns: Indices | None = None


def pose_target(targets: Targets, parameters: Parameters, rows: Indices | None = None) -> Posed:
    """On all rows of X, or on these. The formulation has one output, and its b sums to 0."""
    posed = FORMULATIONS[parameters.formulation].pose(parameters, targets)
    if rows is None:
        return posed
    problems = posed.problems
    return posed._replace(problems=problems._replace(rows=rows[problems.rows].astype(np.int32)))


class FoldSets(NamedTuple):
    problems: Problems  # on the rows of X
    places: Indices  # of each variable's row in `rows.rows`
    rows: FoldRows
    offsets: Floats  # to be added to each fold's intercept
    is_sound: list[bool]  # False for a fold that lacks a class, or that has no solution


def fold_sets(
    folds: Sequence[Fold], parameters: Parameters, n_rows: int, is_balanced: bool
) -> FoldSets:
    """The folds' targets have the same ranges. If `is_balanced`, they have no class weights yet.

    Raises ValueError if a row is not one of X's.
    """
    rows = rows_of(folds, n_rows)
    targets = list({id(fold.target): fold.target.problems for fold in folds}.items())
    number_of = {key: number for number, (key, _) in enumerate(targets)}
    numbers = [number_of[id(fold.target)] for fold in folds]
    whole = _concatenated([problems for _, problems in targets])
    n_ranges = whole.n_ranges
    range_starts = whole.starts[n_ranges * np.array(numbers)[:, None] + np.arange(n_ranges + 1)]
    taken, places, counts, starts = select_variables(whole.rows, range_starts, *rows, n_rows)

    (variant,) = whole.variants
    sizes = np.diff(starts)
    is_sound: Any = sizes.reshape(len(folds), -1).all(axis=1)
    factors = counts.astype(np.float64)
    if is_balanced and is_sound.all():
        factors *= np.repeat(_balancing(np.add.reduceat(counts, starts[:-1]), n_ranges), sizes)
    variant = variant._replace(
        p=variant.p.take(taken),
        lower=variant.lower.take(taken) * factors,
        upper=variant.upper.take(taken) * factors,
    )
    problems = whole._replace(
        rows=whole.rows.take(taken), starts=starts, variants=[variant], n_sets=len(folds)
    )
    if is_sound.all() and FORMULATIONS[parameters.formulation].task == "regression":
        problems = _with_own_tol(problems, whole)
    elif is_sound.all() and problems.divides_by_margin:
        is_sound = _have_solutions(problems, parameters)
    offsets = np.array([fold.target.offset for fold in folds], np.float64)
    return FoldSets(problems, places, rows, offsets, is_sound.tolist())


def rows_of(folds: Sequence[Fold], n_rows: int) -> FoldRows:
    n_train = np.array([len(fold.train) for fold in folds], np.int64)
    starts = starts_of(n_train + [len(fold.test) for fold in folds])
    rows = np.concatenate([part for fold in folds for part in (fold.train, fold.test)])
    if rows.view(np.uint64).max() >= n_rows:  # or below 0
        raise ValueError("A row is out of range.")
    return FoldRows(rows, starts, n_train)


def _concatenated(sets: list[Problems]) -> Problems:
    if len(sets) == 1:
        return sets[0]
    variants = [each.variants[0] for each in sets]
    variant = variants[0]._replace(
        p=np.concatenate([each.p for each in variants]),
        lower=np.concatenate([each.lower for each in variants]),
        upper=np.concatenate([each.upper for each in variants]),
        tol=min(each.tol for each in variants),
    )
    rows = np.concatenate([each.rows for each in sets])
    starts = starts_of(np.diff([each.starts for each in sets]).ravel())
    return sets[0]._replace(rows=rows, starts=starts, variants=[variant], n_sets=len(sets))


def _balancing(n_rows: Indices, n_classes: int) -> Floats:
    """The factor of each class of each fold, from its number of rows."""
    classes = np.arange(n_classes)
    by_fold = n_rows.reshape(-1, n_classes)
    return np.concatenate([class_weights("balanced", classes, classes, own) for own in by_fold])


def _with_own_tol(problems: Problems, whole: Problems) -> Problems:
    """A regression's `tol` follows its targets' spread, which a fold's test rows may widen."""
    (variant,) = problems.variants
    edges = problems.starts[:: problems.n_ranges]
    spread = np.abs(whole.variants[0].p).mean()
    least = (np.add.reduceat(np.abs(variant.p), edges[:-1]) / np.diff(edges)).min()
    share = min(2 * least, 1) / min(2 * spread, 1) if 0 < least < spread else 1
    return problems._replace(variants=[variant._replace(tol=variant.tol * share)])


def _have_solutions(problems: Problems, parameters: Parameters) -> Any:
    """By the formulation's own check, on one row for each class with all of its weight."""
    totals = np.add.reduceat(problems.variants[0].upper, problems.starts[:-1])
    classes = np.arange(problems.n_ranges)
    passed = np.ones(problems.n_sets, bool)
    for number, own in enumerate(totals.reshape(problems.n_sets, -1)):
        try:
            FORMULATIONS[parameters.formulation].check(
                parameters, Targets(classes, own, own, len(classes))
            )
        except ValueError:
            passed[number] = False
    return passed
