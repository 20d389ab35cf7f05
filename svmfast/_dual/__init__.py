"""The kernel SVMs: SVC, NuSVC, SVR, NuSVR and OneClassSVM, through their duals.

The way in is `_fit.fit`. It poses the duals (_formulations, _problems), has `_solve.solve` deal
them out to threads, and returns a Model. Each thread's `_batch.Batch` hands them to the SMO of
svmfast/_smo.pyx, one at a time.
"""
