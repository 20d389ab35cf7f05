class Momentum:
    n_taken: int
