from typing import Any

from svmfast._kernel._kernel_matrix import KernelMatrix

GROUP_SIZE: int

class NearMatrix(KernelMatrix):
    def __init__(self, *arguments: Any) -> None: ...
