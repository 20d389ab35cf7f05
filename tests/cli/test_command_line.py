"""`svmfast train` and `predict`, against svm-train and svm-predict."""

import bz2
import gzip
import lzma
import os
import re
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import numpy as np
import pytest
from commands import assert_same_text, in_posix_words, use_data
from libsvm_tools import (
    Library,
    libsvm,
    needs_library,
    needs_libsvm,
    samples,
    write_data,
    write_kernel,
)
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import rbf_kernel
from support import run_python

import svmfast
from svmfast.__main__ import main
from svmfast._cli import _cross_validation
from svmfast._io import _density_marks, _model_file
from svmfast._parallel import _progress

pytestmark = pytest.mark.usefixtures("folder")

CLEAN = "1 1:0.5 3:100\n-1 2:0.25\n1 1:1 2:-1\n-1 1:-0.5 3:2\n"


def assert_same_training(run, flags):
    """Both solvers go far below the default tolerance, so that even the files can be compared."""
    ours = run(f"train -e 1e-8 {flags} train ours")
    theirs = libsvm("train", "-e", 1e-8, *flags.split(), "train", "theirs")
    assert_same_text(ours, theirs, rtol=1e-4, atol=1e-4)  # LIBSVM's kernel is float32
    assert_same_model_files()


def assert_same_model_files():
    assert_same_text(Path("ours").read_text(), Path("theirs").read_text(), rtol=1e-3, atol=1e-3)


def assert_same_prediction(run, flags, model):
    ours = run(f"predict {flags} test {model} ours.out")
    assert ours == libsvm("predict", *flags.split(), "test", model, "theirs.out")
    assert_same_text(Path("ours.out").read_text(), Path("theirs.out").read_text(), atol=1e-9)


with_each_job = pytest.mark.parametrize(
    ("labels", "flags"),
    [
        ((7, -2, 30, 4), ""),
        ((7, -2, 30, 4), "-w-2 5 -w7 0.5 -w7 0.5 -c 2 -h 0 -m 10"),
        ((7, -2, 30, 4), "-s 1 -n 0.6 -c 0"),
        ((-1, 1), "-t 0 -g -1 -w+1 2"),
        ((1, -1), "-t 1 -d 2 -r 1 -g 0"),
        ((0, 1), "-t 3 -g 0.01 -r -1e-1"),
        ((5, 2), "-s 1"),
        ((1, -1), "-s 2 -n 0.2"),
        ((), "-s 3 -p 0.2 -c 3"),
        ((), "-s 3 -p 50"),
        ((), "-s 4 -n 0.3 -g 0.4"),
    ],
)


@needs_library
@with_each_job
def test_files_are_those_of_the_newer_libsvm(labels, flags, run):
    use_data(labels)
    run(f"train -e 1e-8 {flags} train ours")
    Library.train(f"-e 1e-8 {flags}", "train", "theirs")
    assert_same_model_files()
    run("predict test theirs out")
    assert_allclose(np.loadtxt("out"), Library.predict("test", "theirs"), atol=1e-9)


@needs_libsvm
@with_each_job
def test_lines_and_files_are_libsvms(labels, flags, run):
    use_data(labels)
    assert_same_training(run, flags)
    if "-p 50" not in flags:  # a constant's correlation is rounding noise
        assert_same_prediction(run, "", "ours")
        assert_same_prediction(run, "", "theirs")


@needs_libsvm
@pytest.mark.parametrize("svm_type", range(5))
def test_precomputed_rows_may_be_any_subset_in_any_order(svm_type, run):
    X, y = samples()
    T, t = samples(seed=1)
    rows = np.random.default_rng(0).permutation(len(y))[:80]
    write_kernel(Path("train"), rbf_kernel(X)[rows], y[rows], rows + 1)
    write_kernel(Path("test"), rbf_kernel(T, X), t, np.zeros(len(t), int))
    assert_same_training(run, f"-t 4 -s {svm_type}")
    assert_same_prediction(run, "", "ours")


@needs_libsvm
@pytest.mark.parametrize(
    ("labels", "svm_type"), [((7, -2, 30, 4), 0), ((-1, 1), 1), ((3,), 0), ((), 3), ((), 4)]
)
def test_probabilities(labels, svm_type, run):
    use_data(labels)
    lines = run(f"train -s {svm_type} -b 1 train ours")
    assert ("sigma= " in lines) == (not labels)
    libsvm("train", "-s", svm_type, "-b", 1, "train", "theirs")
    for model in "ours", "theirs":
        for flags in "-b 1", "-b 0", "-q -b 1":
            assert_same_prediction(run, flags, model)
    slopes = [re.search("probA.*", Path(name).read_text())[0] for name in ("ours", "theirs")]
    assert_same_text(*slopes, rtol=0.35)  # the folds differ


@needs_library
@pytest.mark.parametrize("flags", ["", "-n 0.2 -t 1 -r 1", "-t 4"])
def test_one_class_probabilities(flags, run):
    X, y = samples(n_rows=1003)
    T, t = samples(seed=1)
    if flags == "-t 4":
        X = X[:303]
        y = y[:303]
        write_kernel(Path("train"), rbf_kernel(X), y)
        write_kernel(Path("test"), rbf_kernel(T, X), t)
    else:
        write_data("train", X, y)
    run(f"train -s 2 -b 1 -e 1e-8 {flags} train ours")
    Library.train(f"-s 2 -b 1 -e 1e-8 {flags}", "train", "theirs")
    # Rows on the boundary fall to either side of it by rounding, which moves the bins a little.
    ours, theirs = (
        re.search("marks (.*)", Path(name).read_text())[1] for name in ("ours", "theirs")
    )
    ours, theirs = np.array([ours.split(), theirs.split()], float)
    assert_allclose(ours, theirs, atol=0.02 * np.ptp(theirs))
    for model in "ours", "theirs":
        assert run(f"predict test {model} out").startswith("Model supports probability")
        assert run(f"predict -b 1 test {model} out").startswith("Accuracy")
        assert Path("out").read_text().startswith("label normal outlier\n")
        expected = np.column_stack(Library.predict("test", model, True))
        assert_allclose(np.loadtxt("out", skiprows=1), expected, atol=1e-12)


def test_density_marks_by_hand():
    marks = _density_marks.marks_of(np.array([*range(11, -1, -1), -1, -2, -3, -4, -9], float))
    assert marks.tolist() == [-6.5, -3.5, -2.5, -1.5, -0.5, 0.5, 2, 4.5, 7, 9.5]
    probabilities = _density_marks.probabilities_of(np.array([-7, -6.5, 0, 9, 9.5, 20]), marks)
    assert_allclose(probabilities[:, 0], [0.001, 0.1, 0.5, 0.9, 0.999, 0.999])


def test_too_few_rows_give_a_one_class_model_without_probabilities(run, fail):
    Path("train").write_text(CLEAN)
    run("train -s 2 -b 1 train model", warning="need 5 rows on each side")
    assert "does not support probability" in fail("predict -b 1 test model out")
    assert run("train -q -s 2 -b 1 -v 3 test") == run("train -q -s 2 -v 3 test")


def test_a_model_without_its_final_line_break_predicts_with_a_warning(run):
    run("train train model")
    Path("short").write_text(Path("model").read_text().rstrip())
    expected = run("predict test model out")
    assert run("predict test short out", warning="no final line break") == expected


@needs_libsvm
@pytest.mark.parametrize("flags", ["", "-s 1", "-s 2", "-s 3", "-s 4", "-t 4"])
def test_leaving_one_out_gives_libsvms_score(flags, run):
    X, y = samples((1, -1, 2), 21)
    if flags == "-t 4":
        write_kernel(Path("train"), rbf_kernel(X), y)
    else:
        write_data("train", X, y)
    flags = f"-q -e 1e-8 {flags} -v 99 train"
    ours = run(f"train {flags}", warning="each row is a fold")
    assert_same_text(ours, libsvm("train", *flags.split()), rtol=1e-4)
    assert not Path("train.model").exists()


@pytest.mark.parametrize(
    "flags", ["-w4 3", "-w7 0", "-s 1 -n 0.4", "-s 3", "-s 4 -t 0", "-t 3 -g 0.01"]
)
@pytest.mark.parametrize("n_folds", [3, 40])
def test_a_quiet_run_needs_no_models_for_the_same_score(flags, n_folds, run, monkeypatch):
    monkeypatch.setattr(_cross_validation, "_BATCH_ROWS", 7 * 120)
    words = f"-e 1e-9 {flags} -v {n_folds} train"
    printed = run(f"train {words}")
    if flags != "-w7 0":  # a fold that lacks a class does need a model
        monkeypatch.delattr(_cross_validation, "fit_each_C")
    assert printed.endswith(run(f"train -q {words}"))


def test_folds_are_stratified_and_repeat(run):
    Path("train").write_text("1 1:1\n2 1:-1\n2 1:-1\n" * 3)
    for flags in "-c 9", "-s 1 -n 0.666":
        assert run(f"train -q {flags} -v 3 train") == "Cross Validation Accuracy = 100%\n"
    assert run("train -s 1 -n 0.666 -v 2 train").count("Total nSV") == 2
    assert run("train -b 1 -v 4 test") == run("train -b 1 -v 4 test")


def test_nu_svc_takes_class_weights(run):
    X, y = samples((1, 2))
    write_data("train", X, y)
    printed = run("train -e 1e-8 -s 1 -w1 2 train model")
    expected = svmfast.NuSVC(gamma=0.2, tol=1e-8, class_weight={1: 2}).fit(X, y)
    loaded = svmfast.load_libsvm_model("model", zero_based=False)
    assert_allclose(loaded.decision_function(X), expected.decision_function(X), atol=1e-6)
    C = re.search(r"C = (\S+)", printed)[1]
    equivalent = run(f"train -e 1e-8 -c {C} -w1 2 train model")
    assert printed.splitlines()[-2] == equivalent.splitlines()[-2]  # nSV and nBSV
    run("train -s 1 -n 0.666 -w1 2 -v 7 train")  # some folds are less even than the whole


def test_nu_svc_without_a_margin_prints_the_C_of_the_nu_that_it_took(run):
    X, y = samples((1, 2), n_features=2)
    write_data("train", X, np.random.default_rng(0).permutation(y))
    printed = run("train -s 1 -t 0 -n 0.1 train model", warning="smallest nu that has one")
    largest = np.abs(svmfast.load_libsvm_model("model", zero_based=False).dual_coef_).max()
    assert_allclose(float(re.search(r"C = (\S+)", printed)[1]), largest, rtol=1e-4)


@needs_libsvm
@pytest.mark.parametrize("flags", ["-t 0", "-t 2", "-t 0 -s 3", "-t 0 -s 2"])
def test_a_model_of_data_far_from_the_origin_works_in_libsvm(flags, run):
    X, y = samples()
    write_data("train", X + 1e8, y)
    run(f"train {flags} train model")
    run("predict train model ours")
    libsvm("predict", "train", "model", "theirs")
    # A one-class model has a few rows on its boundary.
    assert np.isclose(np.loadtxt("ours"), np.loadtxt("theirs"), atol=1e-4).mean() > 0.95


def test_one_class_in_the_data_gives_a_constant_model(run):
    use_data((3,))
    assert "only one class" in run("train train")
    assert run("predict test train.model out") == "Accuracy = 100% (120/120) (classification)\n"
    svmfast.save_libsvm_model(
        svmfast.load_libsvm_model("train.model", zero_based=False), "again", zero_based=False
    )
    assert Path("again").read_text() == Path("train.model").read_text()


@needs_libsvm
def test_an_index_names_the_same_feature_in_every_file(run):
    X, y = samples()
    write_data("train", X, y, zero_based=True)
    assert_same_training(run, "")
    for T in X, X * [0, 1, 1, 1, 1], X[:, :2], np.hstack([X, X]):
        write_data("test", T, y, zero_based=True)
        assert_same_prediction(run, "", "ours")
        model = svmfast.load_libsvm_model("ours", zero_based=True)
        assert_array_equal(model.predict(T), np.loadtxt("ours.out"))


@needs_libsvm
@pytest.mark.parametrize("data", ["1\n2\n", "1 0:1\n2 0:2\n", "1 1:1 2147483647:1\n2 1:2\n"])
def test_extreme_indices(data, run):
    Path("train").write_text(data)
    assert_same_training(run, "")
    assert_same_prediction(run, "", "ours")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data", CLEAN.replace("\n", "\r\n").encode()),
        ("data", CLEAN.replace("\n", "\r").encode()),
        ("data", CLEAN.encode("utf-8-sig")),
        ("data", CLEAN.replace(" ", "\t").encode()),
        ("data", CLEAN.replace("\n", "  \n\n").encode()),
        ("data", CLEAN.strip().encode()),
        ("data", CLEAN.replace(":0.", ": .").replace(" 2:", "   2:").encode()),
        ("data", CLEAN.replace(":", ":\t").encode()),
        ("data", ("# caf\xe9\n" + CLEAN.replace("\n", " # 9:9\n")).encode("latin-1")),
        ("data", re.sub("(?m)^1", "+1", CLEAN).encode()),
        ("data", re.sub("(?m)^-?1", r"\g<0>.0", CLEAN).encode()),
        ("data", CLEAN.replace("100", "1E+2").replace("0.25", "2.5e-1").encode()),
        ("data.gz", gzip.compress(CLEAN.encode("utf-8-sig"), mtime=0)),
        ("data.BZ2", bz2.compress(CLEAN.encode())),
        ("data.xz", lzma.compress(CLEAN.encode("utf-8-sig"))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_untidy_data_gives_the_same_model(name, content, run):
    Path("clean").write_text(CLEAN)
    Path(name).write_bytes(content)
    assert run(f"train {name}") == run("train clean")
    assert Path(f"{name}.model").read_bytes() == Path("clean.model").read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad", b"y,a,b\n1,2,3\n", "line 1: this looks like CSV"),
        ("bad", b"1\t0.5\t3\n", "line 1: this looks like CSV"),
        ("bad", b"1 1:1\n\n2 1:0,5 2:1\n", "line 3: a number has a decimal comma"),
        ("bad", b"1 1: 0,5\n", "line 1: a number has a decimal comma"),
        ("bad", b"1;1:0.5;2:1\n", "line 1: entries are parted by blanks"),
        ("bad", b'"1" "1:0.5"\n', "line 1: entries are parted by blanks"),
        ("bad", "1 1:\u22120.5\n".encode(), "line 1: the character .*u2212. is neither"),
        ("bad", b"1 1: 2:1\n", "line 1: expected a number"),
        ("bad", b"1 1:1 2: \n2 1:1\n", "line 1: expected a number"),
        ("bad", b"1,5 1:1\n", "line 1: the label has a comma"),
        ("bad", b"1 1:1\n2 3:1 2:1\n", "line 2: the indices are not sorted"),
        ("bad", b"1 -1:1\n", "line 1: an index is outside"),
        ("bad", b"cat 1:1\n", "line 1: expected a number"),
        ("bad", b"1\n# note\n2 1:nan\n", "line 3: a value is NaN"),
        ("bad", CLEAN.encode("utf-16"), "line 1: this is not UTF-8"),
        ("bad", b"", "empty"),
        ("bad", b"# nothing\n\n", "empty"),
        ("bad", None, "No such file"),
        ("bad.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot be read"),
        ("bad.bz2", CLEAN.encode(), "cannot be read"),
        ("bad.xz", CLEAN.encode(), "cannot be read"),
        ("bad.xz", lzma.compress(CLEAN.encode())[:-30], "cannot be read"),
        ("bad", b"1 1:1\n1:1 2:1\n", "line 2: the row has no label"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_gets_one_line_with_the_file_and_the_cause(name, content, cause, run, fail):
    run("train train model")
    run("predict test model out")
    if content is not None:
        Path(name).write_bytes(content)
    for command in f"train {name} model", f"predict {name} model out":
        assert re.search(f": {name}[,:].*{cause}", fail(command))


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "must be one of scale, train, linear, predict, grid, run"),
        ("train", "training_file is missing"),
        ("predict test model", "output_file is missing"),
        ("train -x 1 train", "unknown option '-x'"),
        ("train -c", "-c must be a number; got nothing"),
        ("train -c 0,5 train", "-c must be a number; got '0,5'"),
        ("train -c 0 train", "-c must be above 0"),
        ("train -g -1 train", "-g must be 0 or more"),
        ("train -s 2 -n 2 train", "-n must be above 0 and at most 1"),
        ("train -s 5 train", "-s must be an integer from 0 to 4"),
        ("train -v 1 train", "-v must be an integer from 2"),
        ("train -wa 1 train", "the label in -wLABEL"),
        ("train --threads 0 train", "--threads must be"),
        ("train train -v 5", "options go before the file names"),
        ("train train model -g 8", "options go before the file names, but '-g'"),
        ("predict test model out -b 1", "options go before the file names"),
        ("grid train -v 3", "options go before the file names"),
        ("train train model test", "'test' follows the model_file"),
        ("train -coef0 1 train", "unknown option '-coef0'"),
        ("run -m", "-m must be followed by the name of a module"),
        ("train -t 4 train", "train, line 1: a precomputed kernel's row must open with 0:"),
        ("train -s 1 -n 0.9 uneven", "nu is infeasible"),
        ("train real", "real, line 2: a class label must be a 32-bit integer"),
        ("train train nowhere/model", "nowhere/model: No such file"),
        ("train train .", ".: Is a directory"),
        ("train train train", "train: this is an input file"),
        ("predict -b 1 test model out", "model: the model does not support probability"),
        ("predict -b 1 --decision-values test model out", "give one of them"),
        ("predict mixed model out", "mixed, line 2: the first row has no label"),
        ("train mixed", "mixed, line 1: the row has no label"),
        ("grid -log2c 1,2 train", "-log2c must be BEGIN,END,STEP or null"),
        ("grid -log2g 1,2,0 train", "-log2g must have a STEP that leads"),
        ("grid -log2g 1,5,-1 train", "-log2g must have a STEP that leads"),
        ("grid -log2c 0,1,1e-320 train", "at most 1000 values"),
        ("grid -log2c 0,nan,1 train", "exponents from -1000 to 1000"),
        ("grid -log2c null -log2g null train", "nothing to search"),
        ("grid -c 2 train", "-c needs -log2c null"),
        ("grid -s 1 train", "got -s 1"),
        ("grid -resume train", "unknown option '-resume'"),
        ("grid -out", "-out must be followed by a value"),
        ("grid -out train train", "this is an input file"),
        ("grid real", "line 2: a class label must be"),
        ("run", "the script is missing"),
        ("run -q x.py", "unknown option '-q'"),
        ("run x.py", "x.py: No such file"),
        ("predict model test out", "test, line 1: expected a keyword of a LIBSVM model"),
    ],
)
def test_a_bad_command_gets_one_line(command, cause, run, fail):
    Path("uneven").write_text("1 1:1\n" + "2 1:2\n" * 5)
    Path("real").write_text("1 1:1\n2.5 1:2\n")
    Path("mixed").write_text("1:1\n2 1:2\n")
    run("train -q train model")
    assert cause in fail(command)


@pytest.mark.parametrize("flags", ["-b 1", "-s 3", "-t 4"])
def test_rows_without_labels_get_the_same_predictions_and_no_score(flags, run):
    if flags == "-t 4":
        X, y = samples()
        for name in "train", "test":
            write_kernel(Path(name), rbf_kernel(X), y)
    run(f"train {flags} train model")
    rows = [line.partition(" ")[2] for line in Path("test").read_text().splitlines()]
    text = "\n".join(["# rows", *rows]).replace(":", ": ")
    Path("bare").write_text(text, "utf-8-sig", newline="\r\n")
    flags = flags if flags == "-b 1" else ""
    run(f"predict {flags} test model expected")
    assert run(f"predict {flags} bare model out") == ""
    assert Path("out").read_text() == Path("expected").read_text()


@pytest.mark.parametrize(
    ("text", "line"), [("1:1\n\n1:0\n", 2), ("\n1:1\n", 1), ("# a\r\n1:1\r\n \r\n1:0", 3)]
)
def test_a_blank_line_before_a_row_without_a_label_is_refused(text, line, run, fail):
    run("train train model")
    Path("bare").write_bytes(text.encode())
    assert f"bare, line {line}: among rows without labels" in fail("predict bare model out")


def test_a_blank_line_after_the_last_row_shifts_nothing(run):
    run("train train model")
    Path("bare").write_text("1:1\n# note\n1:0\n\n\n")
    run("predict bare model out", warning="bare, line 4: a blank line after the last row")
    assert len(np.loadtxt("out")) == 2


@needs_library
@pytest.mark.parametrize(
    ("labels", "svm_type"),
    [((7, -2, 30, 4), 0), ((-1, 1), 0), ((0, 1), 1), ((3,), 0), ((1,), 2), ((), 3)],
)
def test_decision_values_are_libsvms(labels, svm_type, run):
    from libsvm import svmutil

    use_data(labels)
    run(f"train -s {svm_type} train model")
    assert run("predict test model out --decision-values") == run("predict test model plain")
    model = svmutil.svm_load_model("model")
    lines = Path("out").read_text().splitlines()
    predicted, _, values = svmutil.svm_predict(*svmutil.svm_read_problem("test"), model, "-q")
    if svm_type < 2:
        assert lines.pop(0).split() == ["labels", *map(str, model.get_labels())]
    columns = [predicted] if labels == (3,) else [predicted, values]  # one class has no pair
    assert_allclose(np.loadtxt(lines, ndmin=2), np.column_stack(columns), atol=1e-9)


def write_troublesome_data():
    X, y = samples((1, 2))
    write_data("tiny", X / 1e4, np.arange(len(y)) % 3 == 0)
    write_data("uneven", X, np.arange(len(y)) % 9 == 0)
    write_data("narrow", X, y / 100)
    write_data("wide", X, y * 1e6)
    write_data("counts", X[:30], np.arange(30))
    write_data("noise", X[:, 2:4], y)
    Path("twice").write_text("1 1:1\n2 1:-1\n1 1:-1\n2 1:1\n" * 5)
    write_kernel(Path("skewed"), np.triu(rbf_kernel(X)), y)


@pytest.mark.parametrize(
    ("words", "warning"),
    [
        ("-e 1e-300 train", "-e is below what float64 can resolve"),
        ("-s 3 -p 0 -e 1e-300 narrow", "; -e is 1e-300, or 1e-302 at this problem's scale."),
        ("-s 1 -t 0 -n 0.1 noise", "At -n 0.1 the classes overlap"),
        ("-b 1 twice", "For 1 of 1 pairs of classes"),
        ("-t 4 skewed", "not symmetric"),
        ("counts", "as many classes as rows"),
        ("-t 0 tiny", "too small for -c 1"),
        ("-t 0 uneven", "One class has 88% of the rows"),
        ("-t 0 -s 3 narrow", "within -p 0.1 of one value"),
        ("-t 0 -s 4 wide", "-c 1 is too small for labels with a spread of 5e+05"),
        ("-t 0 twice", "no better than a constant"),
        ("-t 0 -c 2 twice", ""),
        ("-t 0 -s 3 -p 0.2 narrow", ""),
    ],
)
def test_a_doubtful_fit_gets_a_warning_in_terms_of_the_options(words, warning, run):
    write_troublesome_data()
    run(f"train {words} model", warning)


def test_too_many_classes_are_refused(fail):
    Path("many").write_text("".join(f"{label} 1:1\n" for label in range(4097)))
    assert "many has 4,097 classes" in fail("train many")


def test_what_libsvm_passes_over_gets_a_warning(run):
    run("train -q train plain")
    run("train -q -w5 2 train a", warning="class label 5 specified in weight is not found")
    assert Path("a").read_text() == Path("plain").read_text()


@needs_libsvm
def test_the_long_names_that_svm_train_understands(run):
    assert_same_training(run, "-t 1 -gamma 0.3 -degree 2 -cost 2")
    assert_same_training(run, "-svm_type 2 -nu 0.3 -quiet")


@needs_libsvm
@pytest.mark.parametrize("flags", ["-s 2 -n 1", "-w7 0", "-w30 0", "-b 1 -w-2 0"])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_model_with_an_infinite_rho_predicts_as_in_libsvm(flags, run):
    libsvm("train", *flags.split(), "train", "theirs")
    assert re.search("rho .*inf", Path("theirs").read_text())
    loaded = svmfast.load_libsvm_model("theirs", zero_based=False)
    assert np.isfinite(loaded.decision_function(samples()[0])).all()
    svmfast.save_libsvm_model(loaded, "again", zero_based=False)
    for model in "theirs", "again":
        assert_same_prediction(run, "-b 1" if "-b" in flags else "", model)


@pytest.mark.parametrize(
    ("error", "status", "cause"),
    [(KeyboardInterrupt(), 130, "interrupted"), (OSError(28, "Disk full"), 1, "model: Disk full")],
)
def test_a_write_that_stops_leaves_the_old_file(error, status, cause, run, fail, monkeypatch):
    def stopping(*rows):
        yield b"1 1:1" * 10_000
        raise error

    run("train test model")
    monkeypatch.setattr(_model_file, "rows_text", stopping)
    assert cause in fail("train train model", status)


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and named pipes")
def test_links_modes_and_pipes_stay_what_they_are(run):
    Path("real").touch(mode=0o600)
    Path("link").symlink_to("real")
    run("train train link")
    assert Path("link").is_symlink()
    assert Path("real").stat().st_mode & 0o777 == 0o600
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        run("predict test real pipe")
        assert len(pipe.readlines()) == 120


def test_default_model_name_quiet_and_threads(run):
    Path("data").mkdir()
    Path("train").rename("data/a.txt")
    assert run("train -q --threads 1 data/a.txt") == ""
    assert run("train -q data/a.txt other --threads=2") == ""
    assert Path("a.txt.model").read_text() == Path("other").read_text()


@pytest.mark.parametrize(("flags", "shown"), [("", True), ("-v 3", True), ("-q", False)])
def test_a_terminal_gets_a_progress_bar(flags, shown, capsys, monkeypatch):
    monkeypatch.setattr(_progress, "_DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert main(f"train {flags} train".split()) == 0
    assert ("100%|" in capsys.readouterr().err) == shown


def test_help_and_version(run):
    assert run("--version") == run("train --version") == f"svmfast {svmfast.__version__}\n"
    assert "svmfast predict" in run("--help")
    assert "-log2c" in run("grid --help")
    assert "script.py" in run("run --help")
    assert "-b 0|1" in run("predict --help")
    assert set(re.findall(r"(?m)^  -(\w)", run("train -h"))) == set("stdgrcnpmehbwvq")


WITHOUT_SKLEARN = """
import runpy, sys

class Blocker:
    def find_spec(self, name, path, target=None):
        if name.partition(".")[0] == "sklearn" or name == "svmfast._public":
            sys.exit(f"{name} was imported")  # which no `except ImportError` can hide

sys.meta_path.insert(0, Blocker())
for command in COMMANDS:
    sys.argv[1:] = command.split()
    try:
        runpy.run_module("svmfast", run_name="__main__")
    except SystemExit as end:
        assert end.code == 0, (command, end.code)
"""


def test_train_and_predict_never_import_scikit_learn(run, tmp_path):
    X, y = samples()
    write_kernel(Path("kernel"), rbf_kernel(X), y)
    write_data("far", X + 1e8, y)
    commands = []
    for number, (flags, data) in enumerate(
        [
            *((f"-s {svm_type} -t {svm_type % 4}", "train") for svm_type in range(5)),
            ("-w7 2 -h 0 -m 1 --threads 2", "train"),
            ("-t 4", "kernel"),
            ("-t 0", "far"),
        ]
    ):
        commands += [
            f"train {flags} -v 2 {data}",
            f"train {flags} -b 1 {data} model.{number}",
            f"predict {data} model.{number} labels.{number}",
            f"predict -b 1 {data} model.{number} probabilities.{number}",
            f"predict --decision-values {data} model.{number} values.{number}",
        ]
    printed = run_python(f"COMMANDS = {commands}\n{WITHOUT_SKLEARN}", tmp_path)
    files = {path: path.read_bytes() for path in Path().glob("*.[0-9]")}
    assert len(files) == 32
    assert printed == "".join(map(run, commands))
    assert files == {path: path.read_bytes() for path in files}


def test_python_dash_m():
    command = [sys.executable, "-m", "svmfast", "train", "missing"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert in_posix_words(done.stderr) == "svmfast train: missing: No such file or directory\n"


def test_the_installed_script():
    try:
        scripts = distribution("svmfast").entry_points.select(group="console_scripts")
    except PackageNotFoundError:
        pytest.skip("svmfast is not installed")
    assert scripts["svmfast"].load() is main
