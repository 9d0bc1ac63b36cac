#include "lib/coll/engine/engine.h"

#include "common/launch/activity.h"
#include "common/shortage.h"
#include "lib/coll/engine/flow.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/engine/revocation.h"
#include "lib/coll/engine/round.h"
#include "lib/coll/engine/stall.h"
#include "lib/coll/node/node_ring.h"
#include "lib/coll/node/node_setup.h"
#include "lib/fault/detector.h"
#include "lib/net/peer.h"
#include "lib/progress/pending.h"
#include "lib/state/runtime.h"

#define BACKGROUND_SLICE MILLISECOND

static struct channel_news *news_of(const struct collective *collective)
{
    return &collective->team->unexpected->channels[collective->channel];
}

void engine_add_preparations(struct collective *collective)
{
    const struct team *team = collective->team;
    if (team->local_count > 1 && !team->area)
        collective_add(collective, (struct coll_step){.run = node_area_set_up});
    if (routes.needs_remote_flush)
        network_add_flush(collective);
    if (collective_is_mixed(collective) && collective->serial % BARRIER_INTERVAL == 1)
        round_add_comparison(collective);
}

void engine_find_segments(struct collective *collective, size_t input_extent, size_t output_extent)
{
    const struct coll_arguments *arguments = &collective->arguments;
    if (input_extent)
        collective->input_region = region_hold_around(arguments->input, input_extent);
    if (output_extent)
        collective->output_region = region_hold_around(arguments->output, output_extent);
    collective->has_resources |= collective->input_region || collective->output_region;
}

static void release_resources(struct collective *collective)
{
    int cancel_state = cancel_disable();
    if (collective->staging)
        staging_put(collective->staging);
    if (collective->input_region)
        region_drop(collective->input_region);
    if (collective->output_region)
        region_drop(collective->output_region);
    collective->staging = NULL;
    collective->input_region = collective->output_region = NULL;
    collective->has_resources = false;
    if (!collective->team->is_persistent)
        scratch_trim(&collective->workspace);
    cancel_restore(cancel_state);
}

/* Whether a peer may still access a buffer. */
static bool is_lending(const struct collective *collective)
{
    for (unsigned i = 0; collective->staging && i < FLOWS; i++) {
        const struct flow *sent = &collective->staging->sends[i];
        const struct flow *received = &collective->staging->receives[i];
        if ((sent->step && sent->begun) || (received->step && received->begun))
            return true;
    }
    return ring_is_lending(collective);
}

/* Waits until the sender knows of the revocation, and has no write under way. */
static void recall_grants(struct collective *collective, gaspi_rank_t sender)
{
    struct waiter waiter = waiter_start(GASPI_BLOCK);
    struct inquiry_answer answer = {.is_writing = true};
    for (bool is_answered = true; !is_answered || answer.is_writing;
         is_answered = collective_find_answer(collective, &answer)) {
        if (is_answered)
            collective_inquire(collective, sender);
        if (peer_is(sender, PEER_SILENT) ||
            waiter_pause(&waiter, &runtime.wakeup, WAIT_FOR_MESSAGE) != GASPI_SUCCESS)
            return;
    }
}

/* Afterwards no peer accesses the program's buffers. */
static COLD void give_up(struct collective *collective, struct revocation revocation)
{
    int cancel_state = cancel_disable();
    if (ring_is_lending(collective))
        ring_withdraw(collective);
    if (!runtime_is_leaving())
        collective_revoke(collective, revocation);
    for (unsigned i = 0; collective->staging && i < FLOWS && !runtime_is_leaving(); i++)
        if (flow_exposes_segment(&collective->staging->receives[i]))
            recall_grants(collective, collective->staging->receives[i].step->peer);
    release_resources(collective);
    scratch_trim(&collective->copies);
    collective->state = COLLECTIVE_BROKEN;
    collective->has_lost_member = revocation.cause == CAUSE_LOSS;
    cancel_restore(cancel_state);
}

static struct revocation given_up(const struct collective *collective)
{
    return (struct revocation){.serial = collective->serial, .cause = CAUSE_GIVEN_UP};
}

static COLD void fail_by_verdict(struct collective *collective, struct revocation verdict)
{
    gaspi_rank_t lost = (gaspi_rank_t)verdict.lost;
    if (verdict.cause == CAUSE_LOSS && lost == collective->obstacle.awaited)
        detector_miss(lost);
    if (verdict.cause == CAUSE_DISAGREEMENT)
        collective_explain(collective, collective->team->size, verdict.one, verdict.other);
    else if (verdict.cause != CAUSE_SHRINK &&
             team_find_marked(collective->team) == runtime.job.rank)
        log_line(
            "a collective cannot end, as another member has given it up; see that rank's line");
    give_up(collective, verdict);
}

/* The members of a mixed channel may differ in what they do after a disagreement. */
static COLD void end_in_failure(struct collective *collective, gaspi_return_t status)
{
    const struct validity *validity = &collective->validity;
    if (!validity->other_kind && status != GASPI_SUCCESS) {
        give_up(collective, given_up(collective));
    } else if (validity->other_kind && (status || collective_is_mixed(collective))) {
        fail_by_verdict(collective, (struct revocation){.serial = collective->serial,
                                                        .cause = CAUSE_DISAGREEMENT,
                                                        .one = validity_own(validity),
                                                        .other = validity_other(validity)});
    } else if (validity->other_kind) {
        signatures_explain(validity_own(validity), validity_other(validity));
    }
}

/* SUCCESS once it has stopped running, in whatever state. */
static ALWAYS_INLINE gaspi_return_t advance(struct collective *collective)
{
    gaspi_return_t status = collective_advance(collective);
    if (status != GASPI_SUCCESS && status != GASPI_ERROR)
        return status;
    collective->state = COLLECTIVE_OVER;
    if (UNLIKELY(status != GASPI_SUCCESS || collective->validity.has_failed))
        end_in_failure(collective, status);
    if (UNLIKELY(collective->has_resources))
        release_resources(collective);
    if (collective->state == COLLECTIVE_OVER)
        engine_note_end(collective);
    return GASPI_SUCCESS;
}

/* As `advance`, and gives up a wait that is hopeless. The verdict counts only if a later look finds
 * nothing new, since a member falls silent or answers only after it has sent all else. */
static NOINLINE gaspi_return_t advance_and_check(struct collective *collective)
{
    int cancel_state = cancel_disable();
    collective->is_checking = true;
    gaspi_return_t status = advance(collective);
    if (status == COLL_AGAIN && !collective->has_progressed) {
        gaspi_rank_t awaited = collective->obstacle.awaited;
        struct revocation verdict = stall_judge(collective);
        if (verdict.serial && (status = advance(collective)) == COLL_AGAIN &&
            !collective->has_progressed && collective->obstacle.awaited == awaited) {
            fail_by_verdict(collective, verdict);
            status = GASPI_SUCCESS;
        }
    }
    collective->is_checking = false;
    cancel_restore(cancel_state);
    return status;
}

struct background {
    struct pending_op op;
    struct collective *collective;
};

/* A lack of memory, like the program's operator, is left to the next step or the next call. */
static bool step_in_background(struct pending_op *op)
{
    struct collective *collective = CONTAINER_OF(op, struct background, op)->collective;
    if (!spinlock_try(&collective->stepping))
        return false;
    bool goes_on = collective->state == COLLECTIVE_RUNNING && news_of(collective)->is_unattended &&
                   !runtime_is_leaving();
    if (goes_on) {
        collective->background_end = clock_now() + BACKGROUND_SLICE;
        collective->is_blocking = false;
        collective->has_progressed = false;
        goes_on = advance_and_check(collective) == COLL_AGAIN;
        if (goes_on && clock_now() >= collective->background_end)
            pending_hurry();
        collective->background_end = 0;
        if (collective->has_progressed) {
            collective->stall.since = 0;
            pending_note_progress();
        }
        news_of(collective)->is_unattended = goes_on;
    }
    collective->has_background = goes_on;
    spinlock_unlock(&collective->stepping);
    return !goes_on;
}

static void end_background(struct completion *completion)
{
    struct background *background = CONTAINER_OF(completion, struct background, op.completion);
    team_drop(background->collective->team);
    free(background);
}

/* Without memory for that, the collective waits for the next call. */
static void leave_to_background(struct collective *collective)
{
    struct background *background = collective->has_background ? NULL : malloc(sizeof *background);
    if (!background)
        return;
    *background = (struct background){
        .op = {.step = step_in_background, .completion.done = end_background}, collective};
    collective->team->holders++;
    if (!collective->holds_stepping)
        spinlock_lock(&collective->stepping, SIZE_MAX);
    collective->has_background = collective->holds_stepping = true;
    pending_start(&background->op);
}

_Atomic uint64_t engine_left_open;

void engine_attend(struct collective *collective)
{
    int cancel_state = cancel_disable();
    spinlock_lock(&collective->stepping, SIZE_MAX);
    cancel_restore(cancel_state);
    collective->holds_stepping = true;
    collective->is_left_open = atomic_exchange(&news_of(collective)->is_unattended, false);
}

void engine_leave(struct collective *collective)
{
    news_of(collective)->is_unattended = collective->is_left_open;
    collective->holds_stepping = false;
    spinlock_unlock(&collective->stepping);
}

static gaspi_return_t wait_for_end(struct collective *collective, struct waiter *waiter)
{
    gaspi_return_t status = COLL_AGAIN;
    while (status == COLL_AGAIN) {
        if (collective->has_progressed) {
            collective->has_progressed = false;
            collective->stall.since = 0;
            waiter_refresh(waiter);
        }
        gaspi_return_t paused =
            waiter_pause(waiter, collective->obstacle.wakeup, collective->obstacle.wait_flags);
        if (LIKELY(paused == GASPI_SUCCESS && !waiter_should_check(waiter))) {
            status = advance(collective);
        } else if (paused == GASPI_ERR_NOINIT || collective->team->is_retired) {
            return paused == GASPI_ERR_NOINIT ? paused : GASPI_ERR_INV_GROUP;
        } else if ((status = advance_and_check(collective)) == COLL_AGAIN && paused) {
            if (collective->has_progressed)
                collective->stall.since = 0;
            return paused;
        }
    }
    return status;
}

/* Others are told only if they may need what is taken back. Else they may well get all they need.
 */
static void abandon(struct collective *collective)
{
    give_up(collective, is_lending(collective) ? given_up(collective) : (struct revocation){0});
    collective->has_lost_member = false;
}

/* A call that fails must leave the buffers to the program, so while it lends them it waits for
 * memory. */
static COLD gaspi_return_t handle_interruption(struct collective *collective, struct waiter *waiter,
                                               gaspi_return_t status)
{
    for (unsigned pauses = 1; status == GASPI_ERR_MEMALLOC && is_lending(collective);) {
        /* Each attempt has its line, so the pauses double. */
        for (unsigned end = 2 * pauses; pauses < end;) {
            if (!await_memory(&pauses, "a collective")) {
                abandon(collective);
                return GASPI_SUCCESS;
            }
        }
        if ((status = advance(collective)) == COLL_AGAIN)
            status = wait_for_end(collective, waiter);
    }
    if (status == GASPI_TIMEOUT && !(engine_left_open & activity_bit_of(collective->global_id)))
        engine_left_open |= activity_bit_of(collective->global_id);
    if ((collective->is_left_open = status == GASPI_TIMEOUT))
        leave_to_background(collective);
    else if (status == GASPI_ERR_NOINIT || status == GASPI_ERR_INV_GROUP ||
             (status != GASPI_SUCCESS && is_lending(collective)))
        abandon(collective);
    return status;
}

/* A program that repeats a standard call after each timeout looks at the state vector. So without a
 * marked member it gets an error, or it would loop for good. */
static COLD gaspi_return_t status_of_broken(const struct collective *collective,
                                            const struct waiter *waiter)
{
    bool is_shrunk = collective_find_revocation(collective, NO_SERIAL).cause == CAUSE_SHRINK;
    return collective->has_lost_member && !is_blocking(waiter->timeout) && !is_shrunk &&
                   collective->channel != CHANNEL_GENERAL &&
                   team_find_marked(collective->team) != runtime.job.rank
               ? GASPI_TIMEOUT
               : GASPI_ERROR;
}

/* Some collectives fail even if they would not have to wait. */
static COLD void check_at_entry(struct collective *collective)
{
    struct revocation revocation = collective_find_revocation(collective, collective->serial);
    gaspi_rank_t marked = team_find_marked(collective->team);
    if (revocation.cause == CAUSE_SHRINK)
        give_up(collective, revocation);
    else if (collective->channel == CHANNEL_GENERAL && marked != runtime.job.rank &&
             !collective->is_left_open)
        give_up(collective, (struct revocation){collective->serial, CAUSE_LOSS, .lost = marked});
}

gaspi_return_t engine_finish(struct collective *collective, struct waiter *waiter)
{
    /* Relaxed: team_find_marked reads the count again. */
    if (collective->state == COLLECTIVE_RUNNING &&
        UNLIKELY(collective_is_revoked(collective, collective->serial) ||
                 atomic_load_explicit(&peers.corrupt_count, memory_order_relaxed)))
        check_at_entry(collective);
    collective->is_left_open = false;
    if (LIKELY(collective->state == COLLECTIVE_RUNNING)) {
        /* Steps on one host are too quick to pay for this, and see to it themselves. */
        bool may_make_system_calls = collective->team->host_count > 1 || !collective->team->area;
        int cancel_state = may_make_system_calls ? cancel_disable() : 0;
        collective->is_blocking = is_blocking(waiter->timeout);
        gaspi_return_t status = advance(collective);
        if (status == COLL_AGAIN)
            status = wait_for_end(collective, waiter);
        if (UNLIKELY(status != GASPI_SUCCESS))
            status = handle_interruption(collective, waiter, status);
        if (may_make_system_calls)
            cancel_restore(cancel_state);
        if (status != GASPI_SUCCESS)
            return status;
    }
    if (UNLIKELY(collective->state == COLLECTIVE_BROKEN))
        return status_of_broken(collective, waiter);
    collective->state = COLLECTIVE_CLOSED;
    return collective->validity.has_failed ? GASPI_ERROR : GASPI_SUCCESS;
}

gaspi_return_t engine_poll(struct collective *collective, bool checks, uint64_t slice_end)
{
    /* Relaxed: team_find_marked reads the count again. */
    if (!collective->is_left_open &&
        UNLIKELY(collective_is_revoked(collective, collective->serial) ||
                 atomic_load_explicit(&peers.corrupt_count, memory_order_relaxed)))
        check_at_entry(collective);
    if (UNLIKELY(collective->state == COLLECTIVE_BROKEN))
        return GASPI_ERROR;
    bool may_make_system_calls = collective->team->host_count > 1 || !collective->team->area;
    int cancel_state = may_make_system_calls ? cancel_disable() : 0;
    collective->background_end = slice_end;
    collective->has_progressed = false;
    gaspi_return_t status = checks ? advance_and_check(collective) : advance(collective);
    if (may_make_system_calls)
        cancel_restore(cancel_state);
    if (collective->has_progressed)
        collective->stall.since = 0;
    if ((collective->is_left_open = status != GASPI_SUCCESS))
        return status;
    if (UNLIKELY(collective->state == COLLECTIVE_BROKEN))
        return GASPI_ERROR;
    collective->state = COLLECTIVE_CLOSED;
    return collective->validity.has_failed ? GASPI_ERROR : GASPI_SUCCESS;
}

void engine_break(struct collective *collective)
{
    struct revocation revocation = given_up(collective);
    revocation.serial += collective->state == COLLECTIVE_CLOSED;
    gaspi_rank_t marked = team_find_marked(collective->team);
    if (marked != runtime.job.rank)
        revocation = (struct revocation){revocation.serial, CAUSE_LOSS, .lost = marked};
    if (collective->state != COLLECTIVE_BROKEN)
        give_up(collective, revocation);
}

gaspi_return_t engine_take_over(struct collective *collective, struct waiter *waiter,
                                gaspi_return_t status, const void *value, void *result, size_t size)
{
    struct validity validity = collective->validity;
    collective_reset(collective, validity_own(&validity), no_phases);
    collective->validity = validity;
    collective->state = COLLECTIVE_RUNNING;
    if (status != GASPI_SUCCESS)
        round_add(collective, value, result, size);
    return status == GASPI_TIMEOUT /* of the program's operator */
               ? handle_interruption(collective, waiter, status)
               : engine_finish(collective, waiter);
}

void engine_close(struct collective *collective)
{
    spinlock_lock(&collective->stepping, SIZE_MAX);
    if (collective->state == COLLECTIVE_RUNNING)
        abandon(collective);
    collective->state = COLLECTIVE_CLOSED;
    spinlock_unlock(&collective->stepping);
    scratch_trim(&collective->workspace);
    scratch_trim(&collective->copies);
    free(collective->workspace.bytes);
    free(collective->copies.bytes);
    free(collective->arrays.bytes);
    free(collective->mirrors.bytes);
    free(collective->ring);
    free(collective->steps);
}
