"""Finding each class in `class_weight`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import recipe

from svmfast import SVC
from svmfast._data._class_weights import class_weights

X, T = recipe(60)


@pytest.mark.parametrize(
    ("names", "class_weight"),
    [
        (["1", "2"], {"1": 1, "2": 5}),
        (["1", "2"], {"2": 5}),
        (["1", "2"], {1: 1, 2: 5}),
        (["01", "1"], {"01": 1, "1": 5}),
        (["-1", "a"], {"-1": 1, "a": 5, "absent": 9}),
        (np.array(["1", "2"], object), {"2": 5}),
        ([1.0, 2.0], {2: 5}),
        ([False, True], {True: 5}),
    ],
)
def test_labels_of_any_type(names, class_weight):
    y = (T > 0).astype(int)
    model = SVC(class_weight=class_weight).fit(X, np.asarray(names)[y])
    assert_array_equal(model.class_weight_, [1, 5])
    assert_array_equal(model.dual_coef_, SVC().fit(X, y, 1 + 4 * y).dual_coef_)


def test_a_misspelt_label_is_named():
    with pytest.raises(ValueError, match=r"\['2'\], are not in class_weight"):
        SVC(class_weight={"1": 1, "3": 5}).fit(X, np.where(T > 0, "1", "2"))


def test_balanced():
    classes = np.arange(3)
    labels = np.array([0, 0, 0, 1, 2, 2])
    assert_allclose(class_weights("balanced", classes, labels), [2 / 3, 2, 1])
    weights = np.array([1.0, 1, 1, 0, 3, 3])
    assert_allclose(class_weights("balanced", classes, labels, weights), [1.5, 0, 0.75])
