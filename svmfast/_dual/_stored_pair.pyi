from svmfast._dual._problems import Problems
from svmfast._kernel._reader import KernelReader

class ClassBlocks:
    def __init__(
        self, reader: KernelReader | None, problems: Problems, kept: list[int]
    ) -> None: ...

class StoredPair(KernelReader):
    def __init__(
        self, from_samples: KernelReader, classes: ClassBlocks, n_covered: int, size: int
    ) -> None: ...
