"""Searches and whole jobs on a real Dask cluster of two worker processes."""

import contextlib
import os
import time
from collections import Counter

import joblib
import numpy as np
import pytest
from sklearn.datasets import make_classification
from support import dask_client

import svmfast
from svmfast import SVCCV

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore:The best point lies on the edge")

X, y = make_classification(900, 20, n_informative=6, n_classes=3, random_state=0)
GRID = {"Cs": [0.1, 1, 10], "gammas": [0.003, 0.01, 0.03, 0.1]}


@pytest.fixture(scope="module")
def started():
    # With 4 allowed, it is not Dask that keeps a task to one thread.
    with dask_client(env={"OMP_NUM_THREADS": "4"}) as client:
        yield client


@pytest.fixture
def client(started):
    started.wait_for_workers(2, timeout=60)  # an earlier test may have killed one
    with started.as_current():
        yield started


def search_on_dask(client, **params):
    with joblib.parallel_config(backend="dask", client=client):
        return SVCCV(**GRID, **params).fit(X, y).cv_results_


def split_scores(results, name="score"):
    return np.array([results[f"split{fold}_test_{name}"] for fold in range(5)])


def assert_local_scores(results):
    local = SVCCV(**GRID).fit(X, y).cv_results_
    np.testing.assert_array_equal(split_scores(results), split_scores(local))


def test_scores_equal_the_local_ones(client):
    assert_local_scores(search_on_dask(client))


def test_each_worker_gets_the_data_once_and_a_task_one_thread(client, tmp_path):
    log = tmp_path / "arrivals"

    class Scorer:
        """Travels with the data, and notes each arrival."""

        def __init__(self):
            self.log = log

        def __setstate__(self, state):
            vars(self).update(state)
            with self.log.open("a") as file:
                print(os.getpid(), file=file)

        def __call__(self, model, X, y):
            time.sleep(0.02)  # long enough that sharing the tasks out pays
            return {"pid": os.getpid(), "threads": model.n_threads}

    results = search_on_dask(client, scoring=Scorer(), refit=False, n_threads=8)
    workers = set(client.run(os.getpid).values())
    arrivals = Counter(log.read_text().split())
    assert set(split_scores(results, "pid").flat) == workers
    assert [arrivals[str(pid)] for pid in workers] == [1, 1]
    assert (split_scores(results, "threads") == 1).all()


@pytest.mark.parametrize("fatal_gamma", [0.1, 0.01], ids=["first task", "midway"])
def test_a_killed_worker_changes_no_score(client, tmp_path, fatal_gamma):
    def scorer(model, X, y):
        if model.gamma == fatal_gamma:
            with contextlib.suppress(FileExistsError):
                (tmp_path / "killed").touch(exist_ok=False)
                os._exit(9)
        return model.score(X, y)

    assert_local_scores(search_on_dask(client, scoring=scorer))
    assert (tmp_path / "killed").exists()


def test_batches_of_a_whole_job_go_to_the_workers(client):
    options = {"n_permutations": 20, "cv": 3}
    local = svmfast.permutation_test_score(svmfast.SVC(), X, y, **options)
    with distributed.get_task_stream(client) as stream:
        with joblib.parallel_config(backend="dask", client=client):
            remote = svmfast.permutation_test_score(svmfast.SVC(), X, y, **options)
        client.submit(int, pure=False).result()  # after which the stream has the earlier tasks
    np.testing.assert_array_equal(remote[1], local[1])
    assert 3 < len(stream.data) < 21
