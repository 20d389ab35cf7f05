from typing import Any

from svmfast._data._samples import Samples
from svmfast._kernel._kernels import ScaledFormula
from svmfast._kernel._reader import KernelReader
from svmfast._kernel._sparse_sums import CommonFeatures
from svmfast._types import Floats, Indices, Poll

SUM_LENGTH: int
DOT_LENGTH: int

class PreparedSamples:
    float32: bool
    terms: Any
    roundoff: Floats
    def __init__(
        self,
        values: Any,
        samples: Samples,
        terms: Any,
        roundoff: Floats,
        common: CommonFeatures | None = None,
        own_products: Floats | None = None,
        is_whole: bool = False,
    ) -> None: ...

class SparseWeights:
    def __init__(self, coef: Floats, n_support: Indices | None) -> None: ...

class FormulaReader(KernelReader):
    def __init__(
        self,
        formula: ScaledFormula,
        A: PreparedSamples,
        B: PreparedSamples,
        n_threads: int,
        poll: Poll,
        computes_sums: bool = True,
    ) -> None: ...
    def transposed_block(self, rows: Indices, columns: Indices) -> Floats: ...
    def product(self, rows: Indices, columns: Indices, weights: Floats) -> Floats: ...
    def square_product(self, samples: Indices, weights: Floats) -> Floats: ...
    def weighted_sums(self, rows: Indices, columns: Indices, weights: SparseWeights) -> Floats: ...
