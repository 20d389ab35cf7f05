"""`svmfast grid`, against `svmfast train -v` and grid.py."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import NUMBER, use_data
from libsvm_tools import samples, write_data, write_kernel
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel

pytestmark = pytest.mark.usefixtures("folder")

EDGE = "on the edge"


@pytest.mark.parametrize("flags", ["", "-t 1 -d 2 -r 1 -w7 3", "-t 0", "-t 4"])
def test_a_grids_rates_are_those_of_train(flags, run):
    X, y = samples(n_rows=61)  # uneven folds, where the mean of their scores would differ
    y[0] = 9  # which one fold lacks
    if flags == "-t 4":
        write_kernel(Path("train"), rbf_kernel(X), y)
    else:
        write_data("train", X, y)
    flags += " -q -e 1e-7 -v 4"
    printed = run(f"grid -log2c -1,3,4 -log2g -1,-4,-3 {flags} train", ignored=EDGE)
    found = np.array(re.findall(r"=(\S+)", Path("train.out").read_text()), float).reshape(-1, 3)
    assert found[:, :2].tolist() == [[-1, -1], [-1, -4], [3, -1], [3, -4]]
    for c, g, rate in found:
        assert f"= {rate:g}%" in run(f"train -c {2**c} -g {2**g} {flags} train")
    c, g, rate = min(found.tolist(), key=lambda row: (-row[2], row))
    assert printed == f"{2**c} {2**g} {rate}\n"


@pytest.mark.skipif(not shutil.which("svm-grid"), reason="needs grid.py: install libsvm-tools")
@pytest.mark.parametrize(
    "axes", ["-log2c -1,2,1.5 -log2g 0,-2,-2", "-log2c null -log2g -3,0,3", "-log2g null"]
)
def test_a_grid_prints_and_writes_what_grid_py_does(axes, run):
    write_data("train", *samples((1, -1), 24))  # each row is a fold, so the folds are the same
    flags = f"{axes} -v 24 -e 1e-7 -svmtrain {shutil.which('svm-train')} -gnuplot null"
    ours = run(f"grid {flags} -out ours train", ignored=EDGE).splitlines()
    command = [sys.executable, shutil.which("svm-grid"), *flags.split(), "-out", "theirs", "train"]
    theirs = subprocess.check_output(command, text=True).splitlines()
    records = [sorted(Path(name).read_text().splitlines()) for name in ("ours", "theirs")]
    assert records[0] == records[1]
    assert [re.sub(NUMBER, "0", line) for line in ours] == [
        re.sub(NUMBER, "0", line) for line in theirs
    ]
    assert ours[-1].split()[-1] == theirs[-1].split()[-1]


def test_a_grids_corner_cases(run):
    Path("wide").write_text("1 1:1 2147483647:1\n2 1:-2\n" * 3)
    lines = run("grid -v 3 -log2c 0,0.3,0.1 -log2g null -g 1 -out null wide").splitlines()
    assert [line.split()[1] for line in lines] == ["0.0", "0.1", "0.2", "0.3", "100.0"]
    assert sorted(path.name for path in Path().iterdir()) == ["test", "train", "wide"]
    assert run("grid -q -v 2 wide").endswith(" 100.0\n")
    assert len(Path("wide.out").read_text().splitlines()) == 11 * 10


@pytest.mark.parametrize(
    ("flags", "axes"),
    [("-s 3", "-log2p -4,-1,3"), ("-s 3 -p 0.3", "-log2p null"), ("-s 4 -n 0.3", "")],
)
def test_a_regressions_errors_are_those_of_train(flags, axes, run):
    use_data(())
    flags += " -e 1e-8 -v 3"
    lines = run(
        f"grid -log2c 0,2,2 -log2g -1,-3,-2 {axes} {flags} train", ignored=EDGE
    ).splitlines()
    points = []
    for record in Path("train.out").read_text().splitlines():
        powers = dict(re.findall(r"log2(\w)=(\S+)", record))
        values = {name: 2 ** float(power) for name, power in powers.items()}
        options = " ".join(f"-{name} {value}" for name, value in values.items())
        error = float(record.partition("mse=")[2])
        expected = re.search(NUMBER, run(f"train -q {options} {flags} train"))[0]
        assert_allclose(error, float(expected), rtol=2e-5)
        points.append([*values.values(), error])
    assert len(points) == len(lines) - 1 == (8 if "-4" in axes else 4)
    assert lines[-1] == " ".join(map(str, min(points, key=lambda point: point[-1])))
    assert re.fullmatch(
        r"\[local\] 0.0 -1.0 .*\(best c=1.0, g=0.5, (p=0.0625, )?mse=\S+\)", lines[0]
    )


@pytest.mark.parametrize(
    ("axes", "warning"),
    [
        ("-log2c -8,-4,2 -log2g -8,-4,2", "Try -log2c above -4 and -log2g above -4"),
        ("-log2c 3,3,1 -log2g 2,6,2", "Try -log2g below 2\n"),
        ("-log2c 3,3,1 -log2g -20,10,15", ""),
        ("-log2c 3,3,1 -log2g -20,10,15 -t 0", ""),  # all are equal
    ],
)
def test_a_best_point_on_an_edge_is_reported(axes, warning, run):
    use_data(())
    run(f"grid -s 3 -log2p null {axes} train", warning)


@pytest.mark.parametrize("axes", ["-log2p null", "-log2p -2,-1,1", "-log2p null -log2g null"])
def test_the_heat_map_shows_the_scores(axes, run, monkeypatch):
    figure = pytest.importorskip("matplotlib.figure")
    drawn = []
    save = figure.Figure.savefig
    monkeypatch.setattr(
        figure.Figure, "savefig", lambda self, *a, **k: (drawn.append(self), save(self, *a, **k))
    )
    use_data(())
    Path("train").rename("$a_^b$")  # which is no formula
    Path("map").write_bytes(b"\x89PNG\0 an earlier one")
    words = f"grid -q -v 2 -s 3 -log2c 0,4,2 -log2g -1,-3,-2 {axes} -png map -out out $a_^b$"
    best = np.array(run(words, ignored=EDGE).split(), float)
    assert Path("map").read_bytes().startswith(b"\x89PNG\r\n")
    records = np.array(
        [re.findall(r"=(\S+)", line) for line in Path("out").read_text().splitlines()], float
    )
    if len(best) == 4:
        records = records[records[:, 2] == np.log2(best[2])]
    plot = drawn[0].axes[0]
    assert_allclose(plot.collections[0].get_array().T.ravel(), records[:, -1], rtol=1e-5)
    assert plot.lines[0].get_xdata() == np.log2(best[0])
    assert plot.get_title() == "$a_^b$"


def test_a_picture_that_cannot_be_had_is_refused_before_any_work(fail, monkeypatch):
    pytest.importorskip("matplotlib")
    assert "holds data rows" in fail("grid -png test train")
    assert "name the same file" in fail("grid -png a -out a train")
    assert "No such file" in fail("grid -png nowhere/a train")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "-png needs Matplotlib" in fail("grid -png a train")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("files", ["-png /dev/full -out old", "-png old -out /dev/full"])
def test_if_one_file_fails_the_other_stays(files, fail):
    pytest.importorskip("matplotlib")
    Path("old").write_text("old")
    assert "/dev/full: No space" in fail(f"grid -v 2 -log2c 0,1,1 -log2g null {files} train")
