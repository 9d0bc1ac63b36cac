/* C's view of the structures that extensions.f90 fills. */
#include <GASPIX_Collectives.h>
#include <GASPIX_RMA.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/common.h"

/* Whether each field holds its own position, counted from 1. */
static bool are_numbered(const unsigned long *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fields[i] != i + 1)
            return false;
    return true;
}

bool is_numbered_collective(const gaspix_collective_t *c, size_t size)
{
    const unsigned long fields[] = {c->pattern,
                                    c->group,
                                    c->root,
                                    (uintptr_t)c->send,
                                    (uintptr_t)c->receive,
                                    c->size,
                                    (uintptr_t)c->send_sizes,
                                    (uintptr_t)c->receive_sizes,
                                    (uintptr_t)c->send_offsets,
                                    (uintptr_t)c->receive_offsets,
                                    c->operation,
                                    c->type,
                                    c->reserved[0],
                                    c->reserved[1],
                                    c->reserved[2],
                                    c->reserved[3]};
    return are_numbered(fields, COUNT_OF(fields)) && size == sizeof *c;
}

#define PLACE(p) (p).segment, (p).offset, (p).stride[0], (p).stride[1], (uintptr_t)(p).at
#define COUNT(c) (c).segment, (c).id, (c).value

bool is_numbered_request(const gaspix_request_t *r, size_t size)
{
    const unsigned long fields[] = {
        r->action,        r->rank,        PLACE(r->local),   PLACE(r->remote), (uintptr_t)r->data,
        r->size,          r->repeat[0],   r->repeat[1],      r->operation,     r->type,
        PLACE(r->result), r->inbox,       COUNT(r->arrived), COUNT(r->done),   r->tag,
        r->reserved[0],   r->reserved[1], r->reserved[2],    r->reserved[3]};
    return are_numbered(fields, COUNT_OF(fields)) && size == sizeof *r;
}

size_t lock_size(void)
{
    return GASPIX_LOCK_SIZE;
}
