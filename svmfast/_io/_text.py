"""What the readers of files and of arguments share. It imports no library."""

import os

# LIBSVM keeps indices, labels and counts in a C int.
MIN_INT = -(2**31)
MAX_INT = 2**31 - 1
_EXCERPT_LENGTH = 40


class StandardStream(os.PathLike[str]):
    """What `-` stands for on the command line. Messages give its name as they would a path."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __fspath__(self) -> str:
        return self._name

    __str__ = __fspath__


STANDARD_INPUT = StandardStream("standard input")
STANDARD_OUTPUT = StandardStream("standard output")


def excerpt(text: str) -> str:
    """The start of a user's text, quoted and safe to print."""
    text = text.strip()
    if len(text) > _EXCERPT_LENGTH:
        text = text[:_EXCERPT_LENGTH] + "..."
    return ascii(text)


def comma_note(row: str) -> str:
    """To follow the rule that a row of plain numbers has broken."""
    return ", with decimal points and no commas" if "," in row else ""


def at_line(path: str | os.PathLike[str], number: int, message: str) -> str:
    return f"{os.fspath(path)}, line {number}: {message}"


def line_error(path: str | os.PathLike[str], number: int, cause: str) -> ValueError:
    return ValueError(at_line(path, number, cause))
