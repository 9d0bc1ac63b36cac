#include "lib/seam/request.h"

bool request_uses_region(const struct request *request, const struct region *region)
{
    for (unsigned i = 0; i < request->count; i++)
        if (request->transfers[i].local == region)
            return true;
    return request->notified_region == region ||
           (request->opcode == OPCODE_COMMAND && (request->command->source_region == region ||
                                                  request->command->result_region == region));
}

void transfer_copy(enum opcode opcode, const struct transfer *transfer)
{
    char *local = transfer->local->data + transfer->local_offset;
    char *remote = transfer->remote->data + transfer->remote_offset;
    if (opcode == OPCODE_WRITE)
        copy_bytes(remote, local, transfer->size);
    else
        copy_bytes(local, remote, transfer->size);
}

bool request_apply_mapped(const struct request *request)
{
    const struct remote_segment *remote = request->command->remote;
    return command_apply(request->command, remote->notifications, remote->size);
}

void request_notify_mapped(const struct request *request)
{
    if (request->notified_remote)
        notification_update(request->notified_remote->notifications, request->id, request->value,
                            request->adds);
    else if (request->notified_region)
        notification_set(request->notified_region->notifications, request->id, request->value);
}
