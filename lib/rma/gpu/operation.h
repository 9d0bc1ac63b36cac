/* What a GPU lane keeps of a request: an *operation* for each of its transfers or its command, and
 * one for its notification. Each keeps the segments that it names from being freed. */
#ifndef FARSIDE_GPU_OPERATION_H
#define FARSIDE_GPU_OPERATION_H

#include "common/list.h"
#include "lib/memory/gpu_import.h"
#include "lib/seam/request.h"

enum gpu_path {
    PATH_UNKNOWN,
    PATH_FORWARD, /* no GPU memory: it only had to wait here, and goes its usual way */
    PATH_COPY,    /* both ends have addresses in this process */
    PATH_DIRECT,  /* the NIC reaches both ends */
    PATH_STAGED,  /* in messages; see chunk.h */
};

struct gpu_operation {
    struct list_node node;
    struct request request;   /* with `transfer`, `command` and `forwarded` */
    struct transfer transfer; /* if the request has one */
    struct command *command;  /* likewise */
    struct completion *outer; /* the program's; held; may be NULL */
    struct completion
        forwarded; /* of what a transport does for it. Its status is the operation's */
    uint64_t serial;
    bool ends_read;         /* it is the local notification of the reads just before it */
    struct region *used[4]; /* some may be NULL */
    struct remote_segment *held[2];

    /* The rest is for one that moves GPU memory. `remote` is NULL for others. */
    struct remote_segment *remote;
    const struct region *local; /* NULL for `data` */
    struct shape shape;
    struct place here, there;
    const struct gpu_device *device_here, *device_there; /* NULL for host memory, or if unknown */
    struct gpu_import *import;                           /* in use, or NULL */
    bool overlaps;                                       /* a block's source and destination do */

    /* The pipeline's. */
    enum gpu_path path;
    size_t issued_bytes;
    bool is_issued;
    unsigned open_chunks;
};

/* Consecutive bytes of one block. */
struct gpu_piece {
    size_t here, there, size; /* two offsets */
};

static inline bool operation_is_read(const struct gpu_operation *operation)
{
    return request_reads(&operation->request);
}

/* The piece that begins with that byte of the shape, and ends with its block or at `end`. */
static inline struct gpu_piece operation_piece(const struct gpu_operation *operation, size_t start,
                                               size_t end)
{
    const struct shape *shape = &operation->shape;
    size_t index = start / shape->size;
    size_t within = start % shape->size;
    size_t block = index % shape->repeat[0];
    size_t row = index / shape->repeat[0];
    return (struct gpu_piece){place_locate(&operation->here, shape, block, row) + within,
                              place_locate(&operation->there, shape, block, row) + within,
                              smaller(shape->size - within, end - start)};
}

/* In the RCU section of the post. Appends all of the request's to the empty list, or fails. */
gaspi_return_t operations_create(const struct request *request, struct list *operations);
/* For one that moves GPU memory. PATH_UNKNOWN while a neighbour's handle is on its way. */
enum gpu_path operation_choose_path(struct gpu_operation *operation);
/* For the shutdown, before the transports close. */
void operation_drop_remotes(struct gpu_operation *operation);
/* Releases the program's completion with that status. */
void operation_destroy(struct gpu_operation *operation, gaspi_return_t status);

#endif
