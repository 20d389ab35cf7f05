"""`svmfast linear`, and `predict` with its models, against LIBLINEAR's train and predict."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from commands import NUMBER, assert_same_text, use_data
from libsvm_tools import liblinear, needs_liblinear, samples, write_data
from numpy.testing import assert_allclose

from svmfast._cli import _linear_trainer

pytestmark = pytest.mark.usefixtures("folder")

MANY = 7, -2, 30, 4


def assert_same_prediction(run, flags, model):
    ours = run(f"predict {flags} test {model} ours.out")
    assert ours == liblinear("predict", *flags.split(), "test", model, "theirs.out")
    assert_same_text(Path("ours.out").read_text(), Path("theirs.out").read_text(), atol=1e-12)


def objectives(printed):
    return np.array(re.findall(f"Objective value = ({NUMBER})", printed), float)


def write_sparse_data(labels):
    """With more columns than entries in `train`, and others in `test`."""
    for seed, name in enumerate(["train", "test"]):
        X, y = samples(labels, seed=seed)
        rare = sp.random(len(y), 900 + 50 * seed, density=0.002, random_state=seed)
        write_data(name, np.hstack([X, rare.toarray()]), y)


@needs_liblinear
@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        (MANY, ""),
        (MANY, "-s 2 -B 1 -w-2 5 -w7 0.5 -w7 0.5 -c 2"),
        (MANY, "-s 3 -B 0.5 -c 0.3 -w4 2"),
        (MANY, "-s 4 -B 1 -w30 3"),
        (MANY, "-s 5 -B 2 -c 0.3"),
        ((-1, 1), "-s 1 -B 0 -w+1 2"),
        ((0, 1), "-s 3 -B 2 -w0 3"),
        ((5, 2), "-s 4 -w2 2"),
        ((2, 5), "-s 4 -B 1"),
        ((3,), "-s 1 -B 1"),
        ((), "-s 11 -B 1 -p 0.2"),
        ((), "-s 12 -c 3"),
        ((), "-s 13 -B 1 -p 0 -w1 2"),
    ],
)
def test_models_are_liblinears_and_pass_both_ways(labels, flags, is_sparse, run):
    write_sparse_data(labels) if is_sparse else use_data(labels)
    ours = run(f"linear -e 1e-10 {flags} train ours")
    theirs = liblinear("train", "-e", 1e-7, *flags.split(), "train", "theirs")
    assert_same_text(Path("ours").read_text(), Path("theirs").read_text(), atol=5e-3)
    if "Objective" in theirs:
        assert_allclose(objectives(ours), objectives(theirs), rtol=1e-4, atol=1e-5)
    assert_same_prediction(run, "", "ours")
    assert_same_prediction(run, "", "theirs")


@needs_liblinear
@pytest.mark.parametrize("labels", [MANY, (2, 5)])
@pytest.mark.parametrize("solver", [0, 6, 7])
def test_logistic_models_predict_with_probabilities(solver, labels, run):
    use_data(labels)
    liblinear("train", "-s", solver, "-B", 1, "train", "theirs")
    for flags in "-b 1", "-b 0", "-q":
        assert_same_prediction(run, flags, "theirs")


@needs_liblinear
@pytest.mark.parametrize("labels", [MANY, (2, 5), (5, 2), ()])
def test_rows_with_no_known_feature_tie_as_in_liblinear(labels, run):
    use_data(labels)
    run(f"linear -s {1 if labels else 11} train ours")
    Path("test").write_text("2\n5 2147483647:1\n7 1:1\n")
    assert_same_prediction(run, "", "ours")


def test_a_one_class_model_and_decision_values(run):
    Path("model").write_text(
        "solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 2\nbias -1\nrho 1.5\nw\n1 \n2 \n"
    )
    Path("test").write_text("1 1:1 2:1\n1 1:1.5\n")
    assert run("predict --decision-values test model out") == "Accuracy = 50% (1/2)\n"
    assert Path("out").read_text() == "1 1.5\n-1 0\n"


def test_decision_values_follow_the_files_labels(run):
    run("linear -B 2 train model")
    run("predict --decision-values test model out")
    assert Path("out").read_text().startswith("labels 7 -2 30 4\n")
    X, _ = samples(seed=1)
    expected = np.column_stack([X, np.full(len(X), 2)]) @ np.loadtxt("model", skiprows=6)
    assert_allclose(np.loadtxt("out", skiprows=1)[:, 1:], expected, atol=1e-12)


@pytest.mark.parametrize("solver", [2, 5, 11])
def test_R_leaves_the_intercept_without_a_penalty(solver, run):
    """Then its derivative is that of the loss alone, and is 0."""
    X, y = samples((1, -1))
    write_data("train", X + 5, y)
    printed = run(f"linear -s {solver} -B 1 -R -c 0.1 -p 0 -e 1e-12 train model")
    *w, intercept = np.array(Path("model").read_text().partition("w\n")[2].split(), float)
    scores = (X + 5) @ w + intercept
    errors = y - scores if solver == 11 else y * (1 - y * scores).clip(min=0)
    assert abs(errors.sum()) < 1e-3 < abs(intercept)
    penalty = np.abs(w).sum() if solver == 5 else np.square(w).sum() / 2
    assert_allclose(objectives(printed), penalty + 0.1 * np.square(errors).sum(), rtol=1e-6)


@needs_liblinear
@pytest.mark.parametrize("flags", ["", "-s 3 -B 1", "-s 4", "-s 11", "-s 13 -B 1"])
def test_leaving_one_out_gives_liblinears_score(flags, run):
    X, y = samples((1, -1, 2), 21)
    y[0] = 9  # which one fold lacks
    write_data("train", X, y)
    flags = f"-q -e 1e-9 {flags} -v 99 train"
    ours = run(f"linear {flags}", warning="each row is a fold")
    assert_same_text(ours, liblinear("train", *flags.split()), rtol=1e-3)
    assert not Path("train.model").exists()


@needs_liblinear
@pytest.mark.parametrize(
    ("labels", "flags"),
    [(MANY, "-B 1"), ((1, -1), "-s 2 -c 0.3"), ((), "-s 11 -p 0.1 -c 0.01 -B 1")],
)
def test_the_search_visits_liblinears_points(labels, flags, run):
    write_data("train", *samples(labels, 12))  # each row is a fold, so the folds are the same
    flags = f"-C -v 12 -e 1e-7 {flags} train"
    ours = run(f"linear {flags}", ignored="largest").splitlines()
    theirs = liblinear("train", *flags.split()).splitlines()
    assert ours[0] == theirs[0]
    # Each stops when its own weights rest.
    points = [
        dict(line.rsplit("=", 1) for line in lines if "log2c" in line) for lines in (ours, theirs)
    ]
    assert next(iter(points[0])) == next(iter(points[1]))
    shared = points[0].keys() & points[1].keys()
    assert len(shared) > 0.7 * len(points[1])
    assert_allclose(*([float(side[key]) for key in shared] for side in points), rtol=1e-3)
    assert_same_text(ours[-1], theirs[-1], rtol=1e-3)


def test_a_quiet_search_prints_only_its_result(run):
    lines = run("linear -C train").splitlines()
    assert run("linear -q -C train").splitlines() == [lines[0], lines[-1]]
    assert not Path("train.model").exists()


@pytest.mark.parametrize("text", ["1\n2\n1\n2\n", "0 1:1\n0 1:2\n", "1 1:1e-200\n2 1:-1e-200\n"])
@pytest.mark.parametrize("flags", ["", "-s 4 -B 1", "-s 5", "-s 13", "-C -v 2", "-C -s 11 -v 2"])
def test_data_that_holds_nothing_to_learn(text, flags, run):
    Path("train").write_text(text)
    run(f"linear {flags} train model", ignored="WARNING")
    if "-C" not in flags:
        run("predict test model out")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("linear -s 0 train", "0 is logistic regression, which svmfast does not fit"),
        ("linear -s 21 train", "'svmfast train -s 2 -t 0' fits"),
        ("linear -s 9 train", "9 is no solver of LIBLINEAR's"),
        ("linear -C -s 1 train", "-C searches with -s 2 or -s 11"),
        ("linear -R -s 2 train", "-R needs -B 1"),
        ("linear -R -B 1 train", "-R needs -B 1, and -s 2, 5 or 11"),
        ("linear -c 0 train", "-c must be above 0"),
        ("linear -c inf train", "-c must be finite"),
        ("linear -s 11 -p -1 train", "-p must be 0 or more"),
        ("linear -B nan train", "-B must be a finite number"),
        ("linear -t 0 train", "unknown option '-t'"),
        (
            "linear real",
            "real, line 2: a class label must be a 32-bit integer; for regression use -s 11",
        ),
        ("linear zero", "zero, line 2: index 0 is used"),
        ("predict zero model out", "zero, line 2: index 0 is used"),
        ("linear wide", "the limit is 268,435,456"),
        ("linear huge", "values are too large"),
        ("predict -b 1 test model out", "only logistic ones give probabilities"),
    ],
)
def test_a_bad_command_gets_one_line(words, cause, run, fail):
    Path("real").write_text("1 1:1\n2.5 1:2\n")
    Path("zero").write_text("1 1:1\n2 0:2\n")
    Path("wide").write_text("1 1:1\n2 2147483647:2\n")
    Path("huge").write_text("1 1:1e200\n2 1:2\n")
    run("linear train model")
    assert cause in fail(words)


@pytest.mark.parametrize("write", [use_data, write_sparse_data])
def test_a_doubtful_fit_gets_a_warning_in_terms_of_the_options(write, run, monkeypatch):
    X, y = samples(())
    write_data("far", X + 100, y + 1000)
    run("linear -s 11 -B 1 far", warning="raise -B, or use -B 1 -R")
    run("linear -s 11 -B 1 -R far")
    Path("twice").write_text("1 1:1\n2 1:-1\n1 9:-1\n2 9:1\n1 1:-1\n2 1:1\n1 9:1\n2 9:-1\n" * 5)
    run("linear twice", warning="no better than a constant")
    run("linear -c 2 twice")
    write(MANY)
    monkeypatch.setattr(_linear_trainer, "_MAX_ITER", 1)
    run("linear -s 3 -e 1e-9 train", warning="above -e 1e-09")
    run("linear -s 3 -v 3 train", warning="gap of a fold is above -e 0.0001")
    run("linear -s 3 -e 0.1 train", warning="above -e 0.001")
