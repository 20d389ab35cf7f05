"""Each kind of model, wrapper and container is explained rightly, or refused."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy
import scipy.sparse as sp
import sklearn.kernel_ridge
import sklearn.multiclass
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from shapley_judge import brute_force
from sklearn import preprocessing as steps
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from support import ESTIMATORS, recipe, target_for, values_of

import svmfast
from svmfast import SVC, SVR, KernelRidge, LinearSVC, LinearSVR, NystroemSVC, NystroemSVR, explain

X, T = recipe(60, 5)
THREE = np.array(list("abc"))[target_for(SVC(), T, 3)]
TWO_TARGETS = np.column_stack([T, 50 + 100 * X[:, 3]])
ROWS = X[:3]
BACKGROUND = X[3:7]
NAMES = list("vwxyz")


def assert_exact(model, function=None, rows=ROWS, background=BACKGROUND):
    function = function or (lambda samples: values_of(model, samples))
    explanation = explain(model, rows, background)
    assert_allclose(explanation.values, brute_force(function, rows, background), rtol=0, atol=1e-7)
    totals = explanation.values.sum(axis=1) + explanation.base_values
    assert_allclose(totals, function(np.asarray(rows)), rtol=0, atol=1e-7)
    return explanation


@pytest.mark.parametrize(
    "model",
    [
        *(cls() for cls in (*ESTIMATORS, LinearSVC, LinearSVR, NystroemSVC, NystroemSVR)),
        SVC(kernel="linear"),
        svmfast.OneClassSVM(kernel="linear"),
        NystroemSVC(kernel="linear"),
        NystroemSVR(kernel="poly", coef0=1),
        KernelRidge(),
        KernelRidge(1e-12),
        KernelRidge(kernel="polynomial"),
        svmfast.SVCCV(Cs=[1], gammas=[0.2], cv=2),
        GridSearchCV(make_pipeline(steps.MinMaxScaler(), SVR()), {}, cv=2),
        sklearn.svm.SVC(),
        sklearn.svm.LinearSVC(),
        sklearn.kernel_ridge.KernelRidge(kernel="laplacian"),
        TransformedTargetRegressor(SVR()),
        TransformedTargetRegressor(LinearSVR(), transformer=steps.MinMaxScaler()),
        OneVsRestClassifier(SVC()),
        svmfast.QuantileSVR(0.8),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_output(model):
    explanation = assert_exact(model.fit(X, target_for(model, 3 * T + 1)))
    assert explanation.output_names is None
    assert explanation.feature_names == ["x0", "x1", "x2", "x3", "x4"]
    assert_array_equal(explanation.data, ROWS)


@pytest.mark.parametrize(
    "model", [SVC(), SVC(kernel="linear"), SVC(kernel="cosine"), sklearn.svm.SVC()]
)
def test_each_pair_of_classes(model):
    by_pairs = clone(model).set_params(decision_function_shape="ovo").fit(X, THREE)
    explanation = assert_exact(model.fit(X, THREE), by_pairs.decision_function)
    assert explanation.output_names == [("a", "b"), ("a", "c"), ("b", "c")]
    assert model.decision_function_shape == "ovr"
    one = pickle.loads(pickle.dumps(explanation)).for_output(("a", "c"))
    assert_array_equal(one.values, explanation.values[:, :, 1])
    assert_array_equal(one.base_values, explanation.base_values[:, 1])
    with pytest.raises(ValueError, match=r"no output \('c', 'a'\)"):
        explanation.for_output(("c", "a"))


@pytest.mark.parametrize(
    ("model", "y", "names"),
    [
        (LinearSVC(), THREE, list("abc")),
        (NystroemSVC(), THREE, list("abc")),
        (OneVsRestClassifier(make_pipeline(SelectKBest(k=2), SVC())), THREE, list("abc")),
        (svmfast.OneVsRestClassifier(SVC()), THREE, list("abc")),
        (svmfast.MultiOutputRegressor(SVR()), TWO_TARGETS, [0, 1]),
        (KernelRidge(kernel="rbf"), TWO_TARGETS, [0, 1]),
        (
            TransformedTargetRegressor(
                MultiOutputRegressor(SVR()), transformer=steps.StandardScaler()
            ),
            TWO_TARGETS,
            [0, 1],
        ),
    ],
)
def test_each_class_or_target(model, y, names):
    assert assert_exact(model.fit(X, y)).output_names == names


@pytest.mark.filterwarnings("error", "ignore:Label .* is present in all")
@pytest.mark.parametrize("library", [svmfast, sklearn.multiclass])
def test_tags_on_a_frame(library):
    frame = pd.DataFrame(X, columns=NAMES)
    tags = np.column_stack([T > 0, T < 99, X[:, 3] > 0])
    model = library.OneVsRestClassifier(SVC()).fit(frame, tags)

    def decide(rows):
        return model.decision_function(pd.DataFrame(rows, columns=NAMES))

    assert assert_exact(model, decide, frame[:3], frame[3:7]).output_names == [0, 1, 2]


def test_targets_of_several_classes():
    y = np.column_stack([THREE, np.where(X[:, 3] > 0, "yes", "no")])
    model = svmfast.MultiOutputClassifier(SVC(decision_function_shape="ovo")).fit(X, y)

    def decide(rows):
        return np.column_stack([each.decision_function(rows) for each in model.estimators_])

    assert assert_exact(model, decide).output_names == ["0: a vs b", "0: a vs c", "0: b vs c", 1]


def test_an_older_scipy_gives_sparse_values_one_output_at_a_time(monkeypatch):
    model = LinearSVC().fit(X, THREE)
    expected = explain(model, ROWS, BACKGROUND).values
    explanation = explain(model, sp.csr_array(ROWS), BACKGROUND)
    monkeypatch.setattr(scipy, "__version__", "1.14.1")
    with pytest.raises(ImportError, match=r"needs SciPy 1\.15.*for_output"):
        _ = explanation.values
    first = explanation.for_output(explanation.output_names[0])
    assert_allclose(first.values.toarray(), expected[:, :, 0])


@pytest.mark.skipif(scipy.__version__ < "1.15", reason="needs sparse arrays of three axes")
def test_sparse_values_of_several_outputs():
    model = LinearSVC().fit(X, THREE)
    expected = explain(model, ROWS, BACKGROUND).values
    values = explain(model.sparsify(), sp.csr_matrix(ROWS), BACKGROUND).values
    assert_array_equal(values.toarray(), expected)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("y", [T > 0, THREE])
def test_a_compressed_model(kernel, y):
    model = SVC(kernel=kernel, decision_function_shape="ovo").fit(X + 5, y)
    assert_exact(svmfast.compress(model, X + 5, n_vectors=6), rows=ROWS + 5, background=X[3:7] + 5)


@pytest.mark.parametrize("width", [4, 5, 6])
def test_a_libsvm_file_takes_rows_of_any_width(width, tmp_path):
    svmfast.save_libsvm_model(SVC().fit(X, T > 0), tmp_path / "model", zero_based=False)
    model = svmfast.load_libsvm_model(tmp_path / "model", zero_based=False)
    rows = np.hstack([X, X])[:7, :width]
    assert_exact(model, rows=rows[:3], background=rows[3:])


@pytest.mark.parametrize("last", [SVR(), LinearSVR(), SVR(kernel="tanimoto")], ids=repr)
@pytest.mark.parametrize(
    "earlier",
    [
        [steps.RobustScaler(), "passthrough", steps.FunctionTransformer(np.tanh)],
        [steps.QuantileTransformer(n_quantiles=9), SelectKBest(f_regression, k=3)],
        [steps.SplineTransformer(n_knots=2, degree=2)],
        [steps.FunctionTransformer(np.rint), steps.OneHotEncoder(drop="first", min_frequency=5)],
        [steps.Binarizer(), steps.TargetEncoder()],
        [steps.Binarizer(), TfidfTransformer(norm=None)],
        [
            ColumnTransformer(
                [
                    ("bins", steps.KBinsDiscretizer(3, strategy="uniform"), [-1, 1]),
                    ("none", PCA(), []),
                    ("gone", "drop", [2]),
                    ("twice", make_pipeline(steps.PowerTransformer()), slice(0, 2)),
                ],
                remainder="passthrough",
            )
        ],
    ],
    ids=lambda earlier: type(earlier[-1]).__name__,
)
@pytest.mark.filterwarnings("ignore::FutureWarning:sklearn")
def test_steps_that_work_column_by_column(earlier, last):
    assert_exact(make_pipeline(*earlier, last).fit(X, T))


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_a_frame_with_words_and_gaps():
    frame = pd.DataFrame(X[:, :3], columns=["age", "size", "price"]).mask(X[:, :3] > 0.8)
    frame.insert(0, "empty", np.nan)
    frame.insert(2, "town", THREE)
    numbers = make_pipeline(SimpleImputer(add_indicator=True), steps.StandardScaler())
    columns = ColumnTransformer(
        [
            ("numbers", numbers, ["price", "empty", "age"]),
            ("words", steps.OneHotEncoder(), ["town"]),
            ("more", SimpleImputer(), slice("size", "price")),
        ]
    )
    model = make_pipeline(columns, SVR()).fit(frame, T)

    def predict(rows):
        return model.predict(pd.DataFrame(rows, columns=frame.columns))

    explanation = assert_exact(model, predict, frame[:3], frame[3:7])
    assert explanation.feature_names == list(frame.columns)
    with pytest.raises(ValueError, match="in their order"):
        explain(model, frame[frame.columns[::-1]], frame)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.filterwarnings("error")
def test_frames_and_the_sampled_background(library):
    as_frame = pytest.importorskip(library).DataFrame
    frame = as_frame(dict(zip(NAMES, X.T, strict=True)))
    explanation = explain(SVR().fit(frame, T), frame[:3], frame, background_size=9)
    assert explanation.feature_names == NAMES
    assert_array_equal(explanation.data, ROWS)
    model = SVR().fit(X, T)
    for background in X, X.tolist():
        same = explain(model, ROWS.tolist(), background, background_size=9)
        assert_array_equal(same.values, explanation.values)
    other = explain(model, ROWS, X, background_size=9, random_state=1)
    assert other.base_values[0] != explanation.base_values[0]
    one = explain(model, ROWS, X, background_size=1)
    assert np.isclose(model.predict(X), one.base_values[0]).any()
    whole = explain(model, ROWS, np.tile(X, (2, 1)), background_size=None)
    assert whole.base_values[0] == pytest.approx(model.predict(X).mean())


class Shifted(SVR):
    def predict(self, X):
        return super().predict(X + 1)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (SVR(kernel="sigmoid"), "sigmoid kernel"),
        (SVR(kernel=rbf_kernel), "callable kernel"),
        (SVR(kernel="poly", degree=17, gamma=0.01), "degree of up to 16"),
        (KernelRidge(kernel="poly", degree=2.5, coef0=9), "whole degree; got 2.5"),
        (KernelRidge(kernel="polynomial", degree=1.5, coef0=9), "whole degree; got 1.5"),
        (svmfast.QuantileSVR([0.1, 0.9]), "several quantiles"),
        (Ridge(), "got Ridge"),
        (Shifted(), "its own predict"),
        (make_pipeline(PCA(), SVR()), "PCA"),
        (make_pipeline(steps.Normalizer(), SVR()), "Normalizer"),
        (make_pipeline(KNNImputer(), SVR()), "KNNImputer"),
        (make_pipeline(steps.FunctionTransformer(np.fliplr), SVR()), "FunctionTransformer"),
        (make_pipeline(ColumnTransformer([("two", PCA(), [0, 1])]), SVR()), "PCA"),
        (TransformedTargetRegressor(SVR(), func=np.arcsinh, inverse_func=np.sinh), "a scaler"),
    ],
)
def test_refusals_point_to_shap(model, words):
    with pytest.raises((TypeError, ValueError), match=rf"{words}.*shap\."):
        explain(model.fit(X, T), ROWS, BACKGROUND)


def test_calibration_is_refused():
    with pytest.raises(TypeError, match="got CalibratedClassifierCV"):
        explain(svmfast.CalibratedClassifierCV(SVC(), cv=2).fit(X, T > 0), ROWS, BACKGROUND)


def test_text_is_explained_by_its_words():
    texts = ["good film", "bad film", "good good plot", "bad plot"]
    model = make_pipeline(TfidfVectorizer(), SVC()).fit(texts, [1, 0, 1, 0])
    with pytest.raises(ValueError, match=r"TfidfVectorizer.*pass pipeline\[-1\]"):
        explain(model, texts, texts)
    rows = model[:-1].transform(texts)
    words = model[0].get_feature_names_out()
    explanation = explain(model[-1], rows[:1], rows, feature_names=words)
    assert explanation.feature_names[explanation.values.argmax()] == "good"


def test_bad_input():
    model = SVR(kernel="chi2").fit(np.abs(X), T)
    rows = np.abs(ROWS)
    for arguments, options, words in [
        ((rows[0], rows), {}, "Expected 2D"),
        ((rows, rows[:, 1:]), {}, "4 features"),
        ((rows[:0], rows), {}, "0 sample"),
        ((rows, rows * np.nan), {}, "background contains NaN"),
        ((rows, -rows), {}, "Negative values"),
        ((rows, rows), {"feature_names": ["a"]}, "1 names"),
        ((rows, rows), {"background_size": 0}, "background_size"),
        ((rows, None), {}, "background must hold rows"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            explain(model, *arguments, **options)
    for unfitted in SVR(), LinearSVR(), NystroemSVR(), KernelRidge(), svmfast.SVRCV():
        with pytest.raises(NotFittedError):
            explain(unfitted, rows, rows)
    with pytest.raises(ValueError, match="precomputed"):
        explain(SVR(kernel="precomputed").fit(X @ X.T, T), X @ X.T, X @ X.T)
