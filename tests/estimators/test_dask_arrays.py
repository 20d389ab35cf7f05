"""The linear and Nystroem estimators on Dask arrays, with a real cluster of two processes."""

import contextlib
import os
import signal
import threading
import time

import numpy as np
import pytest
import scipy.sparse as sp
from linear_judge import Judge
from numpy.testing import assert_allclose, assert_array_equal
from nystroem_judge import NystroemJudge
from sklearn.base import clone, is_classifier
from support import dask_client, draw, recipe, target_for, values_of

from svmfast import LinearSVC, LinearSVR, NystroemSVC, NystroemSVR
from svmfast._nystroem._kernel_passes import KernelPasses
from svmfast._parallel._poll import let_signals_in

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

X, t = recipe(1200)
X = X[np.argsort(t)]
t = np.sort(t)  # so that most chunks hold one class
y = np.digitize(t, [-0.5, 0.5])
UNEVEN = (0, 500, 1, 0, 299, 400, 0)
MODELS = [
    LinearSVC(class_weight="balanced"),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.2, intercept_scaling=3),
    NystroemSVC(n_components=30, random_state=0),
    NystroemSVR(n_components=30, random_state=0, epsilon=0.2),
]
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


@pytest.fixture(scope="module")
def distributed():
    return pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def started():
    with dask_client() as client:
        yield client


@pytest.fixture
def client(started):
    started.wait_for_workers(2, timeout=60)
    with dask.config.set(scheduler=started):
        yield started


@pytest.fixture(autouse=True)
def without_a_cluster():
    """Dask's own scheduler runs the same tasks, and sooner."""
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(array, rows=UNEVEN):
    return da.from_array(array, (rows, *array.shape[1:]))


def objective(model, *data):
    if hasattr(model, "components_"):
        return NystroemJudge(model, *data).primal_and_gap()[0]
    return Judge(model, *data).primal(model)


def assert_as_in_memory(model, *data):
    local = clone(model).fit(*data)
    assert np.max(model.duality_gap_) <= model.tol
    assert_allclose(objective(model, *data), objective(local, *data), rtol=model.tol)
    if hasattr(local, "components_"):
        assert abs(model.components_ - local.components_).max() == 0
    assert vars(model).keys() == vars(local).keys()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@each_model
def test_uneven_empty_and_one_class_chunks(client, model):
    model = clone(model)
    target = y if is_classifier(model) else t
    assert_as_in_memory(model.fit(chunked(X), chunked(target, 700)), X, target)
    for method in {"predict", "decision_function"} & set(dir(model)):
        lazy = getattr(model, method)(chunked(X))
        expected = getattr(model, method)(X)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_allclose(lazy.compute(), expected, atol=1e-10)
    wait_until(lambda: not client.cluster.scheduler.tasks)


@pytest.mark.parametrize("model", MODELS[2:] + MODELS[1:2], ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("wrap", [np.asarray, chunked])
def test_weights_that_leave_a_chunk_nothing(model, wrap):
    model = clone(model)
    weights = np.r_[np.arange(800) % 3, np.zeros(400)]
    target = target_for(model, t)
    assert_as_in_memory(model.fit(chunked(X), wrap(target), wrap(weights)), X, target, weights)


@each_model
def test_split_columns_unknown_sizes_and_other_types(model):
    model = clone(model)
    whole = np.rint(X * 3).astype(np.int16)
    target = np.array(["a", "b", "c"])[y] if is_classifier(model) else t
    table = da.from_array(whole, (400, 3))
    keep = whole[:, 3] > -2
    model.fit(table[table[:, 3] > -2], chunked(target, 400)[table[:, 3] > -2])
    assert_as_in_memory(model, whole[keep], target[keep])
    assert model.score(table, target) == pytest.approx(model.score(whole, target))
    lazy = model.predict(table[table[:, 3] > -2]).compute()
    assert lazy.shape == target[keep].shape


@pytest.mark.parametrize("model", MODELS[::2], ids=["by conjugate gradients", "Nystroem"])
def test_wide_sparse_chunks(model):
    table = draw(600, 2500, 0.01, 0)
    labels = np.digitize(table[:, ::2].sum(axis=1), [-0.3, 0.3])
    model = clone(model)
    blocks = chunked(table, (250, 0, 350)).map_blocks(sp.csr_matrix)
    assert_as_in_memory(model.fit(blocks, labels), sp.csr_array(table), labels)
    assert_array_equal(model.predict(blocks).compute(), model.predict(table))


def test_many_small_chunks_and_a_warm_start(monkeypatch):
    monkeypatch.setattr("svmfast._dask._passes._FAN_IN", 3)  # so that 12 sums take three levels
    model = LinearSVC(warm_start=True).fit(chunked(X, 100), y)
    assert_as_in_memory(model, X, y)
    assert model.n_iter_ > 0
    assert model.fit(chunked(X, 600), y).n_iter_ == 0


@pytest.mark.parametrize("model", MODELS[::2], ids=lambda model: type(model).__name__)
def test_workers_that_remember_nothing_give_the_same_model(model, monkeypatch):
    forgetful = property(lambda cache: None, lambda cache, state: None)
    monkeypatch.setattr("svmfast._dask._passes.PassesCache.state", forgetful, raising=False)
    assert_as_in_memory(clone(model).fit(chunked(X, 600), y), X, y)


@each_model
def test_prediction_is_lazy_and_keeps_its_model(model):
    model = clone(model).fit(X, target_for(model, t))
    reads = []
    table = chunked(X).map_blocks(lambda block: reads.append(1) or block, meta=X[:0])
    lazy = model.predict(table)
    expected = model.predict(X)
    assert isinstance(lazy, da.Array)
    assert not reads
    model.fit(X, target_for(model, -t))
    assert_allclose(lazy.compute(), expected, atol=1e-10)
    with pytest.raises(ValueError, match=r"X has 3 features, but .* is expecting 4"):
        model.predict(table[:, :3])


@pytest.mark.parametrize("model", MODELS[::3], ids=lambda model: type(model).__name__)
def test_nan_in_a_late_chunk(client, model):
    model = clone(model).fit(X[:, :2], y)
    bad = X.copy()
    before = values_of(model, X[:, :2])
    bad[-1, 2] = np.nan
    with pytest.raises(ValueError, match="Input X contains NaN"):
        model.fit(chunked(bad), y)
    assert_array_equal(values_of(model, X[:, :2]), before)
    with pytest.raises(ValueError, match="Input X contains NaN"):
        model.predict(chunked(bad)[:, 1:3]).compute()


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (LinearSVC(loss="hinge"), (X, y), "Past .* GiB.*only a squared loss.*loss='squared_hinge'"),
        (LinearSVC(penalty="l1"), (X, y), "l2 penalty"),
        (LinearSVC(multi_class="crammer_singer"), (X, y), "against the rest"),
        (LinearSVR(), (X, t), "loss='squared_epsilon_insensitive'"),
        (NystroemSVC(loss="hinge"), (X, y), "only a squared loss"),
        (NystroemSVR(), (X, np.r_[t[1:], np.nan]), "Input y contains NaN"),
        (NystroemSVC(), (X, np.r_[y[1:], np.nan]), "Input y contains NaN"),
        (NystroemSVC(), (X, y, np.r_[y[1:], np.inf]), "sample_weight contains infinity"),
        (NystroemSVC(), (X, y, 0 * y), "zero or negative weights"),
        (NystroemSVC(), (X, t), "continuous"),
        (LinearSVC(), (X, 0 * y), "only one class"),
        (LinearSVC(), (X, y[1:]), "inconsistent numbers of samples"),
        (LinearSVC(), (X[:0], y[:0]), "0 sample"),
        (LinearSVC(), (t, y), "2D array"),
        (LinearSVC(), (X + 1j, y), "real numbers"),
        (LinearSVC(), (X * 1e160, y), "overflow"),
    ],
)
def test_refusals(model, arguments, message, monkeypatch):
    monkeypatch.setattr("svmfast._estimators._dask_input.MAX_COMPUTED_BYTES", X.nbytes - 1)
    with pytest.raises(ValueError, match=message):
        model.fit(*(chunked(each, 500) for each in arguments))
    assert not hasattr(model, "n_features_in_")


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(loss="hinge"),
        LinearSVC(penalty="l1"),
        LinearSVC(multi_class="crammer_singer"),
        LinearSVR(),
        NystroemSVC(loss="hinge", n_components=10, random_state=0),
    ],
)
@pytest.mark.parametrize("form", ["dense", "unknown sizes", "sparse"])
def test_a_small_array_is_computed_for_any_other_problem(model, form, monkeypatch):
    rows = np.where(np.abs(X[::4]) > 0.5, X[::4], 0)
    table = chunked(rows, 100)
    n_bytes = rows.nbytes
    if form == "unknown sizes":
        table = table[table[:, 0] < np.inf]
    elif form == "sparse":
        table = table.map_blocks(sp.csr_matrix)
        n_bytes = 8 * np.count_nonzero(rows)
    monkeypatch.setattr("svmfast._estimators._dask_input.MAX_COMPUTED_BYTES", n_bytes)
    fitted = clone(model).fit(table, chunked(y[::4], 70))
    assert_array_equal(values_of(fitted, rows), values_of(clone(model).fit(rows, y[::4]), rows))


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2"])
def test_chunks_change_neither_gamma_nor_the_landmarks_of_rare_rows(kernel):
    labels = np.where(np.arange(1200) % 150, y, 3)
    weights = np.r_[np.zeros(500), np.where(np.arange(700) % 101, 1, 50)]
    rows = np.where(weights[:, None], np.abs(X), -1e200)
    model = NystroemSVC(kernel=kernel, n_components=20, random_state=0)
    model.fit(chunked(rows), labels, weights)
    kept = clone(model).fit(rows[500:], labels[500:], weights[500:])
    assert model._kernel == kept._kernel
    assert_array_equal(model.components_, kept.components_)
    for rare in labels == 3, weights > 1:
        assert np.isin(rows[rare, 0], model.components_[:, 0]).any()


def test_a_lopsided_array_is_shared_out(client, distributed):
    first, second = client.nthreads()
    table = client.persist(chunked(X, 300).map_blocks(np.copy), workers=[first])
    with distributed.get_task_stream(client) as stream:
        clone(MODELS[2]).fit(table, y > 0)
    workers = [task["worker"] for task in stream.data if "hessian" in str(task["key"])]
    assert 0.4 < workers.count(second) / len(workers) < 0.6


def test_partitions_stay_where_they_are_if_that_is_fair():
    from svmfast._dask._cluster import assign_workers

    threads = {"a": 1, "b": 3}
    assert assign_workers([5, 5, 5, 5], ["b", "a", "b", "b"], threads) == ["b", "a", "b", "b"]
    assert sorted(assign_workers([5, 5, 5, 5], ["a", "a", "a", ["gone"]], threads)) == [
        "a",
        "b",
        "b",
        "b",
    ]


def test_ctrl_c_stops_the_fit_and_its_tasks(client):
    def press():
        wait_until(lambda: any("hessian" in str(key) for key in running()))
        signal.raise_signal(signal.SIGINT)

    def running():
        each = client.run(lambda dask_worker: list(dask_worker.active_keys))
        return [key for keys in each.values() for key in keys]

    def endless(passes, *options):
        while True:
            let_signals_in()
            time.sleep(0.01)

    def swap():
        other = getattr(KernelPasses, "other", endless)
        KernelPasses.hessian, KernelPasses.other = other, KernelPasses.hessian

    table = client.persist(chunked(X, 600))
    client.run(swap)
    threading.Thread(target=press).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        NystroemSVR(n_components=10).fit(table, t)
    wait_until(lambda: len(client.cluster.scheduler.tasks) == 2 and not running())
    client.run(swap)
    assert_array_equal(table.compute(), X)
    assert caught.tb is not None  # which is held all along, as a notebook holds it


def test_a_killed_worker_costs_only_time(client, distributed, tmp_path):
    class Killer(distributed.WorkerPlugin):
        count = 0

        def transition(self, key, start, finish, **_):
            self.count += finish == "executing" and "hessian" in str(key)
            if self.count == 3:
                with contextlib.suppress(FileExistsError):
                    (tmp_path / "killed").touch(exist_ok=False)
                    os._exit(9)

    client.register_plugin(Killer(), name="killer")
    # A restart pickles Dask's configuration, so that must not hold the client.
    with client.as_current(), dask.config.set(scheduler="dask.distributed"):
        model = clone(MODELS[2]).fit(chunked(X, 300), y)
        client.wait_for_workers(2, timeout=60)
    assert (tmp_path / "killed").exists()
    assert_as_in_memory(model, X, y)
