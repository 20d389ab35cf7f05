"""A missing value is refused in whatever form it comes, and wherever it is."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import ESTIMATORS, recipe, target_for

from svmfast import SVC, SVCCV, SVR, SVRCV, KernelRidge, NuSVC, NuSVR, OneVsRestClassifier, diagnose
from svmfast.kernels import check_mercer, gram, polynomial_feature_map

X, T = recipe(40)
WHOLE = np.abs(10 * X).astype(int) + 1
MISSING = "NaT|NaN|missing"


def spoilt(array, value):
    array = array.copy()
    array[(3,) * array.ndim] = value
    return array


def durations(numbers):
    return spoilt(numbers.astype("m8[s]"), np.timedelta64("NaT", "s"))


FORMS = {
    "durations": durations,
    "dates": lambda numbers: np.datetime64(0, "s") + durations(numbers),
    "list": lambda numbers: list(durations(numbers)),
    "pandas": lambda a: (pd.Series if a.ndim == 1 else pd.DataFrame)(durations(a)),
    "masked": lambda numbers: np.ma.array(numbers, mask=spoilt(0 * numbers, 1)),
    "None": lambda numbers: spoilt(numbers.astype(object), None),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=list(FORMS))


@every_form
@pytest.mark.parametrize("cls", [*ESTIMATORS, KernelRidge])
def test_in_samples_and_weights(cls, form):
    y = target_for(cls(), T)
    model = cls().fit(WHOLE, y)
    for call in (
        lambda: model.fit(form(WHOLE), y),
        lambda: model.fit(WHOLE, y, form(WHOLE[:, 0])),
        lambda: model.predict(form(WHOLE)),
    ):
        with pytest.raises(ValueError, match=MISSING):
            call()


@every_form
@pytest.mark.parametrize("cls", [SVC, NuSVC, SVR, NuSVR, KernelRidge, SVCCV, SVRCV])
def test_in_targets(cls, form):
    with pytest.raises(ValueError, match=MISSING):
        cls().fit(X, form(np.arange(40) % 2))


@every_form
def test_in_functions(form):
    model = SVR().fit(WHOLE, T)
    for function in gram, check_mercer, polynomial_feature_map, lambda X: diagnose(model, X, T):
        with pytest.raises(ValueError, match=MISSING):
            function(form(WHOLE))


@pytest.mark.parametrize("value", [None, np.nan, pd.NA, pd.NaT])
@pytest.mark.parametrize("container", [list, pd.Series, pd.Categorical])
def test_among_strings(value, container):
    with pytest.raises(ValueError, match="missing"):
        SVC().fit(X, container([value, "a"] + ["a", "b"] * 19))


def test_whole_data_in_those_forms_is_read():
    expected = SVR().fit(WHOLE, WHOLE[:, 0]).predict(WHOLE)
    for data in WHOLE.astype("m8[s]"), np.ma.array(WHOLE, mask=False):
        assert_array_equal(SVR().fit(data, data[:, 0]).predict(data), expected)
    assert SVC().fit(X, ["nan", "None"] * 20).classes_.tolist() == ["None", "nan"]


@pytest.mark.parametrize("model", [SVC(), OneVsRestClassifier(SVC())])
def test_lists_of_tags_are_named(model):
    with pytest.raises(ValueError, match="MultiLabelBinarizer"):
        model.fit(np.eye(3), [["a"], ["a", "b"], ["b"]])
