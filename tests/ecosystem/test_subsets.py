"""`score_subsets` gives the scores of nilearn's and MNE's own loops, as the manual says."""

import numpy as np
import pytest
import sklearn.svm
from sklearn.neighbors import radius_neighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import need

from svmfast import SVC, score_subsets

y = np.arange(40) % 2


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_nilearns_searchlight():
    image = need("nibabel").Nifti1Image
    volumes = np.random.default_rng(0).normal(size=(4, 3, 3, len(y)))
    volumes[1, 1] += y
    mask = image(np.ones((4, 3, 3), np.int8), np.eye(4))
    svm = sklearn.svm.SVC(kernel="linear", tol=1e-8)
    searchlight = need("nilearn.decoding").SearchLight(mask, radius=2, estimator=svm, cv=5)
    expected = searchlight.fit(image(volumes, np.eye(4)), y).scores_

    spheres = radius_neighbors_graph(np.argwhere(np.ones((4, 3, 3))), 2, include_self=True)
    scans = volumes.reshape(-1, len(y)).T
    scores = score_subsets(SVC(kernel="linear", tol=1e-8), scans, y, spheres, cv=5)
    np.testing.assert_allclose(scores.mean(axis=1), expected.ravel())


def test_mnes_sliding_estimator():
    decoding = need("mne.decoding")
    epochs = np.random.default_rng(0).normal(size=(40, 8, 4)) + y[:, None, None] * [0, 0.3, 1, 0]
    model = make_pipeline(StandardScaler(), sklearn.svm.SVC(tol=1e-8))
    sliding = decoding.SlidingEstimator(model, scoring="roc_auc", verbose=False)
    expected = decoding.cross_val_multiscore(sliding, epochs, y, cv=5, verbose=False)

    moments = np.arange(8 * 4).reshape(8, 4).T
    model = make_pipeline(StandardScaler(), SVC(tol=1e-8))
    scores = score_subsets(model, epochs.reshape(40, -1), y, moments, cv=5, scoring="roc_auc")
    np.testing.assert_allclose(scores, expected.T)
