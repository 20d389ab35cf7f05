"""Carrying parameters from one estimator to another of a different class."""

from typing import Any

from sklearn.base import clone


def with_settings_of(source: Any, target: Any) -> Any:
    """An unfitted `target`, with a copy of each parameter that `source` holds too.

    They are read as attributes: `get_params` omits those that a subclass fixes in its `__init__`.
    """
    names = [name for name in target.get_params(deep=False) if hasattr(source, name)]
    return clone(target.set_params(**{name: getattr(source, name) for name in names}))
