/* Each rank publishes its offload mode. If that of a group's first leader is OFFLOAD_NEVER, no
 * message is spent on the matter. Otherwise the leaders run an agreement in a channel's first
 * collective, and again before each step of building a UCC team, so that all fall back to software
 * together wherever one of them fails. */
#include "lib/coll/ucc/offload.h"

#include <fenv.h>
#include <stdlib.h>

#include "common/settings.h"
#include "common/shortage.h"
#include "lib/coll/engine/advance.h"
#include "lib/coll/engine/network.h"
#include "lib/fault/detector.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/state/runtime.h"

/* A builder may be waiting inside UCC for one that has failed, so after this time its leader enters
 * the agreement without it. */
#define BUILDER_TIMEOUT (100 * MILLISECOND)
#define WATCH_AFTER (100 * MILLISECOND)
#define SUSPICION_TIME (2 * SECOND)

enum { BUSY_ROUNDS_MAX = 600 }; /* so a builder that hangs is given up after a minute */
enum { SHARP_HOSTS = 4 };       /* SHARP takes no smaller team by default */
enum { CHOICE_AUTO, CHOICE_ON, CHOICE_OFF }; /* of GASPI_OFFLOAD */

enum stage {
    STAGE_FIRST_AGREEMENT,
    STAGE_AWAIT_BUILDER,
    STAGE_NEXT_AGREEMENT,
    STAGE_GATHER,
    STAGE_READY,
    STAGE_DECLINED,
};

/* An agreement finds the minimum of each field. That of `complement` shows whether all leaders have
 * the same `subject`. */
struct offload_agreement {
    unsigned long mode, may_build, name;
    unsigned long subject, complement; /* a spare's mark, or what the builder asks for */
    unsigned long state;
};

struct offload {
    enum stage stage;
    struct collective negotiation; /* runs the agreements and UCC's allgathers */
    struct offload_agreement agreement;
    struct offload_team_gather gather;
    struct offload_team_plan plan;
    struct offload_team *ucc_team;
    enum offload_mode spare_mode;
    uint64_t since; /* of waiting for the builder, or of suspecting a failure */
    unsigned busy_rounds;
    size_t finished; /* elements */
    bool is_posted;
};

static bool is_forced(void)
{
    return setting_number(SETTING_OFFLOAD) == CHOICE_ON;
}

enum offload_mode offload_mode(void)
{
    if (runtime.is_checking) /* the checker must see every message */
        return OFFLOAD_NEVER;
    if (is_forced())
        return OFFLOAD_ALWAYS;
    /* UCX may abort the survivors when it reaches for a dead peer. */
    bool is_promising = setting_number(SETTING_OFFLOAD) == CHOICE_AUTO &&
                        !runtime.job.outlives_ranks && routes.shares_memory &&
                        runtime.job.host_count >= SHARP_HOSTS && offload_may_reach_hardware();
    return is_promising ? OFFLOAD_TO_HARDWARE : OFFLOAD_NEVER;
}

static enum offload_mode mode_for(const struct team *team, enum offload_mode mode)
{
    return mode == OFFLOAD_TO_HARDWARE && team->host_count < SHARP_HOSTS ? OFFLOAD_NEVER : mode;
}

static void release_ucc_team(struct offload *offload)
{
    if (offload->ucc_team)
        offload_team_release(offload->ucc_team);
    offload->ucc_team = NULL;
}

void offload_close(struct collective *collective)
{
    if (collective->offload) {
        release_ucc_team(collective->offload);
        free(collective->offload->negotiation.steps);
    }
    free(collective->offload);
    collective->offload = NULL;
}

static void decline(struct collective *collective)
{
    static atomic_flag has_told = ATOMIC_FLAG_INIT;
    offload_close(collective);
    collective->skips_offload = true;
    if (!is_forced() || collective->team->host_count == 1 || atomic_flag_test_and_set(&has_told))
        return;
    const char *obstacle = offload_obstacle();
    log_line("GASPI_OFFLOAD is on, but a group's collectives run in software, as %s",
             obstacle ? obstacle
                      : "another rank does not offload; give all the same setting, and UCC");
}

/* UCC signals no futex event, and does not say whom it waits for. */
static gaspi_return_t nap(struct collective *collective)
{
    collective->obstacle =
        (struct obstacle){&runtime.wakeup, WAIT_FOR_MESSAGE | WAIT_FOR_NIC | WAIT_UNSIGNALLED,
                          runtime.job.rank, SUSPICION_TIME};
    return COLL_AGAIN;
}

/* The negotiation has its steps already, so resetting it cannot fail. */
static void begin_exchange(struct collective *negotiation, const struct schedule *schedule,
                           void *vector, size_t element_size)
{
    collective_reset(negotiation, (struct signature){.kind = GASPIX_COLL_ALLREDUCE}, no_phases);
    negotiation->serial++;
    network_add_schedule(negotiation, schedule,
                         &(struct lane_vector){vector, vector, .element_size = element_size});
}

static void begin_agreement(struct offload *offload, enum stage stage,
                            struct offload_agreement agreement)
{
    struct collective *negotiation = &offload->negotiation;
    const struct team *team = negotiation->team;
    offload->agreement = agreement;
    offload->agreement.complement = ~agreement.subject;
    struct schedule schedule;
    schedule_allreduce_whole(&schedule, team->host, team->host_count,
                             sizeof agreement / sizeof agreement.mode);
    begin_exchange(negotiation, &schedule, &offload->agreement, sizeof agreement.mode);
    offload->stage = stage;
}

static bool is_unanimous(const struct offload_agreement *agreement)
{
    return agreement->subject == ~agreement->complement;
}

static bool open_negotiation(struct collective *collective)
{
    struct offload *offload = collective->offload = calloc(1, sizeof *offload);
    if (!offload)
        return false;
    struct team *team = offload->negotiation.team = collective->team;
    offload->negotiation.channel = CHANNEL_OF_SETUP;
    if (collective_make_steps(&offload->negotiation) != GASPI_SUCCESS) {
        offload_close(collective);
        return false;
    }
    offload->negotiation.tag = FIRST_OFFLOAD_TAG + collective->channel;
    offload->negotiation.reducer.kernel = kernel_find(GASPI_OP_MIN, GASPI_TYPE_ULONG);
    offload->negotiation.reducer.element_size = sizeof(unsigned long);
    offload->plan = (struct offload_team_plan){
        .key = secret_sign(&(struct secret){{collective->channel}}, team->leaders,
                           team->host_count * sizeof *team->leaders),
        .self = team->host,
        .count = team->host_count,
        .is_for_barriers = collective->channel == CHANNEL_BARRIER};
    uint64_t mark = 0;
    offload->ucc_team = offload_team_take_spare(offload->plan.key, &mark, &offload->spare_mode);
    begin_agreement(offload, STAGE_FIRST_AGREEMENT,
                    (struct offload_agreement){.mode = mode_for(team, offload_mode()),
                                               .may_build = !offload_obstacle(),
                                               .name = clock_now(),
                                               .subject = mark});
    return true;
}

static void await_builder(struct offload *offload)
{
    offload->stage = STAGE_AWAIT_BUILDER;
    offload->since = clock_now();
}

static void accept_ucc_team(struct offload *offload)
{
    offload_team_accept(offload->ucc_team);
    offload->stage = STAGE_READY;
}

static void end_first_agreement(struct offload *offload)
{
    const struct offload_agreement *agreement = &offload->agreement;
    offload->plan.mode = (enum offload_mode)agreement->mode;
    offload->plan.name = agreement->name;
    if (offload->ucc_team && is_unanimous(agreement) && offload->spare_mode == offload->plan.mode) {
        accept_ucc_team(offload);
        return;
    }
    release_ucc_team(offload);
    offload->stage = STAGE_DECLINED;
    if (offload->plan.mode != OFFLOAD_NEVER && agreement->may_build) {
        offload->ucc_team = offload_team_build(&offload->plan);
        await_builder(offload);
    }
}

static gaspi_return_t poll_builder(struct collective *collective)
{
    struct offload *offload = collective->offload;
    struct offload_team_gather gather = {0};
    enum offload_team_state state =
        offload->ucc_team ? offload_team_state(offload->ucc_team, &gather) : BUILD_FAILED;
    if (state == BUILD_BUSY && clock_now() < offload->since + BUILDER_TIMEOUT)
        return nap(collective);
    begin_agreement(
        offload, STAGE_NEXT_AGREEMENT,
        (struct offload_agreement){.state = state, .subject = gather.size << 2 | state});
    return GASPI_SUCCESS;
}

/* A turn moves a message's worth of a round's ranges, since only channels have larger transfers. */
static gaspi_return_t gather_in_messages(struct collective *negotiation)
{
    const struct team *team = negotiation->team;
    const struct offload_team_gather *gather =
        &CONTAINER_OF(negotiation, struct offload, negotiation)->gather;
    size_t parts = count_parts(team->host_count * gather->size, COLL_MESSAGE_MAX);
    size_t start = negotiation->turn % parts * COLL_MESSAGE_MAX;
    struct schedule schedule;
    schedule_allgather(&schedule, team->host, team->host_count);
    unsigned first = 0;
    for (size_t round = 0; round < negotiation->turn / parts; round++)
        first = schedule_end_of_round(&schedule, first);
    for (unsigned i = first; i < schedule_end_of_round(&schedule, first); i++) {
        const struct step *step = &schedule.steps[i];
        size_t size = part_size(step->count * gather->size, start, COLL_MESSAGE_MAX);
        char *bytes = size ? gather->all + step->first * gather->size + start : NULL;
        if (size || !start)
            network_add(negotiation, step->action, team->leaders[step->peer], bytes, bytes, size);
    }
    return first < schedule.length ? COLL_AGAIN : GASPI_SUCCESS;
}

static void begin_gather(struct offload *offload)
{
    static coll_phase *const gathering[] = {gather_in_messages, NULL};
    struct collective *negotiation = &offload->negotiation;
    const struct team *team = negotiation->team;
    struct offload_team_gather gather = {0};
    offload_team_state(offload->ucc_team, &gather);
    if (gather.size)
        memmove(gather.all + team->host * gather.size, gather.own, gather.size);
    offload->gather = gather;
    collective_reset(negotiation, (struct signature){.kind = GASPIX_COLL_ALLGATHER}, gathering);
    negotiation->serial++;
    offload->stage = STAGE_GATHER;
}

static void end_next_agreement(struct offload *offload)
{
    const struct offload_agreement *agreement = &offload->agreement;
    if (agreement->state == BUILD_BUSY && ++offload->busy_rounds < BUSY_ROUNDS_MAX)
        await_builder(offload);
    else if (agreement->state <= BUILD_BUSY || !is_unanimous(agreement))
        offload->stage = STAGE_DECLINED;
    else if (agreement->state == BUILD_GATHERING)
        begin_gather(offload);
    else
        accept_ucc_team(offload);
}

static gaspi_return_t negotiate(struct collective *collective)
{
    struct offload *offload = collective->offload;
    while (offload->stage < STAGE_READY) {
        enum stage stage = offload->stage;
        gaspi_return_t status = stage == STAGE_AWAIT_BUILDER
                                    ? poll_builder(collective)
                                    : collective_advance_inner(collective, &offload->negotiation);
        if (status != GASPI_SUCCESS)
            return status;
        if (stage == STAGE_FIRST_AGREEMENT) {
            end_first_agreement(offload);
        } else if (stage == STAGE_NEXT_AGREEMENT) {
            end_next_agreement(offload);
        } else if (stage == STAGE_GATHER) {
            offload_team_gathered(offload->ucc_team);
            await_builder(offload);
        }
    }
    return GASPI_SUCCESS;
}

/* Each leader watches the next. One that has ended may have done its part, and an error may be the
 * first sign of a death; both get time to clear up. */
static gaspi_return_t test_ucc_team(struct collective *collective)
{
    struct offload *offload = collective->offload;
    const struct team *team = collective->team;
    gaspi_rank_t next = team->leaders[(team->host + 1) % team->host_count];
    enum offload_team_outcome outcome = offload_team_test(offload->ucc_team);
    if (outcome == OUTCOME_DONE) {
        collective->has_progressed = true;
        return GASPI_SUCCESS;
    }
    if (collective->is_checking && collective->stall.since &&
        clock_now() - collective->stall.since > WATCH_AFTER)
        route_act(next, PEER_ACTION_WATCH);
    bool is_silent = peer_is(next, PEER_SILENT);
    if ((is_silent || outcome == OUTCOME_BROKEN) && team_find_marked(team) == runtime.job.rank) {
        if (!offload->since)
            offload->since = clock_now();
        bool is_overdue = clock_now() - offload->since > SUSPICION_TIME;
        if (is_overdue && is_silent) {
            detector_miss(next);
        } else if (is_overdue) {
            log_line("a collective has failed in UCC; set GASPI_OFFLOAD=off");
            return GASPI_ERROR;
        }
    }
    return nap(collective);
}

/* UCC does not survive members that disagree on the arguments, so a reduction of fixed size first
 * finds the maximum of each of these. */
struct signature_check {
    unsigned long size, size_complement, kind, kind_complement;
    unsigned long other_size, other_kind, has_failed;
};

/* Sets `has_agreed`, unless UCC refuses the comparison. */
static gaspi_return_t compare_signatures(struct collective *collective)
{
    struct offload *offload = collective->offload;
    struct validity *ours = &collective->validity;
    struct signature_check *all = offload_team_buffer(offload->ucc_team);
    if (!offload->is_posted) {
        *all = (struct signature_check){ours->size,      ~ours->size,      ours->kind,
                                        ~ours->kind,     ours->other_size, ours->other_kind,
                                        ours->has_failed};
        if (offload_team_post(offload->ucc_team, kernel_find(GASPI_OP_MAX, GASPI_TYPE_ULONG),
                              sizeof *all / sizeof all->size) == OUTCOME_REFUSED)
            return GASPI_SUCCESS;
        offload->is_posted = true;
        offload->since = 0;
    }
    gaspi_return_t status = test_ucc_team(collective);
    if (status != GASPI_SUCCESS)
        return status;
    offload->is_posted = false;
    validity_merge(ours, &(struct validity){.size = all->size, .kind = (uint32_t)all->kind});
    validity_merge(ours, &(struct validity){.size = ~all->size_complement,
                                            .kind = (uint32_t)~all->kind_complement,
                                            .other_size = all->other_size,
                                            .other_kind = all->other_kind & ((1U << KIND_BITS) - 1),
                                            .has_failed = all->has_failed != 0});
    collective->has_agreed = true;
    return GASPI_SUCCESS;
}

static gaspi_return_t skip_software(struct coll_step *offer)
{
    offer->span = (uint16_t)offer->software_steps;
    return GASPI_SUCCESS;
}

/* The vector goes through the UCC team's buffer, which outlives a failed call. All pieces are
 * posted with one size, so UCC takes all of them or none; the last may end with stale elements. */
static gaspi_return_t run_on_ucc_team(struct collective *collective, struct coll_step *offer)
{
    struct offload *offload = collective->offload;
    const struct kernel *kernel = offload->plan.is_for_barriers ? NULL : collective->reducer.kernel;
    size_t count = kernel ? kernel_count(kernel, offer->size) : 0;
    size_t element_size = kernel ? kernel->element_size : 0;
    size_t pieces = count_parts(offer->size, OFFLOAD_TEAM_BYTES);
    size_t piece = (count + pieces - 1) / pieces;
    void *buffer = offload_team_buffer(offload->ucc_team);
    do {
        size_t offset = offload->finished * element_size;
        size_t size = smaller(piece, count - offload->finished) * element_size;
        if (!offload->is_posted) {
            if (size)
                memcpy(buffer, offer->from + offset, size);
            if (offload_team_post(offload->ucc_team, kernel, piece) == OUTCOME_REFUSED)
                return GASPI_SUCCESS;
            offload->is_posted = true;
            offload->since = 0;
        }
        gaspi_return_t status = test_ucc_team(collective);
        if (status != GASPI_SUCCESS)
            return status;
        /* The maximum of a number and itself is that number, but each NaN becomes the same one. */
        if (size && kernel)
            kernel_combine(kernel_find(GASPI_OP_MAX, kernel->type), offer->to + offset, buffer,
                           buffer, size / element_size);
        offload->is_posted = false;
        offload->finished += piece;
    } while (offload->finished < count);
    offload->finished = 0;
    return skip_software(offer);
}

static gaspi_return_t reduce_on_ucc_team(struct collective *collective, struct coll_step *offer)
{
    gaspi_return_t status = collective->has_agreed ? GASPI_SUCCESS : compare_signatures(collective);
    if (status != GASPI_SUCCESS)
        return status;
    if (collective->has_agreed && (collective->validity.has_failed || !offer->size))
        return skip_software(offer);
    /* UCC does not say what the minimum or maximum with a NaN is. */
    const struct kernel *kernel = collective->reducer.kernel;
    bool is_fit = collective->has_agreed && kernel &&
                  (kernel->operation == GASPI_OP_SUM || !kernel_is_floating(kernel));
    collective->has_agreed = true; /* if UCC has not compared them, the software does */
    return is_fit ? run_on_ucc_team(collective, offer) : GASPI_SUCCESS;
}

/* UCC reduces in this thread, and must not meet the program's traps or rounding. */
static gaspi_return_t reduce_in_default_mode(struct collective *collective, struct coll_step *offer)
{
    if (floating_point_is_default())
        return reduce_on_ucc_team(collective, offer);
    fenv_t programs;
    fegetenv(&programs);
    fesetenv(FE_DFL_ENV);
    gaspi_return_t status = reduce_on_ucc_team(collective, offer);
    fesetenv(&programs);
    return status;
}

static gaspi_return_t run_offer(struct collective *collective, struct coll_step *offer)
{
    if (collective->skips_offload)
        return GASPI_SUCCESS;
    if (!collective->offload && !open_negotiation(collective))
        return out_of_memory("a group's offload");
    gaspi_return_t status = negotiate(collective);
    if (status != GASPI_SUCCESS)
        return status;
    if (collective->offload->stage == STAGE_READY)
        return collective->channel == CHANNEL_BARRIER ? run_on_ucc_team(collective, offer)
                                                      : reduce_in_default_mode(collective, offer);
    decline(collective);
    return GASPI_SUCCESS;
}

static bool is_standard(const struct collective *collective)
{
    return collective->channel == CHANNEL_BARRIER || collective->channel == CHANNEL_REDUCE;
}

bool offload_is_wanted(const struct collective *collective)
{
    const struct team *team = collective->team;
    return is_standard(collective) && team->host_count > 1 &&
           mode_for(team, route_options(team->leaders[0])) != OFFLOAD_NEVER;
}

struct coll_step *offload_offer(struct collective *collective, const void *value, void *result,
                                size_t size)
{
    if (collective->skips_offload || !is_standard(collective))
        return NULL;
    if (!collective->offload && !offload_is_wanted(collective)) {
        decline(collective);
        return NULL;
    }
    collective_add(collective,
                   (struct coll_step){.run = run_offer, .to = result, .from = value, .size = size});
    return &collective->steps[collective->step_count - 1];
}
