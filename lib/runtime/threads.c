/* GPI-2's team of threads, with a barrier that sleeps. */
#include <GASPI_Threads.h>
#include <PGASPI.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>

#include "common/clock.h"
#include "common/common.h"
#include "common/fd.h"
#include "common/log.h"
#include "lib/state/answer.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/util/futex_event.h"
#include "lib/util/sanitizer.h"

enum {
    TEAM_MAX = 1024,
    CPU_MAX = 8192, /* the most that Linux can be built for */
};

/* About what a sleep and its wake-up cost. */
#define SPIN_TIME (10 * MICROSECOND)

static struct {
    _Atomic unsigned size; /* 0 without a team */
    _Atomic int next_id;
    _Atomic bool may_spin; /* every member can have a CPU */
    _Alignas(CACHE_LINE) _Atomic unsigned arrived;
    struct futex_event gathered; /* all but thread 0 have arrived */
    /* Never reset, as members may still be leaving a barrier when the team ends. */
    _Alignas(CACHE_LINE) _Atomic unsigned round;
    _Atomic gaspi_return_t outcome; /* of the last round */
    struct futex_event released;
} team;

static _Thread_local int own_id;

gaspi_return_t gaspi_threads_get_num_cores(int *count)
{
    NOTE_CALL();
    if (!count)
        return refuse_null("the result");
    cpu_set_t mask[CPU_MAX / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask) != 0)
        return GASPI_ERROR;
    *count = CPU_COUNT_S(sizeof mask, mask);
    return GASPI_SUCCESS;
}

gaspi_return_t gaspi_threads_init_user(unsigned count)
{
    NOTE_CALL();
    if (count == 0)
        return REFUSAL(GASPI_ERROR, "a team cannot have 0 threads");
    if (team.size != 0)
        return GASPI_ERROR;
    int cores;
    team.may_spin =
        gaspi_threads_get_num_cores(&cores) == GASPI_SUCCESS && count <= (unsigned)cores;
    team.next_id = 0;
    team.arrived = 0;
    team.size = (unsigned)smaller(count, TEAM_MAX);
    return GASPI_SUCCESS;
}

gaspi_return_t gaspi_threads_init(int *count)
{
    NOTE_CALL();
    if (!count)
        return refuse_null("the result");
    int cores;
    gaspi_return_t status = gaspi_threads_get_num_cores(&cores);
    if (status == GASPI_SUCCESS)
        status = gaspi_threads_init_user((unsigned)cores);
    return status == GASPI_SUCCESS ? gaspi_threads_get_total(count) : status;
}

gaspi_return_t gaspi_threads_term(void)
{
    team.size = 0;
    team.next_id = 0;
    return GASPI_SUCCESS;
}

gaspi_return_t gaspi_threads_run(void *(*function)(void *), void *argument)
{
    NOTE_CALL();
    if (!function)
        return refuse_null("the function");
    if (team.size == 0)
        return REFUSAL(GASPI_ERROR, "there is no team; call gaspi_threads_init first");
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, function, argument);
    if (cause) {
        log_line("cannot start a thread; %s", resource_remedy(cause));
        return GASPI_ERROR;
    }
    pthread_detach(thread);
    return GASPI_SUCCESS;
}

gaspi_return_t gaspi_threads_register(int *id)
{
    return ANSWER(id, own_id = team.next_id++);
}

gaspi_return_t gaspi_threads_get_tid(int *id)
{
    NOTE_CALL();
    if (!id)
        return refuse_null("the result");
    if (team.size == 0)
        return GASPI_ERROR;
    *id = own_id;
    return GASPI_SUCCESS;
}

gaspi_return_t gaspi_threads_get_total(int *count)
{
    NOTE_CALL();
    if (!count)
        return refuse_null("the result");
    if (team.size == 0)
        return GASPI_ERROR;
    *count = (int)team.size;
    return GASPI_SUCCESS;
}

/* False if the deadline comes first. */
static bool await(_Atomic unsigned *word, unsigned wanted, struct futex_event *wakeup,
                  uint64_t deadline)
{
    uint64_t spin_end = team.may_spin ? clock_now() + SPIN_TIME : 0;
    while (*word != wanted) {
        uint64_t now = clock_now();
        if (now >= deadline)
            return false;
        if (now < spin_end) {
            cpu_pause();
            continue;
        }
        uint32_t armed = futex_event_arm(wakeup);
        if (*word != wanted)
            futex_event_sleep(wakeup, armed, deadline - now);
    }
    return true;
}

static void release_team(gaspi_return_t outcome)
{
    team.outcome = outcome;
    team.arrived = 0;
    team.round++;
    futex_event_signal(&team.released);
}

void gaspi_threads_sync(void)
{
    unsigned size = team.size;
    if (size == 0)
        return;
    unsigned round = team.round;
    tsan_release_for(ORDER_NOTHING);
    if (++team.arrived == size)
        release_team(GASPI_SUCCESS);
    else
        await(&team.round, round + 1, &team.released, NEVER);
    tsan_acquire_for(ORDER_AFTER_THREADS);
}

/* Thread 0 does not count itself as arrived, so it can leave on a timeout and come back. */
static gaspi_return_t lead_team(unsigned others, gaspi_group_t group, gaspi_timeout_t timeout)
{
    /* Fortran's GASPI_BLOCK has only 32 bits. */
    bool is_bounded = timeout < UINT32_MAX;
    uint64_t start = clock_now();
    if (!await(&team.arrived, others, &team.gathered,
               is_bounded ? start + timeout * MILLISECOND : NEVER))
        return GASPI_TIMEOUT;
    if (is_bounded)
        timeout -= smaller(timeout, (clock_now() - start) / MILLISECOND);
    gaspi_return_t status = pgaspi_barrier(group, timeout);
    if (status != GASPI_TIMEOUT)
        release_team(status);
    return status;
}

gaspi_return_t gaspi_threads_sync_all(gaspi_group_t group, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    unsigned size = team.size;
    if (size == 0)
        return GASPI_ERROR;
    if (own_id == 0)
        return lead_team(size - 1, group, timeout);
    unsigned round = team.round;
    tsan_release_for(ORDER_ALL);
    if (++team.arrived == size - 1)
        futex_event_signal(&team.gathered);
    await(&team.round, round + 1, &team.released, NEVER);
    tsan_acquire_for(ORDER_ALL);
    return team.outcome;
}
