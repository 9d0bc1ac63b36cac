#include "lib/util/thread.h"

#include <errno.h>
#include <hwloc/glibc-sched.h>
#include <stdlib.h>

#include "common/common.h"
#include "common/signals.h"
#include "common/topology.h"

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

bool thread_start(pthread_t *thread, void *(*body)(void *), void *argument)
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
