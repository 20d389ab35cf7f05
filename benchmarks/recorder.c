/* A stand-in for the pool's `parallel_for`, for simulation.py.

   It cuts a loop into the pieces that svmfast/_parallel/pool.c would, runs them in turn on the
   calling thread, and records their times. Then it replays them on as many cores as the loop asked
   for. The simulated clock is the thread's CPU time, with each loop's replay in place of the loop. */

#include <math.h>
#include <signal.h>
#include <stddef.h>
#include <sys/time.h>
#include <time.h>

/* As in pool.c. */
#define MAX_THREADS 256
#define CLAIM_PART 4
#define LEAST_PART 64
#define HELPER_SPIN_SECONDS 4e-3

#define MAX_PIECES (LEAST_PART + 1) /* of a range */
#define SAMPLE_MICROSECONDS 499

typedef void (*Task)(void *context, ptrdiff_t first, ptrdiff_t end, int thread);
typedef void (*ParallelFor)(Task task, void *context, ptrdiff_t n_items, int n_threads);

typedef struct {
    double seconds[MAX_PIECES];
    int n_pieces, n_claimed;
} Range;

/* Seconds: for a loop to be offered to a helper that spins and be handed back; for the caller to
   wake one that sleeps; and for that one to begin. */
struct {
    double handover, waking, awake;
} costs;
double seconds_in_loops; /* simulated */

static Range ranges[MAX_THREADS];
static double last_used[MAX_THREADS], awake_at[MAX_THREADS];
static double seconds_saved;
static volatile int in_loop;

static double read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double wall_clock(void) { return read_clock(CLOCK_MONOTONIC); }
static double cpu_clock(void) { return read_clock(CLOCK_THREAD_CPUTIME_ID); }
double simulated_clock(void) { return cpu_clock() - seconds_saved; }

static double *longest_piece(int n_ranges) {
    double *longest = ranges[0].seconds;
    for (Range *range = ranges; range < ranges + n_ranges; range++)
        for (int i = 0; i < range->n_pieces; i++)
            if (range->seconds[i] > *longest) longest = range->seconds + i;
    return longest;
}

/* The CPU clock is too slow to read for each piece. So pieces are timed by the wall clock, and any
   time that the thread spent without a core is taken off the longest, which are where it went. */
static void discount(double seconds_away, double usual, int n_ranges) {
    while (seconds_away > 0) {
        double *longest = longest_piece(n_ranges);
        double excess = *longest - usual;
        if (excess <= 0) return;
        *longest = excess > seconds_away ? *longest - seconds_away : usual;
        seconds_away -= excess;
    }
}

static void record(Task task, void *context, ptrdiff_t n_items, int n_ranges) {
    ptrdiff_t least_claim = 1 + n_items / n_ranges / LEAST_PART;
    int n_pieces = 0;
    double cpu_start = cpu_clock();
    double start = wall_clock();
    double last = start;
    for (int i = 0; i < n_ranges; i++) {
        Range *range = ranges + i;
        ptrdiff_t first = n_items * i / n_ranges;
        ptrdiff_t end = n_items * (i + 1) / n_ranges;
        range->n_claimed = 0;
        for (range->n_pieces = 0; first < end; range->n_pieces++) {
            ptrdiff_t count = (end - first) / CLAIM_PART;
            if (count < least_claim) count = least_claim;
            if (count > end - first) count = end - first;
            task(context, first, first + count, i);
            first += count;
            double now = wall_clock();
            range->seconds[range->n_pieces] = now - last;
            last = now;
        }
        n_pieces += range->n_pieces;
    }
    double cpu_seconds = cpu_clock() - cpu_start;
    discount(last - start - cpu_seconds, cpu_seconds / n_pieces, n_ranges);
}

/* The caller wakes the first helper that sleeps, and that one the rest. Returns the caller's cost. */
static double wake_sleepers(int n_threads, double now) {
    int first = 0;
    for (int i = 1; i < n_threads; i++) {
        if (now - last_used[i] <= HELPER_SPIN_SECONDS) continue;
        awake_at[i] = (first ? awake_at[first] : now) + costs.awake;
        if (first) awake_at[first] += costs.waking;
        else first = i;
    }
    return first ? costs.waking : 0;
}

/* The time of the recorded loop, if it begins `now`. The caller offers the ranges one after
   another, and at the end hears from each helper in turn. Each takes half a hand-over. */
static double replay(int n_threads, double now) {
    double clocks[MAX_THREADS] = {0};
    int n_emptied[MAX_THREADS] = {0}; /* the ranges that each thread has been through */
    int n_left = 0;
    clocks[0] = (n_threads - 1) * costs.handover / 2;
    clocks[0] += wake_sleepers(n_threads, now + clocks[0]);
    for (int i = 1; i < n_threads; i++) clocks[i] = fmax(i * costs.handover / 2, awake_at[i] - now);
    for (int i = 0; i < n_threads; i++) n_left += ranges[i].n_pieces;
    double end = clocks[0];
    while (n_left) {
        int thread = 0;
        for (int i = 1; i < n_threads; i++)
            if (clocks[i] < clocks[thread]) thread = i;
        Range *range = ranges + (thread + n_emptied[thread]) % n_threads;
        if (range->n_claimed == range->n_pieces) {
            n_emptied[thread]++;
            continue;
        }
        clocks[thread] += range->seconds[range->n_claimed];
        range->n_claimed++;
        n_left--;
        if (clocks[thread] > end) end = clocks[thread];
    }
    end += (n_threads - 1) * costs.handover / 2;
    for (int i = 1; i < n_threads; i++) last_used[i] = fmax(now + end, awake_at[i]);
    return end;
}

void recorded_for(Task task, void *context, ptrdiff_t n_items, int n_threads) {
    if (n_threads > MAX_THREADS) n_threads = MAX_THREADS;
    if (n_threads > n_items) n_threads = (int)n_items;
    if (n_threads <= 1 || in_loop) { /* a loop within a loop gets no help */
        task(context, 0, n_items, 0);
        return;
    }
    double start = simulated_clock();
    in_loop = 1;
    record(task, context, n_items, n_threads);
    double seconds = replay(n_threads, start);
    in_loop = 0;
    seconds_in_loops += seconds;
    seconds_saved = cpu_clock() - (start + seconds);
}

/* Sampling how much of the time outside loops holds the GIL. */

int PyGILState_Check(void);
volatile long n_samples, n_samples_with_gil;

static void take_sample(int signal) {
    (void)signal;
    if (in_loop) return;
    n_samples++;
    n_samples_with_gil += PyGILState_Check();
}

void sample_gil(int is_on) {
    struct sigaction action = {.sa_handler = take_sample, .sa_flags = SA_RESTART};
    struct timeval period = {0, is_on ? SAMPLE_MICROSECONDS : 0};
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL);
}

/* Measuring the costs, on the real pool. */

typedef struct {
    double length, starts[2];
} Probe;

static void spin(void *probe_, ptrdiff_t first, ptrdiff_t end, int thread) {
    Probe *probe = probe_;
    (void)end;
    (void)thread;
    probe->starts[first] = wall_clock();
    while (wall_clock() < probe->starts[first] + probe->length) continue;
}

/* Run two items of this length on two threads. Gives the delays of their starts and of the end. */
void probe_pool(ParallelFor parallel_for, double length, double delays[3]) {
    Probe probe = {length, {0, 0}};
    double start = wall_clock();
    parallel_for(spin, &probe, 2, 2);
    delays[2] = wall_clock() - start - length;
    delays[0] = probe.starts[0] - start;
    delays[1] = probe.starts[1] - start;
}
