"""The centre and the spread of regression targets, in a way that outliers do not sway."""

import numpy as np

from svmfast._types import Floats

# A target is an outlier if it lies this many times further out than the range of the middle 80%.
_OUTLIER_FACTOR = 10
_SAMPLE_ROWS = 1000


def median_and_outlier_limit(targets: Floats) -> tuple[float, float]:
    """A target that is further than the limit from the median is an outlier."""
    ordered = np.sort(targets)
    n = len(ordered)
    return float(ordered[n // 2]), _OUTLIER_FACTOR * float(ordered[n * 9 // 10] - ordered[n // 10])


def clipped_deviations(targets: Floats) -> Floats:
    """Those of the targets from their median, with outliers clipped."""
    middle, limit = median_and_outlier_limit(targets)
    deviations: Floats = np.abs(np.sort(targets) - middle)
    return np.minimum(deviations, limit) if limit > 0 else deviations


def without_outliers(targets: Floats) -> tuple[float, float]:
    """The targets' mean deviation if outliers were clipped, and its share of the true one.

    A row far outside its tube moves w no more than a near one. Yet it can be nearly all of the
    objective, and then any weights are within `tol`. So the tolerance shrinks by that share.
    """
    middle, limit = median_and_outlier_limit(targets[:: len(targets) // _SAMPLE_ROWS + 1])
    deviations = np.abs(targets - middle)
    whole = float(deviations.sum()) / len(targets)
    if whole == 0:
        return abs(middle) or 1.0, 1.0
    clipped = float(np.minimum(deviations, limit).sum()) / len(targets)
    if clipped == 0:
        return whole, 1.0
    return clipped, clipped / whole
