"""Votes and probabilities against a few lines of NumPy."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from svmfast._model import _calibration, _pairwise
from svmfast._model._model import class_pairs


def test_doubtful_votes_never_name_a_wrong_winner():
    random = np.random.default_rng(0)
    k = 5
    values = random.normal(size=(10, 3000))

    def winner(values):
        votes = np.zeros((k, values.shape[1]))
        for (i, j), value in zip(class_pairs(k), values, strict=True):
            votes[i] += value > 0
            votes[j] += value <= 0
        return votes.argmax(axis=0)

    assert_array_equal(
        _pairwise.winners(values, k, np.zeros(3000), np.zeros(10), 2), winner(values)
    )
    sure = _pairwise.winners(values, k, np.full(3000, 0.5), np.full(10, 0.2), 2)
    assert 0.5 < (sure >= 0).mean() < 1
    for _ in range(20):
        moved = winner(values + random.choice([-0.099, 0.099], values.shape))
        assert_array_equal(moved[sure >= 0], sure[sure >= 0])


def test_coupling_recovers_consistent_probabilities():
    p = np.random.default_rng(0).dirichlet(np.full(6, 3), 50)
    odds = np.array([p[:, j] / p[:, i] for i, j in class_pairs(6)])
    assert_allclose(_calibration.couple(odds, 6, 2), p, atol=2e-3)
