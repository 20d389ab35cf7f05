"""scikit-learn's meta-estimators, whose *members* are fitted and predict together.

`_one_vs_rest`, `_multi_output` and `_calibrated` have the public classes. Each poses its members'
fits to `_jobs`, and predicts through a `_joint.Joint`, whose `_groups` of members each take one
pass over X. `_joint_cache` makes it, and keeps it while a `_snapshot` shows no change to them.
"""
