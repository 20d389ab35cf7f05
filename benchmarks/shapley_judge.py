"""Shapley values by their definition, from a model's predictions alone."""

import math

import numpy as np


def brute_force(function, X, background):
    """Rows x columns (x outputs), over every subset of the columns in which two rows differ."""
    X = np.asarray(X)
    background = np.asarray(background)
    return np.array([np.mean([of_pair(function, x, r) for r in background], axis=0) for x in X])


def of_pair(function, x, r):
    players = np.flatnonzero(x != r)
    n = len(players)
    subsets = np.arange(2**n)
    is_in = (subsets[:, None] >> np.arange(n) & 1).astype(bool)
    rows = np.tile(r.astype(np.result_type(x, r)), (len(subsets), 1))
    rows[:, players] = np.where(is_in, x[players], r[players])
    outputs = np.asarray(function(rows), float)
    weights = np.array([1 / (n * math.comb(n - 1, size)) for size in range(n)])
    values = np.zeros((len(x), *outputs.shape[1:]))
    for bit, player in enumerate(players):
        without = subsets[~is_in[:, bit]]
        gains = outputs[without + 2**bit] - outputs[without]
        values[player] = weights[is_in[without].sum(axis=1)] @ gains
    return values
