"""Carrying an estimator's parameters or state to another, which may be of another class."""

import copy
from typing import Any

from sklearn.base import clone


def with_settings_of(source: Any, target: Any) -> Any:
    """An unfitted `target`, with a copy of each parameter that `source` holds too.

    They are read as attributes: `get_params` omits those that a subclass fixes in its `__init__`.
    """
    names = [name for name in target.get_params(deep=False) if hasattr(source, name)]
    return clone(target.set_params(**{name: getattr(source, name) for name in names}))


def with_requests(source: Any, target: Any) -> Any:
    """Keep what `set_fit_request` and its like have set, without its reference to `source`."""
    if "_metadata_request" in vars(source):
        target._metadata_request = copy.deepcopy(source._metadata_request, {id(source): target})
    return target


def shallow_copy(estimator: Any, cls: type | None = None) -> Any:
    """With the same attributes, as an instance of `cls` if that is given. `copy.copy` goes through
    the pickled state, which would show in a small fit."""
    other: Any = object.__new__(cls or type(estimator))
    vars(other).update(vars(estimator))
    return other
