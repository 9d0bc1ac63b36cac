#include "lib/check/request_note.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "common/shortage.h"
#include "lib/check/access.h"
#include "lib/check/check_message.h"
#include "lib/check/lateness.h"
#include "lib/state/runtime.h"
#include "lib/util/host_memory.h"
#include "lib/util/remote_access.h"

/* A NaN as a float and as a double. */
#define POISON UINT32_C(0x7ff4dead)

enum { BLOCKS_MAX = 1 << 20 }; /* a request's further blocks are not checked */

/* A region is NULL where the request has no such place in a segment. */
struct noted_block {
    const struct region *source, *result;
    size_t source_offset, result_offset, target_offset;
    uint64_t checksum;
    uint32_t size, generation;
    gaspi_segment_id_t segment;
};

struct request_note {
    struct access *access; /* with room for the ranges of one message */
    gaspi_rank_t rank;
    bool is_marker;
    size_t accesses; /* that have announced it */
    size_t count;
    struct noted_block blocks[];
};

static struct {
    _Atomic uint64_t last_serial;
    _Atomic uint64_t (*completed)[CHECKED_QUEUES]; /* by rank; see struct access */
    bool has_mpi;
} origin;

bool request_notes_open(void)
{
    origin.has_mpi = dlsym(RTLD_DEFAULT, "PMPI_Init") != NULL;
    return (origin.completed = calloc(runtime.job.rank_count, sizeof *origin.completed)) != NULL;
}

void request_notes_close(void)
{
    free(origin.completed);
    origin.completed = NULL;
}

/* The CPU cannot touch GPU memory, which so gets neither poison nor a checksum. */
static bool is_on_host(const struct region *region)
{
    return region && !region->gpu;
}

/* Each step is one to one, so a change in one word always shows. */
static uint64_t checksum_of(const struct noted_block *block)
{
    const char *bytes = block->source->data + block->source_offset;
    uint64_t sum = 0;
    remote_access_begin();
    for (size_t at = 0; at < block->size; at += sizeof sum) {
        uint64_t word = 0;
        if (block->size - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        else
            memcpy(&word, bytes + at, block->size - at);
        sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        sum ^= sum >> 32;
    }
    remote_access_end();
    return sum;
}

static void poison(const struct noted_block *block)
{
    static const uint32_t pattern = POISON;
    char *bytes = block->result->data + block->result_offset;
    for (size_t at = 0; at < block->size; at++)
        bytes[at] = ((const char *)&pattern)[(uintptr_t)(bytes + at) % sizeof pattern];
}

static struct noted_block block_of(const struct request *request, size_t index)
{
    if (request->opcode != OPCODE_COMMAND) {
        const struct transfer *transfer = &request->transfers[index];
        bool is_read = request->opcode == OPCODE_READ;
        return (struct noted_block){.source = is_read ? NULL : transfer->local,
                                    .result = is_read ? transfer->local : NULL,
                                    .source_offset = transfer->local_offset,
                                    .result_offset = transfer->local_offset,
                                    .target_offset = transfer->remote_offset,
                                    .size = (uint32_t)transfer->size,
                                    .generation = transfer->remote->descriptor.generation,
                                    .segment = transfer->remote->descriptor.id};
    }
    const struct command *command = request->command;
    const struct shape *shape = &command->shape;
    size_t block = index % shape->repeat[0];
    size_t row = index / shape->repeat[0];
    return (struct noted_block){.source = command->source_region,
                                .result = command->result_region,
                                .source_offset = place_locate(&command->source, shape, block, row),
                                .result_offset = place_locate(&command->result, shape, block, row),
                                .target_offset = place_locate(&command->target, shape, block, row),
                                .size = (uint32_t)shape->size,
                                .generation = command->intent.generation,
                                .segment = command->intent.segment};
}

/* A fetching accumulate may leave the old values in its source, which then is neither constant nor
 * free for poison. */
static void take_blocks(struct request_note *note, const struct request *request)
{
    for (size_t i = 0; i < note->count; i++) {
        struct noted_block *block = &note->blocks[i];
        *block = block_of(request, i);
        if (block->source && block->source == block->result &&
            block->source_offset == block->result_offset)
            block->source = NULL;
        else if (is_on_host(block->result))
            poison(block);
        if (is_on_host(block->source))
            block->checksum = checksum_of(block);
    }
}

static enum access_kind kind_of(const struct request *request)
{
    if (request->opcode != OPCODE_COMMAND || !command_is_atomic(request->command))
        return request_reads(request) ? ACCESS_READ : ACCESS_WRITE;
    return request->command->intent.operation == GASPIX_OP_FETCH ? ACCESS_FETCH : ACCESS_ACCUMULATE;
}

static void describe(struct access *access, const struct request *request, gaspi_queue_id_t queue)
{
    access->time = clock_now();
    access->known = vector_clock_known(request->rank);
    for (unsigned id = 0; id < CHECKED_QUEUES; id++)
        access->completed[id] = origin.completed[request->rank][id];
    access->serial = ++origin.last_serial;
    access->reads = request_reads(request);
    access->kind = (uint8_t)kind_of(request);
    access->queue = queue;
    access->has_hidden_order = origin.has_mpi;
    if (request->notified_remote && !request->adds) {
        access->sets_notification = true;
        access->notified_segment = request->notified_remote->descriptor.id;
        access->notified_generation = request->notified_remote->descriptor.generation;
        access->notified_id = request->id;
    }
}

static void destroy(struct request_note *note)
{
    free(note->access);
    free(note);
}

static struct request_note *note_post(const struct request *request, gaspi_queue_id_t queue,
                                      uint64_t *delay)
{
    size_t count = smaller(BLOCKS_MAX, request->opcode == OPCODE_COMMAND
                                           ? shape_blocks(&request->command->shape)
                                           : request->count);
    struct known_site *known = site_of_call(this_call);
    struct request_note *note = known ? malloc(sizeof *note + count * sizeof *note->blocks) : NULL;
    if (!note)
        return NULL;
    *note = (struct request_note){
        .access = calloc(1, sizeof *note->access +
                                smaller(count, ACCESS_RANGES_MAX) * sizeof *note->access->ranges),
        .rank = request->rank,
        .is_marker = request_is_marker(request),
        .count = count};
    if (!note->access) {
        destroy(note);
        return NULL;
    }
    note->access->site = known->site;
    describe(note->access, request, queue);
    take_blocks(note, request);
    *delay = lateness_choose(request, queue, count && !atomic_exchange(&known->is_used, true));
    return note;
}

static int compare_ranges(const void *one, const void *other)
{
    const struct byte_range *pair[] = {one, other};
    return (pair[0]->start > pair[1]->start) - (pair[0]->start < pair[1]->start);
}

static void announce(struct request_note *note)
{
    struct access *access = note->access;
    if (note->is_marker)
        return;
    vector_clock_tell(note->rank);
    size_t next = note->accesses = 0;
    do {
        note->accesses += note->count != 0;
        if (next < note->count) {
            access->segment = note->blocks[next].segment;
            access->generation = note->blocks[next].generation;
        }
        for (access->range_count = 0;
             next < note->count && access->range_count < ACCESS_RANGES_MAX &&
             note->blocks[next].generation == access->generation;
             next++) {
            size_t start = note->blocks[next].target_offset;
            access->ranges[access->range_count++] =
                (struct byte_range){start, start + note->blocks[next].size};
        }
        qsort(access->ranges, access->range_count, sizeof *access->ranges, compare_ranges);
        check_message_send(note->rank, CHECK_ACCESS, 0, access,
                           sizeof *access + access->range_count * sizeof *access->ranges);
    } while (next < note->count);
}

static void end_read(struct request_note *note)
{
    if (note->access->reads)
        check_message_send(note->rank, CHECK_READ_END, note->accesses, NULL, 0);
}

static _Noreturn void report(const struct request_note *note, const struct noted_block *block,
                             bool is_source, const char *fault)
{
    size_t offset = is_source ? block->source_offset : block->result_offset;
    check_begin_failure();
    check_fail("%s, to rank %u on %s, has its %s in segment %u, bytes %zu to %zu, %s; call "
               "%s first",
               site_describe(&note->access->site, (char[SITE_TEXT_MAX]){0}), note->rank,
               access_describe_queue(note->access, (char[QUEUE_TEXT_MAX]){0}),
               is_source ? "source" : "destination",
               (is_source ? block->source : block->result)->descriptor.id, offset,
               offset + block->size - 1, fault,
               note->access->queue == PLAN_QUEUE ? "gaspix_plan_wait" : "gaspi_wait");
}

static void complete(struct request_note *note)
{
    /* A shutdown completes what the program never waited for, and may have freed. */
    bool is_unwaited = runtime_is_leaving();
    for (const struct noted_block *block = note->blocks; block < note->blocks + note->count;
         block++)
        if (is_on_host(block->source) &&
            ((is_unwaited &&
              !memory_is_readable(block->source->data + block->source_offset, block->size)) ||
             checksum_of(block) != block->checksum))
            report(note, block, true,
                   is_unwaited ? "which has changed, and the request was never waited for"
                               : "which has changed between the post and its wait");
    _Atomic uint64_t *completed = &origin.completed[note->rank][note->access->queue];
    *completed = larger(*completed, note->access->serial);
    if (note->is_marker || (note->access->reads && !note->count)) /* a flush */
        vector_clock_take_receipts();
}

static void outlive(const struct request_note *note, const struct region *region)
{
    for (const struct noted_block *block = note->blocks; block < note->blocks + note->count;
         block++)
        if (block->source == region || block->result == region)
            report(note, block, block->source == region,
                   "which is deleted, and the request was never waited for");
}

static void before_send(gaspi_rank_t rank)
{
    vector_clock_take_receipts();
    vector_clock_tell(rank);
}

const struct delay_observer request_observer = {.post = note_post,
                                                .before_forward = announce,
                                                .after_forward = end_read,
                                                .complete = complete,
                                                .outlive = outlive,
                                                .destroy = destroy,
                                                .before_send = before_send};
