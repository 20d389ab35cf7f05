/* Shares loops from several threads at once, some of them nested, and checks what `share` promises.
   The counts are plain memory, so a thread sanitizer also checks the order of the pool's steps.
   Prints the items that helpers did. */

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "pool.h"

enum { CALLERS = 3, MOST_ITEMS = 300, MOST_THREADS = 6 };

typedef struct {
    int n_items, n_threads, depth, dawdles;
    int done[MOST_ITEMS], occupied[MOST_THREADS];
} Job;

static atomic_long by_helpers;
static int n_loops;

static void require(int condition, const char *promise) {
    if (condition) return;
    fprintf(stderr, "not so: %s\n", promise);
    exit(1);
}

static void nap(long microseconds) { nanosleep(&(struct timespec){0, 1000 * microseconds}, NULL); }

static void run(unsigned seed, int depth);

static void task(void *context, ptrdiff_t first, ptrdiff_t end, int thread) {
    Job *job = context;
    require(0 <= thread && thread < job->n_threads, "a thread's number is below n_threads");
    require(0 <= first && first <= end && end <= job->n_items, "items are in range");
    require(job->occupied[thread]++ == 0, "scratch memory has one user");
    if (job->dawdles && first % 16 == 0) nap(300); /* long enough for a caller to fall asleep */
    for (ptrdiff_t i = first; i < end; i++) {
        job->done[i]++;
        if (job->depth < 2 && i % 128 == 5) run((unsigned)(i + job->n_items), job->depth + 1);
    }
    if (thread) by_helpers += end - first;
    job->occupied[thread]--;
}

static void run(unsigned seed, int depth) {
    seed = seed * 2654435761u >> 7;
    Job job = {seed % (seed % 3 ? MOST_ITEMS : 8), 1 + seed / 512 % MOST_THREADS, depth,
               !depth && seed % 31 == 0, {0}, {0}};
    svmfast_share(task, &job, job.n_items, job.n_threads);
    for (int i = 0; i < job.n_items; i++) require(job.done[i] == 1, "each item is done once");
}

static void *call(void *first_seed) {
    for (int i = 0; i < n_loops; i++) {
        run(*(unsigned *)first_seed + i, 0);
        if (i % 200 == 199) nap(3000); /* long enough for helpers to fall asleep */
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t callers[CALLERS];
    unsigned seeds[CALLERS];
    require(argc == 2, "the argument is the number of loops");
    n_loops = atoi(argv[1]);
    svmfast_set_cores(8, NULL, 0);
    for (int i = 0; i < CALLERS; i++) {
        seeds[i] = (unsigned)(i * n_loops);
        require(!pthread_create(&callers[i], NULL, call, &seeds[i]), "a caller starts");
    }
    for (int i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
    call(&seeds[0]);
    printf("%ld\n", (long)by_helpers);
    return 0;
}
