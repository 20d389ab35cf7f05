"""A label that never varies changes nothing for the others."""

import numpy as np
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from support import recipe

from svmfast import SVC, LinearSVC, OneVsRestClassifier, to_sklearn

pytestmark = pytest.mark.filterwarnings("ignore:Label .* is present in all")


@pytest.mark.parametrize("constant", [0, 1])
@pytest.mark.parametrize("member", [SVC(), LinearSVC(), make_pipeline(SelectKBest(k=2), SVC())])
def test_a_constant_first_label_moves_no_threshold(member, constant):
    X, t = recipe(100)
    Y = np.column_stack([np.full(100, constant), t > 0, X[:, 1] > 0])
    model = OneVsRestClassifier(member).fit(X, Y)
    expected = OneVsRestClassifier(member).fit(X, Y[:, 1:]).predict(X)
    np.testing.assert_array_equal(model.predict(X), np.column_stack([Y[:, 0], expected]))
    with pytest.raises(ValueError, match="first label was constant"):
        to_sklearn(model)


@pytest.mark.parametrize(("absent", "present"), [(-1, 1), (-1.0, 1.0), (1, 2), (0, 2), (-1, 0)])
@pytest.mark.parametrize("member", [SVC(probability=True, random_state=0), LinearSVC()], ids=str)
def test_any_two_numbers_may_mark_the_labels(member, absent, present):
    X, t = recipe(100)
    Y = np.column_stack([t > 0, np.zeros(100, bool), X[:, 1] > 0, np.ones(100, bool)])
    model = OneVsRestClassifier(member).fit(X, np.where(Y, present, absent))
    expected = OneVsRestClassifier(member).fit(X, Y)
    assert (model.predict(X) == Y).mean() > 0.9
    assert model.estimators_[0].classes_.tolist() == [absent, present]
    for method in "predict", "decision_function", "predict_proba":
        if hasattr(member, method):
            np.testing.assert_allclose(getattr(model, method)(X), getattr(expected, method)(X))
