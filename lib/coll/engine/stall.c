#include "lib/coll/engine/stall.h"

#include <stdio.h>

#include "lib/check/check_report.h"
#include "lib/coll/engine/revocation.h"
#include "lib/fault/detector.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/state/runtime.h"

#define INQUIRE_AFTER (100 * MILLISECOND)
#define LONGEST_INQUIRY_PAUSE SECOND
/* After a loss, data that does not depend on the lost member has so long to arrive. */
#define GRACE (25 * MILLISECOND)
#define PATIENCE_FOR_KINDS (5 * SECOND)
#define PATIENCE_IF_BLOCKED SECOND

static struct revocation loss_of(const struct collective *collective, gaspi_rank_t rank)
{
    return (struct revocation){.serial = collective->serial, .cause = CAUSE_LOSS, .lost = rank};
}

/* For GASPI_CHECK. Calls of different kinds may be open side by side, so two members have called
 * different ones only if each waits in one that the other has not begun. Even so, another thread or
 * a timeout can still end that, and is given time. */
static void check_kinds(struct collective *collective, const struct inquiry_answer *answer,
                        uint64_t now)
{
    static const char *const calls[ENGINE_CHANNELS] = {
        [CHANNEL_TRANSFER] = "gaspix_broadcast or one of its kind",
        [CHANNEL_GENERAL] = "gaspix_collective",
        [CHANNEL_REDUCE] = "gaspi_allreduce or gaspi_allreduce_user",
        [CHANNEL_SEGMENT] = "gaspi_segment_create or gaspi_segment_use",
        [CHANNEL_BARRIER] = "gaspi_barrier"};
    struct stall *stall = &collective->stall;
    if (stall->other_serial != answer->attended_serial || !stall->other_since)
        stall->other_since = now;
    stall->other_serial = answer->attended_serial;
    uint64_t patience =
        collective->is_blocking && rcu_has_one_thread() ? PATIENCE_IF_BLOCKED : PATIENCE_FOR_KINDS;
    if (answer->has_begun || answer->attended_channel >= ENGINE_CHANNELS ||
        collective->team->unexpected->channels[answer->attended_channel].begun >=
            answer->attended_serial ||
        now - stall->other_since < patience)
        return;
    char text[200];
    (void)snprintf(text, sizeof text,
                   "waits for rank %u, which waits in %s on the same group; call the same "
                   "collectives in the same order at all members",
                   collective->obstacle.awaited, calls[answer->attended_channel]);
    check_fail_call(text);
}

static struct revocation judge_awaited(struct collective *collective, gaspi_rank_t marked,
                                       uint64_t now)
{
    struct stall *stall = &collective->stall;
    gaspi_rank_t awaited = collective->obstacle.awaited;
    bool has_loss = marked != runtime.job.rank && now - stall->member_lost_since > GRACE;
    if (awaited != stall->asked && stall->next_inquiry == NEVER)
        stall->next_inquiry = 0;
    struct inquiry_answer answer;
    if (stall->next_inquiry == NEVER && collective_find_answer(collective, &answer)) {
        struct signature own = validity_own(&collective->validity);
        if (answer.signature.kind && !signatures_match(own, answer.signature))
            return (struct revocation){.serial = collective->serial,
                                       .cause = CAUSE_DISAGREEMENT,
                                       .one = own,
                                       .other = answer.signature};
        if (runtime.is_checking && marked == runtime.job.rank && !collective->background_end)
            check_kinds(collective, &answer, now);
        if (!answer.has_begun && has_loss)
            return loss_of(collective, marked);
        /* A call with a timeout may only be trying whether a member comes. */
        if (answer.is_deleted &&
            (answer.has_begun || collective->is_blocking || collective->team->is_persistent))
            return marked != runtime.job.rank
                       ? loss_of(collective, marked)
                       : (struct revocation){.serial = collective->serial, .cause = CAUSE_GIVEN_UP};
        stall->next_inquiry =
            now + (marked != runtime.job.rank ? GRACE
                                              : smaller(now - stall->since, LONGEST_INQUIRY_PAUSE));
    }
    if (now >= stall->next_inquiry && (has_loss || now - stall->since > INQUIRE_AFTER)) {
        route_act(awaited, PEER_ACTION_WATCH);
        collective_inquire(collective, stall->asked = awaited);
        stall->next_inquiry = NEVER;
    }
    return (struct revocation){0};
}

struct revocation stall_judge(struct collective *collective)
{
    struct stall *stall = &collective->stall;
    struct obstacle *obstacle = &collective->obstacle;
    uint64_t now = clock_now();
    if (!stall->since)
        *stall = (struct stall){.since = now};
    struct revocation revocation = collective_is_revoked(collective, collective->serial)
                                       ? collective_find_revocation(collective, collective->serial)
                                       : (struct revocation){0};
    if (revocation.serial && revocation.cause != CAUSE_LOSS)
        return revocation;
    if (obstacle->awaited != runtime.job.rank && peer_is(obstacle->awaited, PEER_SILENT))
        return loss_of(collective, obstacle->awaited);

    gaspi_rank_t marked = team_find_marked(collective->team);
    if (marked != runtime.job.rank || revocation.serial) {
        obstacle->wait_flags |= WAIT_FOR_MESSAGE | WAIT_FOR_NIC | WAIT_UNSIGNALLED;
        if (!stall->member_lost_since) {
            stall->member_lost_since = now;
            stall->next_inquiry = 0;
        }
        uint64_t lasted = now - stall->member_lost_since;
        /* The program looks for the lost member in the state vector, so that must show it first. */
        if (revocation.serial && lasted > GRACE &&
            (marked != runtime.job.rank || !detector_is_probing((gaspi_rank_t)revocation.lost)))
            return revocation;
        if (obstacle->awaited == runtime.job.rank && marked != runtime.job.rank &&
            lasted > larger(obstacle->patience, GRACE))
            return loss_of(collective, marked);
    }
    return obstacle->awaited == runtime.job.rank ? (struct revocation){0}
                                                 : judge_awaited(collective, marked, now);
}
