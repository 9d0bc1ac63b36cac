/* The state of a channel's collective, from which the engine can go on at any time.
 *
 * A collective is a list of *phases*. A phase is called once for each of its *turns*, and adds the
 * *steps* of that turn. The engine runs them in order before it calls a phase again, so a phase may
 * also work on the data by itself. Neither ever waits. */
#ifndef FARSIDE_COLLECTIVE_H
#define FARSIDE_COLLECTIVE_H

#include "lib/coll/channel.h"
#include "lib/coll/reducer.h"
#include "lib/coll/schedule.h"
#include "lib/util/futex_event.h"
#include "lib/util/spinlock.h"

/* From a step: it cannot end yet. From a phase: it has another turn. After any other failure but
 * GASPI_ERROR, the same call is repeated when the program continues the collective. */
#define COLL_AGAIN GASPI_QUEUE_FULL

struct collective;

typedef gaspi_return_t coll_phase(struct collective *collective);

struct coll_step {
    gaspi_return_t (*run)(struct collective *collective, struct coll_step *step);
    char *to;
    const char *from; /* what is sent or copied, or this member's operand */
    size_t size;
    union {
        struct { /* on a host; see node_ring.h */
            uint32_t offset, gap, exchange;
            bool only_locates;
        };
        struct {                  /* between hosts */
            uint32_t round_start; /* the index of its round's first step */
            uint32_t round_sends; /* in that step */
            bool is_flow;         /* whatever its size */
        };
        uint32_t software_steps; /* of an offer to offload */
        bool is_last;            /* of the program's operator */
    };
    uint16_t peer; /* a rank, or an index on this host */
    uint8_t action;
    uint16_t span; /* how many of the following steps it stands for */
};

/* A buffer with a block for each member. The arrays go by the members' indices. */
struct blocks {
    size_t size;             /* of each block, unless there are `sizes` */
    size_t *sizes, *offsets; /* both or neither */
    size_t largest, total;
};

/* What a collective works on. */
struct coll_arguments {
    const char *input;
    char *output;
    size_t size; /* of the vector, or of the only block of a buffer */
    struct blocks sent, received;
    unsigned root; /* its position */
};

/* How far this member is in an intra-node step. */
struct node_step {
    uint64_t count;  /* of steps begun on this channel */
    uint64_t number; /* which its slots bear */
    enum { NODE_STEP_OVER, NODE_STEP_CLIMB, NODE_STEP_COMBINE, NODE_STEP_COLLECT } stage;
    unsigned level;  /* how far it has climbed */
    unsigned folded; /* children combined so far */
};

/* Why the present step cannot end. */
struct obstacle {
    struct futex_event *wakeup;
    unsigned wait_flags;
    gaspi_rank_t awaited; /* the own rank if no member is known to be due */
    /* In that case: for how long to wait once a member is lost. */
    uint64_t patience;
};

struct stall {
    uint64_t since;             /* 0 while the collective makes progress */
    uint64_t member_lost_since; /* when it was first seen to stall with a member lost */
    uint64_t next_inquiry;      /* the time; NEVER while one is unanswered */
    gaspi_rank_t asked;
    uint64_t other_serial, other_since; /* of a collective in which that member waits instead */
};

/* Memory that is kept from one collective to the next, unless it is large. */
struct scratch {
    char *bytes;
    size_t size;
};

enum collective_state {
    COLLECTIVE_CLOSED,
    COLLECTIVE_RUNNING,
    COLLECTIVE_OVER,   /* and the program has still to learn that */
    COLLECTIVE_BROKEN, /* the members are out of step, so the channel is of no more use */
};

struct collective {
    struct team *team;
    enum channel channel;
    enum collective_state state;
    unsigned tag; /* of its messages */
    uint64_t serial;
    struct validity validity;
    struct reducer reducer;

    coll_phase *const *phases; /* those that are left, and then NULL */
    size_t turn;
    struct coll_step *steps;
    unsigned step_count, next_step;
    bool has_progressed;
    bool has_sent;      /* among those steps */
    bool has_resources; /* a staging area, held regions or large scratch memory */
    bool is_checking;   /* a step that cannot end is to find out whom it waits for */
    struct obstacle obstacle;
    struct coll_step spare_copy; /* what is left of it */
    struct node_step node_step;

    /* Once a call has timed out, the progress thread goes on. It takes turns with callers. */
    _Atomic bool has_background;
    struct spinlock stepping;
    uint64_t background_end; /* when the progress thread has other work to do; 0 in a caller */

    struct coll_arguments arguments;
    struct region *input_region, *output_region; /* held, if the buffers lie in segments */
    bool is_blocking;                            /* the present call */
    struct scratch workspace;                    /* for the phases */
    struct scratch copies;                       /* of the program's buffers */
    struct scratch arrays;                       /* of sizes and offsets */
    struct scratch mirrors;                      /* of buffers on a GPU */
    uint64_t call_hash; /* of the arguments that a call must repeat to continue it */
    bool uses_copy;

    struct node_ring *ring;               /* NULL until it is first used */
    uint32_t exchange;                    /* the last that has been planned on this host */
    struct staging *staging;              /* NULL unless a large transfer between hosts has begun */
    unsigned sends_begun, receives_begun; /* in the present round */
    uint64_t searched; /* 1 + the count of arrivals when a search last found nothing, or 0 */
    bool is_flushing, owes_flush;

    struct offload *offload; /* NULL unless the leaders negotiate or use offload */
    bool skips_offload;
    bool has_agreed; /* the leaders have compared their signatures through UCC */

    struct stall stall;
    uint64_t inquiries;
    unsigned shortage_pauses;
    bool has_lost_member; /* which has broken the channel */
    bool holds_stepping;  /* the caller does */
    bool is_left_open;    /* for the progress thread, once the caller has gone */
    uint64_t global_id;   /* the same at all members, for diagnosing hangs */
};

static ALWAYS_INLINE void collective_add(struct collective *collective, struct coll_step step)
{
    collective->steps[collective->step_count++] = step;
}

/* What a phase of that many turns returns. */
static inline gaspi_return_t phase_of(const struct collective *collective, size_t turns)
{
    return collective->turn + 1 < turns ? COLL_AGAIN : GASPI_SUCCESS;
}

/* What a phase returns to have others follow it, in place of the rest of its list. */
static inline gaspi_return_t phase_go_on(struct collective *collective, coll_phase *const *phases)
{
    collective->phases = phases;
    collective->turn = SIZE_MAX;
    return COLL_AGAIN;
}

/* Whether to return COLL_AGAIN although there is more to do, and nothing to wait for. */
static inline bool collective_must_pause(struct collective *collective)
{
    if (LIKELY(!collective->background_end) || clock_now() < collective->background_end)
        return false;
    return collective->has_progressed = true;
}

static inline bool collective_is_mixed(const struct collective *collective)
{
    return (unsigned)collective->channel < MIXED_CHANNELS;
}

/* Before data is used, with what has come along. Where the members stay in step, a collective that
 * has failed goes on without its data, so that all hear of it. */
static ALWAYS_INLINE gaspi_return_t collective_compare(struct collective *collective,
                                                       const struct validity *theirs)
{
    validity_merge(&collective->validity, theirs);
    return UNLIKELY(collective->validity.has_failed) && collective_is_mixed(collective)
               ? GASPI_ERROR
               : GASPI_SUCCESS;
}

/* Takes a peer's bytes, as the action of a receiving step says. */
static inline void collective_absorb(const struct collective *collective,
                                     const struct coll_step *step, size_t offset,
                                     const void *theirs, size_t size)
{
    const struct kernel *kernel = collective->reducer.kernel;
    if (!size || collective->validity.has_failed)
        return;
    if (step->action == ACTION_RECEIVE) {
        copy_bytes(step->to + offset, theirs, size);
        return;
    }
    const void *ours = step->from + offset;
    bool is_ours_first = step->action == ACTION_COMBINE_OURS_FIRST;
    kernel_combine(kernel, step->to + offset, is_ours_first ? ours : theirs,
                   is_ours_first ? theirs : ours, kernel_count(kernel, size));
}

/* Sender and receiver differ in the size of a block. Returns GASPI_ERROR. */
COLD gaspi_return_t collective_refuse_size(struct collective *collective, size_t ours,
                                           size_t theirs);

/* Logs a disagreement, in which this member may or may not have a part. */
COLD void collective_explain(const struct collective *collective, unsigned members,
                             struct signature one, struct signature other);

/* What a step returns on the progress thread if only the program's next call can end it. */
gaspi_return_t collective_await_caller(struct collective *collective);

/* The program's operator. COLL_AGAIN on the progress thread. */
gaspi_return_t collective_call_operator(struct collective *collective, void *result, void *first,
                                        void *second, size_t size);

/* Nothing if the two are the same. */
void collective_add_copy(struct collective *collective, void *to, const void *from, size_t size);

/* The same for a copy that no step depends on. It is made bit by bit while the collective has to
 * wait, and else at the end. A collective has at most one. */
static inline void collective_add_spare_copy(struct collective *collective, void *to,
                                             const void *from, size_t size)
{
    collective->spare_copy.to = to;
    collective->spare_copy.from = from;
    collective->spare_copy.size = to == from ? 0 : size;
}

/* Copies up to that much of a step's bytes, and takes them off the step. */
void collective_copy_some(struct coll_step *step, size_t most);
gaspi_return_t collective_run_copy(struct collective *collective, struct coll_step *step);

COLD gaspi_return_t scratch_grow(struct collective *collective, struct scratch *scratch,
                                 size_t size);

/* Its contents are lost if it has to grow. */
static inline gaspi_return_t scratch_reserve(struct collective *collective, struct scratch *scratch,
                                             size_t size)
{
    return LIKELY(size <= scratch->size) ? GASPI_SUCCESS : scratch_grow(collective, scratch, size);
}

enum { KEPT_BYTES = 4 << 20 };

COLD void scratch_free_large(struct scratch *scratch);

static inline void scratch_trim(struct scratch *scratch)
{
    if (UNLIKELY(scratch->size > KEPT_BYTES))
        scratch_free_large(scratch);
}

static inline size_t block_size(const struct blocks *blocks, unsigned index)
{
    return blocks->sizes ? blocks->sizes[index] : blocks->size;
}

static inline size_t block_offset(const struct blocks *blocks, unsigned index)
{
    return blocks->sizes ? blocks->offsets[index] : index * blocks->size;
}

/* How many parts of that length make up a size; at least one. */
static inline size_t count_parts(size_t size, size_t length)
{
    return size <= length ? 1 : (size + length - 1) / larger(length, 1);
}

/* The bytes of a size that lie in the part of that length from `start` on. */
static inline size_t part_size(size_t size, size_t start, size_t length)
{
    return size > start ? smaller(size - start, length) : 0;
}

#endif
