#include "lib/net/route.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/log.h"
#include "common/settings.h"
#include "common/shortage.h"
#include "lib/bootstrap/bootstrap.h"
#include "lib/net/fallback.h"
#include "lib/progress/waiter.h"
#include "lib/state/runtime.h"
#include "lib/util/control_group.h"
#include "transports/transports.h"

/* What a rank publishes. The addresses follow each other, without gaps. */
struct record {
    struct secret seed;            /* of the rank's secret */
    uint16_t sizes[TRANSPORT_MAX]; /* 0 where the transport is not open */
    uint16_t options;
    unsigned char
        addresses[RECORD_MAX - sizeof(struct secret) - (TRANSPORT_MAX + 1) * sizeof(uint16_t)];
};

struct routes routes;
static struct {
    struct record record;
    size_t used; /* bytes of its addresses */
} own;
static struct transport_host hosts[TRANSPORT_MAX];
static struct transport instances[TRANSPORT_MAX];
static void (*report_to_core)(gaspi_rank_t rank, enum peer_report report, const char *cause);
static void (*deliver_to_core)(gaspi_rank_t sender, const void *message, size_t size, int file);
static struct transport *accompanied; /* the open transport with `take_loss`, or NULL */
static struct completion remote_flush;
static _Atomic unsigned char *chosen;        /* by rank: 1 + the transport's index, or 0 */
static _Atomic unsigned char *known_options; /* by rank, behind those: 1 + its options, or 0 */

static bool find_contact(unsigned index, gaspi_rank_t rank, struct contact *contact)
{
    struct record record;
    size_t size = bootstrap_lookup(rank, (unsigned char *)&record);
    size_t start = 0;
    if (size < offsetof(struct record, addresses))
        return false;
    for (unsigned earlier = 0; earlier < index; earlier++)
        start += record.sizes[earlier];
    contact->size = record.sizes[index];
    if (!contact->size || contact->size > ADDRESS_MAX ||
        offsetof(struct record, addresses) + start + contact->size > size)
        return false;
    contact->secret = bootstrap_derive_secret(&record.seed);
    memcpy(contact->address, record.addresses + start, contact->size);
    return true;
}

unsigned route_options(gaspi_rank_t rank)
{
    struct record record;
    if (!known_options[rank] &&
        bootstrap_lookup(rank, (unsigned char *)&record) >= offsetof(struct record, addresses))
        known_options[rank] = (unsigned char)(1 + record.options);
    return known_options[rank] ? known_options[rank] - 1U : 0;
}

static bool reaches(unsigned index, gaspi_rank_t rank)
{
    struct contact contact;
    return find_contact(index, rank, &contact) &&
           (!routes.open[index]->reaches || routes.open[index]->reaches(rank, &contact));
}

/* Both ends come to the same choice: the first transport that both have, and that can join their
 * hosts. */
static unsigned choose(gaspi_rank_t rank)
{
    bool is_neighbour = runtime.job.host_of[rank] == runtime.job.host_of[runtime.job.rank];
    unsigned choice = TRANSPORT_MAX;
    for (unsigned index = 0; index < TRANSPORT_MAX; index++) {
        const struct transport *transport = routes.open[index];
        if (!transport || (transport->is_local && !is_neighbour))
            continue;
        if (transport->is_local)
            return index;
        /* An earlier choice stands if it reaches the peer. */
        if (choice != TRANSPORT_MAX && reaches(choice, rank))
            break;
        choice = index;
    }
    return choice;
}

unsigned route_index(gaspi_rank_t rank)
{
    /* Relaxed: every thread comes to the same choice, and nothing else is published with it. */
    unsigned known = atomic_load_explicit(&chosen[rank], memory_order_relaxed);
    if (!known) {
        known = 1 + choose(rank);
        atomic_store_explicit(&chosen[rank], (unsigned char)known, memory_order_relaxed);
    }
    return known - 1;
}

struct transport *route_for_atomics(void)
{
    for (unsigned index = 0; index < TRANSPORT_MAX; index++)
        if (routes.open[index] && (routes.open[index]->capabilities & CAN_DO_ATOMICS))
            return routes.open[index];
    return NULL;
}

static bool has_local_route(gaspi_rank_t rank)
{
    return rank != runtime.job.rank &&
           runtime.job.host_of[rank] == runtime.job.host_of[runtime.job.rank] &&
           route_to(rank)->is_local;
}

bool route_act(gaspi_rank_t rank, enum peer_action action)
{
    /* A dead neighbour may hold keys. */
    struct transport *beside =
        action == PEER_ACTION_ABANDON && has_local_route(rank) ? route_for_atomics() : NULL;
    if (beside)
        beside->act(beside, rank, action);
    struct transport *transport = route_to(rank);
    return transport->act(transport, rank, action);
}

/* A loss comes after the peer's last message, and only its route can tell when that is. */
static void report_unless_local(gaspi_rank_t rank, enum peer_report report, const char *cause)
{
    if (!has_local_route(rank))
        report_to_core(rank, report, cause);
}

static void report_as_companion(gaspi_rank_t rank, enum peer_report report, const char *cause)
{
    if (route_to(rank) != accompanied || report == REPORT_SILENT_HOST || report == REPORT_NO_ANSWER)
        report_to_core(rank, report, cause);
    else if (report != REPORT_LOST_REQUEST) /* it has carried no request */
        accompanied->take_loss(rank, report, cause);
}

static void deliver_as_companion(gaspi_rank_t sender, const void *message, size_t size, int file)
{
    if (route_to(sender) == accompanied)
        accompanied->take_message(sender, message, size);
    else
        deliver_to_core(sender, message, size, file);
}

static void make_companion(unsigned index)
{
    hosts[index].report = report_as_companion;
    hosts[index].deliver = deliver_as_companion;
    instances[index].capabilities &= ~(unsigned)(CAN_POLL_MESSAGES | CAN_POLL_DATA);
    accompanied->companion = &instances[index];
}

/* In the open transports that have one of the capabilities, or lack one of `missing`. */
static bool progress_where(unsigned present, unsigned missing, enum progress_kind kind)
{
    bool has_received = false;
    for (unsigned index = 0; index < TRANSPORT_MAX; index++) {
        struct transport *transport = routes.open[index];
        if (transport &&
            ((transport->capabilities & present) | (~transport->capabilities & missing)))
            has_received |= transport->progress(&transport->control, kind);
    }
    return has_received;
}

static bool receive(unsigned flags)
{
    return progress_where(flags & WAIT_FOR_MESSAGE ? CAN_POLL_MESSAGES : CAN_POLL_DATA, 0,
                          PROGRESS_RECEIVE);
}

static bool hand_back(void)
{
    return progress_where(CAN_POLL_MESSAGES, CAN_SET_NOTIFICATIONS, PROGRESS_HAND_BACK);
}

static enum cpu_supply measure_cpu_supply(void)
{
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t ranks = runtime.job.local_count;
    if (control_group_limit("", RESOURCE_CPU) < smaller(ranks, cpus) * WHOLE_CPU)
        return CPUS_ARE_RATIONED;
    return ranks > cpus ? CPUS_ARE_CROWDED : CPUS_SUFFICE;
}

static void choose_fallbacks(void)
{
    unsigned present = 0;
    unsigned missing = 0;
    for (unsigned index = 0; index < TRANSPORT_MAX; index++) {
        present |= routes.open[index] ? routes.open[index]->capabilities : 0;
        missing |= routes.open[index] ? ~routes.open[index]->capabilities : 0;
    }
    routes.shares_memory = present & CAN_SHARE_MEMORY;
    routes.needs_remote_flush = missing & CAN_COMPLETE_VISIBLY;
    routes.needs_notification_progress = missing & CAN_SET_NOTIFICATIONS;
    routes.has_silent_transport = missing & CAN_WAKE_WAITERS;
    waiters_open(&(struct wait_hooks){.receive = present & CAN_POLL_MESSAGES ? receive : NULL,
                                      .hand_back = hand_back,
                                      .receives_always = (present & CAN_POLL_DATA) != 0,
                                      .has_silent_transport = routes.has_silent_transport},
                 (enum wait_mode)setting_number(SETTING_WAIT), measure_cpu_supply());
}

static gaspi_return_t open_one(const struct transport_host *host, unsigned index,
                               const struct transport *transport, bool is_required)
{
    hosts[index] = *host;
    hosts[index].index = index;
    hosts[index].secret = bootstrap_derive_secret(&own.record.seed);
    hosts[index].required = is_required;
    hosts[index].find_contact = find_contact;
    report_to_core = host->report;
    deliver_to_core = host->deliver;
    if (transport->capabilities & CAN_DO_ATOMICS)
        hosts[index].report = report_unless_local;
    _Alignas(max_align_t) unsigned char address[ADDRESS_MAX] = {0};
    size_t size = 0;
    transport_instantiate(&instances[index], transport, &hosts[index]);
    gaspi_return_t status = instances[index].open(&instances[index], address, &size);
    if (status == GASPI_SUCCESS) {
        routes.open[index] = &instances[index];
        memcpy(own.record.addresses + own.used, address, size);
        own.record.sizes[index] = (uint16_t)size;
        own.used += size;
        if (transport->take_loss)
            accompanied = &instances[index];
        else if (accompanied && !transport->is_local)
            make_companion(index);
    }
    return status;
}

/* TRANSPORT_MAX if it was not built in. */
static unsigned index_of_verbs(void)
{
    for (unsigned index = 0; transports[index]; index++)
        if (strcmp(transports[index]->name, "verbs") == 0)
            return index;
    return TRANSPORT_MAX;
}

static bool lacks_verbs(gaspi_rank_t rank)
{
    struct record record;
    unsigned index = index_of_verbs();
    return bootstrap_lookup(rank, (unsigned char *)&record) >= offsetof(struct record, addresses) &&
           (index == TRANSPORT_MAX || !record.sizes[index]);
}

void routes_explain_fallback(void)
{
    fallback_explain(lacks_verbs);
}

/* Whether the configuration asks libfabric to join neighbours too. */
static bool declines_shm(const gaspi_config_t *configuration)
{
    return configuration->network == GASPI_OFI && !configuration->dev_config.params.ofi.use_shm;
}

/* `forced` is the name that the user gave, or NULL. */
static bool should_open(const struct transport *transport, const char *forced,
                        const gaspi_config_t *configuration)
{
    if (accompanied)
        return transport->is_local ? !forced && !declines_shm(configuration)
                                   : strcmp(transport->name, "tcp") == 0;
    if (forced)
        return strcasecmp(forced, transport->name) == 0;
    if (transport->is_wanted)
        return (runtime.job.host_count > 1 || declines_shm(configuration)) &&
               transport->is_wanted(configuration);
    return transport->is_local || runtime.job.host_count > 1;
}

static gaspi_return_t open_wanted(const struct transport_host *host, const struct transport *sole)
{
    const char *wanted = sole ? sole->name : setting_text(SETTING_TRANSPORT);
    bool is_forced = strcasecmp(wanted, "auto") != 0;
    bool spans_hosts = runtime.job.host_count > 1;
    bool reaches_all = false;
    for (unsigned index = 0; transports[index]; index++) {
        const struct transport *transport = transports[index];
        if (!should_open(transport, is_forced ? wanted : NULL, host->config))
            continue;
        bool is_required = is_forced || transport->is_local || accompanied;
        /* With `net_info`, each rank speaks for itself. */
        bool may_fall_back = !is_required && index == index_of_verbs() && !host->config->net_info;
        if (may_fall_back)
            fallback_begin_attempt();
        gaspi_return_t status = open_one(host, index, sole ? sole : transport, is_required);
        if (may_fall_back)
            fallback_end_attempt(status != GASPI_SUCCESS);
        if (status == GASPI_SUCCESS)
            reaches_all |= !transport->is_local || !spans_hosts;
        else if (is_required || status == GASPI_ERR_ENV)
            return status;
    }
    if (!is_forced && spans_hosts && !accompanied && index_of_verbs() == TRANSPORT_MAX)
        fallback_note_missing_transport();
    if (reaches_all)
        return GASPI_SUCCESS;
    if (is_forced)
        log_line("GASPI_TRANSPORT=%s was not built in, or cannot connect %u hosts; unset it",
                 wanted, runtime.job.host_count);
    else
        log_line("no network connects the job's hosts; run on one host, or bring up a network");
    return GASPI_ERR_DEVICE;
}

gaspi_return_t routes_open(const struct transport_host *host, const struct transport *sole)
{
    chosen = calloc(runtime.job.rank_count, sizeof *chosen + sizeof *known_options);
    if (!chosen)
        return out_of_memory("the table of routes");
    known_options = chosen + runtime.job.rank_count;
    memset(&own, 0, sizeof own);
    if (!random_fill(&own.record.seed, sizeof own.record.seed)) {
        log_line("the kernel gives no random bytes: %m; allow the system call getrandom");
        return GASPI_ERROR;
    }
    gaspi_return_t status = open_wanted(host, sole);
    if (status != GASPI_SUCCESS) {
        fallback_explain(NULL);
        return status;
    }
    choose_fallbacks();
    return GASPI_SUCCESS;
}

gaspi_return_t routes_publish(unsigned options)
{
    own.record.options = (uint16_t)options;
    known_options[runtime.job.rank] = (unsigned char)(1 + options);
    return bootstrap_publish(&own.record, offsetof(struct record, addresses) + own.used,
                             &runtime.wakeup);
}

void routes_progress_notifications(void)
{
    int cancel_state = cancel_disable();
    progress_where(0, CAN_SET_NOTIFICATIONS, PROGRESS_NOTIFICATIONS);
    cancel_restore(cancel_state);
}

bool routes_flush_remote(enum flush_scope scope, gaspi_rank_t rank)
{
    struct request request = {
        .opcode = OPCODE_REMOTE_FLUSH, .rank = rank, .completion = &remote_flush, .scope = scope};
    for (unsigned index = 0; index < TRANSPORT_MAX; index++) {
        struct transport *transport = routes.open[index];
        if (transport && !(transport->capabilities & CAN_COMPLETE_VISIBLY) &&
            transport_post_control(transport, &request) != GASPI_SUCCESS)
            return false;
    }
    return true;
}

bool routes_are_flushing(void)
{
    return !completion_is_done(&remote_flush);
}

bool routes_are_flushed(void)
{
    if (!completion_is_done(&remote_flush))
        progress_where(0, CAN_COMPLETE_VISIBLY, PROGRESS_COMPLETIONS);
    return completion_is_done(&remote_flush);
}

bool routes_leave(enum leave_step step)
{
    bool are_through = true;
    for (unsigned index = 0; index < TRANSPORT_MAX; index++) {
        struct transport *transport = routes.open[index];
        /* The companion may yet have to carry what the other could not deliver. */
        if (transport && (are_through || !accompanied || transport != accompanied->companion))
            are_through &= transport->leave(transport, step);
    }
    return are_through;
}

void routes_close(void)
{
    for (unsigned index = 0; index < TRANSPORT_MAX; index++)
        if (routes.open[index])
            routes.open[index]->close(routes.open[index]);
    routes = (struct routes){0};
    accompanied = NULL;
    remote_flush.pending = 0;
    free(chosen);
    chosen = known_options = NULL;
}
