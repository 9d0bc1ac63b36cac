#include "lib/coll/engine/flow.h"

#include "common/shortage.h"
#include "lib/memory/attachment.h"
#include "lib/net/route.h"
#include "lib/rma/queue.h"

/* Of what goes without staging. */
enum { GRANT_MAX = 1 << 30, WRITE_MAX = 16 << 20 };

gaspi_return_t collective_send(const struct collective *collective, unsigned tag, gaspi_rank_t rank,
                               const void *bytes, size_t size, size_t written)
{
    struct envelope envelope = {collective->validity, collective->serial, tag, (uint32_t)written};
    gaspi_return_t status =
        coll_message_send(collective->team->unexpected, rank, &envelope, bytes, size);
    return status == GASPI_ERR_MEMALLOC ? out_of_memory("a collective's message") : status;
}

struct coll_message *collective_take(const struct collective *collective, unsigned tag,
                                     gaspi_rank_t rank)
{
    struct unexpected_queue *unexpected = collective->team->unexpected;
    return collective->searched == unexpected->arrivals + UINT64_C(1)
               ? NULL
               : unexpected_take(unexpected, tag, collective->serial, rank);
}

void flow_begin(struct flow *flow, struct coll_step *step, unsigned index, unsigned count)
{
    flow->step = step;
    flow->begun = flow->done = flow->grant.size = 0;
    flow->writes_posted = flow->writes_done = 0;
    flow->target = NULL;
    flow->piece_size = (size_t)STAGING_BYTES / PIECES / count / CACHE_LINE * CACHE_LINE;
    flow->staging_offset = (step->action == ACTION_SEND ? 0 : STAGING_BYTES) +
                           (size_t)index * PIECES * flow->piece_size;
}

static gaspi_return_t end_flow(struct flow *flow)
{
    if (flow->window)
        window_move(flow->window, NULL, 0);
    flow->step = NULL;
    return GASPI_SUCCESS;
}

static bool has_windows(const struct flow *flow)
{
    return route_to(flow->step->peer)->capabilities & CAN_USE_WINDOWS;
}

static gaspi_return_t open_window(struct flow *flow, const void *bytes)
{
    if (!flow->window && !(flow->window = window_create()))
        return out_of_memory("a collective");
    if (flow->window->data != bytes || !flow->window->descriptor.generation)
        window_move(flow->window, (void *)bytes, flow->step->size);
    return GASPI_SUCCESS;
}

static gaspi_return_t open_region(struct staging *staging)
{
    return staging->region
               ? GASPI_SUCCESS
               : region_create(LIBRARY_SEGMENT, (size_t)2 * STAGING_BYTES, NULL, &staging->region);
}

static bool exists(const struct region *segment)
{
    return regions[segment->descriptor.id] == segment;
}

/* The program's segment around the range, or NULL. */
static struct region *segment_around(const struct collective *collective, const void *start,
                                     size_t size)
{
    struct region *held[] = {collective->input_region, collective->output_region};
    for (size_t i = 0; i < COUNT_OF(held); i++)
        if (held[i] && region_contains(held[i], start, size) && exists(held[i]))
            return held[i];
    return NULL;
}

/* The receiver asks whether this rank still writes only after it has revoked the collective. So
 * either it hears of this write, or the revocation is seen here. */
static gaspi_return_t post_write(const struct collective *collective, struct flow *flow,
                                 const struct region *source, size_t offset, size_t size)
{
    gaspi_rank_t rank = flow->step->peer;
    struct transfer transfer = {source, offset, attachment_take(rank, &flow->grant.descriptor),
                                flow->grant.offset, size};
    if (!transfer.remote)
        return GASPI_ERR_MEMALLOC;
    struct flow_write *write = &flow->writes[flow->writes_posted % PIECES];
    staging_begin_write(write, rank);
    uint64_t revoked = collective->team->unexpected->channels[collective->channel].revoked;
    gaspi_return_t status =
        revoked && revoked <= collective->serial
            ? COLL_AGAIN
            : queue_post(&queues[LIBRARY_QUEUE], &(struct request){.opcode = OPCODE_WRITE,
                                                                   .rank = rank,
                                                                   .completion = &write->completion,
                                                                   .count = 1,
                                                                   .transfers = &transfer});
    completion_release(&write->completion, GASPI_SUCCESS);
    attachment_put(transfer.remote);
    if (status != GASPI_SUCCESS)
        return status == GASPI_ERR_MEMALLOC ? out_of_memory("a collective's write") : status;
    flow->writes_posted++;
    flow->begun += size;
    flow->grant.offset += size;
    flow->grant.size -= size;
    write->size = size;
    write->confirms = flow->grant.size ? 0 : flow->granted;
    return GASPI_SUCCESS;
}

static gaspi_return_t write_next(const struct collective *collective, struct flow *flow)
{
    const char *bytes = flow->step->from + flow->begun;
    size_t size = smaller(flow->grant.size, WRITE_MAX);
    gaspi_return_t status;
    if (has_windows(flow)) {
        status = open_window(flow, flow->step->from);
        return status ? status : post_write(collective, flow, flow->window, flow->begun, size);
    }
    struct region *segment = segment_around(collective, bytes, size);
    if (segment) {
        /* A deletion that has not hidden the segment by now waits for the post. */
        region_begin_loan(segment);
        status = exists(segment)
                     ? post_write(collective, flow, segment, (size_t)(bytes - segment->data), size)
                     : GASPI_SUCCESS;
        region_end_loan(segment);
        return status;
    }
    if ((status = open_region(collective->staging)) != GASPI_SUCCESS)
        return status;
    const struct region *region = collective->staging->region;
    size_t offset = flow->staging_offset + flow->writes_posted % PIECES * flow->piece_size;
    size = smaller(size, flow->piece_size);
    memcpy(region->data + offset, bytes, size);
    return post_write(collective, flow, region, offset, size);
}

static gaspi_return_t take_grant(struct collective *collective, struct flow *flow)
{
    struct coll_message *message =
        collective_take(collective, FIRST_GRANT_TAG + collective->channel, flow->step->peer);
    if (!message)
        return COLL_AGAIN;
    gaspi_return_t status = collective_compare(collective, &message->envelope.validity);
    if (message->size == sizeof flow->grant)
        memcpy(&flow->grant, message->bytes, sizeof flow->grant);
    free(message);
    flow->granted = flow->grant.size;
    collective->has_progressed = true;
    if (!status && (!flow->granted || flow->granted > flow->step->size - flow->begun ||
                    !range_fits(flow->grant.offset, flow->granted, flow->grant.descriptor.size)))
        return collective_refuse_size(collective, flow->step->size, flow->begun + flow->granted);
    return status;
}

/* A write that is complete takes effect before a later message. One that has failed has marked the
 * peer, and is never confirmed. */
static gaspi_return_t retire_writes(struct collective *collective, struct flow *flow)
{
    if (flow->writes_done < flow->writes_posted)
        queue_progress(&queues[LIBRARY_QUEUE]);
    for (; flow->writes_done < flow->writes_posted; flow->writes_done++) {
        const struct flow_write *write = &flow->writes[flow->writes_done % PIECES];
        if (write->is_open || write->completion.status != GASPI_SUCCESS)
            break;
        gaspi_return_t status = write->confirms
                                    ? collective_send(collective, collective->tag, flow->step->peer,
                                                      NULL, 0, write->confirms)
                                    : GASPI_SUCCESS;
        if (status != GASPI_SUCCESS)
            return status;
        flow->done += write->size;
        collective->has_progressed = true;
    }
    return GASPI_SUCCESS;
}

gaspi_return_t flow_send(struct collective *collective, struct flow *flow)
{
    gaspi_return_t status;
    while ((status = retire_writes(collective, flow)) == GASPI_SUCCESS) {
        if (flow->done == flow->step->size)
            return end_flow(flow);
        if (flow->begun == flow->step->size || flow->writes_posted - flow->writes_done == PIECES)
            return COLL_AGAIN;
        if (!flow->grant.size && (status = take_grant(collective, flow)) != GASPI_SUCCESS)
            break;
        if ((status = write_next(collective, flow)) != GASPI_SUCCESS)
            break;
    }
    return status;
}

/* Only a call that blocks can wait, after a failure, until the sender has let go of a segment. */
static gaspi_return_t choose_target(const struct collective *collective, struct flow *flow)
{
    const struct coll_step *step = flow->step;
    gaspi_return_t status = GASPI_SUCCESS;
    bool needs_room = step->action != ACTION_RECEIVE && step->to == step->from;
    if (!needs_room && has_windows(flow)) {
        if ((status = open_window(flow, step->to)) == GASPI_SUCCESS)
            flow->target = flow->window;
    } else if (!needs_room && collective->is_blocking) {
        flow->target = segment_around(collective, step->to, step->size);
    }
    if (flow->target)
        flow->piece_size = GRANT_MAX;
    else if (!status && (status = open_region(collective->staging)) == GASPI_SUCCESS)
        flow->target = collective->staging->region;
    return status;
}

/* Where the piece that starts at that byte of the transfer lies in the target. */
static size_t place_of(const struct collective *collective, const struct flow *flow, size_t start)
{
    return flow->target == collective->staging->region
               ? flow->staging_offset + start / flow->piece_size % PIECES * flow->piece_size
               : (size_t)(flow->step->to - flow->target->data) + start;
}

static gaspi_return_t send_grants(const struct collective *collective, struct flow *flow)
{
    while (flow->begun < flow->step->size && flow->begun - flow->done < PIECES * flow->piece_size) {
        struct grant grant = {flow->target->descriptor, place_of(collective, flow, flow->begun),
                              part_size(flow->step->size, flow->begun, flow->piece_size)};
        gaspi_return_t status = collective_send(collective, FIRST_GRANT_TAG + collective->channel,
                                                flow->step->peer, &grant, sizeof grant, 0);
        if (status != GASPI_SUCCESS)
            return status;
        flow->begun += grant.size;
    }
    return GASPI_SUCCESS;
}

static gaspi_return_t take_piece(struct collective *collective, struct flow *flow)
{
    const struct coll_step *step = flow->step;
    struct coll_message *message = collective_take(collective, collective->tag, step->peer);
    if (!message)
        return COLL_AGAIN;
    gaspi_return_t status = collective_compare(collective, &message->envelope.validity);
    size_t size = message->envelope.written;
    size_t sent = message->size;
    free(message);
    if (status != GASPI_SUCCESS)
        return status;
    if (size != part_size(step->size, flow->done, flow->piece_size))
        return collective_refuse_size(collective, step->size, flow->done + size + sent);
    if (flow_exposes_segment(flow) && !exists(flow->target)) {
        log_line("a collective's segment was deleted under it; wait for the collective's end");
        return GASPI_ERROR;
    }
    if (flow->target == collective->staging->region || step->action != ACTION_RECEIVE)
        collective_absorb(collective, step, flow->done,
                          flow->target->data + place_of(collective, flow, flow->done), size);
    flow->done += size;
    collective->has_progressed = true;
    return GASPI_SUCCESS;
}

gaspi_return_t flow_receive(struct collective *collective, struct flow *flow)
{
    gaspi_return_t status = flow->target ? GASPI_SUCCESS : choose_target(collective, flow);
    while (status == GASPI_SUCCESS && flow->done < flow->step->size)
        if ((status = send_grants(collective, flow)) == GASPI_SUCCESS)
            status = take_piece(collective, flow);
    return status == GASPI_SUCCESS ? end_flow(flow) : status;
}
