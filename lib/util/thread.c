#include "lib/util/thread.h"

#include <errno.h>
#include <hwloc/glibc-sched.h>
#include <stdlib.h>

#include "common/common.h"
#include "common/signals.h"
#include "common/topology.h"
#include "lib/util/sanitizer.h"

/* The default follows `ulimit -s`, which may be too small, or too large for `ulimit -v`. */
enum { LEAST_STACK = 1 << 20, MOST_STACK = 8 << 20 };

/* A new thread has its creator's CPUs, which under OpenMP is the one where that thread computes.
 * If this fails, the thread only runs later. */
static void move_to_progress_cpus(pthread_t thread)
{
    const char *list = getenv(PROGRESS_CPUS_VARIABLE);
    hwloc_cpuset_t cpus = list && *list ? hwloc_bitmap_alloc() : NULL;
    cpu_set_t mask[8];
    if (cpus && hwloc_bitmap_list_sscanf(cpus, list) == 0 && hwloc_bitmap_weight(cpus) > 0) {
        hwloc_cpuset_to_glibc_sched_affinity(NULL, cpus, mask, sizeof mask);
        pthread_setaffinity_np(thread, sizeof mask, mask);
    }
    hwloc_bitmap_free(cpus);
}

static bool start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    pthread_t started;
    pthread_attr_t attributes;
    size_t stack = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack);
    pthread_attr_setstacksize(&attributes, smaller(larger(stack, LEAST_STACK), MOST_STACK));
    sigset_t before = signals_block();
    int cause = pthread_create(&started, &attributes, body, argument);
    if (cause == EINVAL) /* the program's thread-local data lies on that stack too */
        cause = pthread_create(&started, NULL, body, argument);
    signals_restore(&before);
    pthread_attr_destroy(&attributes);
    if (cause == 0)
        move_to_progress_cpus(started);
    if (cause == 0 && thread)
        *thread = started;
    else if (cause == 0)
        pthread_detach(started);
    errno = cause;
    return cause == 0;
}

struct thread_task {
    void *(*body)(void *);
    void *argument;
};

/* glibc points into the middle of a thread's table of thread-local blocks, which memcheck calls
 * "possibly lost" if the thread runs at exit. Returns the table's start, or else a harmless number.
 */
static uintptr_t thread_local_table(void)
{
#if defined(__x86_64__) && defined(__LP64__)
    uintptr_t table;
    __asm__("mov %%fs:8, %0" : "=r"(table));
    return table - 2 * sizeof(void *);
#else
    return 0;
#endif
}

static void *run_under_sanitizer(void *argument)
{
    static THREAD_LOCAL volatile uintptr_t table;
    table = thread_local_table();
    (void)table;
    tsan_ignore_begin();
    struct thread_task task = *(struct thread_task *)argument;
    free(argument);
    void *result = task.body(task.argument);
    tsan_ignore_end();
    return result;
}

bool thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
{
    if (!sanitizer)
        return start(thread, body, argument);
    struct thread_task *task = malloc(sizeof *task);
    if (!task)
        return false;
    *task = (struct thread_task){body, argument};
    bool is_started = start(thread, run_under_sanitizer, task);
    if (!is_started)
        free(task);
    return is_started;
}
