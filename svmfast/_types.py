"""Names for the array types that pass between the layers."""

import os
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[Any]
# Validated samples: a C-ordered float64 array, or float64 CSR that is sorted and has neither
# duplicates nor stored zeros.
Table: TypeAlias = Any
FileName: TypeAlias = str | os.PathLike[str]
# Called now and then during long work. It stops the work by raising.
Poll: TypeAlias = Callable[[], None]
