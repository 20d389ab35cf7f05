"""What a command may write over, and what a file that is replaced keeps."""

import bz2
import gzip
import lzma
import os
import shutil
from pathlib import Path

import pytest
from libsvm_tools import samples, write_data

from svmfast.__main__ import main
from svmfast._cli import _overwrite, _predict, _scale, _training_data
from svmfast._io._output_file import write_bytes

ROWS = "1 1:0.5 3:100\n-1 2:0.25\n"
DATA_SETS = {
    "plain": ROWS.encode(),
    "one row": b"+1 7:1",
    "mark and CRLF": ROWS.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": ("# note\n" + ROWS).replace("\n", "\r").encode(),
    "comments and blanks": ("# svm_type c_svc\n\n  \n# caf\xe9\n" + ROWS).encode("latin-1"),
    "title": ("label features\n" + ROWS).encode(),
    "no labels": "1:.5\n".encode("utf-8-sig"),
    "padded": b"  1\t 2 : -.50\n",
    "qid": b"3 qid:1 1:1e-3 # first\n",
    "named classes": b"cat 1:1\n",
    "many labels": b"1,2 1:0,5\n",
    "rows of zeros first": b"1\n-1\n" * 200 + ROWS.encode(),
    "csv": b"length,kind\n5.1,setosa\n",
    "csv, number last": b'"setosa";"5"\r\n',
    "table": b"1 0.5 3\n",
    "utf-16": ROWS.encode("utf-16"),
    "gz": gzip.compress(ROWS.encode()),
    "bz2": bz2.compress(ROWS.encode()),
    "xz": lzma.compress(ROWS.encode()),
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs owners, modes and links")
root = pytest.mark.skipif(os.name != "posix" or os.geteuid(), reason="only root gives files away")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data("train", *samples(n_rows=40))
    run("train -b 1 train model")


def run(command):
    assert main(command.split()) == 0


@pytest.mark.parametrize("kind", DATA_SETS)
def test_data_is_refused_before_any_work(kind, capsys, monkeypatch):
    monkeypatch.setattr(_overwrite, "_CHUNK_BYTES", 64)
    for module in _training_data, _predict, _scale:
        monkeypatch.delattr(module, "read_data")
    for command, target in [
        ("train train target", "target"),
        ("train train", "train.model"),
        ("predict train model target", "target"),
        ("grid -out target train", "target"),
        ("grid train", "train.out"),
        ("linear train target", "target"),
        ("linear train", "train.model"),
        ("scale -s target train", "target"),
    ]:
        Path(target).write_bytes(DATA_SETS[kind])
        capsys.readouterr()
        assert main(command.split()) == 1
        assert "data rows, and would be overwritten" in capsys.readouterr().err
        assert Path(target).read_bytes() == DATA_SETS[kind]


@pytest.mark.parametrize(
    "command",
    [
        "train train result",
        "train -s 3 train result",
        "predict train model result",
        "predict -b 1 train model result",
        "predict --decision-values train model result",
        "predict -b 1 train one_class result",
        "predict --decision-values train regression result",
        "grid -log2c 0,1,1 -log2g null -out result train",
    ],
)
def test_an_earlier_result_is_replaced(command):
    run("train -s 2 -b 1 train one_class")
    run("train -s 3 train regression")
    run(command)
    expected = Path("result").read_bytes()
    for old in expected, b"\xef\xbb\xbf" + expected.replace(b"\n", b"\r\n"), b"", b"at 12:30:01\n":
        Path("result").write_bytes(old)
        run(command)
        assert Path("result").read_bytes() == expected


@posix
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_refused_under_any_name(link, capsys):
    link("model", "other")
    assert main(["predict", "train", "model", "other"]) == 1
    assert "this is an input file" in capsys.readouterr().err


@root
@pytest.mark.parametrize("may_give_away", [True, False])
def test_a_replaced_file_keeps_its_owner_group_and_mode(may_give_away, monkeypatch):
    def refuse(*_):
        raise PermissionError

    os.chown("model", 1234, 4321)
    os.chmod("model", 0o640)
    os.utime("model", (0, 0))
    if not may_give_away:
        monkeypatch.setattr(os, "chown", refuse)
    write_bytes("model", [b"new\n"])
    found = os.stat("model")
    assert (found.st_uid, found.st_gid, found.st_mode & 0o7777) == (1234, 4321, 0o640)
    assert found.st_mtime > 0
    assert Path("model").read_text() == "new\n"
    assert sorted(os.listdir()) == ["model", "train"]


@posix
def test_a_new_file_has_the_usual_mode():
    assert os.stat("model").st_mode == os.stat("train").st_mode


@posix
@pytest.mark.parametrize("n_lines", [1, 10_000])
def test_hard_links_see_the_new_content(n_lines):
    os.link("model", "other")
    write_bytes("model", [b"new\n"] * n_lines)
    assert Path("other").read_text() == "new\n" * n_lines
    assert os.path.samefile("model", "other")
    assert sorted(os.listdir()) == ["model", "other", "train"]


@posix
@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(28, "Disk full")])
def test_a_failure_leaves_a_linked_file_whole(error, monkeypatch):
    def fail_once(source, file):
        monkeypatch.setattr(shutil, "copyfileobj", copy)
        file.write(source.read(30_000))
        raise error

    copy = shutil.copyfileobj
    old = Path("model").read_bytes()
    os.link("model", "other")
    monkeypatch.setattr(shutil, "copyfile", lambda _, backup: Path(backup).write_bytes(old))
    monkeypatch.setattr(shutil, "copyfileobj", fail_once)
    with pytest.raises(type(error)):
        write_bytes("model", [b"new\n"] * 10_000)
    assert Path("other").read_bytes() == old
    assert sorted(os.listdir()) == ["model", "other", "train"]
