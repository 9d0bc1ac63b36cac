/* What the task-based heat solvers share: the strip of plate.h cut into blocks of rows, and the
 * work of their three kinds of task. The transfers only start here. Each ends with one event, whose
 * tag tells the runtime which task is finished. */
#ifndef TASKS_H
#define TASKS_H

#include <GASPIX_Events.h>

#include "plate.h"

enum { SEGMENT = 0, QUEUE = 0, MOST_BLOCKS = 8, EVENTS_AT_ONCE = 16 };

/* Blocks 1 to `blocks` are computed. The halos count as blocks 0 and `blocks` + 1. */
struct solver {
    struct tile strip;
    size_t blocks, steps;
    gaspi_rank_t rank, ranks;
    gaspix_eq_t events;
};

static inline bool has_neighbour(const struct solver *solver, enum side side)
{
    return side == TOP ? solver->rank > 0 : solver->rank + 1 < solver->ranks;
}

static inline gaspi_rank_t neighbour(const struct solver *solver, enum side side)
{
    return (gaspi_rank_t)(side == TOP ? solver->rank - 1 : solver->rank + 1);
}

static inline size_t edge_block(const struct solver *solver, enum side side)
{
    return side == TOP ? 1 : solver->blocks;
}

static inline size_t halo_block(const struct solver *solver, enum side side)
{
    return side == TOP ? 0 : solver->blocks + 1;
}

/* Reads the block and the two beside it in the old grid, and writes it in the new one. */
static inline void compute_block(const struct solver *solver, size_t step, size_t block)
{
    size_t rows = solver->strip.rows;
    compute(&solver->strip, step, rows * (block - 1) / solver->blocks + 1,
            rows * block / solver->blocks);
}

/* Reads the edge block until the event. The neighbour need not be asked: this edge was computed
 * from its last halo, which it sent only when it was done with the row that we replace. */
static inline void start_send(const struct solver *solver, size_t step, enum side side,
                              gaspi_tag_t tag)
{
    const struct tile *own = &solver->strip;
    struct tile theirs = strip_of(own->size, neighbour(solver, side), solver->ranks);
    MUST(gaspi_operation_submit(GASPI_OP_WRITE_NOTIFY, tag, SEGMENT, edge_offset(own, step, side),
                                neighbour(solver, side), SEGMENT,
                                halo_offset(&theirs, step, opposite(side)), row_bytes(own),
                                halo_id(step, opposite(side)), 1, QUEUE, GASPI_BLOCK));
}

/* Counts as writing the halo until the event. The row may well have come already. */
static inline void start_receive(const struct solver *solver, size_t step, enum side side,
                                 gaspi_tag_t tag)
{
    MUST(gaspix_notify_watch(SEGMENT, halo_id(step, side), 1, NULL, neighbour(solver, side),
                             solver->events, tag));
}

/* Takes [SIZE [STEPS]] from the command line. */
static inline struct solver set_up(int argc, char **argv)
{
    size_t size = argument(argc, argv, 1, 512, 1000000);
    struct solver solver = {.steps = argument(argc, argv, 2, 500, 1000000000)};
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&solver.rank));
    MUST(gaspi_proc_num(&solver.ranks));
    if (size < solver.ranks) {
        (void)fprintf(stderr, "%s: %d ranks need a size of at least %d\n", argv[0], solver.ranks,
                      solver.ranks);
        exit(EXIT_FAILURE);
    }
    solver.strip = strip_of(size, solver.rank, solver.ranks);
    solver.blocks = solver.strip.rows < MOST_BLOCKS ? solver.strip.rows : MOST_BLOCKS;

    gaspi_pointer_t memory;
    MUST(gaspi_segment_create(SEGMENT, tile_bytes(&solver.strip), GASPI_GROUP_ALL, GASPI_BLOCK,
                              GASPI_MEM_UNINITIALIZED));
    MUST(gaspi_segment_ptr(SEGMENT, &memory));
    solver.strip.cells = memory;
    set_start(&solver.strip);
    MUST(gaspix_eq_create(&solver.events));
    MUST(gaspix_queue_bind(QUEUE, solver.events));
    /* Or a slow rank's start values would overwrite the first halo that it was sent. */
    MUST(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    return solver;
}

/* Returns the exit status. */
static inline int finish(const struct solver *solver)
{
    unsigned long sum = checksum(&solver->strip, solver->steps);
    MUST(gaspi_allreduce(&sum, &sum, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, GASPI_GROUP_ALL,
                         GASPI_BLOCK));
    MUST(gaspix_eq_delete(solver->events));
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return solver->rank == 0 ? judge(sum, solver->strip.size, solver->steps) : EXIT_SUCCESS;
}

#endif
