"""The bar of verbose=True. tqdm's clocks are set aside, so every update is drawn."""

import functools
import math
import re
import threading

import numpy as np
import pytest

from svmfast import SVC
from svmfast._parallel import _bar, _progress
from svmfast._parallel._progress import Progress

X = np.random.default_rng(0).normal(size=(6000, 8))


@pytest.fixture
def frames(monkeypatch, capsys):
    """A function that gives each frame drawn so far, as its percentage and its text."""
    monkeypatch.setattr(_progress, "_DELAY", 1e-9)
    monkeypatch.setattr(_bar, "tqdm", functools.partial(_bar.tqdm, mininterval=0))

    def read():
        out, err = capsys.readouterr()
        assert out == ""
        return [(int(n), text) for n, text in re.findall(r"(\d+)%\|.*?\| (gap .*?) \[", err)]

    return read


def test_the_bar_follows_the_logarithm_of_the_gap(frames):
    with Progress(1, 1e-3, shown=True) as progress:
        for gap in math.inf, 10, 0.1, 1, 0.01, 0, math.nan, 0.001001:
            progress.show(gap)
        progress.show(0.0009, n_done=1)
    drawn = frames()
    assert [share for share, _ in drawn[:9]] == [0, 0, 50, 50, 75, 75, 75, 99, 100]
    assert drawn[-1][1] == "gap 0.0009, tol 0.001"


def test_work_that_is_foreseen_leads_the_bar(frames):
    with Progress(1, 1e-3, shown=True) as progress:
        for foreseen in 0.1, 0.5, 0.4, 0.8, 1, 1.4:
            progress.show(0.002, foreseen=foreseen)
    assert [share for share, _ in frames()[:6]] == [10, 50, 50, 80, 90, 95]


def test_each_thread_fills_its_own_share(frames):
    with Progress(2, 0.01, shown=True) as progress:
        progress.show(1)
        progress.show(0.1)
        other = threading.Thread(target=progress.show, args=(0.005, 1))
        other.start()
        other.join()
    assert frames()[-1] == (75, "gap 0.005, tol 0.01, 1/2 pairs")


def test_a_long_fit_shows_its_gap_falling(frames):
    SVC(C=30, verbose=True).fit(X, np.sin(9 * X[:, 0]) > 0)
    shares, texts = zip(*frames(), strict=True)
    gaps = [float(re.match("gap (.*?),", text)[1]) for text in texts]
    assert list(shares) == sorted(shares)
    assert any(0 < share < 100 for share in shares)
    assert gaps[-1] <= 1e-3 < gaps[0]


def test_class_pairs_are_counted(frames):
    SVC(verbose=True).fit(X[:900], np.arange(900) % 4)
    done = {text.split(", ")[-1] for _, text in frames()}
    assert done >= {f"{count}/6 pairs" for count in range(1, 7)}


def test_quiet_and_quick_fits_print_nothing(monkeypatch, capsys):
    for verbose, delay in (False, 0), (True, 1e9):
        monkeypatch.setattr(_progress, "_DELAY", delay)
        SVC(verbose=verbose).fit(X[:50], X[:50, 0] > 0)
    assert capsys.readouterr() == ("", "")
