from svmfast._data._samples import Samples

class CommonFeatures:
    count: int
    are_all: bool
    def __init__(self, samples: Samples) -> None: ...
