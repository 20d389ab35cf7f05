"""`svmfast scale`, against svm-scale, byte for byte."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from commands import start
from libsvm_tools import write_data

from svmfast.__main__ import main
from svmfast._cli import _scale

pytestmark = pytest.mark.usefixtures("folder")
needs_svm_scale = pytest.mark.skipif(
    not shutil.which("svm-scale"), reason="svm-scale is the judge: install libsvm-tools"
)

RANGES = "y\n0 1\n-4 4\nx\n-1 1\n1 0 2\n3 -1 1\n"
ROWS = "2 1:1.5 3:0.25\n-4 1:3 3:-1\n"
SCALED = "0.75 1:0.5 3:0.25 \n0 1:2 3:-1 \n"


def assert_as_svm_scale(words, capsys):
    """The same rows and range file, and a warning where svm-scale has one."""
    theirs = subprocess.run(
        ["svm-scale", *words.split()], capture_output=True, text=True, check=True
    )
    their_ranges = Path("ranges").read_bytes()
    if "-s" in words:
        Path("ranges").unlink()
    assert main(["scale", *words.split()]) == 0
    out, err = capsys.readouterr()
    assert out == theirs.stdout
    assert Path("ranges").read_bytes() == their_ranges
    for cause in "nonzeros", "scaled to 0":
        assert (cause in err) == (cause in theirs.stderr)


def awkward(seed, n_columns):
    """Columns of every size, with constant, empty, sparse and one-signed ones."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(60, n_columns)) * 10.0 ** random.integers(-9, 9, n_columns)
    X[:, 1] = 7
    X[:, 2 + seed] = 0
    X[:, 4] = random.integers(0, 129, 60)  # whose scaled values are ties at six digits
    X[:, 5] = np.abs(X[:, 5]) + 1e6
    X[:, 6:] *= random.random((60, n_columns - 6)) < 0.3
    return X, random.normal(size=60) * 100


@needs_svm_scale
@pytest.mark.parametrize(
    "flags", ["", "-l 0", "-l 0.375 -u 1e7", "-y -1 1", "-l -3 -u 0 -y 0.25 7"]
)
@pytest.mark.parametrize("piece", [40, 2**17])
def test_rows_and_ranges_are_svm_scales(flags, piece, capsys, monkeypatch):
    """Debian's build rounds the limits to float32, so these are ones that it holds exactly."""
    monkeypatch.setattr(_scale, "_PIECE_ENTRIES", piece)
    write_data("train", *awkward(0, 12))
    assert_as_svm_scale(f"{flags} -s ranges train", capsys)
    for n_columns in 8, 15:
        write_data("test", *awkward(1, n_columns))
        assert_as_svm_scale("-r ranges test", capsys)
        assert_as_svm_scale("-l 5 -u 6 -y 2 3 -r ranges test", capsys)


@needs_svm_scale
@pytest.mark.parametrize(
    "text",
    ["1\n2\n", "3 1:1\n", "1 1:0 2:-0\n1 1:2 2:1\n", "1 2:1 90000:5\n0.1 7:-1\n", "-0 1:1\n"],
)
@pytest.mark.parametrize("flags", ["", "-l 0 -y 0 1"])
def test_corner_cases_are_svm_scales(text, flags, capsys):
    Path("train").write_text(text)
    assert_as_svm_scale(f"{flags} -s ranges train", capsys)
    assert_as_svm_scale("-r ranges train" if flags else "-r ranges test", capsys)


@needs_svm_scale
def test_index_0_keeps_its_range(run):
    """svm-scale stores none, and would scale each file's index 0 by that file's own."""
    Path("train").write_text("1 0:1 1:1\n2 0:5 1:2\n")
    Path("test").write_text("1 0:2 1:1\n2 0:4 1:2\n")
    run("scale -s ranges train")
    expected = "1 0:-0.5 1:-1 \n2 0:0.5 1:1 \n"
    assert run("scale -r ranges test") == expected
    assert subprocess.check_output(["svm-scale", "-r", "ranges", "test"], text=True) == expected


def test_the_highest_index_takes_no_memory(run):
    Path("wide").write_text("1 1:1 2147483647:4\n2 1:2\n3 1:3 2147483647:2\n")
    expected = "1 1:-1 2147483647:1 \n2 2147483647:-1 \n3 1:1 \n"
    assert run("scale -s ranges wide") == run("scale -r ranges wide") == expected


def test_rows_without_labels_stay_rows(run, fail):
    Path("bare").write_text("1:1\n1:2\n1:3\n")
    assert run("scale bare") == "1:-1 \n1:0 \n1:1 \n"
    assert "the rows have none" in fail("scale -y 0 1 bare")


@pytest.mark.parametrize(
    "text",
    [
        RANGES,
        RANGES.replace("\n", "\r\n"),
        "\ufeff" + RANGES.replace(" ", "\t"),
        "# note\n" + RANGES.replace("\n", " \n\n"),
        RANGES + "4 2 2\n",
    ],
)
def test_an_editors_changes_to_a_range_file_are_harmless(text, run):
    Path("ranges").write_bytes(text.encode())
    Path("test").write_text(ROWS)
    assert run("scale -r ranges test") == SCALED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (RANGES, "", "ranges, line 1: the range file is empty"),
        (RANGES, ROWS, "line 1: expected the line 'x'"),
        ("x\n-1 1\n1 0 2\n3 -1 1\n", "", "line 3: the range file is empty or cut short"),
        (
            "0 1\n",
            "1 0\n",
            "line 2: the labels' limits must be two finite numbers, the lower first",
        ),
        ("x\n-1 1\n", "x\n", "line 5: the features' limits must be"),
        ("1 0 2", "1 0 2,5", "line 6: a feature's line must be 'index min max', with finite"),
        ("1 0 2", "1 0 nan", "line 6: a feature's line must be"),
        ("1 0 2", "1 0 2 3:1", "line 6: a feature's line must be"),
        ("1 0 2", "1 2 0", "line 6: the feature's min is above its max"),
        ("1 0 2", "3 0 2", "line 7: the indices must be integers"),
        ("1 0 2", "1.5 0 2", "line 6: the indices must be integers"),
        (" -1 1\n", " -1", "the file looks cut short"),
        ("-4 4", "4 4", "test, line 1: the scaled label is not finite"),
        ("1 0 2", "1 0 1e-320", "test, line 1: a scaled value is not finite"),
    ],
)
def test_a_bad_range_file_is_refused_by_line(old, new, message, fail):
    Path("ranges").write_text(RANGES.replace(old, new))
    Path("test").write_text(ROWS)
    assert message in fail("scale -r ranges test")


def test_a_range_file_without_its_final_line_break_gets_a_warning(run):
    Path("ranges").write_text(RANGES.rstrip())
    Path("test").write_text(ROWS)
    assert run("scale -r ranges test", warning="last range may be cut short") == SCALED


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-l 1 train", "-l must be below -u"),
        ("-y 1 0 train", "-y must have the lower limit first"),
        ("-y 1 train", "-y must be two finite numbers; got 'train'"),
        ("-u inf train", "-u must be a finite number"),
        ("-s a -r b train", "cannot go together"),
        ("-s - train", "-s needs a file"),
        ("-r - -", "only one file can be standard input"),
        ("-s train train", "this is an input file"),
        ("-s test train", "holds data rows"),
        ("train out", "'out' follows the data_file"),
    ],
)
def test_a_bad_command_gets_one_line(words, cause, fail):
    assert cause in fail(f"scale {words}")


def test_only_a_range_file_replaces_a_range_file(run, fail):
    for flags in "-y 0 1", "", "":
        run(f"scale {flags} -s ranges train", ignored="nonzeros")
    assert "would be overwritten" in fail("train train ranges")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_failed_output_leaves_the_old_range_file():
    Path("ranges").write_text(RANGES)
    with open("/dev/full", "wb") as full, start("scale -s ranges train", stdout=full) as process:
        error = process.communicate()[1]
    assert process.returncode == 1
    assert error.splitlines() == [b"svmfast scale: standard output: No space left on device"]
    assert Path("ranges").read_text() == RANGES


def test_the_steps_of_libsvms_practical_guide(run):
    """Hsu, Chang and Lin: scale, search C and gamma, train with the best, and test. As on their
    data, each step predicts better than the one before."""
    random = np.random.default_rng(0)
    for name in "train", "test":
        X = random.uniform(-1, 1, (300, 3))
        y = np.sin(5 * X[:, 0]) > X[:, 1]
        write_data(name, (X + 2) * [1000, 0.01, 50], y)

    def accuracy(flags, suffix):
        run(f"train {flags} train{suffix}")
        printed = run(f"predict test{suffix} train{suffix}.model predictions")
        return float(printed.split()[2].rstrip("%"))

    Path("train.scale").write_text(run("scale -l -1 -u 1 -s range train"))
    Path("test.scale").write_text(run("scale -r range test"))
    C, gamma, rate = run("grid train.scale", ignored="edge").splitlines()[-1].split()
    assert accuracy("", "") + 10 < accuracy("", ".scale") < 85
    assert accuracy(f"-c {C} -g {gamma}", ".scale") > 92
    assert f"= {float(rate):g}%" in run(f"train -q -v 5 -c {C} -g {gamma} train.scale")
