#include "lib/seam/transport.h"

#include <stdlib.h>

static gaspi_return_t post_one(struct lane *lane, enum opcode opcode,
                               const struct transfer *transfer, gaspi_notification_id_t id,
                               gaspi_notification_t value)
{
    struct remote_segment *remote = transfer->remote;
    struct request request = {.opcode = opcode,
                              .rank = remote->rank,
                              .count = transfer->size != 0,
                              .transfers = transfer,
                              .notified_remote = value ? remote : NULL,
                              .id = id,
                              .value = value};
    return lane->transport->post(lane, &request);
}

gaspi_return_t transport_post_write(struct lane *lane, const struct region *local,
                                    size_t local_offset, struct remote_segment *remote,
                                    size_t remote_offset, size_t size)
{
    return transport_post_write_notify(lane, local, local_offset, remote, remote_offset, size, 0,
                                       0);
}

gaspi_return_t transport_post_read(struct lane *lane, const struct region *local,
                                   size_t local_offset, struct remote_segment *remote,
                                   size_t remote_offset, size_t size)
{
    struct transfer transfer = {local, local_offset, remote, remote_offset, size};
    return post_one(lane, OPCODE_READ, &transfer, 0, 0);
}

gaspi_return_t transport_post_notify(struct lane *lane, struct remote_segment *remote,
                                     gaspi_notification_id_t id, gaspi_notification_t value)
{
    return transport_post_write_notify(lane, NULL, 0, remote, 0, 0, id, value);
}

gaspi_return_t transport_post_write_notify(struct lane *lane, const struct region *local,
                                           size_t local_offset, struct remote_segment *remote,
                                           size_t remote_offset, size_t size,
                                           gaspi_notification_id_t id, gaspi_notification_t value)
{
    struct transfer transfer = {local, local_offset, remote, remote_offset, size};
    return post_one(lane, OPCODE_WRITE, &transfer, id, value);
}

static struct remote_segment *attach_unmapped(struct transport *transport, gaspi_rank_t rank,
                                              const struct descriptor *descriptor)
{
    (void)transport, (void)rank, (void)descriptor;
    return calloc(1, sizeof(struct remote_segment));
}

static void detach_unmapped(struct remote_segment *remote)
{
    free(remote);
}

static gaspi_return_t register_nothing(struct transport *transport, struct region *region)
{
    (void)transport, (void)region;
    return GASPI_SUCCESS;
}

void transport_instantiate(struct transport *copy, const struct transport *original,
                           const struct transport_host *host)
{
    *copy = *original;
    copy->host = host;
    copy->control = (struct lane){.transport = copy, .wakeup = host->wakeup};
#define SET_DEFAULT(operation, function)                                                           \
    copy->operation = copy->operation ? copy->operation : (function)
    SET_DEFAULT(write, transport_post_write);
    SET_DEFAULT(read, transport_post_read);
    SET_DEFAULT(notify, transport_post_notify);
    SET_DEFAULT(write_notify, transport_post_write_notify);
    SET_DEFAULT(register_region, register_nothing);
    SET_DEFAULT(attach, attach_unmapped);
    SET_DEFAULT(detach, detach_unmapped);
}

void remote_segment_fill(struct remote_segment *remote, struct transport *transport,
                         gaspi_rank_t rank, const struct descriptor *descriptor)
{
    remote->size = descriptor->size;
    remote->host_size = descriptor_is_on_gpu(descriptor) ? 0 : descriptor->size;
    remote->holders = 1;
    remote->transport = transport;
    remote->transport_index = transport ? transport->host->index : OWN_INDEX;
    remote->rank = rank;
    remote->descriptor = *descriptor;
    remote->is_exposed = false;
    atomic_init(&remote->is_watched, false);
    atomic_init(&remote->is_deleted, false);
    remote->next_retired = NULL;
}
