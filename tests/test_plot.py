"""What the plots draw, read back from matplotlib's artists."""

import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import sklearn.svm
from matplotlib.collections import PathCollection
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    StandardScaler,
)

import svmfast
from svmfast import (
    SVC,
    SVCCV,
    SVR,
    SVRCV,
    LinearSVC,
    LinearSVR,
    NystroemSVC,
    OneClassSVM,
    diagnose,
    plot,
)

X, THREE = make_blobs(90, centers=3, cluster_std=1.2, random_state=0)
Y = THREE == 1
SETS = ["outside", "on", "bound"]


@pytest.fixture
def ax():
    return Figure().add_subplot()


def contour_points(ax):
    lines = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    return [(c.levels[0], c.get_paths()[0].vertices) for c in lines]


def scattered(ax):
    points = [c.get_offsets() for c in ax.collections if isinstance(c, PathCollection)]
    return [part for part in points if len(part)]


@pytest.mark.parametrize("model", [SVC(), make_pipeline(StandardScaler(), sklearn.svm.SVC())])
def test_boundary_draws_the_levels_and_the_sets(model, ax):
    weights = np.arange(90) > 4
    model.fit(
        X, Y, **{"sample_weight" if isinstance(model, SVC) else "svc__sample_weight": weights}
    )
    assert plot.boundary(model, X, Y, weights, ax=ax) is ax
    drawn = set()
    for level, points in contour_points(ax):
        values = model.decision_function(points)
        assert_allclose(np.abs(values), level, atol=0.01)
        drawn.add(round(values.mean()))
    assert drawn == {-1, 0, 1}
    sets = diagnose(model, X, Y, weights).kkt_set
    for name, points in zip(SETS, scattered(ax), strict=True):
        assert_array_equal(points, X[sets == name])


def test_boundary_of_many_classes(ax):
    model = SVC().fit(sp.csr_array(X), THREE)
    plot.boundary(model, sp.csr_array(X), THREE, ax=ax)
    margins = [points for level, points in contour_points(ax) if level == 1]
    assert [set(model.predict(points)) for points in margins] == [{0}, {1}, {2}]
    assert sum(map(len, scattered(ax)[1:])) == len(model.support_)
    assert model.decision_function_shape == "ovr"


@pytest.mark.parametrize("model", [LinearSVC(), NystroemSVC(n_components=20, random_state=0)])
def test_boundary_of_a_model_without_multipliers(model, ax):
    plot.boundary(model.fit(X, Y), X, Y, ax=ax)
    for level, points in contour_points(ax):
        assert_allclose(np.abs(model.decision_function(points)), level, atol=0.01)
    margins = (2 * Y - 1) * model.decision_function(X)
    for points, chosen in zip(scattered(ax), [margins >= 1, margins < 1], strict=True):
        assert_array_equal(points, X[chosen])


def tube_of(ax):
    """The curve's points, and the tube's lower and upper edge at each."""
    curve = ax.lines[0].get_xydata()
    outline = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1]
    return curve, outline.min().to_numpy(), outline.max().to_numpy()


@pytest.mark.parametrize(
    "model", [SVR(epsilon=0.5), svmfast.NuSVR(), LinearSVR(epsilon=1), svmfast.NystroemSVR()]
)
def test_tube_along_one_feature(model, ax):
    frame = pd.DataFrame({"$x$": X[:, 0]})
    y = X[:, 1]
    weights = np.arange(90) > 4
    plot.tube(model.fit(frame, y, weights), frame, y, weights, ax=ax)
    report = diagnose(model, frame, y, weights)
    curve, low, high = tube_of(ax)
    expected = model.predict(pd.DataFrame({"$x$": curve[:, 0]}))
    assert_allclose([low, curve[:, 1], high], expected + report.epsilon * np.c_[[-1, 0, 1]])
    sets = [X[report.kkt_set == name] for name in ("inside", "on", "bound", "slack")]
    assert_array_equal(np.vstack(scattered(ax)), np.vstack(sets))
    assert ax.get_xlabel() == r"\$x\$"


@pytest.mark.parametrize("n_features", [1, 2])
def test_tube_is_in_the_units_of_y(n_features, ax):
    data = X[:, :n_features]
    y = np.exp(np.sin(X[:, 0]) + X[:, 1] / 3)
    inner = TransformedTargetRegressor(SVR(epsilon=0.2), func=np.log, inverse_func=np.exp)
    model = make_pipeline(StandardScaler(), inner).fit(data, y)
    curve, low, high = tube_of(plot.tube(model, data, y, ax=ax))
    points = np.vstack(scattered(ax))
    if n_features == 1:
        middle = model.predict(curve[:, :1])
        assert_allclose([low, high], middle * np.exp([[-0.2], [0.2]]))
        assert_allclose(np.sort(points[:, 1]), np.sort(y))
    else:
        assert_allclose([low, high], curve[:, 0] * np.expm1([[-0.2], [0.2]]))
        assert_allclose(np.sort(points[:, 0]), np.sort(model.predict(data)))
        assert_allclose(np.sort(points.sum(axis=1)), np.sort(y))


@pytest.mark.filterwarnings("ignore:The best point")
@pytest.mark.parametrize(
    "last",
    [
        SVC(C=10, probability=True),
        LinearSVC(),
        NystroemSVC(n_components=20),
        SVCCV(Cs=[1, 9], gammas=[0.5], cv=2),
        TransformedTargetRegressor(SVR(), transformer=StandardScaler()),
        TransformedTargetRegressor(LinearSVR(), transformer=StandardScaler()),
    ],
    ids=lambda last: type(last).__name__,
)
@pytest.mark.parametrize("is_text", [False, True])
def test_the_pipelines_of_the_manual(last, is_text, ax):
    data = [f"a{a:.0f} b{b:.0f}" for a, b in np.abs(X)] if is_text else X
    model = make_pipeline(TfidfVectorizer() if is_text else StandardScaler(), last)
    if is_classifier(last):
        report = diagnose(model.fit(data, Y), data, Y)
        assert_allclose(report.functional_margins, (2 * Y - 1) * model.decision_function(data))
        assert (
            sum(bars.datavalues.sum() for bars in plot.margins(model, data, Y, ax=ax).containers)
            == 90
        )
        if not is_text:
            assert sum(map(len, scattered(plot.boundary(model, data, Y, ax=ax)))) == 90
    else:
        plot.tube(model.fit(data, 100 * THREE), data, 100 * THREE, ax=ax)
        assert_allclose(np.sort(np.vstack(scattered(ax))[:, 0]), np.sort(model.predict(data)))


def test_boundary_of_one_class(ax):
    model = OneClassSVM(nu=0.2).fit(X)
    ((_, points),) = contour_points(plot.boundary(model, X, ax=ax))
    assert_allclose(model.decision_function(points), 0, atol=0.01)


# matplotlib 3.8 calls deprecated names of pyparsing.
@pytest.mark.filterwarnings("error", "ignore::DeprecationWarning:(matplotlib|pyparsing).*")
def test_names_stay_text(ax):
    frame = pd.DataFrame(X, columns=[r"$\nope$", "_b"])
    labels = np.where(Y, "$1 to $^", "_x")
    plot.boundary(SVC().fit(frame, labels), frame, labels, ax=ax)
    ax.figure.draw_without_rendering()  # a formula that cannot be parsed would raise here
    assert ax.get_xlabel() == r"\$\nope\$"
    assert ax.get_legend().get_texts()[-1].get_text() == "class _x"


@pytest.mark.parametrize("y", [Y, THREE])
def test_margins_counts_every_row_once(y, ax):
    data = np.hstack([X, X**2 / 9])
    model = SVC().fit(data, y)
    outside, on, bound = (
        bars.datavalues for bars in plot.margins(model, data, y, ax=ax).containers
    )
    assert (outside.sum(), on.sum() + bound.sum()) == (
        90 - len(model.support_),
        len(model.support_),
    )
    assert ax.containers[1][on.argmax()].get_center()[0] == pytest.approx(1)


def assert_bars_count(ax, margins):
    bars = ax.containers[0]
    edges = [bar.get_x() for bar in bars] + [bars[-1].get_x() + bars[-1].get_width()]
    parts = [margins[np.digitize(margins, [0, 0.99]) == place] for place in (2, 1, 0)]
    for bars, part in zip(ax.containers, parts, strict=True):
        assert bars.datavalues.sum() == len(part)
        assert_array_equal(bars.datavalues, np.histogram(part, edges)[0])


@pytest.mark.parametrize("y", [Y, np.array(list("abc"))[THREE]])
@pytest.mark.parametrize(
    ("model", "is_joint"),
    [
        (LinearSVC(), False),
        (sklearn.svm.LinearSVC(), False),
        (make_pipeline(StandardScaler(), NystroemSVC(n_components=9, random_state=0)), False),
        (GridSearchCV(make_pipeline(StandardScaler(), LinearSVC()), {}, cv=2), False),
        (LinearSVC(multi_class="crammer_singer", random_state=0), True),
        (LogisticRegression(), True),
    ],
)
def test_margins_of_a_classifier_without_multipliers(model, is_joint, y, ax):
    weights = np.arange(90) % 9 > 0
    values = model.fit(X, y).decision_function(X)
    is_own = y[:, None] == model.classes_
    if values.ndim == 1:
        margins = np.where(y, values, -values)
    elif is_joint:
        margins = values[is_own] - np.where(is_own, -np.inf, values).max(axis=1)
    else:
        margins = np.where(is_own, values, -values).min(axis=1)
    assert_bars_count(plot.margins(model, X, list(y), weights, ax=ax), margins[weights])


def test_margins_of_a_model_from_a_libsvm_file(ax, tmp_path):
    model = SVC(tol=0.1).fit(X, THREE)
    svmfast.save_libsvm_model(model, tmp_path / "model", zero_based=False)
    loaded = svmfast.load_libsvm_model(tmp_path / "model", zero_based=False)
    with pytest.raises(ValueError, match=r"plot\.margins takes it"):
        diagnose(loaded, X, THREE)
    ours = plot.margins(model, X, THREE, ax=Figure().add_subplot()).containers
    theirs = plot.margins(loaded, X, THREE, ax=ax).containers
    assert_array_equal(*(sum(bars.datavalues for bars in each) for each in (ours, theirs)))


def test_boundary_after_a_projection(ax):
    wide = np.hstack([X, X**2 / 9])
    model = make_pipeline(PCA(2), SVC()).fit(wide, Y)
    plot.boundary(model, wide, Y, ax=ax)
    for level, points in contour_points(ax):
        assert_allclose(np.abs(model[-1].decision_function(points)), level, atol=0.01)
    assert_allclose(np.sort(np.vstack(scattered(ax)), 0), np.sort(model[0].transform(wide), 0))


@pytest.mark.parametrize(
    ("model", "data", "y"),
    [
        (SVR(), X[:, :1], X[:, 1]),
        (SVR(), X, X[:, 1]),
        (OneClassSVM(), X[:, :1], None),
        (SVC(), X[:, :1], Y),
        (SVC(kernel="precomputed"), X @ X.T, Y),
        (SVC(C=9), X, np.arange(90) % 11),
        (LinearSVC(), X[:, :1], Y),
        (LinearSVR(), X, X[:, 1]),
        (LogisticRegression(), X, Y),
    ],
)
def test_what_boundary_recommends_takes_the_model(model, data, y, ax):
    with pytest.raises((TypeError, ValueError), match=r"margins|tube|diagnose") as caught:
        plot.boundary(model.fit(data, y), data, y, ax=ax)
    if "margins" in str(caught.value):
        assert plot.margins(model, data, y, ax=ax).has_data()
    elif "tube" in str(caught.value):
        assert plot.tube(model, data, y, ax=ax).has_data()
    else:
        assert len(diagnose(model, data, y).rows) == 90


@pytest.mark.filterwarnings("ignore:The best point")
def test_search_scores_finds_the_search_inside(ax):
    pipeline = make_pipeline(StandardScaler(), SVCCV(Cs=[1, 9], cv=2)).fit(X, Y)
    assert plot.search_scores(pipeline, ax).images[0].get_array().max() == pipeline[-1].best_score_
    model = TransformedTargetRegressor(SVRCV(Cs=[1], cv=2), transformer=StandardScaler())
    cells = plot.search_scores(model.fit(X, X[:, 0]), ax).images[1].get_array()
    assert cells.max() == model.regressor_.best_score_


def test_search_scores_shows_the_best_over_other_parameters(ax):
    grid = {"C": [10, 0.1, 1], "gamma": ["scale", 2.0], "epsilon": [0.01, 1]}
    search = GridSearchCV(SVR(), grid, cv=2).fit(X, X[:, 0])
    plot.search_scores(search, ax)
    Cs = [0.1, 1, 10]
    gammas = [2.0, "scale"]
    best = search.best_params_
    table = pd.DataFrame(search.cv_results_).groupby(["param_gamma", "param_C"], sort=False)
    scores = table["mean_test_score"].max()
    assert_array_equal(ax.images[0].get_array(), [[scores[g, C] for C in Cs] for g in gammas])
    assert_array_equal(scattered(ax), [[[Cs.index(best["C"]), gammas.index(best["gamma"])]]])
    assert [label.get_text() for label in ax.get_yticklabels()] == ["2", "scale"]


def test_search_scores_of_a_pipeline_with_gaps(ax):
    grid = [{"svc__C": [1, 2], "svc__kernel": ["linear"]}, {"svc__C": [1], "svc__gamma": [0.5]}]
    search = GridSearchCV(make_pipeline(SVC()), grid, cv=2, scoring=["f1", "recall"], refit="f1")
    cells = plot.search_scores(search.fit(X, Y), ax).images[0].get_array()
    assert_array_equal(cells.mask, [[False, True], [False, False]])
    assert cells.max() == search.best_score_


def test_refusals_draw_nothing(ax):
    wide = np.hstack([X, X])
    for draw, arguments, message in [
        (plot.boundary, (SVC().fit(wide, Y), wide, Y), "two features"),
        (plot.boundary, (SVR().fit(X, THREE), X, THREE), "regression"),
        (plot.boundary, (SVC().fit(X, Y), X + 1, Y), "training set"),
        (plot.boundary, (SVC().fit(X, np.arange(90) % 11), X, Y), "at most 10"),
        (plot.margins, (SVR().fit(X, THREE), X, THREE), "classifier.*tube"),
        (plot.tube, (SVC().fit(X, Y), X, Y), "needs a regression"),
        (plot.tube, (SVR().fit(X, THREE), X + 1, THREE), "training set"),
        (plot.tube, (svmfast.QuantileSVR([0.1, 0.9]).fit(X, X[:, 0]), X, X[:, 0]), "quantiles"),
        (plot.margins, (KNeighborsClassifier().fit(X, Y), X, Y), "decision_function"),
        (plot.margins, (LinearSVC().fit(X, Y), X, THREE), r"labels \[2\]"),
        (plot.margins, (LinearSVC().fit(X, Y), X, Y[1:]), "inconsistent"),
        (plot.margins, (LinearSVC(), X, Y), "not fitted"),
        (plot.margins, (GridSearchCV(SVC(), {}), X, Y), "not fitted"),
        (plot.margins, (GridSearchCV(SVC(), {}, refit=False).fit(X, Y), X, Y), "refit=True"),
        (plot.search_scores, (GridSearchCV(SVC(), {}),), "fitted search"),
        (plot.search_scores, (GridSearchCV(SVC(), {"tol": [1]}).fit(X, Y),), "neither"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw(*arguments, ax=ax)
    assert not ax.has_data()


def test_without_axes_a_figure_is_made(monkeypatch):
    plt.switch_backend("agg")
    model = SVC().fit(X, Y)
    figure = plot.margins(model, X, Y).figure
    assert plt.fignum_exists(figure.number)
    plt.close(figure)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"svmfast\[plot\]"):
        plot.margins(model, X, Y)


def test_importing_needs_no_matplotlib(tmp_path):
    code = (
        "import sys, svmfast; svmfast.plot, svmfast.kernels; sys.exit('matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def drawn_points(ax):
    drawn = [each for each in ax.collections if isinstance(each, PathCollection)]
    return np.unique(np.vstack([each.get_offsets() for each in drawn]), axis=0)


@pytest.mark.parametrize("step", [FunctionTransformer(np.log), PowerTransformer("box-cox")])
def test_a_boundary_stays_where_the_pipeline_is_defined(ax, step):
    positive = X - X.min(axis=0) + 0.01
    plot.boundary(make_pipeline(step, SVC()).fit(positive, Y), positive, Y, ax=ax)
    assert_array_equal(drawn_points(ax), np.unique(positive, axis=0))
    assert any(isinstance(each, ContourSet) for each in ax.collections)


@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (SimpleImputer(), np.where(X > 4, np.nan, X)),
        (OrdinalEncoder(), X.round()),
        (OrdinalEncoder(), np.where(X > 1, "high", "low")),
    ],
)
def test_gaps_and_categories_are_drawn_as_the_pipeline_leaves_them(ax, step, rows):
    model = make_pipeline(step, SVC()).fit(rows, Y)
    plot.boundary(model, rows, Y, ax=ax)
    assert_array_equal(drawn_points(ax), np.unique(step.transform(rows), axis=0))


def test_numbered_categories_are_no_axis(ax):
    rows = X.round()
    with pytest.raises(ValueError, match="two features that are continuous"):
        plot.boundary(make_pipeline(OneHotEncoder(), SVC()).fit(rows, Y), rows, Y, ax=ax)
    model = make_pipeline(OneHotEncoder(), SVR()).fit(rows[:, :1], X[:, 1])
    assert plot.tube(model, rows[:, :1], X[:, 1], ax=ax).get_xlabel() == "prediction"
