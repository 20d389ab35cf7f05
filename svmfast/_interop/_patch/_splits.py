"""The splits of a patched loop."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from svmfast._interop._patch._fits import draw_seeds
from svmfast._meta._members import digest_of

# Row numbers in the splits that are kept. Beyond that, the fits take far longer than the splitter.
_MOST_KEPT = 100_000
_last: tuple[Any, Any] = None, None  # the digest of what they came from, and the splits


def repeated_splits(cv: Any, X: Any, y: Any, groups: Any, is_classifier: bool) -> Any:
    """A splitter that gives the splits of `cv`, or None if they may differ from call to call.

    A searchlight asks for the same splits of the same y for each of its spheres, and scikit-learn's
    splitters would take a third of its time.
    """
    global _last
    are_arrays = type(X) is type(y) is np.ndarray and (groups is None or type(groups) is np.ndarray)
    if not (are_arrays and _is_repeatable(cv)) or X.shape[:1] != y.shape or y.size > _MOST_KEPT:
        return None
    digest = digest_of((type(cv), getattr(cv, "__dict__", cv), y, groups, is_classifier))
    last_digest, splitter = _last
    if digest != last_digest:
        own = check_cv(cv, y, classifier=is_classifier)
        if own.get_n_splits(X, y, groups) * len(y) > _MOST_KEPT:
            return None
        splitter = check_cv(list(own.split(X, y, groups)))
        _last = digest, splitter
    return splitter


def _is_repeatable(cv: Any) -> bool:
    if cv is None or isinstance(cv, Integral):
        return True
    if not type(cv).__module__.startswith("sklearn.model_selection."):
        return False
    return isinstance(getattr(cv, "random_state", 0), Integral) or not getattr(cv, "shuffle", True)


class DrawingSplitter:
    """After each split it draws what that fit would have, so the next shuffle is the same."""

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter

    def split(self, *args: Any, **kwargs: Any) -> Iterator[Any]:
        for split in self._splitter.split(*args, **kwargs):
            yield split
            draw_seeds(1)

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self._splitter)
