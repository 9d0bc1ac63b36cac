#include "lib/memory/annotations.h"

#include "common/signals.h"
#include "lib/memory/region.h"
#include "lib/memory/remote_segment.h"
#include "lib/state/runtime.h"
#include "lib/util/spinlock.h"

extern int PMPI_Initialized(int *flag) __attribute__((weak));

static _Atomic bool shows_requests, shows_arrivals;
/* A read or a flush can tell that other ranks' writes have arrived. */
static _Atomic bool has_read;

/* Writes without a notification. The target may poll for those, so they are logged there only if a
 * notification follows before anything else could have told it of them. */
static struct {
    size_t count;
    struct held_write {
        size_t offset, size;
        uint32_t generation;
        gaspi_rank_t rank;
        gaspi_segment_id_t segment;
    } writes[ARRIVALS];
} held;

/* Of `held`. Also, no call may end while another thread still shows a write that it has learnt of.
 */
static struct spinlock annotations_lock;

static sigset_t lock(void)
{
    sigset_t before = signals_block(); /* a handler's call would wait for good */
    spinlock_lock(&annotations_lock, SIZE_MAX);
    return before;
}

static void unlock(const sigset_t *before)
{
    spinlock_unlock(&annotations_lock);
    signals_restore(before);
}

static void show_arrivals(const struct region *region)
{
    _Atomic uint64_t *entries = region->notifications->arrivals;
    for (size_t i = 0; i < ARRIVALS; i++) {
        uint64_t entry = entries[i];
        if (!entry)
            continue;
        size_t offset = entry / ARRIVAL_SIZES;
        size_t size = entry % ARRIVAL_SIZES;
        if (shows_arrivals && range_fits(offset, size, region->host_size))
            tsan_note_transfer(OTHER_RANKS,
                               (struct tsan_access){region->data + offset, size, true, NULL});
        entries[i] = 0;
    }
}

/* Memcheck sees no store of another process or a NIC, so any byte may have had one. */
static void define_segments(gaspi_segment_id_t id)
{
    const struct region *region = region_find(id);
    if (region)
        memcheck_define(region->data, region->host_size);
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++) {
        const struct remote_segment *remote = remote_segment_find(id, rank);
        if (remote && remote->data && rank != runtime.job.rank)
            memcheck_define(remote->data, remote->size);
    }
}

static void catch_up(enum call_order order)
{
    sigset_t before = lock();
    if (order == ORDER_ALL)
        held.count = 0;
    rcu_read_lock();
    for (unsigned id = 0; id < config.segment_max; id++) {
        const struct region *region = region_find((gaspi_segment_id_t)id);
        if (sanitizer == SANITIZER_THREAD && region)
            show_arrivals(region);
        else if (sanitizer == SANITIZER_MEMCHECK)
            define_segments((gaspi_segment_id_t)id);
    }
    rcu_read_unlock();
    unlock(&before);
}

void annotations_open(void)
{
    shows_requests = true;
    /* Through MPI a rank can let another write here without a call of this library. */
    shows_arrivals = !PMPI_Initialized;
    has_read = false;
    held.count = 0;
    runtime_catch_up_sanitizer = catch_up;
    tsan_fibers_open();
}

void annotations_close(void)
{
    tsan_fibers_close();
}

void annotations_allow_polling(void)
{
    shows_requests = shows_arrivals = false;
}

void annotations_before_flush(void)
{
    sigset_t before = lock();
    has_read = true;
    held.count = 0;
    unlock(&before);
}

enum call_order annotations_order_of_wait(void)
{
    return has_read ? ORDER_AFTER_ALL : ORDER_AFTER_THREADS;
}

typedef void visit_fn(const char *start, size_t size, bool is_written);

static void visit_place(const struct place *place, const struct shape *shape, bool is_written,
                        visit_fn *visit)
{
    for (size_t row = 0; row < shape->repeat[1]; row++)
        for (size_t block = 0; block < shape->repeat[0]; block++)
            visit(place->memory + place_locate(place, shape, block, row), shape->size, is_written);
}

static void visit_local_ranges(const struct request *request, visit_fn *visit)
{
    for (unsigned i = 0; i < request->count; i++) {
        const struct transfer *transfer = &request->transfers[i];
        if (!transfer->local->gpu)
            visit(transfer->local->data + transfer->local_offset, transfer->size,
                  request->opcode == OPCODE_READ);
    }
    const struct command *command = request->opcode == OPCODE_COMMAND ? request->command : NULL;
    if (command && command->source_region && !command->source_region->gpu)
        visit_place(&command->source, &command->shape, false, visit);
    if (command && command->result_region && !command->result_region->gpu)
        visit_place(&command->result, &command->shape, true, visit);
}

static void show_access(const char *start, size_t size, bool is_written)
{
    tsan_note_transfer(OWN_REQUESTS,
                       (struct tsan_access){start, size, is_written, this_call.caller});
}

static void end_holding(gaspi_rank_t rank, bool logs)
{
    size_t kept = 0;
    for (size_t i = 0; i < held.count; i++) {
        struct held_write write = held.writes[i];
        const struct remote_segment *remote = remote_segment_find(write.segment, write.rank);
        if (write.rank != rank)
            held.writes[kept++] = write;
        else if (logs && remote && remote->descriptor.generation == write.generation &&
                 remote->notifications)
            notifications_log_arrival(remote->notifications, write.offset, write.size);
    }
    held.count = kept;
}

static void hold(const struct transfer *transfer)
{
    const struct remote_segment *remote = transfer->remote;
    if (transfer->size <= sizeof(uint64_t)) /* perhaps a flag for the earlier ones */
        end_holding(remote->rank, false);
    else if (remote->transport && held.count < ARRIVALS)
        held.writes[held.count++] =
            (struct held_write){transfer->remote_offset, transfer->size,
                                remote->descriptor.generation, remote->rank, remote->descriptor.id};
}

static void log_writes(const struct request *request)
{
    sigset_t before = lock();
    if (request->notified_remote)
        end_holding(request->rank, true);
    for (unsigned i = 0; request->opcode == OPCODE_WRITE && i < request->count; i++) {
        const struct transfer *transfer = &request->transfers[i];
        struct notifications *notifications = transfer->remote->notifications;
        if (notifications && request->value)
            notifications_log_arrival(notifications, transfer->remote_offset, transfer->size);
        else if (notifications)
            hold(transfer);
    }
    unlock(&before);
}

void annotations_before_post(const struct request *request)
{
    if (sanitizer != SANITIZER_THREAD)
        return;
    if (request_reads(request))
        has_read = true;
    if (shows_requests)
        visit_local_ranges(request, show_access);
    log_writes(request);
}

static void undefine_destination(const char *start, size_t size, bool is_written)
{
    if (is_written)
        memcheck_undefine(start, size);
}

/* Of a read with a notification, a count or a tag, another thread may have the data by now. */
void annotations_after_post(const struct request *request)
{
    if (sanitizer == SANITIZER_MEMCHECK && !request->value && !request->completion)
        visit_local_ranges(request, undefine_destination);
}
