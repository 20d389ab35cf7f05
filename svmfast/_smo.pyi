from typing import Any

from svmfast._kernel._reader import KernelReader
from svmfast._types import Floats, Indices

def block_bytes(n_variables: int) -> int: ...

class Solver:
    n_steps: int
    gap: float
    tol: float
    work: float
    gain: float
    paused: bool
    is_feasible: bool
    float32: bool
    exact: KernelReader
    rounded: KernelReader | None
    errors: Floats
    caches: bool
    problem: tuple[Any, ...]
    coef: Floats
    scores: Floats
    levels: list[float]
    counts: dict[str, int]
    def __init__(
        self, exact: KernelReader, rounded: KernelReader | None, capacity: int, settings: Any
    ) -> None: ...
    def product(
        self, targets: Indices, sources: Indices, weights: Floats
    ) -> tuple[Floats, Floats]: ...
    def pose(self, problem: Any) -> None: ...
    def begin(
        self,
        coef: Floats,
        tol: float,
        known: tuple[Floats, Floats, Floats] | None = None,
        awake: Any = None,
        sparing: bool = False,
        n_steps: int = 0,
    ) -> None: ...
    def approach(self, max_work: float) -> None: ...
    def attempt(self, max_work: float, or_stop: bool = False) -> bool: ...
    def use_float64(self) -> None: ...
    def target(self) -> float: ...
    def restart(self, coef: Floats) -> None: ...
