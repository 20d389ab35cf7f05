from typing import Any

from svmfast._types import Floats

def skew_product(matrix: Any, probe: Floats, rows: slice, n_threads: int) -> Floats: ...
