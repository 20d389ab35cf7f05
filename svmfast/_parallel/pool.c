/* One pool of helper threads for the whole process.

   A loop is cut into a contiguous range for each thread, its seat. The caller takes the first seat
   and offers the others to idle helpers. Each thread works through its own range, so that a loop
   that is repeated finds its data in the same core's cache, and then through what is left of the
   others. When nothing is left the caller withdraws the offers that were not taken up, and waits
   only for helpers that are at work.

   So a helper that is asleep, busy elsewhere or without a core holds nobody up, and callers can
   overlap or nest. OpenMP cannot do this: its regions end at a barrier that every thread must reach,
   which costs a time slice whenever other processes want the cores. */

#include "system.h"

#include "pool.h"

#define MAX_THREADS 256
/* Intel's prefetcher moves cache lines in pairs, and Apple's lines are this long. */
#define LINE 128
/* A thread claims this part of what is left of a range, but no less than the second part of the
   whole range. Claims are then few, and the last are short, so that the threads end together. */
#define CLAIM_PART 4
#define LEAST_PART 64
/* Seconds that a thread watches for news before it sleeps. A helper outlasts the serial steps between
   a solver's loops, and gives way meanwhile to any thread that wants its core. A caller keeps its
   core, for about as long as it takes to sleep and be woken. The clock decides no result. */
#define HELPER_PATIENCE 1e-3
#define CALLER_PATIENCE 1e-4
/* Looks at a word between looks at the clock: about a microsecond. */
#define LOOKS 32

typedef struct Loop Loop;
typedef struct Helper Helper;

typedef struct {
    _Alignas(LINE) Word next; /* the first item that nobody has claimed */
    ptrdiff_t end;
    Loop *loop;
    Helper *helper; /* who was offered this seat, if anybody */
    Word left;      /* set when that helper will touch the loop no more */
} Seat;

struct Loop {
    svmfast_task task;
    void *context;
    ptrdiff_t least_claim;
    int n_seats;
    Seat seats[MAX_THREADS];
};

enum { IDLE, BUSY };

struct Helper {
    _Alignas(LINE) Word offer; /* IDLE, BUSY or the address of a seat */
    Word asleep;               /* whether anybody may be in the bed */
    Bed bed;                   /* for the helper, and for a caller that waits for it */
};

static Helper helpers[MAX_THREADS - 1];
static Word n_helpers, n_cores;
static Word hiring; /* a lock on starting helpers */

static void wake(Helper *helper) {
    if (load(&helper->asleep) && swap(&helper->asleep, 0)) {
        lock(&helper->bed); /* whoever set the flag is now lying down, or has seen the news */
        unlock(&helper->bed);
        ring(&helper->bed);
    }
}

/* Wait until a word is not 0. Whoever sets it then calls `wake(helper)`. */
static void await(Word *word, Helper *helper, int is_caller) {
    for (;;) {
        double bedtime = seconds() + (is_caller ? CALLER_PATIENCE : HELPER_PATIENCE);
        do {
            for (int i = 0; i < LOOKS; i++) {
                if (load(word)) return;
                relax();
            }
            if (!is_caller) give_way();
        } while (seconds() < bedtime);
        lock(&helper->bed);
        swap(&helper->asleep, 1);
        if (!load(word)) lie_in(&helper->bed);
        unlock(&helper->bed);
    }
}

static void work(Loop *loop, int thread) {
    for (int i = 0; i < loop->n_seats; i++) {
        Seat *seat = &loop->seats[(thread + i) % loop->n_seats];
        for (ptrdiff_t first; (first = load(&seat->next)) < seat->end;) {
            ptrdiff_t count = (seat->end - first) / CLAIM_PART;
            ptrdiff_t end = first + (count > loop->least_claim ? count : loop->least_claim);
            if (end > seat->end) end = seat->end;
            if (replace(&seat->next, first, end)) loop->task(loop->context, first, end, thread);
        }
    }
}

static void serve(void *argument) {
    Helper *self = argument;
    for (;;) {
        await(&self->offer, self, 0);
        intptr_t offer = load(&self->offer);
        if (offer == IDLE || !replace(&self->offer, offer, BUSY)) continue; /* withdrawn */
        Seat *seat = (Seat *)offer;
        work(seat->loop, (int)(seat - seat->loop->seats));
        swap(&self->offer, IDLE); /* first, so that the caller's next loop finds it free */
        swap(&seat->left, 1);
        wake(self);
    }
}

/* Whether helper `index` exists, after an attempt to start it if it is the next. */
static int hire(int index) {
    if (index < load(&n_helpers)) return 1;
    watch_forks();
    if (!replace(&hiring, 0, 1)) return 0;
    if (index == load(&n_helpers)) {
        Helper *helper = &helpers[index];
        prepare(&helper->offer, IDLE);
        prepare(&helper->asleep, 0);
        make_bed(&helper->bed);
        if (start_thread(helper)) swap(&n_helpers, index + 1);
    }
    swap(&hiring, 0);
    return index < load(&n_helpers);
}

static void forget_helpers(void) {
    swap(&n_helpers, 0);
    swap(&hiring, 0);
}

/* Offer the seats after the first to idle helpers, in a fixed order. Returns the seats in use. */
static int invite(Loop *loop) {
    int n_used = 1, most = (int)load(&n_cores);
    if (most < loop->n_seats) most = loop->n_seats;
    for (int i = 0; i < most - 1 && n_used < loop->n_seats && hire(i); i++) {
        Seat *seat = &loop->seats[n_used];
        seat->helper = &helpers[i];
        if (replace(&helpers[i].offer, IDLE, (intptr_t)seat)) {
            wake(&helpers[i]);
            n_used++;
        }
    }
    return n_used;
}

void svmfast_share(svmfast_task task, void *context, ptrdiff_t n_items, int n_threads) {
    if (n_threads > MAX_THREADS) n_threads = MAX_THREADS;
    if (n_threads > n_items) n_threads = (int)n_items;
    if (n_threads <= 1) {
        task(context, 0, n_items, 0);
        return;
    }
    Loop loop;
    loop.task = task, loop.context = context, loop.n_seats = n_threads;
    loop.least_claim = 1 + n_items / n_threads / LEAST_PART;
    for (int i = 0; i < n_threads; i++) {
        Seat *seat = &loop.seats[i];
        prepare(&seat->next, (ptrdiff_t)((int64_t)n_items * i / n_threads));
        prepare(&seat->left, 0);
        seat->end = (ptrdiff_t)((int64_t)n_items * (i + 1) / n_threads);
        seat->loop = &loop;
    }
    int n_used = invite(&loop);
    work(&loop, 0);
    for (Seat *seat = loop.seats + 1; seat < loop.seats + n_used; seat++)
        if (!load(&seat->left) && !replace(&seat->helper->offer, (intptr_t)seat, IDLE))
            await(&seat->left, seat->helper, 1);
}

void svmfast_set_cores(int count, const int *cpus, int n_cpus) {
    swap(&n_cores, count < MAX_THREADS ? count : MAX_THREADS);
    watch_forks();
    while (!replace(&hiring, 0, 1)) give_way();
    choose_cpus(cpus, n_cpus);
    swap(&hiring, 0);
}

int svmfast_physical_cores(void) { return physical_cores(); }
