from svmfast._common._types import Floats, Indices

class Entries:
    single: bool
    entry_cost: float
    keeps_w: bool
    work: float
    n_entries: int
    def bounded_product(
        self, targets: Indices, sources: Indices, weights: Floats
    ) -> tuple[Floats, Floats]: ...
