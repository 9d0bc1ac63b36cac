/* The calls that are counted or traced, one row each. Queries are neither. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Events.h>
#include <GASPIX_Messages.h>
#include <GASPIX_Plans.h>
#include <GASPIX_RMA.h>
#include <GASPIX_Recovery.h>
#include <GASPI_Ext.h>
#include <GASPI_Lowlevel.h>
#include <GASPI_Threads.h>
#include <PGASPI.h>

#include "common/clock.h"
#include "stats/counters.h"
#include "stats/handler_trace.h"
#include "stats/profile.h"
#include "stats/trace.h"
#include "stats/trace_file.h"
#include "stats/wrap.h"

#define TIMED(name) call_timer_start(IN_##name)
#define UNTIMED(name) ((struct call_timer){0})
#define NO_WAIT GASPI_TEST
#define NOTHING (void)0
#define KEYS(...) #__VA_ARGS__
#define VALUES(...) __VA_ARGS__

/* A row has: the name; the parameters; the same as arguments; those that the trace shows; how long
 * the call may wait; whether it is TIMED; and what to do on success. */
#define CALL(name, ...)                                                                            \
    REPLACES(name);                                                                                \
    WRAPPER(p##name, name, __VA_ARGS__)
#define EXTENSION(name, ...)                                                                       \
    __typeof__(name) real_##name;                                                                  \
    WRAPPER(name, name, __VA_ARGS__)

#define WRAPPER(function, label, parameters, arguments, shown, max_wait, timing, on_success)       \
    gaspi_return_t function parameters                                                             \
    {                                                                                              \
        const uint64_t values[] = {0, VALUES shown};                                               \
        struct trace_span span = {.name = #label, .keys = KEYS shown, .values = values + 1};       \
        bool is_traced = is_tracing();                                                             \
        if (is_traced)                                                                             \
            span_begin(&span, max_wait);                                                           \
        struct call_timer timer = timing(label);                                                   \
        gaspi_return_t status = real_##function arguments;                                         \
        if (timer.account)                                                                         \
            call_timer_stop(timer);                                                                \
        if (status == GASPI_SUCCESS)                                                               \
            (on_success);                                                                          \
        if (is_traced)                                                                             \
            span_end(&span, status);                                                               \
        return status;                                                                             \
    }

static bool is_tracing(void)
{
    return trace_file_is_open && !statistics_are_paused;
}

static void count(enum counter calls)
{
    counter_add(calls, 1);
}

static void count_transfer(enum counter calls, enum traffic traffic, gaspi_rank_t rank,
                           gaspi_size_t size)
{
    count(calls);
    counter_add_bytes(traffic, rank, size);
}

static void show(struct trace_span *span, const char *key, uint64_t result)
{
    span->result_key = key;
    span->result = result;
}

/* For a call whose success may mean that there was nothing to get. */
static void show_poll_result(struct trace_span *span, const char *key, uint64_t result)
{
    show(span, key, result);
    span->is_empty_poll = result == 0;
}

static void count_list(struct trace_span *span, enum traffic traffic, gaspi_rank_t rank,
                       gaspi_number_t elements, const gaspi_size_t *sizes)
{
    uint64_t sum = 0;
    for (gaspi_number_t i = 0; i < elements; i++)
        sum += sizes[i];
    counter_add_bytes(traffic, rank, sum);
    show(span, "size", sum);
}

static enum traffic traffic_of(gaspi_operation_type_t operation)
{
    return operation == GASPI_OP_READ || operation == GASPI_OP_READ_NOTIFY ||
                   operation == GASPI_OP_READ_LIST || operation == GASPI_OP_READ_LIST_NOTIFY
               ? TRAFFIC_READ
               : TRAFFIC_WRITTEN;
}

/* A gaspi_wait on an empty queue is a poll, whatever its timeout. */
static gaspi_timeout_t max_wait_of_queue(struct trace_span *span, gaspi_queue_id_t queue,
                                         gaspi_timeout_t timeout)
{
    gaspi_number_t size;
    if (pgaspi_queue_size(queue, &size) != GASPI_SUCCESS || size > 0)
        return timeout;
    span->is_empty_poll = true;
    return NO_WAIT;
}

/* Under --profile, one table for the job takes the place of each rank's. */
static void report(void)
{
    if (profile)
        profile_stop();
    else
        pgaspi_statistic_print_counters();
}

/* The trace and the profile begin within this call, when the rank is known. */
REPLACES(gaspi_proc_init);
gaspi_return_t pgaspi_proc_init(gaspi_timeout_t timeout)
{
    static _Atomic uint64_t first_call;
    statistics_are_kept = true;
    struct trace_span span = {.name = "gaspi_proc_init", .keys = "", .began = clock_now()};
    if (!first_call)
        first_call = span.began;
    struct call_timer timer = TIMED(gaspi_proc_init);
    gaspi_return_t status = real_pgaspi_proc_init(timeout);
    call_timer_stop(timer);
    if (status == GASPI_SUCCESS) {
        counters_share(first_call);
        trace_start();
    }
    if (is_tracing())
        span_end(&span, status);
    return status;
}

/* In the next two, what the trace shows lies behind a pointer, which may be NULL. */
__typeof__(gaspix_collective) real_gaspix_collective;
gaspi_return_t gaspix_collective(const gaspix_collective_t *collective, gaspi_timeout_t timeout)
{
    static const gaspix_collective_t none;
    const gaspix_collective_t *shown = collective ? collective : &none;
    const uint64_t values[] = {shown->pattern, shown->group, shown->root, shown->size};
    struct trace_span span = {
        .name = "gaspix_collective", .keys = "pattern, group, root, size", .values = values};
    bool is_traced = is_tracing();
    if (is_traced)
        span_begin(&span, timeout);
    struct call_timer timer = TIMED(gaspix_collective);
    gaspi_return_t status = real_gaspix_collective(collective, timeout);
    call_timer_stop(timer);
    if (is_traced)
        span_end(&span, status);
    return status;
}

static void count_request(gaspix_action_t action, bool only_fetches, gaspi_rank_t rank,
                          uint64_t size)
{
    if (action == GASPIX_READ || action == GASPIX_FETCH_ACCUMULATE)
        counter_add_bytes(TRAFFIC_READ, rank, size);
    if (action != GASPIX_READ && !only_fetches)
        counter_add_bytes(TRAFFIC_WRITTEN, rank, size);
}

__typeof__(gaspix_post) real_gaspix_post;
gaspi_return_t gaspix_post(const gaspix_request_t *request, gaspi_queue_id_t queue,
                           gaspi_timeout_t timeout)
{
    static const gaspix_request_t none;
    /* Read before the call, as a request may lie in the memory that it changes. */
    const gaspix_request_t *shown = request ? request : &none;
    gaspix_action_t action = shown->action;
    gaspi_rank_t rank = shown->rank;
    bool accumulates = action == GASPIX_ACCUMULATE || action == GASPIX_FETCH_ACCUMULATE;
    bool only_fetches = accumulates && shown->operation == GASPIX_OP_FETCH;
    uint64_t size = action == GASPIX_FLUSH
                        ? 0
                        : shown->size * larger(shown->repeat[0], 1) * larger(shown->repeat[1], 1);
    const uint64_t values[] = {action, rank,      shown->remote.segment, shown->remote.offset, size,
                               queue,  shown->tag};
    const uint64_t of_send[] = {action, rank, shown->inbox, size, queue, shown->tag};
    struct trace_span span = {.name = "gaspix_post",
                              .keys = "action, rank, segment, offset, size, queue, tag",
                              .values = values};
    if (action == GASPIX_SEND) {
        span.keys = "action, rank, inbox, size, queue, tag";
        span.values = of_send;
    }
    bool is_traced = is_tracing();
    if (is_traced)
        span_begin(&span, NO_WAIT);
    struct call_timer timer = accumulates ? TIMED(gaspix_post) : UNTIMED(gaspix_post);
    gaspi_return_t status = real_gaspix_post(request, queue, timeout);
    call_timer_stop(timer);
    if (status == GASPI_SUCCESS)
        count_request(action, only_fetches, rank, size);
    if (is_traced)
        span_end(&span, status);
    return status;
}

__typeof__(gaspix_inbox_serve) real_gaspix_inbox_serve;
gaspi_return_t gaspix_inbox_serve(unsigned inbox, gaspix_handler_t handler, void *state)
{
    const uint64_t values[] = {inbox, handler != NULL};
    struct trace_span span = {
        .name = "gaspix_inbox_serve", .keys = "inbox, has_handler", .values = values};
    bool is_traced = is_tracing();
    if (is_traced)
        span_begin(&span, NO_WAIT);
    if (handler && trace_file_is_open)
        handler_trace_wrap(inbox, &handler, &state);
    gaspi_return_t status = real_gaspix_inbox_serve(inbox, handler, state);
    if (is_traced)
        span_end(&span, status);
    return status;
}

// clang-format off
#define TIMEOUT gaspi_timeout_t timeout
#define RANK gaspi_rank_t rank
#define GROUP gaspi_group_t group
#define QUEUE gaspi_queue_id_t queue
#define SEGMENT gaspi_segment_id_t segment
#define OFFSET gaspi_offset_t offset
#define SIZE gaspi_size_t size
#define SLOT gaspi_notification_id_t notification
#define VALUE gaspi_notification_t value
#define ELEMENTS gaspi_number_t elements
#define TAGGED gaspi_operation_type_t operation, gaspi_tag_t tag
#define BUFFERS gaspi_const_pointer_t send, gaspi_pointer_t receive
#define TRANSFER gaspi_segment_id_t local, gaspi_offset_t local_offset, RANK, SEGMENT, OFFSET, SIZE
#define THE_TRANSFER local, local_offset, rank, segment, offset, size
#define LIST ELEMENTS, gaspi_segment_id_t *locals, gaspi_offset_t *local_offsets, RANK, \
             gaspi_segment_id_t *segments, gaspi_offset_t *offsets, gaspi_size_t *sizes
#define THE_LIST elements, locals, local_offsets, rank, segments, offsets, sizes

CALL(gaspi_proc_term, (TIMEOUT), (timeout), (), timeout, TIMED, report())
CALL(gaspi_proc_kill, (RANK, TIMEOUT), (rank, timeout), (rank), timeout, TIMED, NOTHING)
CALL(gaspi_proc_ping, (RANK, TIMEOUT), (rank, timeout), (rank), timeout, TIMED, NOTHING)
CALL(gaspi_connect, (RANK, TIMEOUT), (rank, timeout), (rank), timeout, TIMED, NOTHING)
CALL(gaspi_disconnect, (RANK, TIMEOUT), (rank, timeout), (rank), timeout, TIMED, NOTHING)
CALL(gaspi_group_commit, (GROUP, TIMEOUT), (group, timeout), (group), timeout, TIMED, NOTHING)

CALL(gaspi_segment_alloc, (SEGMENT, SIZE, gaspi_alloc_t policy), (segment, size, policy),
     (segment, size), NO_WAIT, UNTIMED, count(SEGMENT_ALLOCS))
CALL(gaspi_segment_bind, (SEGMENT, gaspi_pointer_t memory, SIZE, gaspi_memory_description_t kind),
     (segment, memory, size, kind), (segment, size), NO_WAIT, UNTIMED, count(SEGMENT_BINDS))
CALL(gaspi_segment_register, (SEGMENT, RANK, TIMEOUT), (segment, rank, timeout),
     (segment, rank), timeout, TIMED, count(SEGMENT_REGISTERS))
CALL(gaspi_segment_create, (SEGMENT, SIZE, GROUP, TIMEOUT, gaspi_alloc_t policy),
     (segment, size, group, timeout, policy),
     (segment, size, group), timeout, TIMED, count(SEGMENT_CREATES))
CALL(gaspi_segment_use,
     (SEGMENT, gaspi_pointer_t memory, SIZE, GROUP, TIMEOUT, gaspi_memory_description_t kind),
     (segment, memory, size, group, timeout, kind),
     (segment, size, group), timeout, TIMED, count(SEGMENT_USES))
EXTENSION(gaspix_segment_open, (SEGMENT, const char *path, SIZE), (segment, path, size),
     (segment, size), NO_WAIT, UNTIMED, NOTHING)
EXTENSION(gaspix_segment_sync, (SEGMENT, RANK, TIMEOUT), (segment, rank, timeout),
     (segment, rank), timeout, TIMED, NOTHING)
CALL(gaspi_segment_delete, (SEGMENT), (segment),
     (segment), GASPI_BLOCK, TIMED, count(SEGMENT_DELETES))

CALL(gaspi_write, (TRANSFER, QUEUE, TIMEOUT), (THE_TRANSFER, queue, timeout),
     (rank, segment, offset, size, queue), NO_WAIT, UNTIMED,
     count_transfer(WRITES, TRAFFIC_WRITTEN, rank, size))
CALL(gaspi_read, (TRANSFER, QUEUE, TIMEOUT), (THE_TRANSFER, queue, timeout),
     (rank, segment, offset, size, queue), NO_WAIT, UNTIMED,
     count_transfer(READS, TRAFFIC_READ, rank, size))
CALL(gaspi_notify, (SEGMENT, RANK, SLOT, VALUE, QUEUE, TIMEOUT),
     (segment, rank, notification, value, queue, timeout),
     (rank, segment, notification, value, queue), NO_WAIT, UNTIMED, NOTHING)
CALL(gaspi_write_notify, (TRANSFER, SLOT, VALUE, QUEUE, TIMEOUT),
     (THE_TRANSFER, notification, value, queue, timeout),
     (rank, segment, offset, size, notification, queue), NO_WAIT, UNTIMED,
     count_transfer(WRITE_NOTIFYS, TRAFFIC_WRITTEN, rank, size))
CALL(gaspi_read_notify, (TRANSFER, SLOT, QUEUE, TIMEOUT),
     (THE_TRANSFER, notification, queue, timeout),
     (rank, segment, offset, size, notification, queue), NO_WAIT, UNTIMED,
     count_transfer(READ_NOTIFYS, TRAFFIC_READ, rank, size))
CALL(gaspi_write_list, (LIST, QUEUE, TIMEOUT), (THE_LIST, queue, timeout),
     (rank, elements, queue), NO_WAIT, UNTIMED,
     count_list(&span, TRAFFIC_WRITTEN, rank, elements, sizes))
CALL(gaspi_read_list, (LIST, QUEUE, TIMEOUT), (THE_LIST, queue, timeout),
     (rank, elements, queue), NO_WAIT, UNTIMED,
     count_list(&span, TRAFFIC_READ, rank, elements, sizes))
CALL(gaspi_write_list_notify, (LIST, SEGMENT, SLOT, VALUE, QUEUE, TIMEOUT),
     (THE_LIST, segment, notification, value, queue, timeout),
     (rank, elements, segment, notification, queue), NO_WAIT, UNTIMED,
     count_list(&span, TRAFFIC_WRITTEN, rank, elements, sizes))
CALL(gaspi_read_list_notify, (LIST, SEGMENT, SLOT, QUEUE, TIMEOUT),
     (THE_LIST, segment, notification, queue, timeout),
     (rank, elements, segment, notification, queue), NO_WAIT, UNTIMED,
     count_list(&span, TRAFFIC_READ, rank, elements, sizes))

CALL(gaspi_wait, (QUEUE, TIMEOUT), (queue, timeout),
     (queue), max_wait_of_queue(&span, queue, timeout), TIMED, count(WAITS))
CALL(gaspi_queue_create, (gaspi_queue_id_t *queue, TIMEOUT), (queue, timeout), (), timeout, TIMED,
     show(&span, "queue", *queue))
CALL(gaspi_queue_purge, (QUEUE, TIMEOUT), (queue, timeout), (queue), timeout, TIMED, NOTHING)
CALL(gaspi_notify_waitsome,
     (SEGMENT, gaspi_notification_id_t first, gaspi_number_t count, gaspi_notification_id_t *found,
      TIMEOUT), (segment, first, count, found, timeout),
     (segment, first, count), timeout, TIMED,
     count ? show(&span, "notification", *found) : NOTHING)
CALL(gaspi_notify_reset, (SEGMENT, SLOT, gaspi_notification_t *old), (segment, notification, old),
     (segment, notification), NO_WAIT, UNTIMED,
     old ? show_poll_result(&span, "value", *old) : NOTHING)

/* Programs spin on these two, so they are not recorded before their outcome is known. */
CALL(gaspi_atomic_fetch_add,
     (SEGMENT, OFFSET, RANK, gaspi_atomic_value_t value, gaspi_atomic_value_t *old, TIMEOUT),
     (segment, offset, rank, value, old, timeout),
     (rank, segment, offset, value), NO_WAIT, TIMED, span.is_empty_poll = value == 0)
CALL(gaspi_atomic_compare_swap,
     (SEGMENT, OFFSET, RANK, gaspi_atomic_value_t expected, gaspi_atomic_value_t value,
      gaspi_atomic_value_t *old, TIMEOUT), (segment, offset, rank, expected, value, old, timeout),
     (rank, segment, offset, value), NO_WAIT, TIMED, span.is_empty_poll = *old != expected)

CALL(gaspi_passive_send, (SEGMENT, OFFSET, RANK, SIZE, TIMEOUT),
     (segment, offset, rank, size, timeout), (rank, size), timeout, TIMED,
     counter_add_bytes(TRAFFIC_PASSIVE, rank, size))
CALL(gaspi_passive_receive, (SEGMENT, OFFSET, gaspi_rank_t *sender, SIZE, TIMEOUT),
     (segment, offset, sender, size, timeout), (size), timeout, TIMED,
     show(&span, "rank", *sender))
CALL(gaspi_passive_queue_purge, (TIMEOUT), (timeout), (), timeout, TIMED, NOTHING)

CALL(gaspi_barrier, (GROUP, TIMEOUT), (group, timeout),
     (group), timeout, TIMED, count(BARRIERS))
CALL(gaspi_allreduce,
     (gaspi_pointer_t send, gaspi_pointer_t receive, ELEMENTS, gaspi_operation_t operation,
      gaspi_datatype_t type, GROUP, TIMEOUT),
     (send, receive, elements, operation, type, group, timeout),
     (group, elements, operation, type), timeout, TIMED, NOTHING)
CALL(gaspi_allreduce_user,
     (gaspi_pointer_t send, gaspi_pointer_t receive, ELEMENTS, SIZE,
      gaspi_reduce_operation_t operation, gaspi_reduce_state_t state, GROUP, TIMEOUT),
     (send, receive, elements, size, operation, state, group, timeout),
     (group, elements, size), timeout, TIMED, NOTHING)
EXTENSION(gaspix_group_shrink, (GROUP, gaspi_group_t *survivors, unsigned long *flags, TIMEOUT),
     (group, survivors, flags, timeout), (group), timeout, TIMED, NOTHING)
EXTENSION(gaspix_checkpoint_save,
     (const char *name, const void *data, SIZE, unsigned long version, GROUP, TIMEOUT),
     (name, data, size, version, group, timeout), (group, size, version), timeout, TIMED, NOTHING)
EXTENSION(gaspix_checkpoint_load,
     (const char *name, gaspi_rank_t member, void *data, gaspi_size_t *size, unsigned long *version,
      gaspi_number_t *members, GROUP, TIMEOUT),
     (name, member, data, size, version, members, group, timeout), (group, member), timeout, TIMED,
     NOTHING)
EXTENSION(gaspix_broadcast, (gaspi_pointer_t buffer, SIZE, gaspi_rank_t root, GROUP, TIMEOUT),
     (buffer, size, root, group, timeout), (group, root, size), timeout, TIMED, NOTHING)
EXTENSION(gaspix_allgather, (BUFFERS, SIZE, GROUP, TIMEOUT), (send, receive, size, group, timeout),
     (group, size), timeout, TIMED, NOTHING)
EXTENSION(gaspix_allgatherv,
     (BUFFERS, const gaspi_size_t *sizes, const gaspi_offset_t *offsets, GROUP, TIMEOUT),
     (send, receive, sizes, offsets, group, timeout), (group), timeout, TIMED, NOTHING)
EXTENSION(gaspix_alltoall, (BUFFERS, SIZE, GROUP, TIMEOUT), (send, receive, size, group, timeout),
     (group, size), timeout, TIMED, NOTHING)
EXTENSION(gaspix_alltoallv,
     (gaspi_const_pointer_t send, const gaspi_size_t *send_sizes, const gaspi_offset_t *from,
      gaspi_pointer_t receive, const gaspi_size_t *sizes, const gaspi_offset_t *to, GROUP, TIMEOUT),
     (send, send_sizes, from, receive, sizes, to, group, timeout),
     (group), timeout, TIMED, NOTHING)

CALL(gaspi_operation_submit, (TAGGED, TRANSFER, SLOT, VALUE, QUEUE, TIMEOUT),
     (operation, tag, THE_TRANSFER, notification, value, queue, timeout),
     (operation, tag, rank, segment, size, notification, queue), NO_WAIT, UNTIMED,
     counter_add_bytes(traffic_of(operation), rank, operation == GASPI_OP_NOTIFY ? 0 : size))
CALL(gaspi_operation_list_submit, (TAGGED, LIST, SEGMENT, SLOT, VALUE, QUEUE, TIMEOUT),
     (operation, tag, THE_LIST, segment, notification, value, queue, timeout),
     (operation, tag, rank, elements, queue), NO_WAIT, UNTIMED,
     count_list(&span, traffic_of(operation), rank, elements, sizes))
CALL(gaspi_request_wait,
     (QUEUE, gaspi_number_t room, gaspi_number_t *got, gaspi_tag_t *tags, gaspi_status_t *statuses,
      TIMEOUT), (queue, room, got, tags, statuses, timeout),
     (queue), timeout, TIMED, show_poll_result(&span, "requests", *got))
EXTENSION(gaspix_notify_watch,
     (SEGMENT, gaspi_notification_id_t first, gaspi_number_t count, gaspi_notification_t *slots,
      RANK, gaspix_eq_t eq, gaspi_tag_t tag), (segment, first, count, slots, rank, eq, tag),
     (segment, first, count, eq, tag), NO_WAIT, UNTIMED, NOTHING)
EXTENSION(gaspix_eq_post, (gaspix_eq_t eq, gaspi_tag_t tag), (eq, tag),
     (eq, tag), NO_WAIT, UNTIMED, NOTHING)
EXTENSION(gaspix_eq_cancel, (gaspix_eq_t eq, gaspi_tag_t tag), (eq, tag),
     (eq, tag), NO_WAIT, UNTIMED, NOTHING)
EXTENSION(gaspix_eq_wait,
     (gaspix_eq_t eq, gaspi_number_t room, gaspix_event_t *events, gaspi_number_t *got, TIMEOUT),
     (eq, room, events, got, timeout), (eq), timeout, TIMED,
     show_poll_result(&span, "events", *got))

EXTENSION(gaspix_notify_take, (SEGMENT, SLOT, gaspi_notification_t count, TIMEOUT),
     (segment, notification, count, timeout), (segment, notification, count), timeout, TIMED,
     NOTHING)
EXTENSION(gaspix_atomic,
     (SEGMENT, OFFSET, RANK, gaspix_operation_t operation, gaspi_datatype_t type,
      const void *operand, const void *expected, void *old, TIMEOUT),
     (segment, offset, rank, operation, type, operand, expected, old, timeout),
     (rank, segment, offset, operation, type), NO_WAIT, TIMED,
     span.is_empty_poll = operation == GASPIX_OP_FETCH)
EXTENSION(gaspix_segment_ptr, (SEGMENT, RANK, gaspi_pointer_t *memory), (segment, rank, memory),
     (rank, segment), NO_WAIT, UNTIMED, show(&span, "mapped", *memory != NULL))
EXTENSION(gaspix_plan_create,
     (const gaspix_step_t *steps, gaspi_number_t count, gaspix_plan_t *plan, TIMEOUT),
     (steps, count, plan, timeout), (count), timeout, TIMED, NOTHING)
EXTENSION(gaspix_plan_start, (gaspix_plan_t plan, gaspix_eq_t eq, gaspi_tag_t tag), (plan, eq, tag),
     (plan, eq, tag), NO_WAIT, UNTIMED, NOTHING)
EXTENSION(gaspix_plan_wait, (gaspix_plan_t plan, TIMEOUT), (plan, timeout),
     (plan), timeout, TIMED, NOTHING)
EXTENSION(gaspix_plan_delete, (gaspix_plan_t plan), (plan), (plan), NO_WAIT, UNTIMED, NOTHING)
EXTENSION(gaspix_lock, (SEGMENT, OFFSET, RANK, gaspix_lock_mode_t mode, TIMEOUT),
     (segment, offset, rank, mode, timeout), (rank, segment, offset, mode), timeout, TIMED, NOTHING)
EXTENSION(gaspix_unlock, (SEGMENT, OFFSET, RANK, TIMEOUT), (segment, offset, rank, timeout),
     (rank, segment, offset), timeout, TIMED, NOTHING)

EXTENSION(gaspi_threads_sync_all, (GROUP, TIMEOUT), (group, timeout), (group), timeout, TIMED,
     NOTHING)
// clang-format on

__typeof__(gaspi_threads_sync) real_gaspi_threads_sync;
void gaspi_threads_sync(void)
{
    struct call_timer timer = TIMED(gaspi_threads_sync);
    real_gaspi_threads_sync();
    call_timer_stop(timer);
}

__typeof__(gaspix_abort) real_gaspix_abort;
void gaspix_abort(int status)
{
    const uint64_t values[] = {(uint64_t)status & 0xff};
    struct trace_span span = {.name = "gaspix_abort", .keys = "status", .values = values};
    if (is_tracing())
        span_begin(&span, GASPI_BLOCK);
    real_gaspix_abort(status);
}
