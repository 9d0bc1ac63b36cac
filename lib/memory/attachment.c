#include "lib/memory/attachment.h"

#include "common/cancel.h"
#include "lib/memory/remote_segment.h"
#include "lib/net/peer.h"

enum { CACHED_RANKS = 128, CACHED_IDS = 4 };

/* By rank and id, both in rotation. */
static struct remote_segment *_Atomic cache[CACHED_RANKS][CACHED_IDS];

static struct remote_segment *exchange(unsigned rank, unsigned id, struct remote_segment *remote)
{
    return atomic_exchange(&cache[rank % CACHED_RANKS][id % CACHED_IDS], remote);
}

struct remote_segment *attachment_take(gaspi_rank_t rank, const struct descriptor *descriptor)
{
    struct remote_segment *remote = exchange(rank, descriptor->id, NULL);
    if (remote && remote->rank == rank && remote->descriptor.generation == descriptor->generation &&
        remote->size == descriptor->size)
        return remote;
    int cancel_state = cancel_disable();
    remote_segment_detach(remote);
    gaspi_return_t status = remote_segment_attach(rank, descriptor, &remote);
    cancel_restore(cancel_state);
    return status == GASPI_SUCCESS ? remote : NULL;
}

void attachment_put(struct remote_segment *remote)
{
    if (remote && !peer_is(remote->rank, PEER_SILENT))
        remote = exchange(remote->rank, remote->descriptor.id, remote);
    if (!remote)
        return;
    int cancel_state = cancel_disable();
    remote_segment_detach(remote);
    cancel_restore(cancel_state);
}

static void detach_from(unsigned rank)
{
    for (unsigned id = 0; id < CACHED_IDS; id++)
        remote_segment_detach(exchange(rank, id, NULL));
}

void attachments_open(void)
{
    static struct observer on_release = {.notify = detach_from};
    observers_add(&peers.on_release, &on_release);
}

void attachments_close(void)
{
    for (unsigned rank = 0; rank < CACHED_RANKS; rank++)
        detach_from(rank);
}
