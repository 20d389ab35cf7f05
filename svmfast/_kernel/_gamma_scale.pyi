from svmfast._kernel._formula_reader import FormulaReader

class GammaScale:
    def __init__(self, reader: FormulaReader) -> None: ...
