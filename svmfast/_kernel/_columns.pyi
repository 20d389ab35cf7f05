from svmfast._kernel._formula_reader import FormulaReader
from svmfast._types import Floats, Poll

class ColumnReader(FormulaReader):
    def __init__(self, X: Floats, n_threads: int, poll: Poll) -> None: ...
