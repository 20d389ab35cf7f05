"""The k-d tree that groups near rows."""

import numpy as np
import pytest

from svmfast._kernel._cells import cells_of


def test_cells_are_small_and_alike_on_any_threads():
    points = np.random.default_rng(0).uniform(size=(20_000, 2))
    cells, n_cells = cells_of(points, 64, 1)
    assert n_cells == 512
    assert np.array_equal(cells, cells_of(points, 64, 3)[0])
    assert np.array_equal(np.unique(cells), np.arange(n_cells))
    widths = [np.ptp(points[cells == cell], axis=0).max() for cell in range(n_cells)]
    assert np.median(widths) < 2 / np.sqrt(n_cells)


@pytest.mark.parametrize("value", [0, 1e200])
@pytest.mark.parametrize("n_rows", [1, 500])
def test_every_point_has_a_cell(value, n_rows):
    points = value * np.random.default_rng(0).normal(size=(n_rows, 3))
    cells, n_cells = cells_of(points, 64, 1)
    assert 0 <= cells.min() <= cells.max() < n_cells
