from svmfast._data._samples import Samples

class CommonFeatures:
    count: int
    def __init__(self, samples: Samples) -> None: ...
