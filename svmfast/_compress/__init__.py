"""Imitating a fitted kernel SVM with a few of its support vectors.

`_compress.py` has the public function. `_search.py` finds how many vectors it takes,
`_imitation.py` poses a least-squares problem for each output, and `_selection.py` solves one.
"""

from svmfast._compress._compress import compress

__all__ = ["compress"]
