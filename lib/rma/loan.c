#include "lib/rma/loan.h"

#include "lib/memory/attachment.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/rma/queue.h"
#include "lib/state/runtime.h"

/* From these sizes on, the copies that are saved outweigh the read's own cost. */
enum { LEAST_MAPPED = 2 << 10, LEAST_UNMAPPED = 16 << 10 };
enum { BUFFERS = 8, BUFFER_SIZE = 64 << 10 };

static struct region *_Atomic buffers;
static _Atomic unsigned taken_buffers; /* a bit each */
static _Atomic unsigned open_reads;

bool loan_pays(const struct region *region, size_t size, gaspi_rank_t rank)
{
    if (size < LEAST_MAPPED || rank == runtime.job.rank || region->gpu)
        return false;
    unsigned capabilities = route_to(rank)->capabilities;
    return (capabilities & CAN_READ_DIRECTLY) &&
           (capabilities & CAN_SHARE_MEMORY ? memory_kind_of(&region->descriptor)->is_in_file
                                            : size >= LEAST_UNMAPPED);
}

/* NULL if there is none to be had. */
static char *take_buffer(void)
{
    static _Atomic bool is_being_made; /* and stays so after a failure */
    struct region *made;
    if (!buffers && !atomic_exchange(&is_being_made, true) &&
        region_create(LIBRARY_SEGMENT, (size_t)BUFFERS * BUFFER_SIZE, NULL, &made) ==
            GASPI_SUCCESS) {
        buffers = made;
        is_being_made = false;
    }
    for (size_t index = 0; buffers && index < BUFFERS; index++)
        if (!(atomic_fetch_or(&taken_buffers, 1U << index) >> index & 1))
            return buffers->data + index * BUFFER_SIZE;
    return NULL;
}

static void end_read(struct completion *completion)
{
    (void)completion;
    open_reads--;
    futex_event_signal(&runtime.wakeup);
}

const char *borrowing_begin(struct borrowing *borrowing, gaspi_rank_t sender)
{
    const struct loan *loan = &borrowing->loan;
    struct remote_segment *remote = borrowing->remote = attachment_take(sender, &loan->descriptor);
    if (!remote || !range_fits(loan->offset, loan->size, remote->size))
        return NULL;
    if (remote->data)
        return remote->data + loan->offset;
    /* A neighbour's memory that cannot be mapped may be read by way of its progress thread. */
    if (!loan->size || loan->size > BUFFER_SIZE ||
        (remote->transport->capabilities & CAN_SHARE_MEMORY) ||
        !(borrowing->buffer = take_buffer()))
        return NULL;
    struct transfer transfer = {buffers, (size_t)(borrowing->buffer - buffers->data), remote,
                                loan->offset, loan->size};
    open_reads++;
    borrowing->read.done = end_read;
    completion_hold(&borrowing->read);
    completion_release(
        &borrowing->read,
        queue_post(&queues[LIBRARY_QUEUE], &(struct request){.opcode = OPCODE_READ,
                                                             .rank = sender,
                                                             .completion = &borrowing->read,
                                                             .count = 1,
                                                             .transfers = &transfer}));
    return borrowing->buffer;
}

/* A read that has got no data marks the sender. The send of one that is lost has ended, and with it
 * the loan. */
bool borrowing_is_sound(const struct borrowing *borrowing, gaspi_rank_t sender)
{
    return borrowing->read.status == GASPI_SUCCESS && !peer_is(sender, PEER_CORRUPT | PEER_SILENT);
}

void borrowing_end(struct borrowing *borrowing)
{
    if (borrowing->buffer)
        taken_buffers &= ~(1U << (borrowing->buffer - buffers->data) / BUFFER_SIZE);
    attachment_put(borrowing->remote);
    borrowing->buffer = NULL;
    borrowing->remote = NULL;
}

bool borrowings_progress(void)
{
    bool has_reads = open_reads;
    if (has_reads)
        queue_progress(&queues[LIBRARY_QUEUE]);
    return has_reads;
}

/* The buffers go with the other regions. */
void loans_close(void)
{
    buffers = NULL;
}
