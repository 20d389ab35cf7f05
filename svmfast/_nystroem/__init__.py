"""Approximate kernel SVMs: the linear problem of `_linear`, on Nystroem's features.

The way in is `_fit.fit`. It settles `_gamma`, draws `_candidates` from the rows, and chooses
`_landmarks` among them, which define the `_features`. `_stages` then runs Newton's method on ever
more rows. The features are not stored: `_kernel_passes` computes K against the landmarks again in
each pass, one of the `_row_blocks` at a time, and `_whitened` turns its sums into the features'.
Many classes are solved on `_stored_features`, as far as they fit. If few rows are support vectors,
those of a sample and of its `_violators` are enough.
"""
