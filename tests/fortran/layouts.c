/* C's view of the description that extensions.f90 fills. */
#include <GASPIX_Collectives.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/common.h"

/* Whether each field holds its own position, counted from 1. */
bool is_numbered(const gaspix_collective_t *c, size_t size)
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
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i] != i + 1)
            return false;
    return size == sizeof *c;
}
