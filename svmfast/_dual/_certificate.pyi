from svmfast._kernel._reader import KernelReader

class Certificate:
    is_feasible: bool
    n_sampled: int
    n_sampled_entries: int
    n_disagreements: int
    from_samples: KernelReader
