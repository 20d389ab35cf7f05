from svmfast._estimators._from_sklearn import KERNEL_SVMS

ESTIMATORS = KERNEL_SVMS  # OLD NAME, and so is this whole file
