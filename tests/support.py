"""Data and checks that the tests share."""

import contextlib
import importlib
import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from kkt import dense, gamma_of, kernel_block, kkt_gaps
from sklearn.base import is_classifier, is_regressor

from svmfast import SVC, SVR, NuSVC, NuSVR, OneClassSVM

ESTIMATORS = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]
# One block in float64; and enough for float32, shrinking, many rounds and threads.
SMALL, LARGE = 200, 3000


def recipe(n_rows=SMALL, n_features=4, density=1.0):
    """Samples and a noisy, curved target."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_features))
    noise = random.normal(size=n_rows)
    if density < 1:
        X[:, 3:] *= random.random((n_rows, n_features - 3)) < density
    return X, X[:, 0] + 0.7 * X[:, 1] * X[:, 2] + 0.4 * noise


def draw(n_rows, n_features, density, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features)) * (random.random((n_rows, n_features)) < density)
    return X / np.sqrt(n_features * density)


def target_for(model, t, n_classes=2):
    if is_classifier(model):
        return np.digitize(t, np.linspace(-0.5, 0.5, n_classes - 1) if n_classes > 2 else [0])
    return t if is_regressor(model) else None


def values_of(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def assert_optimal(model, X, y, weights=None, rounding=1e-7):
    """The judge finds the gap that the model reports, and it is within tol."""
    gaps = kkt_gaps(model, X, y, weights)
    assert model.fit_status_ == 0
    assert model.kkt_gap_.max() <= model.tol
    assert gaps.max() <= model.tol + rounding
    if not isinstance(model, NuSVR):  # whose two variables a row are not public
        np.testing.assert_allclose(model.kkt_gap_, gaps, rtol=0, atol=rounding)


def assert_predicts_from_coefficients(model, X, rounding=1e-8):
    """For a model with one problem and a built-in kernel."""
    X, vectors = dense(X).astype(float), dense(model.support_vectors_)
    if model.kernel == "linear":
        expected = X @ dense(model.coef_)[0]
    else:
        expected = kernel_block(model, gamma_of(model, X), X, vectors) @ dense(model.dual_coef_)[0]
    values = values_of(model, X)
    np.testing.assert_allclose(values, expected + model.intercept_, rtol=0, atol=rounding)
    if is_classifier(model):
        np.testing.assert_array_equal(model.predict(X), model.classes_[(values >= 0).astype(int)])
    elif not is_regressor(model):
        np.testing.assert_array_equal(model.predict(X), np.where(values > 0, 1, -1))


def assert_same_bits(a, b):
    for name in "support_", "dual_coef_", "intercept_", "kkt_gap_", "n_iter_":
        np.testing.assert_array_equal(dense(getattr(a, name)), dense(getattr(b, name)), name)


def run_python(code, folder):
    """Run a program in a process of its own, and return what it prints."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        capture_output=True,
        text=True,
        timeout=300,
        cwd=folder,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@contextlib.contextmanager
def dask_client(**options):
    """Of a real cluster of two worker processes."""
    distributed = pytest.importorskip("distributed")
    dask = pytest.importorskip("dask")
    # By default a cluster drops a killed worker whose restart takes 15 s, as it can under qemu.
    patience = dask.config.set({"distributed.deploy.lost-worker-timeout": "5m"})
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, **options
    )
    with patience, cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client
        client.wait_for_workers(2, timeout=60)  # closing during a worker's restart can hang


def need(name):
    """A library of the `ecosystem` extra. Without it a test skips, or under `run.py ecosystem`
    fails."""
    if os.environ.get("SVMFAST_ECOSYSTEM"):
        return importlib.import_module(name)
    return pytest.importorskip(name, reason=f"needs {name}: use `python3 run.py ecosystem`")


def awkward_rows(shape, n_rows, n_features, seed):
    """Rows of one of AWKWARD's shapes, with a bulk a few units wide."""
    random = np.random.default_rng(seed)
    X = random.uniform(-3, 3, (n_rows, n_features))
    if shape == "clustered":
        X = X[random.integers(7, size=n_rows)] + X * 10 ** random.uniform(-3, -0.5)
    elif shape == "repeated":
        X = X[random.integers(n_rows // 8, size=n_rows)]
    elif shape == "far-off":
        X[::50] *= 8
        X += 10 ** random.uniform(0, 6)
    elif shape == "badly scaled":
        X *= 10 ** random.uniform(-4, 1, n_features)
    elif shape == "sparse":
        X = np.tile(X, 5) * (random.random((n_rows, 5 * n_features)) < 0.2)
    return X


AWKWARD = ["even", "clustered", "repeated", "far-off", "badly scaled", "sparse"]
