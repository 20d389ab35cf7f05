"""Pickles, and conversion to and from scikit-learn."""

import inspect
import pickle
import pickletools
import pkgutil
from pathlib import Path

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from support import ESTIMATORS, recipe, target_for, values_of

import svmfast
from svmfast import SVC, from_sklearn
from svmfast._estimators._stored import STORED_KEYS
from svmfast._upgrade import FORMAT_VERSION

pytestmark = pytest.mark.filterwarnings("ignore:.*prob.*deprecated:FutureWarning")
X, t = recipe()
FOLDER = Path(__file__).with_name("stored")
STORED = sorted(FOLDER.glob("*.pickle"))


def squared_dot(A, B):
    return (A @ B.T + 1) ** 2


CASES = {
    "rbf": ({}, X),
    "linear": ({"kernel": "linear"}, X + 1),
    "sparse": ({"kernel": "poly", "coef0": 1}, sp.csr_matrix(X)),
    "precomputed": ({"kernel": "precomputed"}, squared_dot(X, X)),
    "callable": ({"kernel": squared_dot}, X),
}


@pytest.fixture(params=[(cls, case) for cls in ESTIMATORS for case in CASES], ids=str)
def example(request):
    cls, case = request.param
    params, table = CASES[case]
    return cls, params | ({"nu": 0.75} if cls is svmfast.NuSVC else {}), table


def test_read_only_memory_maps(example, tmp_path):
    cls, params, table = example
    model = cls(**params).fit(table, target_for(cls(), t, 3))
    expected = values_of(model, table)
    joblib.dump(model, tmp_path / "model")
    assert_array_equal(values_of(joblib.load(tmp_path / "model", mmap_mode="r"), table), expected)
    names = [argument for _, argument, _ in pickletools.genops(pickle.dumps(model))]
    assert not [name for name in names if str(name).startswith("svmfast.")]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_conversion_both_ways(example, n_classes):
    cls, params, table = example
    y, their_class = target_for(cls(), t, n_classes), getattr(sklearn.svm, cls.__name__)
    ours, theirs = cls(**params).fit(table, y), their_class(**params).fit(table, y)
    for model, converted, kind in (
        (ours, ours.to_sklearn(), their_class),
        (theirs, from_sklearn(theirs), cls),
    ):
        assert type(converted) is kind
        assert_allclose(values_of(converted, table), values_of(model, table), atol=1e-8)
        assert not np.shares_memory(converted.intercept_, model.intercept_)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_convert(n_classes):
    ours = SVC(probability=True, random_state=0).fit(X, target_for(SVC(), t, n_classes))
    theirs = ours.to_sklearn()
    # For two classes scikit-learn approaches by iteration what svmfast computes directly.
    accuracy = 6e-3 if n_classes == 2 else 1e-10
    assert_allclose(theirs.predict_proba(X), ours.predict_proba(X), atol=accuracy)
    assert_array_equal(from_sklearn(theirs).predict_proba(X), ours.predict_proba(X))


def test_conversion_where_scikit_learn_has_no_probability(monkeypatch):
    class Later(sklearn.svm.SVC):
        def __init__(self, C=1.0, kernel="rbf", degree=3, gamma="scale", coef0=0.0):
            super().__init__(C=C, kernel=kernel, degree=degree, gamma=gamma, coef0=coef0)

    theirs = Later(C=2).fit(X, t > 0)
    expected = theirs.decision_function(X)
    del theirs.probability, theirs._probA, theirs._probB
    monkeypatch.setattr(sklearn.svm._classes, "SVC", Later)
    assert_allclose(from_sklearn(theirs).decision_function(X), expected, atol=1e-8)
    assert from_sklearn(theirs).probability is False
    ours = SVC(C=2, probability=True, random_state=0).fit(X, t > 0)
    with pytest.raises(ValueError, match="has no probability=True"):
        ours.to_sklearn()
    converted = ours.set_params(probability=False).to_sklearn()
    assert (type(converted), converted.C, hasattr(converted, "predict_proba")) == (Later, 2, False)
    assert_allclose(converted.decision_function(X), ours.decision_function(X), atol=1e-8)


@pytest.mark.parametrize("library", [svmfast, sklearn.svm])
def test_settings_that_a_subclass_fixes_are_kept(library, tmp_path):
    settings = {"C": 7, "decision_function_shape": "ovo", "gamma": 0.3, "tol": 1e-4}

    class Fixed(library.SVC):
        def __init__(self):
            super().__init__(**settings)

    y = target_for(SVC(), t, 4)
    model, plain = Fixed().fit(X, y), library.SVC(**settings).fit(X, y)
    converted = model.to_sklearn() if library is svmfast else from_sklearn(model)
    assert settings.items() <= converted.get_params().items()
    assert_allclose(converted.decision_function(X), model.decision_function(X), atol=1e-8)
    gaps = [[r.duality_gap for r in svmfast.diagnose(m, X, y).values()] for m in (model, plain)]
    assert gaps[0] == gaps[1]
    svmfast.save_libsvm_model(
        model if library is svmfast else converted, tmp_path / "model", zero_based=False
    )
    assert_array_equal(
        svmfast.load_libsvm_model(tmp_path / "model", zero_based=False).predict(X), model.predict(X)
    )


def test_conversion_refuses_what_it_cannot_convert():
    with pytest.raises(TypeError, match=r"got svmfast\.KernelRidge"):
        from_sklearn(svmfast.KernelRidge())
    with pytest.raises(NotFittedError):
        from_sklearn(sklearn.svm.SVC())
    with pytest.raises(NotFittedError):
        SVC().to_sklearn()


def test_a_newer_format_is_refused():
    state = SVC().fit(X, t > 0).__getstate__()
    with pytest.raises(ValueError, match="newer svmfast"):
        SVC().__setstate__(state | {"_format_version": state["_format_version"] + 1})


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_stored_models_still_open(path):
    """Each file holds a model, samples, and its methods' results when it was stored.

    A new format adds files. The old ones are never rewritten.
    """
    model, samples, results = pickle.loads(path.read_bytes())
    for method, expected in results.items():
        assert_allclose(getattr(model, method)(samples), expected, atol=1e-10)


def test_each_kind_of_model_is_stored():
    ours = [getattr(svmfast, name) for name in svmfast.__all__]
    kinds = {cls.__name__ for cls in ours if hasattr(cls, "fit") and cls.__module__ == "svmfast"}
    assert kinds <= {path.stem.split("-")[1] for path in STORED}


@pytest.mark.parametrize("name", ["Diagnosis", "PairDiagnoses", "MercerReport"])
def test_stored_reports_still_open(name):
    report, text = pickle.loads((FOLDER / "objects" / f"v1-{name}.pickle").read_bytes())
    assert (type(report).__name__, repr(report)) == (name, text)


def test_pickled_functions_and_classes_still_open():
    stored = pickle.loads((FOLDER / "objects" / "v1-names.pickle").read_bytes())
    assert len(stored) > 10
    for name, thing in stored.items():
        assert thing is pkgutil.resolve_name(name)


# The defaults that changed on purpose. CHANGELOG.md has the upgrade step of each.
CHANGED_DEFAULTS = {
    ("svmfast.load_libsvm_model", "zero_based"): inspect.Parameter.empty,
    ("svmfast.save_libsvm_model", "zero_based"): inspect.Parameter.empty,
    ("svmfast.LinearSVC", "intercept_scaling"): "auto",
    ("svmfast.LinearSVR", "intercept_scaling"): "auto",
}


@pytest.mark.parametrize(
    "line", (FOLDER / "objects" / "v1-signatures.txt").read_text().splitlines()
)
def test_released_signatures_still_hold(line):
    """Later releases may add parameters, but only optional ones after the positional ones."""
    name, _, rest = line.partition("(")
    old = inspect.signature(eval(f"lambda {rest[:-1]}: None")).parameters
    new = inspect.signature(pkgutil.resolve_name(name)).parameters
    assert [(p.name, p.kind, p.default) for p in new.values() if p.name in old] == [
        (p.name, p.kind, CHANGED_DEFAULTS.get((name, p.name), p.default)) for p in old.values()
    ]
    for added in (p for p in new.values() if p.name not in old):
        assert added.kind in (added.KEYWORD_ONLY, added.VAR_KEYWORD)
        assert added.kind == added.VAR_KEYWORD or added.default is not added.empty


PRIVATE_KEYS = {"_format_version", *STORED_KEYS}


def test_the_keys_of_format_2():
    assert FORMAT_VERSION == 2
    assert " ".join(sorted(STORED_KEYS)) == (
        "_callable _fitted _in_parts _kernel _loaded _memory _primal"
    )


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_pickle_holds_only_the_listed_private_keys(path):
    model, samples, _ = pickle.loads(path.read_bytes())
    model.predict(samples)
    state = model.__getstate__()
    assert {key for key in state if key.startswith("_")} <= PRIVATE_KEYS | {"_sklearn_version"}
    assert set(state.get("_kernel", {})) in (set(), {"name", "gamma", "degree", "coef0"})


def test_a_fresh_pickle_holds_the_listed_private_keys(example):
    cls, params, table = example
    model = cls(**params).fit(table, target_for(cls(), t, 3))
    model.predict(table)
    keys = {key for key in model.__getstate__() if key.startswith("_")}
    assert keys - {"_in_parts"} == {"_callable", "_fitted", "_format_version", "_kernel"}
