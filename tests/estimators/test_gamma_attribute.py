"""`gamma_` is the number that the predictions use, in new models and in stored ones."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn.svm
from kkt import dense
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel
from support import ESTIMATORS, recipe, target_for, values_of

from svmfast import SVCCV, SVRCV, KernelRidge, NystroemSVC, NystroemSVR, from_sklearn

X, t = recipe(60)
X = 3 * X
STORED = Path(__file__).parents[1] / "stored"
MODELS = [
    *(cls() for cls in (*ESTIMATORS, NystroemSVC, NystroemSVR)),
    KernelRidge(kernel="rbf"),
    SVCCV(Cs=[1], gammas=["scale"], cv=2),
    SVRCV(Cs=[1], gammas=["auto"], epsilons=[0.1], cv=2),
]


def values_from_attributes(model, rows):
    best = getattr(model, "best_estimator_", model)
    names = "support_vectors_", "components_", "X_fit_"
    vectors = next(getattr(best, name) for name in names if hasattr(best, name))
    K = rbf_kernel(rows, vectors, gamma=model.gamma_)
    return K @ dense(best.dual_coef_).ravel() + getattr(best, "intercept_", 0)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_it_gives_the_predictions(model):
    with pytest.raises(NotFittedError):
        _ = model.gamma_
    model.fit(X, target_for(model, t))
    np.testing.assert_allclose(values_from_attributes(model, X), values_of(model, X), atol=1e-8)


def test_a_converted_model_has_it():
    model = from_sklearn(sklearn.svm.SVR().fit(X, t))
    assert model.set_params(gamma=7).gamma_ == pytest.approx(1 / (X.shape[1] * X.var()))


@pytest.mark.parametrize("name", ["v1-NuSVR", "v2-SVR", "v1-SVRCV", "v2-NystroemSVR"])
def test_a_stored_model_has_it(name):
    model, rows, _ = pickle.loads((STORED / f"{name}.pickle").read_bytes())
    np.testing.assert_allclose(values_from_attributes(model, rows), model.predict(rows), atol=1e-8)
