class Entries:
    single: bool
    entry_cost: float
    keeps_w: bool
    work: float
    n_entries: int
