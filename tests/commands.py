"""Running the commands, and comparing what they print with what their judges do."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from libsvm_tools import samples, write_data
from numpy.testing import assert_allclose

import svmfast

NUMBER = r"-?\d+\.?\d*(?:e[-+]?\d+)?"


def use_data(labels):
    write_data("train", *samples(labels))
    write_data("test", *samples(labels, seed=1))


def in_posix_words(message):
    """Windows and Wine each have their own for a missing file."""
    theirs = r"The system cannot find the \w+ specified|(File|Path) not found"
    return re.sub(theirs, "No such file or directory", message)


def assert_same_text(ours, theirs, **tolerance):
    """The same words and layout, with numbers that are close. Iteration counts may differ."""
    ours, theirs = (re.sub(r"(?m)^[.*]+\n|#iter = \d+", "", text) for text in (ours, theirs))
    assert re.sub(NUMBER, "0", ours) == re.sub(NUMBER, "0", theirs)
    assert_allclose(*(np.array(re.findall(NUMBER, t), float) for t in (ours, theirs)), **tolerance)


def start(command, **options):
    """A command in a process of its own, with pipes for its three streams."""
    environment = {**os.environ, "PYTHONPATH": str(Path(svmfast.__file__).parents[1])}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    words = [sys.executable, "-m", "svmfast", *command.split()]
    return subprocess.Popen(words, env=environment, **(pipes | options))
