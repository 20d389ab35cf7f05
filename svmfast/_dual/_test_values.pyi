from svmfast._dual._problems import Problems
from svmfast._kernel._reader import KernelReader
from svmfast._types import Floats, Indices

def kernel_sums(
    reader: KernelReader, problems: Problems, coef: Floats, rows: Indices, row_starts: Indices
) -> Floats: ...
