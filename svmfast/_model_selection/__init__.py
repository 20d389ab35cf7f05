"""scikit-learn's cross-validation functions as fronts on `_jobs`, and `score_subsets`.

Each turns its arguments into a stream of fits, and their results into scikit-learn's. Around an
estimator that is not ours, it calls scikit-learn's function of the same name.
"""
