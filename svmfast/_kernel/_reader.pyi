from svmfast._types import Floats, Indices

class KernelReader:
    float32: bool
    entry_cost: float
    keeps_w: bool
    work: float
    n_entries: int
    def bounded_product(
        self, rows: Indices, columns: Indices, weights: Floats
    ) -> tuple[Floats, Floats]: ...
