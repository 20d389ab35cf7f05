"""What the readers of files and of arguments share. It imports no library."""

import os

# LIBSVM keeps indices, labels and counts in a C int.
MIN_INT = -(2**31)
MAX_INT = 2**31 - 1
# A byte that is not UTF-8 is harmless in a comment, and fails as a number anywhere else.
ENCODING = "utf-8-sig"
ENCODING_ERRORS = "replace"
_EXCERPT_LENGTH = 40


def excerpt(text: str) -> str:
    """The start of a user's text, quoted and safe to print."""
    text = text.strip()
    if len(text) > _EXCERPT_LENGTH:
        text = text[:_EXCERPT_LENGTH] + "..."
    return ascii(text)


def at_line(path: str | os.PathLike[str], number: int, message: str) -> str:
    return f"{os.fspath(path)}, line {number}: {message}"


def line_error(path: str | os.PathLike[str], number: int, cause: str) -> ValueError:
    return ValueError(at_line(path, number, cause))
