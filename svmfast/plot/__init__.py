"""Pictures of a fitted model. They need matplotlib: `pip install "svmfast[plot]"`.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from svmfast.plot._boundary import boundary
from svmfast.plot._explanation import explanation
from svmfast.plot._margins import margins
from svmfast.plot._search_scores import search_scores
from svmfast.plot._tube import tube

__all__ = ["boundary", "explanation", "margins", "search_scores", "tube"]

for _name in __all__:  # pickles use this path, which stays when files move
    globals()[_name].__module__ = __name__
