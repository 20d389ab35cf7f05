/* What the pool needs of the system, from Win32 or POSIX. Only pool.c includes this, first. */

#if defined(__linux__) && !defined(_GNU_SOURCE)
#define _GNU_SOURCE
#endif

#include <stdint.h>

/* Tasks keep their arrays in scratch memory, and address space may be short. */
#define STACK_BYTES (1 << 20)

static void serve(void *helper);     /* a helper's life */
static void forget_helpers(void);    /* in a forked child, which has none of them */

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <process.h>
#include <windows.h>
#endif

/* Words that threads share. Every operation is sequentially consistent. */

#include <stdatomic.h>

typedef atomic_intptr_t Word;
static intptr_t load(Word *word) { return atomic_load(word); }
static intptr_t swap(Word *word, intptr_t value) { return atomic_exchange(word, value); }
static int compare_and_swap(Word *word, intptr_t old, intptr_t value) {
    return atomic_compare_exchange_strong(word, &old, value);
}
/* For a word that no other thread can see yet. */
static void init_word(Word *word, intptr_t value) { atomic_init(word, value); }
static void relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __asm__ volatile("pause");
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* Condition variables with their locks, the clock, and threads. */

#ifdef _WIN32

typedef struct {
    SRWLOCK lock;
    CONDITION_VARIABLE variable;
} Condition;

static void init_condition(Condition *self) {
    InitializeSRWLock(&self->lock);
    InitializeConditionVariable(&self->variable);
}
static void lock(Condition *self) { AcquireSRWLockExclusive(&self->lock); }
static void unlock(Condition *self) { ReleaseSRWLockExclusive(&self->lock); }
static void wait_on(Condition *self) {
    SleepConditionVariableSRW(&self->variable, &self->lock, INFINITE, 0);
}
static void broadcast(Condition *self) { WakeAllConditionVariable(&self->variable); }
static void yield_core(void) { SwitchToThread(); }

static double seconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

static unsigned __stdcall enter(void *helper) {
    serve(helper);
    return 0;
}

static int start_thread(void *helper) {
    uintptr_t thread =
        _beginthreadex(NULL, STACK_BYTES, enter, helper, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (thread) CloseHandle((HANDLE)thread);
    return thread != 0;
}

static void watch_forks(void) { (void)forget_helpers; }

static int physical_cores(void) {
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION parts[1024]; /* cores and caches of at most 64 CPUs */
    DWORD size = sizeof parts;
    int count = 0;
    if (GetLogicalProcessorInformation(parts, &size))
        for (size_t i = 0; i < size / sizeof *parts; i++)
            if (parts[i].Relationship == RelationProcessorCore) count++;
    return count;
}

#else

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t variable;
} Condition;

static void init_condition(Condition *self) {
    *self = (Condition){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}
static void lock(Condition *self) { pthread_mutex_lock(&self->lock); }
static void unlock(Condition *self) { pthread_mutex_unlock(&self->lock); }
static void wait_on(Condition *self) { pthread_cond_wait(&self->variable, &self->lock); }
static void broadcast(Condition *self) { pthread_cond_broadcast(&self->variable); }
static void yield_core(void) { sched_yield(); }

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#ifdef __linux__

static cpu_set_t chosen_cpus;

static void choose_cpus(const int *cpus, int n_cpus) {
    CPU_ZERO(&chosen_cpus);
    for (int i = 0; i < n_cpus; i++) CPU_SET(cpus[i], &chosen_cpus);
}

/* A thread inherits the CPUs of the one that started it, which may be bound to a single core. */
static void place(pthread_t thread) {
    cpu_set_t cpus = chosen_cpus;
    if (CPU_COUNT(&cpus) || !sched_getaffinity(getpid(), sizeof cpus, &cpus))
        pthread_setaffinity_np(thread, sizeof cpus, &cpus);
    pthread_setname_np(thread, "svmfast");
}

#else
static void place(pthread_t thread) { (void)thread; }
#endif

static void *enter(void *helper) {
    serve(helper);
    return NULL;
}

static int start_thread(void *helper) {
    pthread_t thread;
    pthread_attr_t options;
    sigset_t blocked, before;
    if (pthread_attr_init(&options)) return 0;
    pthread_attr_setstacksize(&options, STACK_BYTES);
    pthread_attr_setdetachstate(&options, PTHREAD_CREATE_DETACHED);
    /* Signals from outside are for the program's own threads. */
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGILL);
    sigdelset(&blocked, SIGFPE);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int started = !pthread_create(&thread, &options, enter, helper);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&options);
    if (started) place(thread);
    return started;
}

static void add_fork_handler(void) { pthread_atfork(NULL, NULL, forget_helpers); }

static void watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_fork_handler);
}

static int physical_cores(void) {
    int count = 0;
#ifdef __APPLE__
    size_t size = sizeof count;
    sysctlbyname("hw.physicalcpu", &count, &size, NULL, 0);
#endif
    return count;
}

#endif

#ifndef __linux__
static void choose_cpus(const int *cpus, int n_cpus) {
    (void)cpus;
    (void)n_cpus;
}
#endif
