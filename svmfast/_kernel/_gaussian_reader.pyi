from svmfast._kernel._formula_reader import FormulaReader, PreparedSamples
from svmfast._kernel._gaussian import Geometry
from svmfast._kernel._kernels import ScaledFormula
from svmfast._types import Floats, Poll

GROUP_SIZE: int

class GaussianReader(FormulaReader):
    def __init__(
        self,
        formula: ScaledFormula,
        A: PreparedSamples,
        B: PreparedSamples,
        n_threads: int,
        poll: Poll,
        row_units: Floats | None,
        column_units: Floats | None,
        floor: float,
        geometry: Geometry | None,
    ) -> None: ...
