"""LinearSVC and LinearSVR to and from LIBLINEAR's model files, with its programs as judges."""

import pickle
import random
import re

import numpy as np
import pytest
from libsvm_tools import liblinear, needs_liblinear, samples, write_data
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from svmfast import LinearSVC, LinearSVR, load_libsvm_model, save_libsvm_model

MANY = 7, -2, 30, 4
MODEL = """solver_type L2R_L2LOSS_SVC_DUAL
nr_class 3
label 3 1 2
nr_feature 2
bias 2
w
0.5 -1 0
1 0.25 -3
-0.5 0 0.75
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def new_rows(labels):
    """The first has no feature, so that without an intercept all classes tie."""
    X, y = samples(labels, seed=1)
    X[0] = 0
    return X, y


def predicted_by_liblinear(X, y, path, zero_based=False):
    test = write_data(path.with_name("test"), X, y, zero_based)
    liblinear("predict", test, path, path.with_name("out"))
    return np.loadtxt(path.with_name("out"))


@needs_liblinear
@pytest.mark.parametrize(
    ("model", "labels", "solver"),
    [
        (LinearSVC(), MANY, "L2R_L2LOSS_SVC_DUAL"),
        (LinearSVC(dual=False, fit_intercept=False), MANY, "L2R_L2LOSS_SVC"),
        (LinearSVC(loss="hinge", fit_intercept=False), (5, 2), "L2R_L1LOSS_SVC_DUAL"),
        (LinearSVC(penalty="l1", intercept_scaling=3), (-1, 1), "L1R_L2LOSS_SVC"),
        (LinearSVC(multi_class="crammer_singer"), MANY, "MCSVM_CS"),
        (LinearSVC(multi_class="crammer_singer", penalty="l1"), (0, 1), "MCSVM_CS"),
        (LinearSVR(), (), "L2R_L1LOSS_SVR_DUAL"),
        (LinearSVR(loss="squared_epsilon_insensitive", dual=False), (), "L2R_L2LOSS_SVR"),
    ],
)
def test_liblinear_predicts_from_our_file_as_we_do(model, labels, solver, path):
    model = clone(model).fit(*samples(labels))
    save_libsvm_model(model, path, zero_based=False)
    assert path.read_text().startswith(f"solver_type {solver}\n")
    X, y = new_rows(labels)
    assert_allclose(predicted_by_liblinear(X, y, path), model.predict(X), atol=1e-12)
    loaded = load_libsvm_model(path, zero_based=False)
    assert type(loaded) is type(model)
    assert_array_equal(loaded.coef_, model.coef_)
    assert_allclose(loaded.intercept_, model.intercept_, rtol=1e-15)


@needs_liblinear
def test_a_free_intercept_and_sparse_weights_are_saved(path):
    X, y = samples()
    model = LinearSVC().fit(X + 1000, y).sparsify()
    assert model.intercept_scaling_ == np.inf
    save_libsvm_model(model, path, zero_based=False)
    assert_array_equal(predicted_by_liblinear(X + 1000, y, path), model.predict(X + 1000))


@needs_liblinear
@pytest.mark.parametrize("bias", [-1, 0, 2])
@pytest.mark.parametrize(
    ("labels", "solvers"),
    [(MANY, range(8)), ((2, 5), [0, 4]), ((5, 2), [1, 4]), ((3,), [1]), ((), [11, 12, 13])],
)
def test_we_predict_from_liblinears_file_as_it_does(labels, solvers, bias, path):
    train = write_data(path.with_name("train"), *samples(labels))
    X, y = new_rows(labels)
    for solver in solvers:
        liblinear("train", "-s", solver, "-B", bias, train, path)
        expected = predicted_by_liblinear(X, y, path)
        model = load_libsvm_model(path, zero_based=False)
        for each in model, pickle.loads(pickle.dumps(model)), model.to_sklearn():
            assert_allclose(each.predict(X), expected, atol=1e-12)
        shifted = load_libsvm_model(path, zero_based=True)
        assert_allclose(shifted.predict(np.column_stack([y, X])), expected, atol=1e-12)
        save_libsvm_model(shifted, path, zero_based=True)
        assert_allclose(predicted_by_liblinear(X, y, path), expected, atol=1e-12)
        if len(labels) != 1:
            clone(model).fit(X, y)  # so its parameters go together


def test_what_the_format_cannot_hold_is_refused(path):
    X, y = samples()
    path.write_text("old")
    with pytest.raises(ValueError, match="has no index 0"):
        save_libsvm_model(LinearSVC().fit(X, y), path, zero_based=True)
    with pytest.raises(ValueError, match="only 32-bit integer labels"):
        save_libsvm_model(LinearSVC().fit(X, y.astype(str)), path, zero_based=False)
    calibrated = LinearSVC(probability=True).fit(X, y)
    with pytest.raises(ValueError, match="cannot hold the probabilities"):
        save_libsvm_model(calibrated, path, zero_based=False)
    with pytest.raises(NotFittedError):
        save_libsvm_model(LinearSVR(), path, zero_based=False)
    assert path.read_text() == "old"
    save_libsvm_model(calibrated.set_params(probability=False), path, zero_based=False)
    assert_array_equal(load_libsvm_model(path, zero_based=False).predict(X), calibrated.predict(X))
    path.write_text("solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 1\nbias -1\nrho 1\nw\n1\n")
    with pytest.raises(ValueError, match="one-class model of LIBLINEAR's has no estimator"):
        load_libsvm_model(path, zero_based=False)


@pytest.mark.parametrize(
    "text",
    [
        MODEL.replace("\n", "\r\n"),
        "\ufeff\n" + MODEL.replace(" ", "\t"),
        MODEL.replace("\n", " \n\n"),
    ],
)
def test_an_editors_changes_are_harmless(text, path):
    path.write_bytes(text.encode())
    model = load_libsvm_model(path, zero_based=False)
    assert model.decision_function([[1, 2]]).tolist() == [[-0.5, -4.5, 1.5]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L2R_L2LOSS_SVC_DUAL", "SVC", "line 1: solver_type must be one of"),
        ("L2R_L2LOSS_SVC_DUAL", "L2R_L2LOSS_SVR", "line 2: nr_class must be"),
        ("label 3 1 2", "label 3 1", "line 3: label has 2 values"),
        ("label 3 1 2", "label 3 1 1", "line 3: label names a class twice"),
        ("nr_class 3", "nr_class 2000000000", "line 3: label has 3 values"),
        ("nr_feature 2", "nr_feature 2000000000", "line 9: the file is cut short"),
        ("nr_feature 2", "colour 2", "line 4: expected a keyword of a LIBLINEAR model"),
        ("bias 2", "bias -1", "line 9: there are too many lines of weights"),
        ("bias 2\n", "", "line 5: the header ends without a bias line"),
        ("0.25 -3", "0.25", "line 8: each line after w must hold 3 finite numbers"),
        ("0.25 -3", "0.25 -3 1:1", "line 8: each line after w must hold 3"),
        ("0.25", "inf", "line 8: each line after w must hold 3"),
        (
            "0.25",
            "0,25",
            "line 8: each line after w must hold 3 finite numbers, with decimal points",
        ),
        ("0.75", "1e308", "line 5: bias times its weight overflows"),
    ],
)
def test_a_bad_file_is_refused_by_line(old, new, message, path):
    path.write_text(MODEL.replace(old, new))
    with pytest.raises(ValueError, match=re.escape(f"{path}, {message}")):
        load_libsvm_model(path, zero_based=False)


def test_a_truncation_is_refused_unless_it_leaves_a_possible_last_weight(path):
    for length in range(len(MODEL)):
        path.write_text(MODEL[:length])
        if length > MODEL.index("0.75"):
            with pytest.warns(UserWarning, match="line 9: .* may be cut short") as caught:
                load_libsvm_model(path, zero_based=False)
            assert caught[0].filename == __file__
        else:
            cause = "cut short" if length > MODEL.index("w\n") else ""
            with pytest.raises(ValueError, match=rf"line \d+: .*{cause}"):
                load_libsvm_model(path, zero_based=False)


def test_a_mutated_file_is_refused_by_line_or_works(path):
    chance = random.Random(0)
    words = [
        "",
        "0",
        "1",
        "2",
        "3",
        "-1",
        "nan",
        "1e999",
        "w",
        "\n",
        "#",
        "1:1",
        "MCSVM_CS",
        "L2R_LR",
    ]
    messages = []
    for _ in range(500):
        parts = re.split(r"(\s)", MODEL + "\n")
        for _ in range(chance.randint(1, 2)):
            parts[chance.randrange(len(parts) - 3)] = chance.choice(words)
        path.write_text("".join(parts))
        try:
            model = load_libsvm_model(path, zero_based=False)
        except ValueError as error:
            messages.append(str(error))
        else:
            assert model.predict(np.ones((1, model.n_features_in_))) in model.classes_
    assert all(re.search(r"model, line \d+: ", message) for message in messages)
    assert 250 < len(messages) < 475
