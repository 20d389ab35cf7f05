from svmfast._dual._problems import Problems
from svmfast._kernel._reader import KernelReader
from svmfast._types import Indices

class ClassBlocks:
    def __init__(self, reader: KernelReader | None, problems: Problems, kept: Indices) -> None: ...

class StoredPair(KernelReader):
    def __init__(
        self, from_samples: KernelReader, classes: ClassBlocks, n_covered: int, size: int
    ) -> None: ...
