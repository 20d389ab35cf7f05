from svmfast._dual._active_set import ActiveSet
from svmfast._dual._precision import Precision
from svmfast._kernel._reader import KernelReader
from svmfast._kernel_cache import RowCache
from svmfast._types import Floats, Indices

def wanted_cache_bytes(reader: KernelReader, n_variables: int) -> int: ...

class Iterate:
    active: ActiveSet
    precision: Precision
    cache: RowCache | None
    work: float
    n_free: int
    gain: float
    may_stay_stale: bool
    def __init__(self, precision: Precision, capacity: int, cache_bytes: float) -> None: ...
    def use_float64(self) -> None: ...
    def product(
        self, rows: Indices, columns: Indices, weights: Floats, tol: float
    ) -> tuple[Floats, Floats]: ...
