"""A model is what its public attributes say, whenever and however they are edited."""

import contextlib
import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from support import ESTIMATORS, recipe, target_for, values_of

from svmfast import SVC, diagnose

X, t = recipe()
containers = pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])


def entries(table):
    return table.data if sp.issparse(table) else table


def assign(model, name):
    setattr(model, name, getattr(model, name) * 2)


def edit_in_place(model, name):
    entries(getattr(model, name))[...] *= 2


def replace_entries(model, name):
    table = getattr(model, name)
    if sp.issparse(table):
        table.data = table.data * 2
    else:
        vars(model)[name] = table * 2


@pytest.mark.parametrize("cls", ESTIMATORS)
@containers
@pytest.mark.parametrize("name", ["intercept_", "dual_coef_", "support_vectors_"])
@pytest.mark.parametrize("edit", [assign, edit_in_place, replace_entries])
def test_an_edit_takes_effect_or_is_refused(cls, container, name, edit):
    y = target_for(cls(), t)
    fresh, used = (cls().fit(container(X), y) for _ in range(2))
    before = values_of(used, X)
    edit(fresh, name)
    after = values_of(fresh, X)
    assert np.abs(after - before).max() > 1e-3
    refused = edit is edit_in_place and name != "intercept_"
    with pytest.raises(ValueError, match="read-only") if refused else contextlib.nullcontext():
        edit(used, name)
    for model in used, pickle.loads(pickle.dumps(used)), used.to_sklearn():
        assert_allclose(values_of(model, X), before if refused else after, atol=1e-9)


def test_an_assigned_array_stays_the_callers():
    model = SVC().fit(X, t > 0)
    model.dual_coef_ = mine = model.dual_coef_ * 2
    before = model.decision_function(X)
    mine[:] = 0
    assert_array_equal(model.decision_function(X), before)


def test_edited_sigmoids_take_effect():
    model = SVC(probability=True, random_state=0).fit(X, t > 0)
    model.predict_proba(X)
    model.probA_[:] = model.probB_[:] = 0
    assert_array_equal(model.predict_proba(X), 0.5)


@pytest.mark.parametrize("name", ["dual_coef_", "support_vectors_"])
@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize("value", [10**9, -5])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_wild_sparse_index_is_refused(name, part, value, kernel):
    model = SVC(kernel=kernel, warm_start=True).fit(sp.csr_matrix(X), target_for(SVC(), t, 3))
    getattr(getattr(model, name), part)[1] = value
    for call in model.predict, lambda _: model.to_sklearn(), lambda _: diagnose(model, X, t):
        with pytest.raises(ValueError, match="was altered"):
            call(X)
    assert model.fit(sp.csr_matrix(X), target_for(SVC(), t, 3)).fit_status_ == 0


def test_attributes_alone_make_no_model():
    rebuilt = SVC()
    vars(rebuilt).update({k: v for k, v in vars(SVC().fit(X, t > 0)).items() if k.endswith("_")})
    with pytest.raises(NotFittedError, match="pickle"):
        rebuilt.predict(X)


def test_diagnose_judges_the_fit_and_not_later_parameters():
    model = SVC(gamma=0.3).fit(X, t > 0).set_params(gamma=5, kernel="poly", C=0.1)
    assert diagnose(model, X, t > 0).kkt_violation <= model.tol
