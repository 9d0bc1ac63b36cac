#include "lib/memory/gpu_export.h"

#include <pthread.h>
#include <stdlib.h>

#include "lib/gpu/gpu.h"
#include "lib/net/message.h"
#include "lib/net/peer.h"
#include "lib/progress/pending.h"
#include "lib/state/runtime.h"

struct gpu_export {
    struct gpu_export *next;
    uint32_t generation;
    gaspi_rank_t rank;
    bool is_recalled, is_closed;
};

/* It is held while a handle is found and sent, so that no recall overtakes that. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gpu_export *exports;
static handle_finder *finder;

static void on_request(const struct message *message)
{
    uint32_t generation = (uint32_t)message->head.subject;
    struct gpu_ipc_handle handle;
    pthread_mutex_lock(&lock);
    struct gpu_export *export =
        !runtime_is_leaving() &&
                finder((gaspi_segment_id_t)message->head.detail, generation, &handle)
            ? malloc(sizeof *export)
            : NULL;
    if (export) {
        *export = (struct gpu_export){exports, generation, .rank = message->sender};
        exports = export;
    }
    message_send_retrying(message->sender,
                          (struct message_head){.type = MESSAGE_GPU_HANDLE, .subject = generation},
                          &handle, export ? sizeof handle : 0);
    pthread_mutex_unlock(&lock);
}

static void on_closed(const struct message *message)
{
    pthread_mutex_lock(&lock);
    for (struct gpu_export *export = exports; export; export = export->next)
        if (export->rank == message->sender && export->generation == message->head.subject)
            export->is_closed = true;
    pthread_mutex_unlock(&lock);
    pending_hurry();
}

void gpu_exports_open(handle_finder *find_handle)
{
    finder = find_handle;
    message_register(MESSAGE_GPU_HANDLE_REQUEST, on_request);
    message_register(MESSAGE_GPU_CLOSED, on_closed);
}

/* No segment has generation 0, which stands for all. */
bool gpu_exports_recall(uint32_t generation)
{
    bool is_over = true;
    pthread_mutex_lock(&lock);
    for (struct gpu_export **link = &exports, *export; (export = *link);) {
        if (export->is_closed || peer_is(export->rank, PEER_SILENT | PEER_DEAD)) {
            *link = export->next;
            free(export);
            continue;
        }
        link = &export->next;
        if (generation && export->generation != generation)
            continue;
        struct message_head head = {.type = MESSAGE_GPU_RECALL, .subject = export->generation};
        if (!export->is_recalled)
            export->is_recalled = message_send(export->rank, head, NULL, 0) == GASPI_SUCCESS;
        is_over = false;
    }
    pthread_mutex_unlock(&lock);
    return is_over;
}

bool gpu_exports_recall_all(void)
{
    return gpu_exports_recall(0);
}

void gpu_exports_close(void)
{
    for (struct gpu_export *export; (export = exports); free(export))
        exports = export->next;
}
