/* A halo exchange in GASPI or, with -DWITH_MPI, in MPI. Neither side packs its faces. */
#ifndef FACES_H
#define FACES_H

#include "exchange.h"

enum { FACES_MAX = 4 };

/* An edge is `blocks` blocks of `size` bytes, `stride` apart, and a halo has them with no gaps.
 * The offsets are into `memory`. */
struct face {
    int neighbour;
    size_t edge, halo, neighbours_halo;
    size_t blocks, size, stride;
};

/* Each call of `exchange_faces` has the same faces, and a `sum` comes between two. */
#ifdef WITH_MPI
static inline void exchange_faces(const struct face *faces, int count)
{
    static MPI_Datatype edges[FACES_MAX];
    static int made;
    MPI_Request requests[2 * FACES_MAX];
    MPI_Status statuses[2 * FACES_MAX];
    for (; made < count; made++) {
        const struct face *face = &faces[made];
        MPI_Type_vector((int)face->blocks, (int)face->size, (int)face->stride, MPI_BYTE,
                        &edges[made]);
        MPI_Type_commit(&edges[made]);
    }
    for (int i = 0; i < count; i++)
        MPI_Irecv(memory + faces[i].halo, (int)(faces[i].blocks * faces[i].size), MPI_BYTE,
                  faces[i].neighbour, 0, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < count; i++)
        MPI_Isend(memory + faces[i].edge, 1, edges[i], faces[i].neighbour, 0, MPI_COMM_WORLD,
                  &requests[count + i]);
    MPI_Waitall(2 * count, requests, statuses);
}
#else
#include <GASPIX_RMA.h>

static inline void exchange_faces(const struct face *faces, int count)
{
    for (const struct face *face = faces; face < faces + count; face++) {
        gaspix_request_t edge = {.action = GASPIX_WRITE,
                                 .rank = (gaspi_rank_t)face->neighbour,
                                 .local = {.offset = face->edge, .stride = {face->stride}},
                                 .remote = {.offset = face->neighbours_halo},
                                 .size = face->size,
                                 .repeat = {face->blocks},
                                 .arrived = {.value = 1}};
        must(gaspix_post(&edge, 0, GASPI_BLOCK));
    }
    must(gaspix_notify_take(0, 0, (gaspi_notification_t)count, GASPI_BLOCK));
    must(gaspi_wait(0, GASPI_BLOCK));
}
#endif

#endif
