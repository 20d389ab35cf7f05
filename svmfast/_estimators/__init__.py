"""scikit-learn's interface: parameters, checked input, public attributes and pickles.

Each estimator's `fit` checks X (_validation), calls its family's `fit`, and sets its attributes.
All but the linear SVMs predict through the Predictor that _prediction keeps. _kernel_svm is the
base of SVC, NuSVC, SVR, NuSVR, QuantileSVR and OneClassSVM, and _linear_svm that of LinearSVC and
LinearSVR.
"""
