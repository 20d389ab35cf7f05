"""scikit-learn's meta-estimators, whose *members* are fitted and predict together.

`_one_vs_rest`, `_multi_output` and `_calibrated` have the public classes. Each poses its members'
fits to `_jobs`, and predicts through a `_joint.Joint`. That sorts the members into `_groups`, each
of which takes one pass over X, and is kept while a `_snapshot` shows no change to them.
"""
