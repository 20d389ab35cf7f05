class NewtonRound:
    n_taken: int
