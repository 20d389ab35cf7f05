from typing import Any

from svmfast._data._samples import Samples
from svmfast._kernel._reader import KernelReader
from svmfast._types import Floats, Indices, Poll

SUM_LENGTH: int
DOT_LENGTH: int

class Operand:
    float32: bool
    terms: Any
    roundoff: Floats
    def __init__(self, values: Any, samples: Samples, terms: Any, roundoff: Floats) -> None: ...

class Mixture:
    def __init__(self, coef: Floats, n_support: Indices | None) -> None: ...

class KernelMatrix(KernelReader):
    def __init__(
        self,
        kernel: Any,
        scale: float,
        by_distances: bool,
        targets: Operand,
        sources: Operand,
        n_threads: int,
        poll: Poll,
    ) -> None: ...
    def entries(self, targets: Indices, sources: Indices) -> Floats: ...
    def product(self, targets: Indices, sources: Indices, weights: Floats) -> Floats: ...
    def products(self, targets: Indices, sources: Indices, weights: Mixture) -> Floats: ...
