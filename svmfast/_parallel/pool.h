/* The process's pool of helper threads. _team.pxd states what `parallel_for` promises. */

#ifndef SVMFAST_POOL_H
#define SVMFAST_POOL_H

#include <stddef.h>

typedef void (*svmfast_task)(void *context, ptrdiff_t first, ptrdiff_t end, int thread);

void svmfast_parallel_for(svmfast_task task, void *context, ptrdiff_t n_items, int n_threads);

/* Callers that overlap may together keep `n_cores` threads busy. On Linux, helpers that start from
   now on run on the `cpus`, or with none given, wherever the main thread may. */
void svmfast_set_cores(int n_cores, const int *cpus, int n_cpus);

/* The machine's cores, without hyper-threads, on Windows and macOS. Elsewhere 0. */
int svmfast_physical_cores(void);

#endif
