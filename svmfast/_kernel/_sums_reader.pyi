from svmfast._kernel._formula_reader import FormulaReader, PreparedSamples
from svmfast._kernel._kernels import ScaledFormula
from svmfast._types import Floats, Poll

ENTRY_COST: int

def all_entries(reader: FormulaReader, n: int) -> Floats: ...
def all_sums(reader: FormulaReader, n: int) -> Floats: ...

class SumsReader(FormulaReader):
    def __init__(
        self,
        formula: ScaledFormula,
        samples: PreparedSamples,
        sums: Floats,
        n_threads: int,
        poll: Poll,
    ) -> None: ...
