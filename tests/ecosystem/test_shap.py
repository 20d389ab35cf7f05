"""shap plays the same game, and its plots take `to_shap()`."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import need, recipe, target_for

from svmfast import SVC, SVR, explain

shap = need("shap")
X, T = recipe(40, 4)
FRAME = pd.DataFrame(X, columns=list("abcd"))


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def drawn_names(draw, *arguments, **options):
    plt.figure()
    draw(*arguments, show=False, **options)
    plt.gcf().canvas.draw()
    return [label.get_text() for label in plt.gcf().axes[0].get_yticklabels()]


def test_the_values_are_those_of_shaps_complete_enumeration():
    model = SVC(decision_function_shape="ovo").fit(X, target_for(SVC(), T, 3))
    theirs = shap.KernelExplainer(model.decision_function, X)(X[:3], l1_reg=False, silent=True)
    ours = explain(model, X[:3], X).to_shap()
    assert_allclose(ours.values, theirs.values, atol=1e-7)
    assert_allclose(ours.base_values, theirs.base_values, atol=1e-7)
    assert_array_equal(ours.data, theirs.data)


@pytest.mark.parametrize("n_rows", [4, 40])  # as many as the features, and more
def test_the_plots(n_rows):
    explanation = explain(SVR().fit(FRAME, T), FRAME[:n_rows], FRAME)
    converted = explanation.to_shap()
    ranked = FRAME.columns[np.abs(explanation.values).mean(axis=0).argsort()].tolist()
    assert drawn_names(shap.plots.beeswarm, converted) == ranked
    assert drawn_names(shap.plots.bar, converted)[:4] == ranked[::-1]
    first = np.abs(explanation.values[1]).argmax()
    assert drawn_names(shap.plots.waterfall, converted[1])[3].endswith(FRAME.columns[first])
    drawn_names(shap.plots.heatmap, converted)
    drawn_names(shap.plots.violin, converted)
    shap.plots.force(converted[0], matplotlib=True, show=False)
    points = shap.plots.scatter(converted[:, "c"], show=False).collections[0].get_offsets()
    assert_allclose(np.sort(points[:, 1]), np.sort(explanation.values[:, 2]))


def test_sparse_data_with_several_outputs():
    wide = sp.csr_array(np.insert(X, [1, 1, 4], 0, axis=1))
    model = SVC().fit(wide, np.array(list("pqr"))[target_for(SVC(), T, 3)])
    explanation = explain(model, wide, wide)
    converted = explanation.to_shap()
    assert converted.feature_names == ["x0", "x3", "x4", "x5"]
    assert converted.output_names == ["p vs q", "p vs r", "q vs r"]
    assert_array_equal(converted.data, X)
    one = explanation.for_output(("p", "r"))
    assert_array_equal(converted[:, :, "p vs r"].values, one.values.toarray()[:, [0, 3, 4, 5]])
    assert_array_equal(converted[:, :, 1].values, one.to_shap().values)
    assert len(drawn_names(shap.plots.beeswarm, converted[:, :, 1])) == 4
    drawn_names(shap.plots.waterfall, converted[0, :, 1])


def test_a_frame_with_words():
    frame = FRAME.assign(town=np.where(T > 0, "north", "south"))
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), remainder="passthrough")
    converted = explain(make_pipeline(encoder, SVR()).fit(frame, T), frame, frame).to_shap()
    assert f"{frame.town[0]} = town" in drawn_names(shap.plots.waterfall, converted[0])
    assert "town" in drawn_names(shap.plots.beeswarm, converted)


def test_a_sampler_does_not_act_on_explained_rows():
    sampler = need("imblearn.over_sampling").RandomOverSampler(random_state=0)
    model = need("imblearn.pipeline").make_pipeline(StandardScaler(), sampler, SVC()).fit(X, T > 1)
    theirs = shap.KernelExplainer(model.decision_function, X)(X[:3], l1_reg=False, silent=True)
    assert_allclose(explain(model, X[:3], X).values, theirs.values, atol=1e-7)
