"""Small problems, whose K is held: any mix of class sizes, against the independent judge."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from support import assert_optimal, assert_same_bits

from svmfast import SVC, NuSVR
from svmfast._dual import _solve
from svmfast._dual._plan import Plan
from svmfast._dual._problems import Problems

sizes_of_classes = st.lists(st.sampled_from([0, 1, 2, 5, 40, 70, 300, 800]), min_size=2, max_size=9)
quick = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def classes(sizes, n_columns):
    random = np.random.default_rng(0)
    y = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    return random.normal(size=(len(sizes), n_columns))[y] + random.normal(
        size=(len(y), n_columns)
    ), y


@given(sizes_of_classes)
@settings(quick, max_examples=200)
def test_a_plan_has_each_pair_once(sizes):
    problems = Problems(np.arange(sum(sizes)), np.cumsum([0, *sizes]), True, [])
    plan, times = Plan(problems, False), np.zeros((len(sizes),) * 2, int)
    for task, (a, b, c, d) in enumerate(plan.tasks):
        count = plan.n_problems(task, task + 1)
        size = plan.size(task, task + 1)
        is_stored = task >= plan.n_computed
        pairs = [(i, j) for i in range(a, b) for j in range(max(c, i + 1), d)]
        times[tuple(zip(*pairs, strict=True))] += 1
        assert len(pairs) == count
        assert max(sizes[i] + sizes[j] for i, j in pairs) <= size
        assert not is_stored or max(sum(sizes[a:b]), sum(sizes[c:d])) <= plan.n_covered
    assert_array_equal(times, 1 - np.tri(len(sizes)))


@given(
    sizes_of_classes, st.sampled_from(["linear", "rbf"]), st.sampled_from([3, 70]), st.booleans()
)
@quick
def test_any_mix_of_sizes_is_optimal(sizes, kernel, n_columns, sparse):
    X, y = classes([3, 3] + [max(size, 1) for size in sizes[2:]], n_columns)
    X = sp.csr_array(X * (X > 1)) if sparse else X
    weights = np.array([1, 1, *sizes[2:]], bool)[y] * 1.0
    assert_optimal(SVC(kernel=kernel, C=0.5).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("probability", [False, True])
def test_no_bit_depends_on_threads_or_on_room_for_the_blocks(probability, monkeypatch):
    X, y = classes([150, 30, 20, 200, 9, 90, 120], 60)
    params = {"probability": probability, "random_state": 0}
    roomy = SVC(n_threads=3, **params).fit(X, y)
    monkeypatch.setattr(_solve, "_LEAST_BLOCK_BYTES", 1e5)
    tight = SVC(n_threads=1, cache_size=0.1, **params).fit(X, y)
    assert_same_bits(roomy, tight)
    assert_array_equal(roomy.probA_, tight.probA_)
    assert roomy._counts["entries"] < tight._counts["entries"]


def test_many_classes_share_their_entries():
    X, y = classes([10] * 100, 8)
    assert SVC().fit(X, y)._counts["entries"] < 0.6 * len(y) ** 2


def test_the_two_ranges_of_nu_svr_share_their_entries():
    X, y = classes([50, 50], 8)
    model = NuSVR().fit(X, y)
    assert_optimal(model, X, y)
    assert model._counts["entries"] == len(y) ** 2


@pytest.mark.parametrize("n_classes", [2, 6])
def test_a_narrow_linear_kernel_computes_few_entries_of_easy_classes(n_classes):
    X, y = classes([250] * n_classes, 10)
    X += 10 * np.eye(10)[y]
    model = SVC(kernel="linear").fit(X, y)
    assert_optimal(model, X, y)
    assert model._counts["entries"] < SVC().fit(X, y)._counts["entries"] / 2
