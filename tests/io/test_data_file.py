"""The reader of data files against scikit-learn's, and the writer of rows against Python's."""

import io
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file

from svmfast._io import _csr, _rows_text, _text_file
from svmfast._io._csr import CSR
from svmfast._io._data_file import why_malformed
from svmfast._io._rows_text import rows_text
from svmfast._io._text_file import TextFile

SPELLINGS = ["{!r}", "{:+g}", "{:.3E}", "{:.0f}", "{:.0f}.", "{:012.4f}", "{:.18e}", "{:.30f}"]
ODD_WORDS = ["1", "x", ":", "1:", ":1", "1:2:3", "-1:1", "1.0:1", "1e1:1", "2147483648:1", "0:1"]
ODD_WORDS += ["9" * 30 + ":1", "7:0,5", "7:0x1", "7:1e", "7:1\0", "7:\u0663", "7:1\xa08:1", "qid:1"]
ODD_WORDS += ["0" * 30 + "7:1", "+7:1", "7:.", "7:-", "7:1e-999", "7:.5e+1", f"{2**64 + 7}:1"]
# The long run sets this to many more.
N_MUTANTS = int(os.environ.get("SVMFAST_MUTANTS", "3000"))

numbers = st.builds(str.format, st.sampled_from(SPELLINGS), st.floats(-1e300, 1e300))
indices = st.integers(0, 9) | st.integers(0, 2**31 - 1)


@st.composite
def rows(draw):
    """A row as a list of words."""
    entries = [f"{index}:{draw(numbers)}" for index in sorted(draw(st.sets(indices, max_size=4)))]
    return [draw(numbers), *draw(st.sampled_from([[], [], ["qid:3"]])), *entries]


def read(content, n_threads=2, knows_size=True):
    if not isinstance(content, bytes):
        content = "\n".join(content).encode()
    file = TextFile("file", io.BytesIO(content), len(content) * knows_size)
    return file.read_rows(1, why_malformed, n_threads)


def read_with_sklearn(lines):
    content = lines if isinstance(lines, bytes) else "\n".join(lines).encode()
    return load_svmlight_file(io.BytesIO(content), zero_based=True)


def assert_same_rows(found, X, y):
    assert found.X.shape == X.shape
    assert found.y.tobytes() == y.tobytes()
    assert found.X.data.tobytes() == X.data.tobytes()
    assert_array_equal(found.X.indices, X.indices)
    assert_array_equal(found.X.indptr, X.indptr)


@pytest.fixture(params=["tiny", "usual"], scope="module")
def _block_sizes(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "tiny":
            patch.setattr(_text_file, "_FIRST_BLOCK_BYTES", 3)
            patch.setattr(_text_file, "_BLOCK_BYTES", 48)
            patch.setattr(_text_file, "_PIECE_BYTES", 5)
        yield


with_each_block_size = pytest.mark.usefixtures("_block_sizes")


@with_each_block_size
@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(rows(), min_size=1, max_size=6),
    st.sampled_from([" ", "\t", "   "]),
    st.sampled_from([":", ": ", " :\t"]),
    st.sampled_from(["", " ", " # 1:x", "#"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
    st.booleans(),
)
def test_rows_have_the_bits_that_scikit_learn_reads(
    words, blank, colon, end, line_break, encoding, knows_size
):
    untidy = []
    for row in words:
        untidy += ["# note", "", blank.join(row).replace(":", colon) + end]
    found = read(line_break.join(untidy).encode(encoding), knows_size=knows_size)
    assert_same_rows(found, *read_with_sklearn([" ".join(row) for row in words]))
    assert_array_equal(found.line_numbers, 3 * np.arange(1, len(words) + 1))
    assert found.first_blank_line == 2


@with_each_block_size
@pytest.mark.parametrize("word", ODD_WORDS)
def test_a_row_is_refused_by_line_if_scikit_learn_refuses_it(word):
    for row in "{} 8:1", "1 {}", "1 {} 9:1", "1 0:1 {}":
        lines = ["1 1:1 2:2"] * 5 + [row.format(word), "2 3:1", "1"]
        try:
            expected = read_with_sklearn(lines)
        except (ValueError, OverflowError):
            with pytest.raises(ValueError, match=r"^file, line 6: "):
                read([*lines, "a later fault"])
        else:
            assert_same_rows(read(lines), *expected)


def mutant(chance):
    text = bytearray(
        b"+1 1:0.5 3:-12.25e-3\n-1 qid:2 2:.30000000000000004 10:7 # 5:x\n\n2.5 0:1e22\n"
    )
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(text) + 1)
        new = chance.choice([b"0123456789", b"+-.eE", b" \t\n:#", bytes(range(256)), b"9" * 9])
        text[at : at + chance.choice([0, 1, 1, 5])] = chance.choices(
            new, k=chance.choice([0, 1, 1, 9])
        )
    return bytes(text)


def tidied(content):
    """Without the spellings that scikit-learn lacks. It takes any word that opens with qid for a
    query, lets Python read 1_0 as 10, and sees no comment after a NUL."""
    lines = [line.partition(b"#")[0] for line in re.split(rb"\r\n?|\n", content)]
    lines = [b" ".join(re.sub(rb"\s*:\s*", b":", line).split()) for line in lines]
    lines = [re.sub(rb"^([^ :]+) qid:[^ :]+(?![^ ])", rb"\1", line) for line in lines]
    return b"\n".join(lines).replace(b"_", b"x").replace(b"qid", b"x")


@with_each_block_size
def test_a_mutated_file_is_read_as_by_scikit_learn_or_refused_by_line():
    chance = random.Random(0)
    n_read = 0
    for _ in range(N_MUTANTS):
        content = mutant(chance)
        try:
            X, y = read_with_sklearn(tidied(content))
        except (ValueError, OverflowError):
            X = None
        if X is None or not np.isfinite(X.data).all():
            with pytest.raises(ValueError, match=r"^file, line \d+: "):
                read(content)
        else:
            assert_same_rows(read(content), X, y)
            n_read += 1
    assert N_MUTANTS / 10 < n_read < N_MUTANTS / 2


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs sanitizers")
def test_the_c_code_under_the_sanitizers(tmp_path):
    here = Path(__file__).parent
    flags = [
        "-O1",
        "-fno-omit-frame-pointer",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
    ]
    headers = here.parents[1] / "svmfast" / "_io"
    program = tmp_path / "fuzz"
    build = ["cc", *flags, f"-I{headers}", here / "parser_fuzz.c", "-o", program, "-lm"]
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    subprocess.run(build, check=True, env=environment)
    environment["ASAN_OPTIONS"] = "detect_leaks=0"  # which needs ptrace
    done = subprocess.run([program, "20000"], capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("knows_size", [True, False])
def test_a_large_file_on_any_number_of_threads(knows_size, monkeypatch):
    """Its first rows say nothing of how many entries will follow."""
    monkeypatch.setattr(_text_file, "_BLOCK_BYTES", 2**18)
    values = np.random.default_rng(0).normal(size=(1500, 20)).tolist()
    full = ["2 " + " ".join(f"{j}:{value!r}" for j, value in enumerate(row)) for row in values]
    lines = ["1 # a:b"] * 20_000 + full
    expected = read_with_sklearn(lines)
    for n_threads in 1, 5:
        assert_same_rows(read(lines, n_threads, knows_size), *expected)
        with pytest.raises(ValueError, match=r"line 21001: a value is NaN"):
            read([*lines[:21_000], "1 1:nan", *lines[21_000:], "x"], n_threads, knows_size)


def test_memory_follows_the_entries(monkeypatch):
    monkeypatch.setattr(_text_file, "_BLOCK_BYTES", 2**16)
    row = "1 " + " ".join(f"{index}:0.123456789" for index in range(500))
    n_rows = 300
    content = "\n".join([row] * n_rows).encode()
    for knows_size in True, False:
        tracemalloc.start()
        try:
            assert read(content, knows_size=knows_size).X.nnz == 500 * n_rows
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < 1.5 * 12 * 500 * n_rows  # an entry is a float64 and an int32


def test_a_line_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(_text_file, "MAX_LINE_BYTES", 2**20)
    assert read(["1", "2".ljust(2**20 - 1), "3"]).y.tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="line 2: the line is longer than the limit of 1 MiB"):
        read(["1", "2".ljust(2**20), "3"])


def test_ctrl_c_is_not_taken_for_a_fault_of_the_file():
    class Interrupted(io.BytesIO):
        def readinto(self, buffer):
            if self.tell():
                signal.raise_signal(signal.SIGINT)
            return super().readinto(buffer)

    with pytest.raises(KeyboardInterrupt):
        TextFile("file", Interrupted(b"1 1:1\n")).read_rows(1, why_malformed, 1)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False) | st.floats(-1e6, 1e6), min_size=1, max_size=20))
def test_numbers_are_written_as_printf_does(values):
    column = np.array(values)[:, None]
    text = b"".join(rows_text(np.tile(column, 2), precisions=[17, 6], end_blank=False)).decode()
    assert text == "".join(f"{value:.17g} {value:g}\n" for value in values)
    words = b"".join(rows_text(column, precisions=_rows_text.SHORTEST)).split()
    assert list(map(float, words)) == values


def test_rows_are_written_in_blocks(monkeypatch):
    monkeypatch.setattr(_rows_text, "_BLOCK_NUMBERS", 4)
    X = CSR.of(np.array([[0.1, 0], [0, 0], [-2, 1e-7]]), 2**31 - 2)
    blocks = list(rows_text(np.array([[1], [2], [3]]), X))
    assert blocks == [b"1 2147483646:0.1 \n", b"2 \n", b"3 2147483646:-2 2147483647:1e-07 \n"]


def test_our_csr_does_what_scipys_does(monkeypatch):
    dense = sp.random(9, 7, density=0.25, random_state=0).toarray()
    X = CSR.of(dense)
    rows = np.array([8, 0, 3, 3])
    assert_array_equal(X[rows].toarray(), dense[rows])
    assert_array_equal(X[::4].toarray(), dense[::4])
    assert_array_equal(X[2:50].toarray(), dense[2:])
    assert_array_equal(X.with_width(3).toarray(), dense[:, :3])
    assert_array_equal(X.columns(np.array([5, 1, 5])), dense[:, [5, 1, 5]])
    assert_array_equal(CSR.of(sp.csr_array(dense), 1).toarray()[:, 1:], dense)
    assert_array_equal(X.table(), dense)
    assert_array_equal(CSR.of(dense + 1)[1:4].toarray(), dense[1:4] + 1)
    monkeypatch.setattr(_csr, "_SMALL_ARRAY", 0)
    X.data[0] = 0
    assert X.table().nnz == X.nnz - 1
    assert_array_equal(X.table().toarray(), X.toarray())
