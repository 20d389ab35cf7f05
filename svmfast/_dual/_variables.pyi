from svmfast._types import Floats, Indices

def bounded_rows(
    C: float, weights: Floats, labels: Indices | None = None, n_classes: int = 1
) -> tuple[Indices, Indices, Floats]: ...
def support_of(
    coef: Floats, rows: Indices, starts: Indices
) -> tuple[Indices, Floats, Indices] | None: ...
