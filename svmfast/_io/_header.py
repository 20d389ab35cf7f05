"""The lines of `keyword value ...` that open the model files of LIBSVM and LIBLINEAR."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from svmfast._io._text import MAX_INT, MIN_INT, excerpt, line_error
from svmfast._io._text_file import TextFile
from svmfast._types import Floats, Indices


def header_lines(fields: Mapping[str, Any]) -> Iterator[str]:
    """A line for each word, number or array. None gives no line."""
    for key, value in fields.items():
        if isinstance(value, str):
            yield f"{key} {value}"
        elif value is not None:
            yield key + "".join(f" {number:.17g}" for number in np.ravel(value).tolist())


class Header:
    """The lines before the one that is just `last`, by keyword."""

    def __init__(self, file: TextFile, program: str, keywords: Collection[str], last: str) -> None:
        self._path = file.path
        self._line_numbers: dict[str, int] = {}
        self._values: dict[str, list[str]] = {}
        while (line := file.read_row()) != last:
            if line is None:
                raise file.error(f"the file is empty or cut short: it has no {last} line")
            key, *words = line.split() or [line]
            if key not in keywords:
                raise file.error(f"expected a keyword of a {program} model; got {excerpt(line)}")
            if key in self:
                raise file.error(f"{key} is given twice")
            self._line_numbers[key] = file.n_lines
            self._values[key] = words
        self._end = file.n_lines

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def error(self, key: str, cause: str) -> ValueError:
        return line_error(self._path, self._line_numbers[key], f"{key} {cause}")

    def _words(self, key: str, count: int) -> list[str]:
        if key not in self:
            raise line_error(self._path, self._end, f"the header ends without a {key} line")
        words = self._values[key]
        if len(words) != count:
            raise self.error(key, f"has {len(words)} values, where the model needs {count}")
        return words

    def choice(self, key: str, choices: Sequence[str]) -> int:
        (word,) = self._words(key, 1)
        if word not in choices:
            raise self.error(key, f"must be one of {', '.join(choices)}; got {excerpt(word)}")
        return choices.index(word)

    def numbers(self, key: str, count: int, allow_infinite: bool = False) -> Floats:
        words = self._words(key, count)
        values = np.array(list(map(number_or_nan, words)))
        is_wrong = np.isnan(values) if allow_infinite else ~np.isfinite(values)
        if is_wrong.any():
            word = words[is_wrong.argmax()]
            raise self.error(key, f"must be a finite number; got {excerpt(word)}")
        return values

    def number(self, key: str) -> float:
        return float(self.numbers(key, 1)[0])

    def integers(self, key: str, count: int, low: int, high: int) -> Indices:
        values = self.numbers(key, count)
        wrong = values[(values < low) | (values > high) | (values % 1 != 0)]
        if len(wrong):
            raise self.error(key, f"must be an integer from {low} to {high}; got {wrong[0]:.15g}")
        return values.astype(np.int64)

    def integer(self, key: str, low: int, high: int) -> int:
        return int(self.integers(key, 1, low, high)[0])

    def labels(self, max_classes: int = MAX_INT) -> Indices:
        """Those of a classifier."""
        labels = self.integers("label", self.integer("nr_class", 1, max_classes), MIN_INT, MAX_INT)
        if len(set(labels.tolist())) < len(labels):
            raise self.error("label", "names a class twice")
        return labels


def number_or_nan(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return math.nan
