#include "lib/memory/remote_segment.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/shortage.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/net/shared_file.h"
#include "lib/progress/progress_thread.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

#define RETRY_DELAY MILLISECOND

struct remote_segment *_Atomic *_Atomic remote_segments[SEGMENT_IDS];
struct observers remote_segment_retirements;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct descriptor *descriptors[SEGMENT_IDS]; /* by rank; generation 0 means none */
static struct remote_segment *retired;              /* replaced, but perhaps still being read */
static struct remote_segment
    *exposed; /* the same, and the program may still load and store there */

/* For the progress thread alone: retired remote segments whose grace period has begun. */
static struct remote_segment *closing;
static struct grace_period grace_period;

void remote_segment_retain(struct remote_segment *remote)
{
    remote->holders++;
}

void remote_segment_drop(struct remote_segment *remote)
{
    if (--remote->holders)
        return;
    if (remote->transport)
        remote->transport->detach(remote);
    else
        free(remote);
}

/* Also detaches those that are chained to it by `next_retired`. */
void remote_segment_detach(struct remote_segment *remote)
{
    while (remote) {
        struct remote_segment *next = remote->next_retired;
        remote_segment_drop(remote);
        remote = next;
    }
}

static void close_retired(struct progress_task *task)
{
    pthread_mutex_lock(&lock);
    if (!closing) {
        closing = retired;
        retired = NULL;
    }
    bool has_more = retired != NULL;
    pthread_mutex_unlock(&lock);
    if (closing && grace_period_is_over(&grace_period)) {
        remote_segment_detach(closing);
        closing = NULL;
    }
    if (has_more || closing)
        progress_schedule(task, RETRY_DELAY);
}

/* With the lock, as are the next two. */
static void close_later(struct remote_segment *old)
{
    static struct progress_task task = {.run = close_retired};
    old->next_retired = retired;
    retired = old;
    progress_request(&task);
}

static void retire(gaspi_segment_id_t id, gaspi_rank_t rank)
{
    if (!remote_segment_find(id, rank))
        return;
    struct remote_segment *old = atomic_exchange(&remote_segments[id][rank], NULL);
    observers_notify(&remote_segment_retirements, rank);
    if (!old->is_exposed) {
        close_later(old);
        return;
    }
    old->next_retired = exposed;
    exposed = old;
}

/* The program uses a newer segment of that id and rank, so it is done with the addresses of older
 * ones. */
static void end_exposures(const struct remote_segment *newer)
{
    for (struct remote_segment **link = &exposed, *old; (old = *link);) {
        if (old->rank == newer->rank && old->descriptor.id == newer->descriptor.id &&
            old->descriptor.generation != newer->descriptor.generation) {
            *link = old->next_retired;
            close_later(old);
        } else {
            link = &old->next_retired;
        }
    }
}

static void replace(gaspi_rank_t rank, const struct descriptor *descriptor)
{
    if (descriptor_is_on_gpu(descriptor))
        runtime.knows_gpu_segments = true;
    descriptors[descriptor->id][rank] = *descriptor;
    retire(descriptor->id, rank);
}

/* The rank has ended: lets go of its memory. What is attached later maps nothing. */
static void retire_all_of(unsigned rank)
{
    pthread_mutex_lock(&lock);
    for (unsigned id = 0; id < SEGMENT_IDS; id++)
        retire((gaspi_segment_id_t)id, (gaspi_rank_t)rank);
    pthread_mutex_unlock(&lock);
}

static bool reserve(gaspi_segment_id_t id)
{
    if (!descriptors[id])
        descriptors[id] = calloc(runtime.job.rank_count, sizeof(struct descriptor));
    if (descriptors[id] && !remote_segments[id])
        remote_segments[id] = calloc(runtime.job.rank_count, sizeof *remote_segments[id]);
    return remote_segments[id] != NULL;
}

bool remote_segments_reserve(gaspi_segment_id_t id)
{
    pthread_mutex_lock(&lock);
    bool is_reserved = reserve(id);
    pthread_mutex_unlock(&lock);
    return is_reserved;
}

gaspi_return_t remote_segment_register(gaspi_rank_t rank, const struct descriptor *descriptor)
{
    pthread_mutex_lock(&lock);
    bool is_reserved = reserve(descriptor->id);
    if (is_reserved && descriptor->generation > descriptors[descriptor->id][rank].generation)
        replace(rank, descriptor);
    pthread_mutex_unlock(&lock);
    return is_reserved ? GASPI_SUCCESS : GASPI_ERR_MEMALLOC;
}

void remote_segment_unregister_own(gaspi_segment_id_t id)
{
    pthread_mutex_lock(&lock);
    replace(runtime.job.rank, &(struct descriptor){.id = id});
    pthread_mutex_unlock(&lock);
}

bool remote_segment_describe(gaspi_segment_id_t id, gaspi_rank_t rank,
                             struct descriptor *descriptor)
{
    pthread_mutex_lock(&lock);
    *descriptor = descriptors[id] ? descriptors[id][rank] : (struct descriptor){0};
    pthread_mutex_unlock(&lock);
    return descriptor->generation != 0;
}

gaspi_return_t remote_segment_attach(gaspi_rank_t rank, const struct descriptor *descriptor,
                                     struct remote_segment **made)
{
    bool is_own = rank == runtime.job.rank;
    const struct region *own = is_own ? region_find(descriptor->id) : NULL;
    if (is_own && (!own || own->descriptor.generation != descriptor->generation))
        return GASPI_ERR_INV_SEG;
    struct transport *transport = is_own ? NULL : route_to(rank);
    struct remote_segment *remote =
        is_own ? malloc(sizeof *remote) : transport->attach(transport, rank, descriptor);
    if (!remote)
        return out_of_memory("access to a segment");
    if (is_own)
        *remote = (struct remote_segment){.data = own->gpu ? NULL : own->data,
                                          .notifications = own->notifications};
    remote_segment_fill(remote, transport, rank, descriptor);
    *made = remote;
    return GASPI_SUCCESS;
}

/* The transport is called without the lock, which its upcalls take. */
static gaspi_return_t open_remote(gaspi_segment_id_t id, gaspi_rank_t rank)
{
    struct descriptor descriptor;
    struct remote_segment *remote;
    gaspi_return_t status = remote_segment_describe(id, rank, &descriptor)
                                ? remote_segment_attach(rank, &descriptor, &remote)
                                : GASPI_ERR_INV_SEG;
    if (status != GASPI_SUCCESS)
        return status;
    pthread_mutex_lock(&lock);
    bool is_wanted =
        !remote_segments[id][rank] && descriptors[id][rank].generation == descriptor.generation;
    if (is_wanted) {
        remote_segments[id][rank] = remote;
        end_exposures(remote);
    }
    pthread_mutex_unlock(&lock);
    if (!is_wanted)
        remote_segment_detach(remote);
    /* Until the file has come, requests go through the transport. */
    else if (remote->lacks_file && !peer_is(rank, PEER_SILENT | PEER_EXITED))
        shared_file_request(rank, &descriptor.file,
                            (struct message_head){.type = MESSAGE_SEGMENT_FILE,
                                                  .detail = id,
                                                  .subject = descriptor.generation});
    return GASPI_SUCCESS;
}

static void remote_segment_on_file(const struct message *message)
{
    gaspi_segment_id_t id = (gaspi_segment_id_t)message->head.detail;
    gaspi_rank_t rank = message->sender;
    struct descriptor descriptor;
    struct remote_segment *remote;
    if (message->file < 0 || !remote_segment_describe(id, rank, &descriptor) ||
        descriptor.generation != message->head.subject)
        return;
    descriptor.flags |= SEGMENT_MAPPED_LATE;
    descriptor.file.pid = 0;
    descriptor.file.fd = message->file;
    if (remote_segment_attach(rank, &descriptor, &remote) != GASPI_SUCCESS)
        return;
    pthread_mutex_lock(&lock);
    bool is_wanted = descriptors[id][rank].generation == descriptor.generation;
    if (is_wanted) {
        retire(id, rank);
        remote_segments[id][rank] = remote;
    }
    pthread_mutex_unlock(&lock);
    if (!is_wanted)
        remote_segment_detach(remote);
}

static gaspi_return_t find_or_open(gaspi_segment_id_t id, gaspi_rank_t rank,
                                   struct remote_segment **remote)
{
    gaspi_return_t status = GASPI_SUCCESS;
    while (status == GASPI_SUCCESS && !(*remote = remote_segment_find(id, rank))) {
        int cancel_state = cancel_disable();
        status = open_remote(id, rank);
        cancel_restore(cancel_state);
    }
    return status;
}

gaspi_return_t remote_segment_get(gaspi_segment_id_t id, gaspi_rank_t rank,
                                  struct remote_segment **remote)
{
    gaspi_return_t status = find_or_open(id, rank, remote);
    if (status == GASPI_ERR_INV_SEG)
        refusal_explain(status, "rank %u has registered no segment %u with this rank", rank, id);
    return status;
}

void remote_segment_explain_place(gaspi_return_t code, const struct remote_segment *remote,
                                  size_t offset, size_t size)
{
    if (code == GASPI_ERR_INV_SEG)
        refusal_explain(code, "segment %u of rank %u is in GPU memory, which this call cannot use",
                        remote->descriptor.id, remote->rank);
    else
        refusal_explain_range(code, remote->descriptor.id, remote->rank, offset, size,
                              remote->size);
}

gaspi_return_t remote_segment_expose(gaspi_segment_id_t id, gaspi_rank_t rank, void **data)
{
    for (bool is_current = false; !is_current;) {
        struct remote_segment *remote;
        gaspi_return_t status = find_or_open(id, rank, &remote);
        if (status != GASPI_SUCCESS)
            return status;
        pthread_mutex_lock(&lock);
        if ((is_current = remote_segments[id][rank] == remote)) {
            remote->is_exposed = remote->data && remote->transport;
            *data = remote->data;
        }
        pthread_mutex_unlock(&lock);
    }
    return GASPI_SUCCESS;
}

void remote_segments_close(void)
{
    remote_segment_detach(exposed);
    remote_segment_detach(retired);
    remote_segment_detach(closing);
    exposed = retired = closing = NULL;
    grace_period = (struct grace_period){0};
    for (unsigned id = 0; id < SEGMENT_IDS; id++) {
        for (gaspi_rank_t rank = 0; remote_segments[id] && rank < runtime.job.rank_count; rank++)
            remote_segment_detach(remote_segments[id][rank]);
        free(atomic_exchange(&remote_segments[id], NULL));
        free(descriptors[id]);
        descriptors[id] = NULL;
    }
}

void remote_segments_open(void)
{
    message_register(MESSAGE_SEGMENT_FILE, remote_segment_on_file);
    static struct observer observer = {.notify = retire_all_of};
    observers_add(&peers.on_release, &observer);
}
