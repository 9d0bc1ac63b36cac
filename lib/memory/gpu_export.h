/* An *export* is a GPU segment's IPC handle that one neighbour has got. Freeing memory that another
 * process has open is undefined, so the handle is recalled first. */
#ifndef FARSIDE_GPU_EXPORT_H
#define FARSIDE_GPU_EXPORT_H

#include "lib/seam/descriptor.h"

struct gpu_ipc_handle;

/* Fills in the handle of a segment that is served. False if there is none. */
typedef bool handle_finder(gaspi_segment_id_t id, uint32_t generation,
                           struct gpu_ipc_handle *handle);

void gpu_exports_open(handle_finder *find_handle);

/* A step, for a segment that is no longer served. True once each neighbour has closed its handle,
 * or has ended. */
bool gpu_exports_recall(uint32_t generation);
/* The same for all segments, at shutdown. No handle is given out from then on. */
bool gpu_exports_recall_all(void);
void gpu_exports_close(void);

#endif
