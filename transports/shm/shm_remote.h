/* A neighbour's segments, as far as they can be mapped here, and copies to and from them. */
#ifndef FARSIDE_SHM_REMOTE_H
#define FARSIDE_SHM_REMOTE_H

#include "transports/shm/copy_gate.h"

struct shm_remote {
    struct remote_segment remote;
    char *mapping; /* NULL if the file is out of reach */
    size_t mapping_size;
    struct gate *gate;
    _Atomic bool allows_cross_copy;
    _Atomic unsigned references; /* each ends with `shm_detach` */
};

static inline struct shm_remote *shm_remote_of(struct remote_segment *remote)
{
    return CONTAINER_OF(remote, struct shm_remote, remote);
}

/* Whether this rank can copy to and from it without its owner. */
static inline bool shm_remote_is_within_reach(struct remote_segment *remote)
{
    return remote->data || shm_remote_of(remote)->allows_cross_copy;
}

void shm_remotes_open(void);
/* If the file cannot be mapped, requests go over the socket, even to a deleted segment. */
struct remote_segment *shm_attach(struct transport *transport, gaspi_rank_t rank,
                                  const struct descriptor *descriptor);
void shm_detach(struct remote_segment *base);

/* False if it cannot be done, which then holds for the remote segment from now on. */
bool shm_copy(enum opcode opcode, const struct transfer *transfer);
/* The same through the kernel, even if the data is mapped. */
bool shm_cross_copy(enum opcode opcode, const struct transfer *transfer);
/* Carries out a lane's request as far as this rank can by itself, and takes that part off the
 * request. True if nothing is left. */
bool shm_copy_request(struct request *request);

#endif
