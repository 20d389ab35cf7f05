"""Fits and predictions that leave a Dask array on its workers.

`_arrays` checks shapes and aligns rows. A fit then reads the chunks through `_cluster.Cluster`,
whose `_passes.ClusterPasses` add up the workers' sums. `_predictions.map_rows` predicts lazily.

Dask is optional, so only a caller that holds a Dask array imports these modules.
"""
