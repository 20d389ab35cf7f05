"""Cross-validated grid searches. The entry point is `_tuning`, which has SVCCV and SVRCV.

`_search.BaseSearch.fit` takes these steps:

1. `_routing` deals out the metadata, and `_scoring` makes the scorers.
2. `_data` checks the samples, `_grid` lists the candidates, and `_splits` makes the folds.
3. `_cross_validate` has `_jobs/_dispatch` run the `_tasks`, each of which is one path of C on one
   fold. `_wide_data` lets them share dot products.
4. `_results` makes `cv_results_`, from which the search chooses and refits.
5. `_warnings` says whether the best model is of any use, and whether the grid was wide enough.
"""
