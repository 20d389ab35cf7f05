"""Imitating a fitted kernel SVM with a few of its support vectors.

The way in is `_compress.compress`. `_search.py` finds how many vectors it takes, `_imitation.py`
poses a least-squares problem for each output, and `_selection.py` solves one.
"""
