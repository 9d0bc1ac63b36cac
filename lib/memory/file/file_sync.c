#include "lib/memory/file/file_sync.h"

#include <GASPIX_Recovery.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/shortage.h"
#include "lib/memory/file/file_table.h"
#include "lib/memory/remote_segment.h"
#include "lib/net/peer.h"
#include "lib/net/rpc.h"
#include "lib/progress/worker.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"

struct caller {
    struct caller *next;
    uint64_t rpc;
    gaspi_rank_t rank;
};

/* One write-back, for all the callers that have come before it begins. */
struct sync_batch {
    struct pending_op op;
    struct write_back write_back;
    struct caller *callers;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct sync_batch *gathering[SEGMENT_IDS], *running[SEGMENT_IDS];

static bool take_step(struct pending_op *op)
{
    struct sync_batch *batch = CONTAINER_OF(op, struct sync_batch, op);
    gaspi_segment_id_t id = batch->write_back.id;
    pthread_mutex_lock(&lock);
    if (!running[id])
        running[id] = batch;
    bool has_turn = running[id] == batch;
    if (has_turn && gathering[id] == batch)
        gathering[id] = NULL;
    pthread_mutex_unlock(&lock);
    return has_turn && write_back_step(&batch->write_back);
}

static void end_batch(struct completion *completion)
{
    struct sync_batch *batch = CONTAINER_OF(completion, struct sync_batch, op.completion);
    const struct write_back *write_back = &batch->write_back;
    pthread_mutex_lock(&lock);
    if (running[write_back->id] == batch)
        running[write_back->id] = NULL;
    if (gathering[write_back->id] == batch)
        gathering[write_back->id] = NULL;
    pthread_mutex_unlock(&lock);
    for (struct caller *caller; (caller = batch->callers); free(caller)) {
        batch->callers = caller->next;
        /* Otherwise this rank has said goodbye, which fails the RPC. */
        if (completion->status == GASPI_SUCCESS)
            rpc_reply(caller->rank, caller->rpc,
                      write_back->is_file_gone ? GASPI_ERR_INV_SEG : GASPI_SUCCESS,
                      (uint64_t)write_back->cause);
    }
    free(batch);
}

/* With the lock. NULL, with errno set, without memory or a thread. */
static struct sync_batch *batch_for(const struct write_back *write_back)
{
    struct sync_batch *batch = gathering[write_back->id];
    if (batch && batch->write_back.serial == write_back->serial)
        return batch;
    if (!(batch = malloc(sizeof *batch)))
        return NULL;
    *batch = (struct sync_batch){.op = {.step = take_step, .completion.done = end_batch},
                                 .write_back = *write_back};
    if (worker_start(&batch->op))
        return gathering[write_back->id] = batch;
    free(batch);
    return NULL;
}

static bool enlist(const struct write_back *write_back, const struct message *message)
{
    struct caller *caller = malloc(sizeof *caller);
    pthread_mutex_lock(&lock);
    struct sync_batch *batch = caller ? batch_for(write_back) : NULL;
    if (batch) {
        *caller = (struct caller){batch->callers, message->head.subject, message->sender};
        batch->callers = caller;
    }
    pthread_mutex_unlock(&lock);
    if (batch)
        return true;
    log_line("cannot begin to sync segment %u: %m; %s", write_back->id, resource_remedy(errno));
    free(caller);
    return false;
}

static void find_file(struct region *region, void *write_back)
{
    if (region->descriptor.memory_type == MEMORY_FILE)
        *(struct write_back *)write_back = write_back_of(region->descriptor.id);
}

/* The sender's completed writes have taken effect, as before any later request of its own. */
static void on_sync(const struct message *message)
{
    struct sync_request request;
    if (!message_read(message, &request, sizeof request))
        return;
    struct write_back write_back = {0};
    region_visit((gaspi_segment_id_t)request.id, request.generation, find_file, &write_back);
    if (!write_back.serial)
        rpc_reply(message->sender, message->head.subject, GASPI_ERR_INV_SEG, 0);
    else if (!enlist(&write_back, message))
        rpc_reply(message->sender, message->head.subject, GASPI_ERR_MEMALLOC, 0);
}

static gaspi_return_t ask_owner(const struct descriptor *descriptor, gaspi_rank_t rank,
                                gaspi_timeout_t timeout, uint64_t *cause)
{
    struct sync_request body = {rank, descriptor->id, descriptor->generation,
                                (uint32_t)syscall(SYS_gettid)};
    struct rpc_request request = {.type = MESSAGE_SYNC,
                                  .rank = rank,
                                  .key = &body,
                                  .key_size = sizeof body,
                                  .body = &body,
                                  .body_size = sizeof body};
    struct waiter waiter =
        WAITER_FOR(timeout, "gaspix_segment_sync of segment %u on rank %u", descriptor->id, rank);
    /* The program may have given a sync up at its timeout, and written more since. So a call that
     * blocks begins anew. One that can wait does so if that sync has ended meanwhile, but only
     * once, or a program that polls would never see an end. */
    static THREAD_LOCAL struct sync_request timed_out;
    static THREAD_LOCAL bool is_renewed;
    bool continues = memcmp(&timed_out, &body, sizeof body) == 0;
    is_renewed &= continues;
    gaspi_return_t status = GASPI_TIMEOUT;
    if (is_blocking(timeout)) {
        rpcs_forget(MESSAGE_SYNC, &body, sizeof body);
    } else if (continues && !is_renewed && timeout != GASPI_TEST) {
        status = rpc_call(&request, &(struct waiter){.timeout = GASPI_TEST}, cause);
        is_renewed = status == GASPI_SUCCESS && !*cause;
    }
    if (status == GASPI_TIMEOUT || is_renewed)
        status = rpc_call(&request, &waiter, cause);
    timed_out = status == GASPI_TIMEOUT ? body : (struct sync_request){0};
    return status;
}

static gaspi_return_t sync_segment(gaspi_segment_id_t id, gaspi_rank_t rank,
                                   gaspi_timeout_t timeout)
{
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    struct descriptor descriptor;
    if (!remote_segment_describe(id, rank, &descriptor))
        return REFUSAL(GASPI_ERR_INV_SEG, "rank %u has registered no segment %u with this rank",
                       rank, id);
    if (descriptor.memory_type != MEMORY_FILE)
        return REFUSAL(GASPI_ERR_INV_SEG, "segment %u of rank %u is not on a file", id, rank);
    uint64_t cause = 0;
    gaspi_return_t status = ask_owner(&descriptor, rank, timeout, &cause);
    if (status == GASPI_ERR_INV_SEG)
        return REFUSAL(status, "rank %u has deleted its segment %u", rank, id);
    if (status == GASPI_ERROR)
        peer_fail(rank, NULL);
    if (status != GASPI_SUCCESS || !cause)
        return status;
    errno = (int)cause;
    if (rank != runtime.job.rank)
        log_line("rank %u cannot write its segment %u: %m; its own line names the file", rank, id);
    return GASPI_ERROR;
}

gaspi_return_t gaspix_segment_sync(gaspi_segment_id_t segment, gaspi_rank_t rank,
                                   gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(sync_segment(segment, rank, timeout));
}

void file_syncs_open(void)
{
    message_register(MESSAGE_SYNC, on_sync);
}
