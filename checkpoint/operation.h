/* A save or load that is under way on a group. It is a series of stages, each of which does local
 * work and may describe one gaspix_collective, which runs before the next stage. After a timeout,
 * the same call goes on from there. Collectives use only the operation's memory, so a program may
 * abandon it. */
#ifndef FARSIDE_CHECKPOINT_OPERATION_H
#define FARSIDE_CHECKPOINT_OPERATION_H

#include <GASPIX_Collectives.h>

#include "checkpoint/census.h"
#include "checkpoint/directory.h"

struct checkpoint_op;

/* GASPI_SUCCESS goes on with the stage that it has named in `next`, or ends the operation if there
 * is none. After GASPI_ERR_MEMALLOC the next call repeats the stage. Other codes end it. */
typedef gaspi_return_t operation_stage(struct checkpoint_op *operation);

/* The arguments of the current call. */
struct checkpoint_call {
    const struct operation_kind *kind;
    const char *name;
    gaspi_group_t group;
    gaspi_timeout_t timeout;
    /* A call that continues an operation must repeat these. */
    uint64_t size, version;
    gaspi_rank_t member;
    bool wants_data;

    const void *input;
    void *output;
    gaspi_size_t *size_out;
    unsigned long *version_out;
    gaspi_number_t *members_out;
};

struct operation_kind {
    size_t size; /* of a structure that starts with `struct checkpoint_op`, and is zeroed */
    operation_stage *first;
    void (*release)(struct checkpoint_op *operation); /* frees what the stages have taken */
};

struct checkpoint_op {
    struct checkpoint_call call; /* its pointers are valid only within a stage */
    struct save_series series;
    struct shelf *shelf;
    struct replica *kept[SAVES_KEPT]; /* what the own entry of the census names */
    struct census census;
    struct census_entry entry;
    gaspi_size_t *send_sizes, *receive_sizes; /* by member, for an all-to-all */
    gaspi_offset_t *send_offsets;
    unsigned long vote;
    operation_stage *next;
    bool is_closing; /* the runtime shuts down, perhaps on the progress thread */

    /* For operation.c alone. */
    gaspix_collective_t collective; /* open unless its pattern is 0 */
    bool has_begun;                 /* other members may have heard of it */
    gaspi_return_t failure;         /* of a collective that another call has polled */
    struct team *team;
};

/* Begins the call's operation or continues it, between runtime_enter and runtime_leave. */
gaspi_return_t operation_run(const struct checkpoint_call *call);

/* For a stage: these describe its collective, and name the stage after it. */
gaspi_return_t operation_then(struct checkpoint_op *operation, gaspix_collective_t collective,
                              operation_stage *next);
/* Completes `entry`, and gathers the census. */
gaspi_return_t operation_take_census(struct checkpoint_op *operation, operation_stage *next);
/* Leaves the largest of the members' votes in `vote`. */
gaspi_return_t operation_vote(struct checkpoint_op *operation, unsigned long vote,
                              operation_stage *next);

/* Starts the stage's collective without waiting, and gives an error if that fails or is refused. */
gaspi_return_t operation_start_collective(struct checkpoint_op *operation);

/* Whether this rank alone deals with the directory as a whole. */
static inline bool operation_leads_files(const struct checkpoint_op *operation)
{
    return operation->series.directory[0] && operation->census.index == 0;
}

#endif
