"""Whole jobs: many fits of one estimator on one X, which differ in rows, columns or targets.

The way in is `_run`. It takes a `Job` and a stream of `Fit`s, has `_batches` cut them, and has
`_dispatch` deal the batches to threads or workers, as `_threads` allows. A fit is done in the first
of these ways that takes it:

1. `_together`, where decision values are enough. `_kernel_folds` and `_linear_folds` find those of
   a batch, and `_outputs` turns them into predictions or scores.
2. `_by_models`, where a kernel SVM is wanted as an estimator.
3. `_alone`, as scikit-learn's loop does it. It takes anything, and says what is right. A fit that
   fails or falls short in another way is done again here.
"""
