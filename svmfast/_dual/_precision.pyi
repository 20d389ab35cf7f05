from svmfast._kernel._reader import KernelReader

class Precision:
    float64: KernelReader
    float32: KernelReader | None
    gradient_in_float32: bool
    block_in_float32: bool
    def __init__(self, float64: KernelReader, float32: KernelReader | None) -> None: ...
