"""The outputs of folds that test each row once, as `cross_val_predict` gives them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from svmfast._jobs._job import Result
from svmfast._jobs._sklearn_private import in_order_of_classes
from svmfast._types import Indices


def held_out_outputs(results: Sequence[Result], tested: Indices, method: str, classes: Any) -> Any:
    """`tested` has each fold's test rows in turn. `classes` are those of all rows, or None if the
    outputs have no column for each class."""
    outputs = []
    for result in results:
        output = result.output
        if classes is not None and len(result.classes) < len(classes):
            seen = np.searchsorted(classes, result.classes)
            output = in_order_of_classes(seen, output, len(classes), method)
        outputs.append(output)
    stacked = np.concatenate(outputs)
    by_row = np.empty_like(stacked)
    by_row[tested] = stacked
    return by_row
