/* An *import* is a neighbour's GPU segment that is open in this process. The owner sends the IPC
 * handle on first use, and recalls it before the memory may be freed; see gpu_export.h. */
#ifndef FARSIDE_GPU_IMPORT_H
#define FARSIDE_GPU_IMPORT_H

#include "lib/gpu/gpu.h"
#include "lib/seam/descriptor.h"

enum import_state {
    IMPORT_ASKED,   /* the owner has not answered yet */
    IMPORT_OFFERED, /* the handle is here */
    IMPORT_OPEN,
    IMPORT_RECALLED, /* and open until its last user is done */
    IMPORT_NONE,     /* it cannot be had, or not any more */
};

/* Users may read `mapping`. */
struct gpu_import {
    struct gpu_import *next;
    gaspi_rank_t rank;
    gaspi_segment_id_t id;
    uint32_t generation;
    enum import_state state;
    unsigned users;
    struct gpu_ipc_handle handle;
    struct gpu_ipc_mapping mapping;
};

/* IMPORT_ASKED, IMPORT_NONE, or IMPORT_OPEN with one more user. The first user's device is the one
 * for which it is opened; NULL stands for the one that holds the memory. */
enum import_state gpu_import_use(const struct remote_segment *remote,
                                 const struct gpu_device *device, struct gpu_import **import);
void gpu_import_end_use(struct gpu_import *import);

/* `on_answer` is called in a message handler. */
void gpu_imports_open(void (*on_answer)(void));
/* Closes all that have no user, and forgets them. Owners take the goodbye for that. */
void gpu_imports_close(void);

#endif
