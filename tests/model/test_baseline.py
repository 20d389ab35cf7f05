"""Telling a model that guesses from one that has learnt something, on samples of many rows."""

import numpy as np
import pytest

from svmfast._model._baseline import is_useless


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("accuracy", "expected"), [(0.5, True), (0.53, False), (0.9, False)])
def test_the_verdict_does_not_depend_on_the_sample(seed, accuracy, expected):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=60_000)
    predicted = np.where(rng.random(len(y)) < accuracy, y, 1 - y)
    assert is_useless(np.arange(2), predicted.__getitem__, y, np.ones(len(y))) == expected
