from svmfast._kernel._kernel_matrix import KernelMatrix
from svmfast._types import Floats, Poll

class ColumnMatrix(KernelMatrix):
    def __init__(self, X: Floats, n_threads: int, poll: Poll) -> None: ...
