/* Copies to and from a neighbour's memory that is not mapped here, such as bound memory, through
 * the kernel. The owner may free that memory once it has deleted the segment, so copies pass
 * through a *gate*: a flag that stops new copies, and counters of those under way. */
#ifndef FARSIDE_COPY_GATE_H
#define FARSIDE_COPY_GATE_H

#include "lib/seam/transport.h"

/* In the trailer of the segment's file. `is_closed` of the notifications closes it too. */
struct gate {
    _Alignas(128) _Atomic bool is_closed; /* no copy starts, but those under way go on */
    _Alignas(128) _Atomic uint32_t copies[UINT16_MAX]; /* under way, by the copier's rank */
};

/* The gate of the segment whose notifications are mapped there. */
struct gate *gate_behind(struct notifications *notifications, const struct descriptor *descriptor);

/* False if the kernel forbids it, or for any other reason it could not be done. A write that finds
 * the gate closed succeeds and does nothing; a read is left to the owner, who may be gone. */
bool gated_copy(struct gate *gate, gaspi_rank_t own_rank, enum opcode opcode,
                const struct transfer *transfer);

#endif
