"""Libraries that make their own SVMs give the same results under the patch, from our solver."""

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import need, recipe

import svmfast


@pytest.fixture
def both(monkeypatch):
    """A job's result without the patch, and with it while LIBSVM and LIBLINEAR are out of reach."""

    def both(job):
        plain = job()
        svmfast.patch_sklearn()
        for name in "libsvm", "libsvm_sparse", "liblinear":
            monkeypatch.setattr(sklearn.svm._base, name, None)
        return plain, job()

    yield both
    svmfast.unpatch_sklearn()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", ["svc", "svc_l1", "svr"])
def test_nilearns_decoder_keeps_its_grid(estimator, both):
    decoding = need("nilearn.decoding")
    image = need("nibabel").Nifti1Image
    y = np.arange(80) % 2
    volumes = np.random.default_rng(0).normal(size=(3, 3, 3, len(y)))
    volumes[1, 1] += y
    # On larger values, every C of the grid gives the SVR one optimum, and rounding picks the best.
    volumes *= 0.05 if estimator == "svr" else 1
    scans = image(volumes, np.eye(4))
    mask = image(np.ones((3, 3, 3), np.int8), np.eye(4))
    cls = decoding.DecoderRegressor if estimator == "svr" else decoding.Decoder
    settings = {"tol": 1e-6, "max_iter": -1} if estimator == "svr" else {"tol": 1e-8}

    def job():
        decoder = cls(estimator, mask=mask, cv=3, screening_percentile=100, estimator_args=settings)
        return decoder.set_params(standardize=estimator != "svr").fit(scans, y)

    plain, patched = both(job)
    assert patched.cv_params_ == plain.cv_params_
    assert all(len(params["C"]) == 3 for params in patched.cv_params_.values())
    assert_allclose(patched.coef_, plain.coef_, atol=2e-3)
    assert_allclose(patched.predict(scans), plain.predict(scans), atol=0.01)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_nilearns_searchlight_runs_our_loop(both, monkeypatch):
    searchlight = need("nilearn.decoding").SearchLight
    image = need("nibabel").Nifti1Image
    y = np.arange(40) % 2
    volumes = np.random.default_rng(0).normal(size=(3, 3, 2, len(y)))
    volumes[1, 1] += y
    mask = image(np.ones((3, 3, 2), np.int8), np.eye(4))
    monkeypatch.setattr("svmfast._interop._patch._methods._fit", lambda *_: None)  # no single fit

    def job():
        model = searchlight(mask, radius=1, estimator=sklearn.svm.SVC(tol=1e-8), cv=3)
        return model.fit(image(volumes, np.eye(4)), y).scores_

    assert_allclose(*both(job))


def test_imbalanced_learns_svmsmote(both):
    smote = need("imblearn.over_sampling").SVMSMOTE
    X, t = recipe()

    def job():
        sampler = smote(random_state=0)
        return sampler, *sampler.fit_resample(X, t > 1)

    (_, *plain), (sampler, *patched) = both(job)
    assert sampler.svm_estimator_.kkt_gap_.max() <= 1e-3
    assert len(patched[1]) > len(t)
    for ours, theirs in zip(patched, plain, strict=True):
        assert_array_equal(ours, theirs)


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_mnes_sliding_estimator(n_jobs, both):
    sliding = need("mne.decoding").SlidingEstimator
    y = np.arange(60) % 2
    epochs = np.random.default_rng(0).normal(size=(60, 8, 4)) + y[:, None, None] * [0, 0.3, 1, 0]

    def job():
        svm = make_pipeline(StandardScaler(), sklearn.svm.SVC(tol=1e-7))
        model = sliding(svm, n_jobs=n_jobs, verbose=False).fit(epochs, y)
        return {hasattr(each[-1], "kkt_gap_") for each in model.estimators_}, model

    (before, plain), (after, patched) = both(job)
    assert (before, after) == ({False}, {True})
    assert_allclose(patched.decision_function(epochs), plain.decision_function(epochs), atol=1e-5)
