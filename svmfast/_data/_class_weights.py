"""The parameter `class_weight`."""

import contextlib
from typing import Any

import numpy as np

from svmfast._types import Floats, Indices


def class_weights(class_weight: Any, classes: Any, labels: Indices, weights: Any = None) -> Floats:
    """A factor for each class. `labels` number the rows' classes. "balanced" counts each row by
    its entry of `weights`, if there are any, and gives 0 to a class without weight."""
    if isinstance(class_weight, str):
        totals = np.bincount(labels, weights, len(classes))
        n_present = np.count_nonzero(totals)
        factors: Floats = totals.sum() / (n_present * np.where(totals > 0, totals, np.inf))
        return factors
    if not class_weight:
        return np.ones(len(classes))
    keys = [_key_of(label, class_weight) for label in classes]
    unnamed = np.array([key not in class_weight for key in keys])
    # A fold may lack a class, and a dict may leave one out. Both at once suggest a misspelling.
    if unnamed.any() and not set(class_weight) <= set(keys):
        raise ValueError(f"The classes, {classes[unnamed].tolist()}, are not in class_weight")
    factors = np.array([class_weight.get(key, 1) for key in keys], np.float64)
    if factors.ndim != 1 or not (np.isfinite(factors) & (factors >= 0)).all():
        raise ValueError(f"class_weight must be finite and not negative; got {class_weight}.")
    return factors


def _key_of(label: Any, class_weight: dict[Any, float]) -> Any:
    """The label, or else the number that it spells, which is the key that scikit-learn takes."""
    if label not in class_weight:
        with contextlib.suppress(ValueError, TypeError):
            return int(label)
    return label
