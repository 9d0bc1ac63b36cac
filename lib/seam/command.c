#include "lib/seam/command.h"

#include <stdlib.h>

#include "lib/util/remote_access.h"

bool operation_resolve(gaspix_operation_t operation, gaspi_datatype_t type,
                       const struct kernel **kernel)
{
    *kernel = operation <= GASPIX_OP_XOR ? kernel_find_extension(operation, type) : NULL;
    return *kernel || (element_size_of(type) &&
                       (operation == GASPIX_OP_REPLACE || operation == GASPIX_OP_FETCH));
}

struct command command_for_count(gaspix_action_t action, gaspi_segment_id_t segment,
                                 uint32_t generation, gaspi_notification_id_t id,
                                 gaspi_notification_t value)
{
    return (struct command){.intent = {.action = (uint8_t)action,
                                       .counted_segment = segment,
                                       .counted_generation = generation,
                                       .id = id,
                                       .value = value},
                            .shape.repeat = {1, 1}};
}

static char *keep_list(struct place *place, size_t size, char *room)
{
    if (!place->at)
        return room;
    place->at = memcpy(room, place->at, size);
    return room + size;
}

struct command *command_keep(const struct command *command)
{
    size_t list_size = shape_blocks(&command->shape) * sizeof(list_entry);
    size_t lists = (size_t) !!command->source.at + !!command->target.at + !!command->result.at;
    bool has_data = command->source.memory && !command->source_region;
    size_t data_size = has_data ? shape_bytes(&command->shape) : 0;
    struct command *kept = malloc(sizeof *kept + lists * list_size + data_size);
    if (!kept)
        return NULL;
    *kept = *command;
    char *room = keep_list(&kept->source, list_size, (char *)(kept + 1));
    room = keep_list(&kept->target, list_size, room);
    room = keep_list(&kept->result, list_size, room);
    if (has_data)
        kept->source.memory = memcpy(room, command->source.memory, data_size);
    return kept;
}

static void move_blocks(const struct command *command)
{
    const struct shape *shape = &command->shape;
    if (!command->source.memory)
        shape_copy(shape, &command->result, &command->target);
    else if (command_has_reply(command))
        shape_exchange(shape, command->kernel, &command->target, &command->source,
                       &command->result);
    else if (command->kernel)
        shape_combine(shape, command->kernel, &command->target, &command->source);
    else
        shape_copy(shape, &command->target, &command->source);
}

/* A few blocks from all over the shape, as the log is short. */
static COLD void log_arrival(const struct command *command, struct notifications *notifications)
{
    enum { SAMPLES = 8 };
    const struct shape *shape = &command->shape;
    for (size_t i = 0; i < shape_blocks(shape); i += (shape_blocks(shape) + SAMPLES - 1) / SAMPLES)
        notifications_log_arrival(
            notifications,
            place_locate(&command->target, shape, i % shape->repeat[0], i / shape->repeat[0]),
            shape->size);
}

bool command_apply(const struct command *command, struct notifications *notifications, size_t size)
{
    if (!command_is_atomic(command)) {
        if (UNLIKELY(sanitizer == SANITIZER_THREAD) && command->intent.action == GASPIX_WRITE &&
            command->intent.value)
            log_arrival(command, notifications);
        move_blocks(command);
        return true;
    }
    struct stripe_range stripes =
        stripes_of(notifications->stripes, size, command->extent.start, command->extent.end);
    if (!stripes_lock(stripes))
        return false;
    move_blocks(command);
    stripes_unlock(stripes);
    return true;
}

/* A part has whole rows, or else whole blocks of one row, or else bytes of one block. */
static struct shape largest_part(const struct command *command, size_t limit)
{
    const struct shape *whole = &command->shape;
    size_t entry = command->target.at ? sizeof(list_entry) : 0;
    size_t block = whole->size + entry;
    if (block * shape_blocks(whole) <= limit)
        return *whole;
    if (block > limit)
        return (struct shape){limit - entry, {1, 1}};
    if (block * whole->repeat[0] > limit)
        return (struct shape){whole->size, {limit / block, 1}};
    return (struct shape){whole->size, {whole->repeat[0], limit / (block * whole->repeat[0])}};
}

static size_t count_steps(size_t total, size_t step)
{
    return total <= step ? 1 : (total + step - 1) / step;
}

size_t command_count_parts(const struct command *command, size_t limit)
{
    const struct shape *whole = &command->shape;
    struct shape most = largest_part(command, limit);
    return count_steps(whole->size, most.size) * count_steps(whole->repeat[0], most.repeat[0]) *
           count_steps(whole->repeat[1], most.repeat[1]);
}

/* Takes the lowest digit off a part's index, and returns where the part begins on that axis. */
static size_t take_start(size_t *index, size_t total, size_t step)
{
    size_t steps = count_steps(total, step);
    if (steps == 1)
        return 0;
    size_t start = *index % steps * step;
    *index /= steps;
    return start;
}

struct command command_part(const struct command *command, size_t limit, size_t index)
{
    const struct shape *whole = &command->shape;
    struct shape most = largest_part(command, limit);
    struct command part = *command;
    if (index + 1 < command_count_parts(command, limit))
        part.intent.value = 0;
    size_t byte = take_start(&index, whole->size, most.size);
    size_t block = take_start(&index, whole->repeat[0], most.repeat[0]);
    size_t row = take_start(&index, whole->repeat[1], most.repeat[1]);
    part.shape = (struct shape){smaller(most.size, whole->size - byte),
                                {smaller(most.repeat[0], whole->repeat[0] - block),
                                 smaller(most.repeat[1], whole->repeat[1] - row)}};
    struct place *places[] = {&part.source, &part.target, &part.result};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct place *place = places[i];
        place->offset += byte + block * place->stride[0] + row * place->stride[1];
        if (place->at)
            place->at += row * whole->repeat[0] + block;
    }
    return part;
}

size_t command_wire_size(const struct command *part)
{
    return sizeof(struct command_head) +
           (part->target.at ? shape_blocks(&part->shape) * sizeof(list_entry) : 0) +
           (part->intent.action == GASPIX_READ ? 0 : shape_bytes(&part->shape));
}

void command_encode(const struct command *part, char *room)
{
    const struct shape *shape = &part->shape;
    struct command_head head = {.intent = part->intent,
                                .size = (uint32_t)shape->size,
                                .repeat = {(uint32_t)shape->repeat[0], (uint32_t)shape->repeat[1]},
                                .offset = part->target.offset,
                                .stride = {part->target.stride[0], part->target.stride[1]}};
    head.intent.is_listed = part->target.at != NULL;
    room = mempcpy(room, &head, sizeof head);
    if (part->target.at)
        room = mempcpy(room, part->target.at, shape_blocks(shape) * sizeof(list_entry));
    struct place packed = place_packed(room, shape);
    remote_access_begin();
    if (part->source.memory)
        shape_copy(shape, &packed, &part->source);
    else if (command_is_atomic(part))
        /* A fetch is answered at once. With padding its replies cannot pile up at the target. */
        memset(room, 0, shape_bytes(shape));
    remote_access_end();
}

void command_take_reply(const struct command *part, const char *reply)
{
    if (!part->result_region || part->result_region->notifications->is_closed)
        return;
    struct place packed = place_packed(reply, &part->shape);
    remote_access_begin();
    shape_copy(&part->shape, &part->result, &packed);
    remote_access_end();
}
