#include "lib/memory/gpu_import.h"

#include <pthread.h>
#include <stdlib.h>

#include "lib/net/message.h"
#include "lib/net/peer.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gpu_import *_Atomic imports;
static void (*note_answer)(void);

/* From here on with the lock. */
static struct gpu_import *find(gaspi_rank_t rank, uint64_t generation)
{
    struct gpu_import *import = imports;
    while (import && (import->rank != rank || import->generation != generation))
        import = import->next;
    return import;
}

static void confirm_closing(gaspi_rank_t rank, uint64_t generation)
{
    if (!peer_is(rank, PEER_SILENT | PEER_DEAD))
        message_send_retrying(
            rank, (struct message_head){.type = MESSAGE_GPU_CLOSED, .subject = generation}, NULL,
            0);
}

static void close_mapping(struct gpu_import *import)
{
    if (import->state == IMPORT_OPEN || import->state == IMPORT_RECALLED)
        gpu_ipc_close(&import->mapping);
    import->state = IMPORT_NONE;
}

static void recall(struct gpu_import *import)
{
    if (import->users) {
        import->state = IMPORT_RECALLED;
        return;
    }
    close_mapping(import);
    confirm_closing(import->rank, import->generation);
}

/* It takes the entry of an older segment with that id. NULL without memory. */
static struct gpu_import *ask(const struct remote_segment *remote)
{
    const struct descriptor *descriptor = &remote->descriptor;
    struct gpu_import *import = imports;
    while (import && (import->rank != remote->rank || import->id != descriptor->id ||
                      import->state != IMPORT_NONE || import->generation > descriptor->generation))
        import = import->next;
    if (!import) {
        if (!(import = malloc(sizeof *import)))
            return NULL;
        *import = (struct gpu_import){.next = imports, .rank = remote->rank, .id = descriptor->id};
        imports = import;
    }
    import->generation = descriptor->generation;
    struct message_head head = {MESSAGE_GPU_HANDLE_REQUEST, descriptor->id, descriptor->generation};
    import->state = message_send(remote->rank, head, NULL, 0) ? IMPORT_NONE : IMPORT_ASKED;
    return import;
}

/* From here on without the lock. */
enum import_state gpu_import_use(const struct remote_segment *remote,
                                 const struct gpu_device *device, struct gpu_import **used)
{
    pthread_mutex_lock(&lock);
    struct gpu_import *import = find(remote->rank, remote->descriptor.generation);
    if (!import)
        import = ask(remote);
    if (import && import->state == IMPORT_OFFERED)
        import->state = gpu_ipc_open(&import->handle, device, &import->mapping) == GPU_OK
                            ? IMPORT_OPEN
                            : IMPORT_NONE;
    enum import_state state =
        import && import->state != IMPORT_RECALLED ? import->state : IMPORT_NONE;
    if (state == IMPORT_OPEN)
        (*used = import)->users++;
    pthread_mutex_unlock(&lock);
    return state;
}

void gpu_import_end_use(struct gpu_import *import)
{
    pthread_mutex_lock(&lock);
    if (!--import->users && import->state == IMPORT_RECALLED)
        recall(import);
    pthread_mutex_unlock(&lock);
}

static void on_handle(const struct message *message)
{
    pthread_mutex_lock(&lock);
    struct gpu_import *import = find(message->sender, message->head.subject);
    if (import && import->state == IMPORT_ASKED)
        import->state = message_read(message, &import->handle, sizeof import->handle)
                            ? IMPORT_OFFERED
                            : IMPORT_NONE;
    pthread_mutex_unlock(&lock);
    note_answer();
}

static void on_recall(const struct message *message)
{
    pthread_mutex_lock(&lock);
    struct gpu_import *import = find(message->sender, message->head.subject);
    if (import)
        recall(import);
    else
        confirm_closing(message->sender, message->head.subject);
    pthread_mutex_unlock(&lock);
}

/* An open handle would keep the GPU memory of an owner that has ended. */
static void recall_all_of(unsigned rank)
{
    if (!imports)
        return;
    pthread_mutex_lock(&lock);
    for (struct gpu_import *import = imports; import; import = import->next)
        if (import->rank == rank && import->state != IMPORT_NONE)
            recall(import);
    pthread_mutex_unlock(&lock);
}

void gpu_imports_open(void (*on_answer)(void))
{
    note_answer = on_answer;
    message_register(MESSAGE_GPU_HANDLE, on_handle);
    message_register(MESSAGE_GPU_RECALL, on_recall);
    static struct observer observer = {.notify = recall_all_of};
    observers_add(&peers.on_release, &observer);
}

void gpu_imports_close(void)
{
    pthread_mutex_lock(&lock);
    struct gpu_import *kept = NULL;
    for (struct gpu_import *import = imports, *next; import; import = next) {
        next = import->next;
        if (import->users) {
            import->next = kept;
            kept = import;
        } else {
            close_mapping(import);
            free(import);
        }
    }
    imports = kept;
    pthread_mutex_unlock(&lock);
}
