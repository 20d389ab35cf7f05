from svmfast._data._samples import Samples
from svmfast._kernel._kernels import ScaledFormula
from svmfast._types import Floats, Indices

class RowByRow:
    def __init__(
        self,
        vectors: Samples | Indices,
        coef: Floats | None,
        n_support: Indices | None,
        formula: ScaledFormula | None = None,
        own_terms: Floats | None = None,
    ) -> None: ...
    def sums(self, samples: Samples, n_threads: int) -> Floats: ...

def weigh_values(coef: Floats, n_support: Indices | None, values: Floats) -> Floats: ...
def weigh_vectors(
    coef: Floats, n_support: Indices | None, vectors: Floats, n_threads: int
) -> Floats: ...
