#include "lib/seam/command_target.h"

#include "lib/util/remote_access.h"

static bool resolve_action(struct command *part)
{
    const struct command_intent *intent = &part->intent;
    if (intent->action == GASPIX_WRITE || intent->action == GASPIX_READ)
        return true;
    return (intent->action == GASPIX_FETCH_ACCUMULATE ||
            (intent->action == GASPIX_ACCUMULATE && intent->operation != GASPIX_OP_FETCH)) &&
           operation_resolve(intent->operation, intent->type, &part->kernel);
}

bool command_decode(const char *bytes, size_t size, size_t limit, struct command *part)
{
    struct command_head head;
    if (size < sizeof head)
        return false;
    memcpy(&head, bytes, sizeof head);
    const char *rest = bytes + sizeof head;
    *part = (struct command){.intent = head.intent,
                             .shape = {head.size, {head.repeat[0], head.repeat[1]}},
                             .target.offset = head.offset};
    size_t blocks = shape_blocks(&part->shape);
    size_t entry = head.intent.is_listed ? sizeof(list_entry) : 0;
    if (!blocks || blocks > limit || blocks * (head.size + entry) > limit || !resolve_action(part))
        return false;
    if (head.intent.is_listed)
        part->target.at = (const list_entry *)rest;
    else
        memcpy(part->target.stride, head.stride, sizeof head.stride);
    if (command_wire_size(part) > size)
        return false;
    if (head.intent.action != GASPIX_READ &&
        !(command_is_atomic(part) && head.intent.operation == GASPIX_OP_FETCH))
        part->source = place_packed(rest + blocks * entry, &part->shape);
    return !head.size || place_measure(&part->target, &part->shape, &part->extent);
}

/* `region` is NULL if the part is empty, or its segment has been deleted. */
static bool find_target(const struct transport_host *host, const struct command *part,
                        const struct region **region)
{
    const struct command_intent *intent = &part->intent;
    *region = part->shape.size ? host->find_region(intent->segment, intent->generation) : NULL;
    if (intent->value && intent->id >= host->config->notification_num)
        return false;
    if (!*region)
        return true;
    size_t misalignment = ((uintptr_t)(*region)->data + part->target.offset) |
                          part->extent.distances | part->shape.size;
    return part->extent.end <= (*region)->size && !(*region)->gpu &&
           !(command_is_atomic(part) && (misalignment & (element_size_of(intent->type) - 1)));
}

bool command_fits(const struct transport_host *host, const struct command *part)
{
    const struct region *region;
    return find_target(host, part, &region);
}

static bool apply_to(const struct region *region, struct command *part, char *reply)
{
    part->target.memory = region->data;
    if (command_has_reply(part))
        part->result = place_packed(reply, &part->shape);
    remote_access_begin();
    bool is_applied = command_apply(part, region->notifications, region->size);
    remote_access_end();
    return is_applied;
}

enum service command_serve(const struct transport_host *host, struct command *part, char *reply)
{
    const struct command_intent *intent = &part->intent;
    const struct region *region;
    bool fits = find_target(host, part, &region);
    if (fits && region && !apply_to(region, part, reply))
        return SERVICE_POSTPONED;
    if (!(fits && region) && command_reply_size(part))
        memset(reply, 0, command_reply_size(part));
    if (!fits || !intent->value)
        return fits ? SERVED : SERVICE_REFUSED;
    if (!region || intent->counted_segment != intent->segment ||
        intent->counted_generation != intent->generation)
        region = host->find_region(intent->counted_segment, intent->counted_generation);
    if (region)
        notification_add(region->notifications, intent->id, intent->value);
    return SERVED;
}
