/* Runs loops from several threads at once, some nested, and checks what `parallel_for` promises.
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
    int n_items, n_threads, depth, is_slow;
    int done[MOST_ITEMS], occupied[MOST_THREADS];
} TestLoop;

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
    TestLoop *loop = context;
    require(0 <= thread && thread < loop->n_threads, "a thread's number is below n_threads");
    require(0 <= first && first <= end && end <= loop->n_items, "items are in range");
    require(loop->occupied[thread]++ == 0, "scratch memory has one user");
    if (loop->is_slow && first % 16 == 0) nap(300); /* long enough for a caller to fall asleep */
    for (ptrdiff_t i = first; i < end; i++) {
        loop->done[i]++;
        if (loop->depth < 2 && i % 128 == 5) run((unsigned)(i + loop->n_items), loop->depth + 1);
    }
    if (thread) by_helpers += end - first;
    loop->occupied[thread]--;
}

static void run(unsigned seed, int depth) {
    seed = seed * 2654435761u >> 7;
    TestLoop loop = {seed % (seed % 3 ? MOST_ITEMS : 8), 1 + seed / 512 % MOST_THREADS, depth,
               !depth && seed % 31 == 0, {0}, {0}};
    svmfast_parallel_for(task, &loop, loop.n_items, loop.n_threads);
    for (int i = 0; i < loop.n_items; i++) require(loop.done[i] == 1, "each item is done once");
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
