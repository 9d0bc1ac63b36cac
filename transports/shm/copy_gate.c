#include "transports/shm/copy_gate.h"

#include "lib/util/cross_copy.h"

_Static_assert(sizeof(struct gate) <= SEGMENT_TRAILER_SIZE, "the gate fits the trailer");

struct gate *gate_behind(struct notifications *notifications, const struct descriptor *descriptor)
{
    struct segment_layout layout = segment_layout(descriptor);
    return (struct gate *)((char *)notifications - layout.notifications_offset +
                           layout.trailer_offset);
}

static bool copy(enum opcode opcode, const struct transfer *transfer)
{
    const struct descriptor *owner = &transfer->remote->descriptor;
    struct iovec local = {transfer->local->data + transfer->local_offset, transfer->size};
    struct iovec remote = {(void *)(owner->address + transfer->remote_offset), transfer->size};
    return cross_copy(opcode == OPCODE_WRITE ? CROSS_WRITE : CROSS_READ, owner->file.pid, &local,
                      &remote, 1);
}

/* Sequentially consistent on both sides: the copier sees the gate closed, or the owner the copy. */
bool gated_copy(struct gate *gate, gaspi_rank_t own_rank, enum opcode opcode,
                const struct transfer *transfer)
{
    gate->copies[own_rank]++;
    bool is_closed = gate->is_closed || transfer->remote->notifications->is_closed;
    bool is_done = is_closed ? opcode == OPCODE_WRITE : copy(opcode, transfer);
    gate->copies[own_rank]--;
    return is_done;
}
