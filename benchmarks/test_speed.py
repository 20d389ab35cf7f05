"""svmfast against its own last commit, with pytest-benchmark. No peers, so it is quick.

pytest benchmarks --benchmark-autosave --benchmark-compare [--data FOLDER]
"""

import jobs
import pytest

import svmfast

pytestmark = pytest.mark.benchmark(min_rounds=3, max_time=0.5)


@pytest.fixture
def job(name, request):
    return jobs.load_job(name, request.config.option.data)


@pytest.fixture
def model(job):
    return getattr(svmfast, job.estimator)(**job.params)


def test_fit(benchmark, model, job):
    assert benchmark(model.fit, job.X, job.y).fit_status_ == 0


def test_predict(benchmark, model, job):
    assert len(benchmark(model.fit(job.X, job.y).predict, job.X_test)) == len(job.y_test)


@pytest.mark.parametrize("n_rows", [15_000, 150_000])
def test_growth(benchmark, n_rows):
    """Time should grow no faster than rows x support vectors, which is saved beside it."""
    X, y, _, _ = jobs.clusters(n_rows)
    model = benchmark(svmfast.SVC().fit, X, y)
    benchmark.extra_info["rows x vectors"] = n_rows * len(model.support_)
    assert model.fit_status_ == 0
