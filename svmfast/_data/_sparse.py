"""`scipy.sparse`, imported when a sparse matrix is first made. The core imports this as `sp`.

That import takes longer than NumPy's, and longer than all the rest of a command on a small file.
"""

import sys
from importlib import import_module
from typing import Any

import numpy as np

_MODULE = "scipy.sparse"


def issparse(X: Any) -> bool:
    """Whoever holds a sparse matrix has imported SciPy."""
    if type(X) is np.ndarray or _MODULE not in sys.modules:
        return False
    return isinstance(X, (_this.sparray, _this.spmatrix))


def __getattr__(name: str) -> Any:
    if name.startswith("_"):  # tools that look through all modules ask for such names
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(_MODULE), name))


_this = sys.modules[__name__]
