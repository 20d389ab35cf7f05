import enum
from typing import Any

from svmfast._common._types import Floats
from svmfast._gram._kernel_matrix import KernelMatrix
from svmfast._kernel_cache import RowCache

class Status(enum.IntEnum):
    CONVERGED = 0
    PAUSED = 1
    OUT_OF_STEPS = 2
    IMPRECISE = 3

def block_bytes(n_variables: int) -> int: ...

class Solver:
    n_steps: int
    gap: float
    work: float
    gain: float
    capacity: int
    cache: RowCache | None
    exact: KernelMatrix
    rough: KernelMatrix | None
    def __init__(
        self,
        exact: KernelMatrix,
        rough: KernelMatrix | None,
        capacity: int,
        cache_bytes: float,
        shrinking: bool,
    ) -> None: ...
    def start(self, problem: Any, coef: Floats, tol: float, roughly: bool) -> None: ...
    def jump(self, problem: Any, coef: Floats) -> None: ...
    def run(self, max_work: float, max_steps: int) -> Status: ...
    @property
    def scores(self) -> Floats: ...
    @property
    def extremes(self) -> list[tuple[float, float]]: ...
    @property
    def counts(self) -> dict[str, int]: ...
