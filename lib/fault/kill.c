/* The caller may be a signal handler, so it only sets a flag; the progress thread sends the order.
 */
#include "lib/fault/kill.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "lib/bootstrap/bootstrap.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/progress/progress_thread.h"
#include "lib/progress/waiter.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

#define RESUME_DELAY (200 * MILLISECOND)
/* The interrupted call may hold a lock that the progress thread needs. */
#define HANDLER_TIMEOUT SECOND

enum { KILLED_STATUS = 255, HAS_ENDED = PEER_SILENT | PEER_DEAD };

void kill_obey(void)
{
    bootstrap_announce_kill();
    if (sanitizer == SANITIZER_THREAD) /* whose _exit fails where accesses are ignored */
        syscall(SYS_exit_group, KILLED_STATUS);
    _exit(KILLED_STATUS);
}

static void kill_on_order(const struct message *message)
{
    (void)message;
    kill_obey();
}

static bool send_order(gaspi_rank_t rank)
{
    if (route_to(rank)->capabilities & CAN_KILL)
        return route_act(rank, PEER_ACTION_KILL);
    return message_send(rank, (struct message_head){.type = MESSAGE_KILL}, NULL, 0) ==
           GASPI_SUCCESS;
}

static void resume_stopped_peers(struct progress_task *task)
{
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++) {
        if (peer_is(rank, PEER_KILL_SENT) && !peer_is(rank, HAS_ENDED)) {
            if (!route_act(rank, PEER_ACTION_RESUME))
                bootstrap_resume(rank);
            progress_schedule(task, RESUME_DELAY); /* it may stop again */
        }
    }
}

static void send_orders(struct progress_task *task)
{
    static struct progress_task resuming = {.run = resume_stopped_peers};
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++) {
        if (!peer_is(rank, PEER_KILL_REQUESTED) || peer_is(rank, PEER_KILL_SENT))
            continue;
        if (send_order(rank))
            peer_add_state(rank, PEER_KILL_SENT);
        else
            progress_schedule(task, RESUME_DELAY);
    }
    progress_schedule(&resuming, RESUME_DELAY);
}

static gaspi_return_t await_end(gaspi_rank_t rank, uint64_t deadline)
{
    while (runtime_is_up()) {
        uint32_t armed = futex_event_arm(&runtime.wakeup);
        if (peer_is(rank, HAS_ENDED))
            return GASPI_SUCCESS;
        uint64_t now = clock_now();
        if (now >= deadline)
            return GASPI_TIMEOUT;
        futex_event_sleep(&runtime.wakeup, armed, smaller(LONGEST_SLEEP, deadline - now));
    }
    return GASPI_ERR_NOINIT;
}

static bool kill_through_launcher(gaspi_rank_t rank)
{
    int cancel_state = cancel_disable();
    bool is_ordered = bootstrap_kill(rank);
    cancel_restore(cancel_state);
    return is_ordered;
}

#pragma weak gaspi_proc_kill = pgaspi_proc_kill
gaspi_return_t pgaspi_proc_kill(gaspi_rank_t rank, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    static struct progress_task ordering = {.run = send_orders};
    if (!runtime_is_up())
        return GASPI_ERR_NOINIT;
    NOTE_CALL();
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    if (rank == runtime.job.rank)
        return REFUSAL(GASPI_ERR_INV_RANK, "rank %u cannot kill itself", rank);
    if (peer_add_state(rank, PEER_KILL_REQUESTED)) {
        int cancel_state = cancel_disable();
        bootstrap_excuse(rank);
        cancel_restore(cancel_state);
        progress_request(&ordering);
    }

    /* A severed peer may be alive, and out of reach of the kill message. */
    if (peer_is(rank, PEER_SEVERED) && !peer_is(rank, PEER_DEAD | PEER_EXITED))
        kill_through_launcher(rank);

    uint64_t deadline = deadline_of(timeout);
    uint64_t handler_deadline = thread_is_in_library() ? clock_now() + HANDLER_TIMEOUT : NEVER;
    gaspi_return_t status = await_end(rank, smaller(deadline, handler_deadline));
    if (status != GASPI_TIMEOUT || deadline <= handler_deadline)
        return status;
    /* The launcher is the last resort, since the target then ends by SIGKILL, not with its
     * status. */
    bool is_ordered = kill_through_launcher(rank) || peer_is(rank, PEER_KILL_SENT);
    status = await_end(rank, smaller(deadline, handler_deadline + HANDLER_TIMEOUT));
    if (status != GASPI_TIMEOUT || !is_blocking(timeout))
        return status;
    return is_ordered ? GASPI_SUCCESS : GASPI_ERROR;
}

void kill_open(void)
{
    message_register(MESSAGE_KILL, kill_on_order);
}
