from svmfast._common._types import Floats, Poll
from svmfast._gram._kernel_matrix import KernelMatrix

class ColumnMatrix(KernelMatrix):
    def __init__(self, X: Floats, n_threads: int, poll: Poll) -> None: ...
