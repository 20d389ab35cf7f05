from pathlib import Path

import pytest
from commands import in_posix_words, use_data

from svmfast.__main__ import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A working folder with the files `train` and `test`."""
    monkeypatch.chdir(tmp_path)
    use_data((7, -2, 30, 4))


@pytest.fixture
def run(capsys):
    """Run a command that succeeds with the given warning or none, and return what it prints.
    Warnings with the words `ignored` do not count."""

    def run(command, warning="", ignored=None):
        status = main(command.split())
        out, err = capsys.readouterr()
        if ignored is not None:
            err = "".join(line for line in err.splitlines(True) if ignored not in line)
        assert (status, err.count("\n")) == (0, bool(warning)), err
        assert warning in err
        return out

    return run


@pytest.fixture
def fail(capsys):
    """Run a command that fails, and return its one line. No file may change or appear."""

    def fail(command, status=1):
        before = {path: path.read_bytes() for path in Path().iterdir()}
        assert main(command.split()) == status
        out, err = capsys.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        assert {path: path.read_bytes() for path in Path().iterdir()} == before
        return in_posix_words(err)

    return fail
