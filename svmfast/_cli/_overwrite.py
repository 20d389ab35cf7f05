"""Which files a command may write over: never its input, and never a data set."""

import os
import re

from svmfast._cli._arguments import UsageError
from svmfast._io._output_file import check_writable, is_stream
from svmfast._io._text import STANDARD_INPUT, STANDARD_OUTPUT
from svmfast._types import FileName

# How two kinds of result open that would pass for data. Only their own kind may replace them.
RANGE_FILE = rb"(?:\xef\xbb\xbf)?[xy][ \t]*[\r\n]+[-+.\deE]+[ \t]+[-+.\deE]+[ \t]*[\r\n]"
PNG_FILE = rb"\x89PNG"

_CHUNK_BYTES = 2**14
_PREDICTION_BYTES = b"0123456789+-.e\n"
# Control characters, which UTF-16 and archives have. A short bzip2 file may have none.
_BINARY = re.compile(rb"[\x00-\x08]|\ABZh\d1AY&SY")
_NUMBER = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
# The first line that matches says what a file is. This is looser than the reader of data files,
# because a data set that the reader refuses is worth keeping too.
_TELLING_LINE = re.compile(
    rf"""^[^\w\n#.+-]*+  # blanks, a quote or a byte-order mark
    (?:
        (?P<output>  # a model, or predictions with more columns
            (?:svm_type|solver_type)[ \t] | labels(?:[ ]-?\d+)+[ ]*$ | label[ ]normal[ ]outlier$
        )
        | (?:[^\s#:]++[ \t]++)? (?:qid:\d+[ \t]+)?  # [label] index:value
          \d++[ \t]*:[ \t]* (?:{_NUMBER}|(?i:nan|[-+]?inf)) (?![^\s,;#"])
        | (?:[^\n#]*?[,;\t][ "]*+)? {_NUMBER}"?[,;\t]  # a table with a number in a column
        | [^\n#]*?[,;\t][ "]*+ {_NUMBER}"?[ ]*$
        | {_NUMBER} (?:[ ]+{_NUMBER}){{2}}  # more columns than predictions have without a header
    )""".encode(),
    re.MULTILINE | re.VERBOSE,
)


def named_after(data_path: FileName, suffix: str, option: str) -> str:
    """The default name of a result, which is in the current directory."""
    if data_path is STANDARD_INPUT:
        raise UsageError(f"give {option}, since standard input has no name to derive it from")
    return os.path.basename(data_path) + suffix


def model_target(files: list[FileName]) -> FileName:
    """The checked model_file, from the training_file and any that follows it."""
    path = files[1] if len(files) > 1 else named_after(files[0], ".model", "a model_file")
    check_target(path, files[:1])
    return path


def check_target(output: FileName, inputs: list[FileName], own_kind: bytes | None = None) -> None:
    """Raise unless `output` can be written with nothing lost but an earlier result."""
    check_writable(output)
    if output is STANDARD_OUTPUT or not os.path.isfile(output):
        return
    if any(path is not STANDARD_INPUT and os.path.samefile(output, path) for path in inputs):
        raise ValueError(f"{output}: this is an input file, and would be overwritten")
    if not is_stream(output) and (content := _data_in(output, own_kind)):
        raise ValueError(
            f"{output}: this file {content}, and would be overwritten. Name another file for the "
            "output, or delete this one first."
        )


def _data_in(path: FileName, own_kind: bytes | None) -> str | None:
    """Why the file counts as a data set, if it does. Rows of zeros are bare labels, and look like
    predictions, so the search goes on to the end."""
    with open(path, "rb") as file:
        if own_kind is not None and re.match(own_kind, file.peek()):
            return None
        while chunk := file.read(_CHUNK_BYTES) + file.readline(_CHUNK_BYTES):
            if not chunk.translate(None, _PREDICTION_BYTES):  # far quicker than the patterns
                continue
            if _BINARY.search(chunk):
                return "is compressed or binary, so it may hold data rows"
            if line := _TELLING_LINE.search(chunk.replace(b"\r", b"\n")):
                return None if line["output"] else "holds data rows"
    return None
