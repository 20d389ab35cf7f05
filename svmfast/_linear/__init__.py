"""The linear SVMs: LinearSVC and LinearSVR, and the solvers that Nystroem's models share.

The way in is `_fit.fit`. It gathers the rows (_training_set), poses the problem (_pose, _problem),
and has `_driver` decide which solves to make. Each is a call of `_solve.solve`, which runs the
methods that `_plan` chooses (_descent, _newton, _lasso) until `_certificate` accepts the result.
"""
