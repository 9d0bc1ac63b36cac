/* A *pipeline* has one queue's operations to one rank, and ends them in order. Each path keeps the
 * order among its own operations, so those overlap. Between paths the pipeline drains. */
#ifndef FARSIDE_GPU_PIPELINE_H
#define FARSIDE_GPU_PIPELINE_H

#include "lib/memory/copier.h"
#include "lib/rma/gpu/chunk.h"
#include "lib/rma/gpu/operation.h"
#include "lib/rma/queue.h"

enum { PIPELINE_WINDOW = 16 };

/* Bytes of an operation that take one slot, one message, or both. */
struct open_chunk {
    struct gpu_operation *operation;
    enum chunk_kind kind;
    size_t start, end;
    struct copier_slot *slot;
};

/* What a queue's pipelines share. */
struct pipeline_commons {
    struct queue *queue;
    struct copier *copiers;
    unsigned failure_round; /* rises with the first failure after gaspi_wait has reported one */
    struct chunk_lead lead;
    char packed[CHUNK_SIZE_MAX];
};

struct gpu_pipeline {
    struct pipeline_commons *commons;
    gaspi_rank_t rank;
    struct list operations;
    struct gpu_operation *unissued; /* the first that is not, or NULL */

    /* Of the operations that are under way. */
    enum gpu_path path;
    bool is_reading, is_to_gpu;
    struct copier *copier;    /* with PATH_COPY */
    struct completion marker; /* behind the requests that the transport had before them */

    /* A chunk is issued, sent, answered and ended. These count the chunks that have been. */
    unsigned issued, sent, answered, ended;
    struct open_chunk window[PIPELINE_WINDOW];
    struct list answers; /* of `struct kept_message` */
    bool has_lost_peer;  /* so no more of them will come */
    bool has_lost_data;  /* an operation has failed since the pipeline was last empty */

    /* A GPU has failed. No later operation begins, so no notification claims that data has come. */
    bool is_broken;
    unsigned failure_round;           /* in which it last failed */
    struct gpu_pipeline *next_active; /* the lane's */
};

static inline struct gpu_operation *pipeline_oldest(const struct gpu_pipeline *pipeline)
{
    return LIST_ITEM(pipeline->operations.first, struct gpu_operation, node);
}

/* Takes the list's operations. */
void pipeline_append(struct gpu_pipeline *pipeline, struct list *operations);
/* Does what needs no waiting. False if that is nothing. */
bool pipeline_advance(struct gpu_pipeline *pipeline);

#endif
