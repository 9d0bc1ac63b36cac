/* gaspix_segment_sync: an RPC to the segment's owner, whose worker thread writes the file. */
#ifndef FARSIDE_FILE_SYNC_H
#define FARSIDE_FILE_SYNC_H

#include <stdint.h>

/* The RPC's body and key. The value of its reply is the errno of a failed write-back, or 0. */
struct sync_request {
    uint32_t rank, id, generation;
    uint32_t thread; /* another thread's sync may have begun before this one's writes */
};

/* Registers the message handler. */
void file_syncs_open(void);

#endif
