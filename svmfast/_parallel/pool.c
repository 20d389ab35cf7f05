/* One pool of helper threads for the whole process.

   A loop is cut into a contiguous range for each thread. The caller takes the first range
   and offers the others to idle helpers. Each thread works through its own range, so that a loop
   that is repeated finds its data in the same core's cache, and then through what is left of the
   others. When nothing is left the caller withdraws the offers that were not taken up, and waits
   only for helpers that are at work.

   So a helper that is asleep, busy elsewhere or without a core holds nobody up, and callers can
   overlap or nest. OpenMP cannot do this: its regions end at a barrier that every thread must
   reach, which costs a time slice whenever other processes want the cores. */

#include "system.h"

#include "pool.h"

#define MAX_THREADS 256
/* Intel's prefetcher moves cache lines in pairs, and Apple's lines are this long. */
#define LINE 128
/* A thread claims this part of what is left of a range, but no less than the second part of the
   whole range. Claims are then few, and the last are short, so that the threads end together. */
#define CLAIM_PART 4
#define LEAST_PART 64
/* Seconds that a thread spins before it sleeps. A helper outlasts the serial steps between
   a solver's loops, and yields meanwhile to any thread that wants its core. A caller keeps its
   core, for about as long as it takes to sleep and be woken. The clock decides no result. */
#define HELPER_SPIN_SECONDS 4e-3
#define CALLER_SPIN_SECONDS 1e-4
/* Loads of a word between readings of the clock: about a microsecond. */
#define SPINS 32

typedef struct Loop Loop;
typedef struct Helper Helper;

typedef struct {
    _Alignas(LINE) Word next; /* the first item that nobody has claimed */
    ptrdiff_t end;
    Loop *loop;
    Helper *helper; /* who was offered this range, if anybody */
    Word done;      /* set when that helper will touch the loop no more */
} Range;

struct Loop {
    svmfast_task task;
    void *context;
    ptrdiff_t least_claim;
    int n_ranges;
    Range ranges[MAX_THREADS];
};

enum { IDLE, BUSY };

struct Helper {
    _Alignas(LINE) Word offer; /* IDLE, BUSY or the address of a range */
    Word asleep;               /* whether anybody may be waiting on the condition */
    Word last_to_wake;         /* once woken, it wakes the later helpers up to this one */
    Condition condition;       /* for the helper, and for a caller that waits for it */
};

static Helper helpers[MAX_THREADS - 1];
static Word n_helpers, n_cores;
static Word starting; /* a lock on starting helpers */

static void wake(Helper *helper) {
    if (!load(&helper->asleep)) return; /* a load is cheaper than a swap */
    if (!swap(&helper->asleep, 0)) return;
    lock(&helper->condition); /* whoever set the flag is now waiting, or has seen the change */
    unlock(&helper->condition);
    broadcast(&helper->condition);
}

/* Waking a thread takes as long as many loops do. So a caller wakes one, and that one the rest. */
static void wake_later_helpers(Helper *self) {
    Helper *last = &helpers[swap(&self->last_to_wake, 0)];
    for (Helper *helper = self + 1; helper <= last; helper++) wake(helper);
}

/* Wait until a word is not 0. Whoever sets it then calls `wake(helper)`. */
static void await(Word *word, Helper *helper, int is_caller) {
    for (;;) {
        double deadline = seconds() + (is_caller ? CALLER_SPIN_SECONDS : HELPER_SPIN_SECONDS);
        do {
            for (int i = 0; i < SPINS; i++) {
                if (load(word)) return;
                relax();
            }
            if (!is_caller) yield_core();
        } while (seconds() < deadline);
        lock(&helper->condition);
        swap(&helper->asleep, 1);
        if (!load(word)) wait_on(&helper->condition);
        unlock(&helper->condition);
        if (!is_caller) wake_later_helpers(helper);
    }
}

static void work(Loop *loop, int thread) {
    for (int i = 0; i < loop->n_ranges; i++) {
        Range *range = &loop->ranges[(thread + i) % loop->n_ranges];
        for (;;) {
            ptrdiff_t first = load(&range->next);
            if (first >= range->end) break;
            ptrdiff_t count = (range->end - first) / CLAIM_PART;
            ptrdiff_t end = first + (count > loop->least_claim ? count : loop->least_claim);
            if (end > range->end) end = range->end;
            if (compare_and_swap(&range->next, first, end))
                loop->task(loop->context, first, end, thread);
        }
    }
}

static void serve(void *argument) {
    Helper *self = argument;
    for (;;) {
        await(&self->offer, self, 0);
        intptr_t offer = load(&self->offer);
        if (offer == IDLE) continue; /* withdrawn */
        if (!compare_and_swap(&self->offer, offer, BUSY)) continue;
        Range *range = (Range *)offer;
        work(range->loop, (int)(range - range->loop->ranges));
        swap(&self->offer, IDLE); /* first, so that the caller's next loop finds it free */
        swap(&range->done, 1);
        wake(self);
    }
}

/* Whether helper `index` exists, after an attempt to start it if it is the next. */
static int ensure_helper(int index) {
    if (index < load(&n_helpers)) return 1;
    watch_forks();
    if (!compare_and_swap(&starting, 0, 1)) return 0;
    if (index == load(&n_helpers)) {
        Helper *helper = &helpers[index];
        init_word(&helper->offer, IDLE);
        init_word(&helper->asleep, 0);
        init_word(&helper->last_to_wake, 0);
        init_condition(&helper->condition);
        if (start_thread(helper)) swap(&n_helpers, index + 1);
    }
    swap(&starting, 0);
    return index < load(&n_helpers);
}

static void forget_helpers(void) {
    swap(&n_helpers, 0);
    swap(&starting, 0);
}

/* Offer the ranges after the first to idle helpers, in a fixed order. Returns the ranges in use. */
static int offer_ranges(Loop *loop) {
    int n_used = 1;
    Helper *first_asleep = NULL;
    int most = (int)load(&n_cores);
    if (most < loop->n_ranges) most = loop->n_ranges;
    for (int i = 0; i < most - 1 && n_used < loop->n_ranges; i++) {
        if (!ensure_helper(i)) break;
        Range *range = &loop->ranges[n_used];
        range->helper = &helpers[i];
        if (compare_and_swap(&helpers[i].offer, IDLE, (intptr_t)range)) {
            if (!first_asleep && load(&helpers[i].asleep)) first_asleep = &helpers[i];
            n_used++;
        }
    }
    if (first_asleep) {
        swap(&first_asleep->last_to_wake, loop->ranges[n_used - 1].helper - helpers);
        wake(first_asleep);
    }
    return n_used;
}

void svmfast_parallel_for(svmfast_task task, void *context, ptrdiff_t n_items, int n_threads) {
    if (n_threads > MAX_THREADS) n_threads = MAX_THREADS;
    if (n_threads > n_items) n_threads = (int)n_items;
    if (n_threads <= 1) {
        task(context, 0, n_items, 0);
        return;
    }
    Loop loop;
    loop.task = task;
    loop.context = context;
    loop.n_ranges = n_threads;
    loop.least_claim = 1 + n_items / n_threads / LEAST_PART;
    for (int i = 0; i < n_threads; i++) {
        Range *range = &loop.ranges[i];
        init_word(&range->next, (ptrdiff_t)((int64_t)n_items * i / n_threads));
        init_word(&range->done, 0);
        range->end = (ptrdiff_t)((int64_t)n_items * (i + 1) / n_threads);
        range->loop = &loop;
    }
    int n_used = offer_ranges(&loop);
    work(&loop, 0);
    for (Range *range = loop.ranges + 1; range < loop.ranges + n_used; range++) {
        if (load(&range->done)) continue;
        int withdrawn = compare_and_swap(&range->helper->offer, (intptr_t)range, IDLE);
        if (!withdrawn) await(&range->done, range->helper, 1);
    }
}

void svmfast_set_cores(int count, const int *cpus, int n_cpus) {
    swap(&n_cores, count < MAX_THREADS ? count : MAX_THREADS);
    watch_forks();
    while (!compare_and_swap(&starting, 0, 1)) yield_core();
    choose_cpus(cpus, n_cpus);
    swap(&starting, 0);
}

int svmfast_physical_cores(void) { return physical_cores(); }
