"""The LRU cache on its own."""

from collections import OrderedDict

import numpy as np
import pytest
from thresholds import replaced

from svmfast._kernel._reader import KernelReader
from svmfast._kernel_cache import RowCache

LENGTH, ROW_BYTES = 64, 64 * 8


def row(key, length=LENGTH):
    return [float(1000 * key + i) for i in range(length)]


def test_the_least_recently_used_row_goes_first():
    cache = RowCache(LENGTH, 3 * ROW_BYTES)
    for key in 1, 2, 3:
        cache.put(key, row(key))
    assert cache.get(1) == row(1)
    cache.put(4, row(4))
    assert [cache.get(key) for key in (2, 3, 1, 4)] == [None, row(3), row(1), row(4)]
    assert (cache.hits, cache.misses) == (4, 4)


def threads(n_threads):
    return KernelReader(False, np.ones(1), n_threads, None)


@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("kept_share", [0.3, 0.85, 1])
def test_threads_narrow_many_rows_in_many_slabs(float32, kept_share):
    random, n = np.random.default_rng(0), 700
    columns = np.flatnonzero(random.random(n) < kept_share).astype(np.int32)
    wanted = np.where(random.random(n) < 0.9, 0, -1).astype(np.int32)
    with replaced({"kernel_cache.SLAB_BYTES": 1e5, "entries.THREAD_WORK": 1}):
        cache = RowCache(n, 1e7)
        cache.reset(n, float32)
        for key in range(400):
            cache.put(key, 1000 * key + np.arange(n))
        cache.keep(columns, wanted, threads(4))
    for key in range(400):
        assert cache.get(key) == (None if wanted[key] else (1000 * key + columns).tolist())


def test_it_follows_a_model_through_narrowing():
    random, n = np.random.default_rng(0), 512
    cache, model, columns = RowCache(n, 10 * n * 4), OrderedDict(), np.arange(n)
    cache.reset(n, True)
    for step in range(1, 3000):
        key = int(random.integers(40))
        if key in model:
            assert cache.get(key) == (1000 * key + columns).tolist()
            model.move_to_end(key)
        else:
            assert cache.get(key) is None
            cache.put(key, 1000 * key + columns)
            model[key] = None
            if len(model) > cache.capacity:
                model.popitem(last=False)
        if step % 500 == 0:
            kept = np.flatnonzero(random.random(len(columns)) < 0.7).astype(np.int32)
            wanted = np.where(random.random(n) < 0.8, 0, -1).astype(np.int32)
            cache.keep(kept, wanted, threads(1))
            columns = columns[kept]
            model = OrderedDict.fromkeys(key for key in model if wanted[key] == 0)
        assert cache.n_bytes <= 10 * n * 4
    assert cache.capacity > 10


def test_memory_is_taken_as_needed_and_within_the_budget():
    n, budget = 20_000, 50e6
    cache, values = RowCache(n, budget), [0.0] * n
    assert cache.n_bytes == 0
    cache.put(0, values)
    assert 0 < cache.n_bytes <= budget / 2
    for key in range(1, cache.capacity + 5):
        cache.put(key, values)
    assert 0.85 * budget < cache.capacity * n * 8 <= cache.n_bytes <= budget
    assert cache.get(4) is None
    assert cache.get(5) is not None


def test_a_huge_budget_takes_no_more_than_the_matrix():
    cache = RowCache(LENGTH, 1e12)
    cache.put(0, row(0))
    assert cache.n_bytes == LENGTH * ROW_BYTES


def test_a_budget_under_one_row_holds_none():
    with pytest.raises(MemoryError):
        RowCache(LENGTH, 100).put(0, row(0))
