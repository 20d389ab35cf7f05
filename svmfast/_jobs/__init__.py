"""Whole jobs: many fits of one estimator on one X, which differ in rows, columns or targets.

The way in is `_run`: `run`, and its short forms `fit_each` and `predict_each`. They take a stream
of `Fit`s, cut it into batches, and have `_dispatch` deal those to threads or workers.

- `_alone` does a fit as scikit-learn's loop does. It takes anything, and says what is right.
- `_together` does the fits of a kernel SVM on shared samples. What it cannot do, or what fails or
  falls short there, goes to `_alone`.
"""
