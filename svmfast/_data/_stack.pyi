from svmfast._types import Floats, Indices

def stack(
    X: Floats,
    rows: Indices,
    row_starts: Indices,
    n_fitted: Indices,
    columns: Indices | None,
    column_starts: Indices | None,
    centres: bool,
    scales: bool,
) -> tuple[Floats, Floats]: ...
