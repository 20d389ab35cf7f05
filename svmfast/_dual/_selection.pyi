from svmfast._types import Indices

def select_variables(
    variable_rows: Indices,
    range_starts: Indices,
    rows: Indices,
    row_starts: Indices,
    n_train: Indices,
    n_rows: int,
) -> tuple[Indices, Indices, Indices, Indices]: ...
