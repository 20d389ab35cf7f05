from typing import Any

from svmfast._types import Floats, Indices

def padded(n: int) -> int: ...

class DesignMatrix:
    n_rows: int
    n_features: int
    stride: int
    n_entries: int
    sparse: bool
    bias: float
    table: Any
    starts: Indices
    norms: Floats
    def __init__(self, X: Any, bias: float, n_threads: int) -> None: ...
