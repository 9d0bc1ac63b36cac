#include "transports/shm/shm_remote.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/settings.h"
#include "transports/stream/stream.h"

enum { WATCHED_BYTES = 4 << 20 }; /* of a mapped segment, from which on its owner is watched */
/* Neighbours' segments get that fraction of `ulimit -v`, which is meant for the program. */
enum { ADDRESS_SPACE_SHARE = 16 };

static _Atomic size_t mapped_bytes;
static _Atomic bool has_logged_shortage; /* of a segment that could not be mapped */

void shm_remotes_open(void)
{
    has_logged_shortage = false;
}

static bool take_address_space(size_t size)
{
    struct rlimit limit = resource_limit(RLIMIT_AS);
    if (atomic_fetch_add(&mapped_bytes, size) + size <= limit.rlim_cur / ADDRESS_SPACE_SHARE)
        return true;
    mapped_bytes -= size;
    return false;
}

static void log_shortage(gaspi_rank_t rank, int cause)
{
    errno = cause;
    if (!atomic_exchange(&has_logged_shortage, true))
        log_line("cannot map a segment of rank %u, and reaches it more slowly: %m; %s", rank,
                 resource_remedy(cause));
}

/* Maps the whole file, or else all but the data, or else nothing. */
static void map(struct shm_remote *remote, gaspi_rank_t rank, const struct descriptor *descriptor)
{
    struct segment_layout layout = segment_layout(descriptor);
    size_t skipped = take_address_space(layout.file_size) ? 0 : SIZE_MAX;
    if (skipped) {
        log_shortage(rank, ENOMEM);
        skipped = layout.notifications_offset;
        if (!take_address_space(layout.file_size - skipped))
            return;
    }
    char *start = shared_attach_from(&descriptor->file, layout.file_size, skipped);
    if (!start) {
        mapped_bytes -= layout.file_size - skipped;
        remote->remote.lacks_file = !is_shortage(errno);
        if (is_shortage(errno))
            log_shortage(rank, errno);
        return;
    }
    remote->mapping = start;
    remote->mapping_size = layout.file_size - skipped;
    /* Else each core file would hold the segments of the whole host. */
    madvise(start, remote->mapping_size, MADV_DONTDUMP);
    remote->remote.data = skipped || !memory_kind_of(descriptor)->is_in_file ? NULL : start;
    remote->remote.notifications = (void *)(start + layout.notifications_offset - skipped);
    remote->gate = gate_behind(remote->remote.notifications, descriptor);
    remote->allows_cross_copy =
        setting_number(SETTING_SHM_CROSS_COPY) && shared_shows_owner(&descriptor->file);
}

struct remote_segment *shm_attach(struct transport *transport, gaspi_rank_t rank,
                                  const struct descriptor *descriptor)
{
    struct shm_remote *remote = calloc(1, sizeof *remote);
    if (!remote)
        return NULL;
    remote->references = 1;
    map(remote, rank, descriptor);
    /* Once the owner has ended, its pid must not be used, nor a large mapping be kept. */
    if ((remote->allows_cross_copy && !remote->remote.data) ||
        (remote->mapping && descriptor->size >= WATCHED_BYTES))
        stream_act(transport, rank, PEER_ACTION_WATCH);
    return &remote->remote;
}

void shm_detach(struct remote_segment *base)
{
    struct shm_remote *remote = shm_remote_of(base);
    if (--remote->references)
        return;
    if (remote->mapping)
        munmap(remote->mapping, remote->mapping_size);
    mapped_bytes -= remote->mapping_size;
    free(remote);
}

bool shm_cross_copy(enum opcode opcode, const struct transfer *transfer)
{
    struct shm_remote *remote = shm_remote_of(transfer->remote);
    if (remote->allows_cross_copy &&
        gated_copy(remote->gate, remote->remote.transport->host->rank, opcode, transfer))
        return true;
    remote->allows_cross_copy = false;
    return false;
}

bool shm_copy(enum opcode opcode, const struct transfer *transfer)
{
    if (!transfer->remote->data)
        return shm_cross_copy(opcode, transfer);
    transfer_copy(opcode, transfer);
    return true;
}

bool shm_copy_request(struct request *request)
{
    if (request->notified_remote && !request->notified_remote->notifications)
        return false;
    if (request->opcode == OPCODE_COMMAND &&
        !(request->command->target.memory && request_apply_mapped(request)))
        return false;
    for (; request->count; request->count--, request->transfers++)
        if (!shm_copy(request->opcode, request->transfers))
            return false;
    request_notify_mapped(request);
    return true;
}
