from svmfast._dual._active_set import ActiveSet
from svmfast._types import Floats, Indices

class Band:
    start: Floats
    is_active: Indices
    width: float
    n_support: int
    n_past: int
    def __init__(
        self,
        active: ActiveSet,
        coef: Floats,
        gradient: Floats,
        n_jumped: float,
        factor: float,
        least: float,
    ) -> None: ...
