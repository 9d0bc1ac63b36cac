/* A *command* is a request that a CPU carries out on the target's memory: a write or a read with a
 * shape, or an accumulate. Where that memory is mapped, the origin does so. Otherwise the command
 * travels in *parts*, each a command of its own, so that the target keeps no state. */
#ifndef FARSIDE_SEAM_COMMAND_H
#define FARSIDE_SEAM_COMMAND_H

#include <GASPIX_RMA.h>

#include "lib/seam/descriptor.h"
#include "lib/seam/shape.h"

/* What to do, and in which of the target's segments. */
struct command_intent {
    uint8_t action, operation, type; /* the values of gaspix_request_t */
    uint8_t segment, counted_segment;
    uint8_t is_listed; /* only on the wire */
    uint16_t unused;
    uint32_t generation, counted_generation;
    uint32_t id, value; /* what is added to a notification afterwards, unless the value is 0 */
};

/* On the wire the target's list follows, if it has one, and then the packed source. */
struct command_head {
    struct command_intent intent;
    uint32_t size, repeat[2], unused;
    uint64_t offset, stride[2];
};

struct command {
    struct command_intent intent;
    const struct kernel *kernel; /* NULL unless it combines */
    struct shape shape;
    struct place source, target, result; /* a read's destination is its result */
    struct extent extent;                /* of the target, where it is carried out */
    /* At the origin. A source without a region is packed. Each is NULL if it is not used. */
    const struct region *source_region, *result_region;
    struct remote_segment *remote;
};

static inline bool command_is_atomic(const struct command *command)
{
    return command->intent.action >= GASPIX_ACCUMULATE;
}

static inline bool command_has_reply(const struct command *command)
{
    return command->intent.action == GASPIX_READ ||
           command->intent.action == GASPIX_FETCH_ACCUMULATE;
}

/* At the origin. */
static inline bool command_moves_gpu_memory(const struct command *command)
{
    return (command->source_region && command->source_region->gpu) ||
           (command->result_region && command->result_region->gpu) ||
           (command->remote && !command->remote->host_size);
}

/* 0 for an unknown type. */
static inline size_t element_size_of(unsigned type)
{
    return type <= GASPI_TYPE_FLOAT ? 4 : type <= GASPI_TYPE_ULONG ? 8 : 0;
}

/* Whether the operation is one that fetching accumulates have for that type. The kernel is NULL for
 * those that do not combine. */
bool operation_resolve(gaspix_operation_t operation, gaspi_datatype_t type,
                       const struct kernel **kernel);

/* An empty command that only adds to a notification. As a read it follows the earlier reads. */
struct command command_for_count(gaspix_action_t action, gaspi_segment_id_t segment,
                                 uint32_t generation, gaspi_notification_id_t id,
                                 gaspi_notification_t value);

/* A copy that has its own lists and packed source, for `free`. NULL without memory. */
struct command *command_keep(const struct command *command);

/* Carries out all but the count, on the segment with those notifications and that size. False, with
 * nothing done, if the stripes cannot be had. */
bool command_apply(const struct command *command, struct notifications *notifications, size_t size);

/* No part has more than `limit` bytes behind its head, or in its reply. The limit is a multiple of
 * 8, and at least 16. */
size_t command_count_parts(const struct command *command, size_t limit);
/* It refers to the lists and the source of the whole. The last part has the count. */
struct command command_part(const struct command *command, size_t limit, size_t index);

size_t command_wire_size(const struct command *part);
void command_encode(const struct command *part, char *room);

static inline size_t command_reply_size(const struct command *part)
{
    return command_has_reply(part) ? shape_bytes(&part->shape) : 0;
}

/* Stores a reply's bytes in the result, unless that segment is closed. */
void command_take_reply(const struct command *part, const char *reply);

#endif
