"""Checked samples, and passes over their rows.

The way in is `_check.as_samples`, the one check of X. X then travels in one of three forms:

- A `Table`: a finite C-ordered float64 array, or canonical CSR.
- With `in_place`, the user's own array of any real dtype, which is read a piece at a time.
- `_samples.Samples`: a Table's flat arrays as compiled kernels read them, dense or sparse by
  content.
"""
