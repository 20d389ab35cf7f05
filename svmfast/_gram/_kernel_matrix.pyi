from typing import Any

from svmfast._common._types import Floats, Indices, Poll

SUM_LENGTH: int
DOT_LENGTH: int

class Operand:
    single: bool
    roundoff: Floats
    def __init__(
        self,
        values: Any,
        columns: Indices | None,
        starts: Indices,
        n_features: int,
        terms: Any,
        roundoff: Floats,
    ) -> None: ...

class Weights:
    def __init__(
        self, outputs: Indices, sources: Indices, weights: Floats, n_outputs: int, n_sources: int
    ) -> None: ...

class KernelMatrix:
    single: bool
    entry_cost: float
    keeps_w: bool
    work: float
    n_entries: int
    def __init__(
        self,
        formula: tuple[str, float, float, int, bool],
        targets: Operand,
        sources: Operand,
        n_threads: int,
        poll: Poll,
    ) -> None: ...
    def block(self, targets: Indices, sources: Indices) -> Floats: ...
    def product(self, targets: Indices, sources: Indices, weights: Floats) -> Floats: ...
    def products(self, targets: Indices, sources: Indices, weights: Weights) -> Floats: ...
