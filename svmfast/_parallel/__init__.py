"""Threads, and what a call may use of the machine.

A call carries a `Context`, whose threads `_threads.thread_count` has counted. There are two ways
to use them:

- Compiled loops call `_team.parallel_for`, which runs on the pool in pool.c.
- Python tasks go to `_tasks.run_team`, which starts Python threads.

`_blas` holds BLAS to one thread beside ours. `_poll` and `_pieces` let Ctrl-C end long work,
`_progress` shows it, and `_ulimit` keeps it alive under a limit on memory.

threadpoolctl, SciPy, joblib and tqdm are imported on first use, so that the commands start
quickly. The estimators load all four beforehand: an import in the middle of a fit could fail for
want of memory, or leave its lock held in a forked child.
"""
