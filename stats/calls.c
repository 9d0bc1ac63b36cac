/* The calls that are counted or traced, one row each. Queries are neither. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Events.h>
#include <GASPIX_Recovery.h>
#include <GASPI_Ext.h>
#include <GASPI_Lowlevel.h>
#include <PGASPI.h>

#include "common/clock.h"
#include "stats/counters.h"
#include "stats/trace.h"
#include "stats/trace_file.h"
#include "stats/wrap.h"

#define UNTIMED COUNTER_COUNT
#define NO_WAIT GASPI_TEST
#define NOTHING (void)0
#define KEYS(...) #__VA_ARGS__
#define VALUES(...) __VA_ARGS__

/* A row has: the name; the parameters; the same as arguments; those that the trace shows; how long
 * the call may wait; the counter of its time; and what to do on success. */
#define CALL(name, ...)                                                                            \
    REPLACES(name);                                                                                \
    WRAPPER(p##name, #name, __VA_ARGS__)
#define EXTENSION(name, ...)                                                                       \
    __typeof__(name) real_##name;                                                                  \
    WRAPPER(name, #name, __VA_ARGS__)

#define WRAPPER(function, label, parameters, arguments, shown, max_wait, timer, on_success)        \
    gaspi_return_t function parameters                                                             \
    {                                                                                              \
        const uint64_t values[] = {0, VALUES shown};                                               \
        struct trace_span span = {.name = (label), .keys = KEYS shown, .values = values + 1};      \
        bool is_traced = is_tracing();                                                             \
        if (is_traced)                                                                             \
            span_begin(&span, max_wait);                                                           \
        uint64_t began = (timer) == UNTIMED ? 0 : clock_now();                                     \
        gaspi_return_t status = real_##function arguments;                                         \
        if ((timer) != UNTIMED)                                                                    \
            count_time(timer, clock_now() - began);                                                \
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

static void count_time(enum counter timer, uint64_t time)
{
    counter_add(timer, time);
    counter_add(TIME_WAITING, time);
}

static void count_transfer(enum counter calls, enum counter bytes, gaspi_size_t size)
{
    count(calls);
    counter_add(bytes, size);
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

static void count_list(struct trace_span *span, enum counter bytes, gaspi_number_t elements,
                       const gaspi_size_t *sizes)
{
    uint64_t sum = 0;
    for (gaspi_number_t i = 0; i < elements; i++)
        sum += sizes[i];
    counter_add(bytes, sum);
    show(span, "size", sum);
}

static enum counter bytes_of(gaspi_operation_type_t operation)
{
    return operation == GASPI_OP_READ || operation == GASPI_OP_READ_NOTIFY ||
                   operation == GASPI_OP_READ_LIST || operation == GASPI_OP_READ_LIST_NOTIFY
               ? BYTES_READ
               : BYTES_WRITTEN;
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

/* The trace begins within this call, when the rank is known. */
REPLACES(gaspi_proc_init);
gaspi_return_t pgaspi_proc_init(gaspi_timeout_t timeout)
{
    statistics_are_kept = true;
    struct trace_span span = {.name = "gaspi_proc_init", .keys = "", .began = clock_now()};
    gaspi_return_t status = real_pgaspi_proc_init(timeout);
    if (status == GASPI_SUCCESS)
        trace_start();
    if (is_tracing())
        span_end(&span, status);
    return status;
}

/* What the trace shows lies behind a pointer, which may be NULL. */
__typeof__(gaspix_collective) real_gaspix_collective;
gaspi_return_t gaspix_collective(const gaspix_collective_t *collective, gaspi_timeout_t timeout)
{
    if (!is_tracing())
        return real_gaspix_collective(collective, timeout);
    const gaspix_collective_t shown = collective ? *collective : (gaspix_collective_t){0};
    const uint64_t values[] = {shown.pattern, shown.group, shown.root, shown.size};
    struct trace_span span = {
        .name = "gaspix_collective", .keys = "pattern, group, root, size", .values = values};
    span_begin(&span, timeout);
    gaspi_return_t status = real_gaspix_collective(collective, timeout);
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

CALL(gaspi_proc_term, (TIMEOUT), (timeout), (), timeout, UNTIMED, pgaspi_statistic_print_counters())
CALL(gaspi_proc_kill, (RANK, TIMEOUT), (rank, timeout), (rank), timeout, UNTIMED, NOTHING)
CALL(gaspi_proc_ping, (RANK, TIMEOUT), (rank, timeout), (rank), timeout, UNTIMED, NOTHING)
CALL(gaspi_connect, (RANK, TIMEOUT), (rank, timeout), (rank), timeout, UNTIMED, NOTHING)
CALL(gaspi_disconnect, (RANK, TIMEOUT), (rank, timeout), (rank), timeout, UNTIMED, NOTHING)
CALL(gaspi_group_commit, (GROUP, TIMEOUT), (group, timeout), (group), timeout, UNTIMED, NOTHING)

CALL(gaspi_segment_alloc, (SEGMENT, SIZE, gaspi_alloc_t policy), (segment, size, policy),
     (segment, size), NO_WAIT, UNTIMED, count(SEGMENT_ALLOCS))
CALL(gaspi_segment_bind, (SEGMENT, gaspi_pointer_t memory, SIZE, gaspi_memory_description_t kind),
     (segment, memory, size, kind), (segment, size), NO_WAIT, UNTIMED, count(SEGMENT_BINDS))
CALL(gaspi_segment_register, (SEGMENT, RANK, TIMEOUT), (segment, rank, timeout),
     (segment, rank), timeout, UNTIMED, count(SEGMENT_REGISTERS))
CALL(gaspi_segment_create, (SEGMENT, SIZE, GROUP, TIMEOUT, gaspi_alloc_t policy),
     (segment, size, group, timeout, policy),
     (segment, size, group), timeout, UNTIMED, count(SEGMENT_CREATES))
CALL(gaspi_segment_use,
     (SEGMENT, gaspi_pointer_t memory, SIZE, GROUP, TIMEOUT, gaspi_memory_description_t kind),
     (segment, memory, size, group, timeout, kind),
     (segment, size, group), timeout, UNTIMED, count(SEGMENT_USES))
CALL(gaspi_segment_delete, (SEGMENT), (segment),
     (segment), GASPI_BLOCK, UNTIMED, count(SEGMENT_DELETES))

CALL(gaspi_write, (TRANSFER, QUEUE, TIMEOUT), (THE_TRANSFER, queue, timeout),
     (rank, segment, offset, size, queue), NO_WAIT, UNTIMED,
     count_transfer(WRITES, BYTES_WRITTEN, size))
CALL(gaspi_read, (TRANSFER, QUEUE, TIMEOUT), (THE_TRANSFER, queue, timeout),
     (rank, segment, offset, size, queue), NO_WAIT, UNTIMED,
     count_transfer(READS, BYTES_READ, size))
CALL(gaspi_notify, (SEGMENT, RANK, SLOT, VALUE, QUEUE, TIMEOUT),
     (segment, rank, notification, value, queue, timeout),
     (rank, segment, notification, value, queue), NO_WAIT, UNTIMED, NOTHING)
CALL(gaspi_write_notify, (TRANSFER, SLOT, VALUE, QUEUE, TIMEOUT),
     (THE_TRANSFER, notification, value, queue, timeout),
     (rank, segment, offset, size, notification, queue), NO_WAIT, UNTIMED,
     count_transfer(WRITE_NOTIFYS, BYTES_WRITTEN, size))
CALL(gaspi_read_notify, (TRANSFER, SLOT, QUEUE, TIMEOUT),
     (THE_TRANSFER, notification, queue, timeout),
     (rank, segment, offset, size, notification, queue), NO_WAIT, UNTIMED,
     count_transfer(READ_NOTIFYS, BYTES_READ, size))
CALL(gaspi_write_list, (LIST, QUEUE, TIMEOUT), (THE_LIST, queue, timeout),
     (rank, elements, queue), NO_WAIT, UNTIMED, count_list(&span, BYTES_WRITTEN, elements, sizes))
CALL(gaspi_read_list, (LIST, QUEUE, TIMEOUT), (THE_LIST, queue, timeout),
     (rank, elements, queue), NO_WAIT, UNTIMED, count_list(&span, BYTES_READ, elements, sizes))
CALL(gaspi_write_list_notify, (LIST, SEGMENT, SLOT, VALUE, QUEUE, TIMEOUT),
     (THE_LIST, segment, notification, value, queue, timeout),
     (rank, elements, segment, notification, queue), NO_WAIT, UNTIMED,
     count_list(&span, BYTES_WRITTEN, elements, sizes))
CALL(gaspi_read_list_notify, (LIST, SEGMENT, SLOT, QUEUE, TIMEOUT),
     (THE_LIST, segment, notification, queue, timeout),
     (rank, elements, segment, notification, queue), NO_WAIT, UNTIMED,
     count_list(&span, BYTES_READ, elements, sizes))

CALL(gaspi_wait, (QUEUE, TIMEOUT), (queue, timeout),
     (queue), max_wait_of_queue(&span, queue, timeout), TIME_IN_WAIT, count(WAITS))
CALL(gaspi_queue_purge, (QUEUE, TIMEOUT), (queue, timeout), (queue), timeout, UNTIMED, NOTHING)
CALL(gaspi_notify_waitsome,
     (SEGMENT, gaspi_notification_id_t first, gaspi_number_t count, gaspi_notification_id_t *found,
      TIMEOUT), (segment, first, count, found, timeout),
     (segment, first, count), timeout, TIME_IN_WAITSOME,
     count ? show(&span, "notification", *found) : NOTHING)
CALL(gaspi_notify_reset, (SEGMENT, SLOT, gaspi_notification_t *old), (segment, notification, old),
     (segment, notification), NO_WAIT, UNTIMED,
     old ? show_poll_result(&span, "value", *old) : NOTHING)

/* Programs spin on these two, so they are not recorded before their outcome is known. */
CALL(gaspi_atomic_fetch_add,
     (SEGMENT, OFFSET, RANK, gaspi_atomic_value_t value, gaspi_atomic_value_t *old, TIMEOUT),
     (segment, offset, rank, value, old, timeout),
     (rank, segment, offset, value), NO_WAIT, UNTIMED, span.is_empty_poll = value == 0)
CALL(gaspi_atomic_compare_swap,
     (SEGMENT, OFFSET, RANK, gaspi_atomic_value_t expected, gaspi_atomic_value_t value,
      gaspi_atomic_value_t *old, TIMEOUT), (segment, offset, rank, expected, value, old, timeout),
     (rank, segment, offset, value), NO_WAIT, UNTIMED, span.is_empty_poll = *old != expected)

CALL(gaspi_passive_send, (SEGMENT, OFFSET, RANK, SIZE, TIMEOUT),
     (segment, offset, rank, size, timeout), (rank, size), timeout, UNTIMED, NOTHING)
CALL(gaspi_passive_receive, (SEGMENT, OFFSET, gaspi_rank_t *sender, SIZE, TIMEOUT),
     (segment, offset, sender, size, timeout), (size), timeout, UNTIMED,
     show(&span, "rank", *sender))

CALL(gaspi_barrier, (GROUP, TIMEOUT), (group, timeout),
     (group), timeout, TIME_IN_BARRIER, count(BARRIERS))
CALL(gaspi_allreduce,
     (gaspi_pointer_t send, gaspi_pointer_t receive, ELEMENTS, gaspi_operation_t operation,
      gaspi_datatype_t type, GROUP, TIMEOUT),
     (send, receive, elements, operation, type, group, timeout),
     (group, elements, operation, type), timeout, UNTIMED, NOTHING)
CALL(gaspi_allreduce_user,
     (gaspi_pointer_t send, gaspi_pointer_t receive, ELEMENTS, SIZE,
      gaspi_reduce_operation_t operation, gaspi_reduce_state_t state, GROUP, TIMEOUT),
     (send, receive, elements, size, operation, state, group, timeout),
     (group, elements, size), timeout, UNTIMED, NOTHING)
EXTENSION(gaspix_group_shrink, (GROUP, gaspi_group_t *survivors, unsigned long *flags, TIMEOUT),
     (group, survivors, flags, timeout), (group), timeout, UNTIMED, NOTHING)
EXTENSION(gaspix_broadcast, (gaspi_pointer_t buffer, SIZE, gaspi_rank_t root, GROUP, TIMEOUT),
     (buffer, size, root, group, timeout), (group, root, size), timeout, UNTIMED, NOTHING)
EXTENSION(gaspix_allgather, (BUFFERS, SIZE, GROUP, TIMEOUT), (send, receive, size, group, timeout),
     (group, size), timeout, UNTIMED, NOTHING)
EXTENSION(gaspix_allgatherv,
     (BUFFERS, const gaspi_size_t *sizes, const gaspi_offset_t *offsets, GROUP, TIMEOUT),
     (send, receive, sizes, offsets, group, timeout), (group), timeout, UNTIMED, NOTHING)
EXTENSION(gaspix_alltoall, (BUFFERS, SIZE, GROUP, TIMEOUT), (send, receive, size, group, timeout),
     (group, size), timeout, UNTIMED, NOTHING)
EXTENSION(gaspix_alltoallv,
     (gaspi_const_pointer_t send, const gaspi_size_t *send_sizes, const gaspi_offset_t *from,
      gaspi_pointer_t receive, const gaspi_size_t *sizes, const gaspi_offset_t *to, GROUP, TIMEOUT),
     (send, send_sizes, from, receive, sizes, to, group, timeout),
     (group), timeout, UNTIMED, NOTHING)

CALL(gaspi_operation_submit, (TAGGED, TRANSFER, SLOT, VALUE, QUEUE, TIMEOUT),
     (operation, tag, THE_TRANSFER, notification, value, queue, timeout),
     (operation, tag, rank, segment, size, notification, queue), NO_WAIT, UNTIMED,
     counter_add(bytes_of(operation), operation == GASPI_OP_NOTIFY ? 0 : size))
CALL(gaspi_operation_list_submit, (TAGGED, LIST, SEGMENT, SLOT, VALUE, QUEUE, TIMEOUT),
     (operation, tag, THE_LIST, segment, notification, value, queue, timeout),
     (operation, tag, rank, elements, queue), NO_WAIT, UNTIMED,
     count_list(&span, bytes_of(operation), elements, sizes))
CALL(gaspi_request_wait,
     (QUEUE, gaspi_number_t room, gaspi_number_t *got, gaspi_tag_t *tags, gaspi_status_t *statuses,
      TIMEOUT), (queue, room, got, tags, statuses, timeout),
     (queue), timeout, UNTIMED, show_poll_result(&span, "requests", *got))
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
     (eq, room, events, got, timeout), (eq), timeout, UNTIMED,
     show_poll_result(&span, "events", *got))
// clang-format on

__typeof__(gaspix_abort) real_gaspix_abort;
void gaspix_abort(int status)
{
    const uint64_t values[] = {(uint64_t)status & 0xff};
    struct trace_span span = {.name = "gaspix_abort", .keys = "status", .values = values};
    if (is_tracing())
        span_begin(&span, GASPI_BLOCK);
    real_gaspix_abort(status);
}
