"""The commands as processes: what they import, `-` for a file, and closed pipes."""

import io
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from commands import start
from libsvm_tools import samples, write_data
from support import run_python

from svmfast.__main__ import main

pytestmark = pytest.mark.usefixtures("folder")

IMPORTS = """
import sys
import numpy
before = set(sys.modules)
from svmfast.__main__ import main
for command in COMMANDS:
    assert main(command.split()) == 0
    loaded = SLOW & (set(sys.modules) - before)
    assert not loaded, (command, loaded)
"""
LIBRARIES = {"sklearn", "scipy", "threadpoolctl", "tqdm", "matplotlib"}
if sys.platform == "linux":  # elsewhere joblib counts the cores, and it imports the other
    LIBRARIES |= {"joblib", "concurrent"}


def test_a_plain_command_imports_no_library_but_numpy(tmp_path):
    """Each would add a large share of NumPy's own time, or several times that, to every start."""
    _, y = samples((1, -1), 300)
    write_data("sparse", sp.random(300, 400, density=0.05, random_state=0), y)
    write_data("wide", sp.random(300, 20_000, density=0.005, random_state=0), y)
    write_data("real", *samples(()))
    commands = ["scale -s ranges train", "scale -r ranges test"]
    for words in [
        *("train train", "train -s 1 train", "train -s 2 train", "train -s 3 real", "train sparse"),
        *("train -t 0 train", "linear train", "linear -s 3 -B 1 sparse", "linear -s 12 real"),
        "linear -B 1 wide",
    ]:
        commands += [f"{words} model", f"predict {words.split()[-1]} model out"]
    slow = LIBRARIES | {"numpy.random", "numpy.ma"}
    run_python(f"COMMANDS = {commands}\nSLOW = {slow}\n{IMPORTS}", tmp_path)


def test_searches_import_no_library_but_numpy(tmp_path):
    commands = ["train -v 2 train", "linear -C train", "grid -log2c 0,1,1 -log2g -2,-1,1 train"]
    commands += ["grid -s 3 -log2c 0,1,1 -log2g null -log2p -2,-1,1 train"]
    run_python(f"COMMANDS = {commands}\nSLOW = {LIBRARIES}\n{IMPORTS}", tmp_path)


def feed(name, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))


@pytest.mark.parametrize(
    "command",
    [
        "train <train >result",
        "linear <train >result",
        "predict <test model >result",
        "predict test <model >result",
        "grid -log2c 0,1,1 -log2g null -t 0 -out >result <train",
        "scale -r <ranges test",
        "scale -r ranges <test",
    ],
)
def test_a_dash_is_a_standard_stream(command, run, capsys, monkeypatch):
    """What is printed goes to standard error, if a file goes to standard output."""
    run("train train model")
    run("scale -s ranges train", ignored="nonzeros")
    printed = run(command.replace("<", "").replace(">", ""), ignored="WARNING")
    feed(next(word[1:] for word in command.split() if word[0] == "<"), monkeypatch)
    assert main(["-" if word[0] in "<>" else word for word in command.split()]) == 0
    out, err = capsys.readouterr()
    if ">" in command:
        assert out == Path("result").read_text()
        assert err.endswith(printed)
    else:
        assert out == printed
    assert not Path("-").exists()


def test_what_a_stream_cannot_be_is_refused(fail, run, monkeypatch):
    assert "give a model_file" in fail("train -")
    assert "give a model_file" in fail("linear -")
    assert "only one file can be standard input" in fail("predict - - out")
    assert "only one file can be standard output" in fail("grid -out - -png - train")
    Path("bad").write_text("1 1:1\n1 x\n")
    feed("bad", monkeypatch)
    assert "standard input, line 2: " in fail("train - model")
    feed("train", monkeypatch)
    run("grid -log2c 0,1,1 -log2g null -", ignored="edge")
    assert sorted(os.listdir()) == ["bad", "test", "train"]


def test_commands_make_a_pipeline(run):
    Path("scaled").write_text(run("scale -l 0 train", ignored="nonzeros"))
    run("train scaled model")
    with (
        start("scale -l 0 train") as scale,
        start("train -q - -", stdin=scale.stdout) as train,
    ):
        assert train.communicate() == (Path("model").read_bytes(), b"")


@pytest.mark.skipif(os.name != "posix", reason="Windows has another error for a closed pipe")
@pytest.mark.parametrize(
    "command", ["scale -s ranges train", "train train -", "train train", "predict test model -"]
)
def test_a_closed_pipe_ends_a_command_quietly(command, run):
    run("train train model")
    reader, writer = os.pipe()
    os.close(reader)
    with start(command, stdout=writer) as process:
        os.close(writer)
        assert process.communicate()[1] == b""
    assert process.returncode == 141
    if "ranges" in command:
        assert len(np.loadtxt("ranges", skiprows=2)) == 5
