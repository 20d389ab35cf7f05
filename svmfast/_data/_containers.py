"""Dask's collections, as data that the other checks can read.

Dask is optional. Whoever holds one of its objects has imported it, so nothing here does.
"""

import sys
from typing import Any


def is_dask(X: Any) -> bool:
    """Whether X is a Dask array."""
    module = sys.modules.get("dask.array")
    return module is not None and isinstance(X, getattr(module, "Array", ()))


def computed(data: Any) -> Any:
    """A Dask array, frame or series in memory, and anything else as it is."""
    if "dask" in sys.modules and hasattr(type(data), "__dask_graph__"):
        return data.compute()
    return data
