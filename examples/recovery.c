/* The heat solver, made to outlive ranks. docs/programming/failures.md explains the pattern.
 *
 *     gaspi_run -n 5 --on-failure=continue ./recovery [SIZE [STEPS [SPARES [RANK:STEP]...]]]
 *
 * The last ranks are spares. RANK:STEP has that rank kill itself at that step; `kill -9` from
 * outside works as well. Each strip is saved now and then, at home and in a neighbour's memory.
 * After a death the survivors shrink their group, and start a new *attempt* from the last
 * checkpoint. */
#include <GASPIX_Recovery.h>
#include <limits.h>
#include <signal.h>

#include "plate.h"

enum { GRIDS = 0, CHECKPOINTS = 1, QUEUE = 0 };
enum { RANKS_MAX = 255, NO_STRIP = RANKS_MAX, STEPS_PER_CHECKPOINT = 10, PATIENCE_MS = 50 };
#define NO_SUM ULONG_MAX

/* A rank keeps two checkpoints, so that one is whole while the other is made. Each has two
 * copies: of the rank's own strip, and of the next one. */
enum copy { OWN, NEIGHBOURS, COPIES };

static struct {
    size_t size, steps, strips;
    size_t fatal_step; /* 0 if this rank is to live */
    gaspi_rank_t rank, ranks;
} run;

static struct {
    unsigned long number, step; /* of the last that this rank knows to be whole everywhere */
    size_t strips[2][COPIES];   /* what this rank's copies show */
} checkpoint;

/* The same at all ranks, as a shrink has made it. */
static struct {
    gaspi_group_t group;
    gaspi_number_t count;
    gaspi_rank_t ranks[RANKS_MAX]; /* ascending */
} living;

static struct {
    bool is_over;
    gaspi_rank_t owners[RANKS_MAX]; /* by strip */
    size_t own;                     /* or NO_STRIP */
    struct tile strip;
} attempt;

/* GASPI_ERROR ends the attempt, and from then on the calls are skipped. */
#define TRY(call) (attempt.is_over ? (void)0 : note_status(call, #call, __LINE__))

static void note_status(gaspi_return_t status, const char *call, int line)
{
    if (status == GASPI_ERROR)
        attempt.is_over = true;
    else
        must(status, call, __FILE__, line);
}

static _Noreturn void give_up(const char *reason)
{
    (void)fprintf(stderr, "recovery: %s\n", reason);
    exit(EXIT_FAILURE);
}

/* Frees the ranks that still wait in a collective. Returns the AND of the survivors' flags. */
static unsigned long shrink(unsigned long flags)
{
    gaspi_group_t old = living.group;
    MUST(gaspix_group_shrink(old, &living.group, &flags, GASPI_BLOCK));
    if (old != GASPI_GROUP_ALL)
        MUST(gaspi_group_delete(old));
    MUST(gaspi_group_size(living.group, &living.count));
    MUST(gaspi_group_ranks(living.group, living.ranks));
    return flags;
}

/* A working rank keeps its strip, and the spares, which come last, fill the gaps. */
static void hand_out_strips(void)
{
    if (living.count < run.strips)
        give_up("no spare rank is left");
    size_t worker = 0, spare = 0;
    while (spare < living.count && living.ranks[spare] < run.strips)
        spare++;
    attempt.own = NO_STRIP;
    for (size_t strip = 0; strip < run.strips; strip++) {
        attempt.owners[strip] = living.ranks[living.ranks[worker] == strip ? worker++ : spare++];
        if (attempt.owners[strip] == run.rank)
            attempt.own = strip;
    }
}

/* A new segment makes whatever is still on its way from the last attempt harmless. */
static void begin_attempt(void)
{
    attempt.is_over = false;
    hand_out_strips();
    for (size_t member = 0; member < living.count; member++)
        TRY(gaspi_segment_register(CHECKPOINTS, living.ranks[member], GASPI_BLOCK));
    attempt.strip = strip_of(run.size, attempt.own == NO_STRIP ? 0 : attempt.own, run.strips);
    TRY(gaspi_segment_create(GRIDS, tile_bytes(&attempt.strip), living.group, GASPI_BLOCK,
                             GASPI_MEM_UNINITIALIZED));
}

static gaspi_offset_t copy_offset(unsigned long number, enum copy copy)
{
    struct tile largest = {.rows = run.size / run.strips + 1, .columns = run.size};
    return (number % 2 * COPIES + copy) * (tile_bytes(&largest) / 2);
}

static size_t grid_bytes(size_t index)
{
    struct tile strip = strip_of(run.size, index, run.strips);
    return tile_bytes(&strip) / 2;
}

static void fetch(gaspi_segment_id_t segment, gaspi_offset_t to, gaspi_rank_t rank,
                  gaspi_segment_id_t remote_segment, gaspi_offset_t from, size_t strip)
{
    TRY(gaspi_read(segment, to, rank, remote_segment, from, grid_bytes(strip), QUEUE, GASPI_BLOCK));
    TRY(gaspi_wait(QUEUE, GASPI_BLOCK));
}

/* The neighbour's copy is read, not written, so a dying rank cannot spoil another's memory. */
static void save(size_t step)
{
    if (attempt.is_over) /* the older checkpoint may be the only whole one */
        return;
    unsigned long number = checkpoint.number + 1;
    size_t *strips = checkpoint.strips[number % 2];
    bool is_spare = attempt.own == NO_STRIP;
    strips[OWN] = attempt.own;
    strips[NEIGHBOURS] = is_spare ? NO_STRIP : (attempt.own + 1) % run.strips;
    if (!is_spare)
        fetch(CHECKPOINTS, copy_offset(number, OWN), run.rank, GRIDS,
              offset_of(&attempt.strip, step, 0), strips[OWN]);
    TRY(gaspi_barrier(living.group, GASPI_BLOCK));
    if (!is_spare)
        fetch(CHECKPOINTS, copy_offset(number, NEIGHBOURS), attempt.owners[strips[NEIGHBOURS]],
              CHECKPOINTS, copy_offset(number, OWN), strips[NEIGHBOURS]);
    TRY(gaspi_barrier(living.group, GASPI_BLOCK));
    if (!attempt.is_over) {
        checkpoint.number = number;
        checkpoint.step = step;
    }
}

static void find_largest(unsigned long *values, size_t count)
{
    TRY(gaspi_allreduce(values, values, (gaspi_number_t)count, GASPI_OP_MAX, GASPI_TYPE_ULONG,
                        living.group, GASPI_BLOCK));
}

/* A checkpoint is whole if any rank has seen its last barrier end. */
static void restore(void)
{
    unsigned long latest[] = {checkpoint.number, checkpoint.step};
    find_largest(latest, 2);
    if (attempt.is_over)
        return;
    checkpoint.number = latest[0];
    checkpoint.step = latest[1];

    unsigned long sources[RANKS_MAX + 1] = {0}; /* by strip: 1 + the place of a copy */
    for (enum copy copy = OWN; copy < COPIES && checkpoint.number; copy++)
        sources[checkpoint.strips[checkpoint.number % 2][copy]] =
            1 + (size_t)run.rank * COPIES + copy;
    find_largest(sources, run.strips);
    if (attempt.is_over || attempt.own == NO_STRIP)
        return;

    gaspi_pointer_t memory;
    MUST(gaspi_segment_ptr(GRIDS, &memory));
    attempt.strip.cells = memory;
    set_start(&attempt.strip);
    if (checkpoint.step == 0)
        return;
    if (!sources[attempt.own])
        give_up("both copies of a strip are lost");
    unsigned long source = sources[attempt.own] - 1;
    fetch(GRIDS, offset_of(&attempt.strip, checkpoint.step, 0), (gaspi_rank_t)(source / COPIES),
          CHECKPOINTS, copy_offset(checkpoint.number, source % COPIES), attempt.own);
}

/* Past the plate's edge the index is not below `run.strips`. */
static size_t strip_beside(enum side side)
{
    return side == TOP ? attempt.own - 1 : attempt.own + 1;
}

/* A notification names no sender, so no death ends the wait for it. */
static gaspi_return_t await_halo(gaspi_notification_id_t id)
{
    gaspi_return_t status;
    while ((status = gaspi_notify_waitsome(GRIDS, id, 1, &(gaspi_notification_id_t){0},
                                           PATIENCE_MS)) == GASPI_TIMEOUT) {
        gaspi_state_t states[RANKS_MAX];
        MUST(gaspi_state_vec_get(states));
        for (size_t member = 0; member < living.count; member++)
            if (states[living.ranks[member]] != GASPI_STATE_HEALTHY)
                return GASPI_ERROR;
    }
    return status == GASPI_SUCCESS ? gaspi_notify_reset(GRIDS, id, NULL) : status;
}

static void take_step(size_t step)
{
    const struct tile *own = &attempt.strip;
    compute(own, step, 1, own->rows);
    for (enum side side = TOP; side < SIDES; side++) {
        if (strip_beside(side) >= run.strips)
            continue;
        struct tile theirs = strip_of(run.size, strip_beside(side), run.strips);
        TRY(gaspi_write_notify(GRIDS, edge_offset(own, step, side),
                               attempt.owners[strip_beside(side)], GRIDS,
                               halo_offset(&theirs, step, opposite(side)), row_bytes(own),
                               halo_id(step, opposite(side)), 1, QUEUE, GASPI_BLOCK));
    }
    for (enum side side = TOP; side < SIDES; side++)
        if (strip_beside(side) < run.strips)
            TRY(await_halo(halo_id(step, side)));
    TRY(gaspi_wait(QUEUE, GASPI_BLOCK));
}

/* Spares go through the same motions, and so wait in the checkpoints' barriers. Returns the
 * plate's checksum, or NO_SUM. */
static unsigned long try_to_solve(void)
{
    begin_attempt();
    restore();
    save(checkpoint.step); /* there is one copy too few, or none yet */
    if (!attempt.is_over && attempt.own != NO_STRIP && attempt.own != run.rank)
        printf("rank %u does the work of rank %zu from step %lu\n", run.rank, attempt.own,
               checkpoint.step);
    for (size_t step = checkpoint.step + 1; step <= run.steps && !attempt.is_over; step++) {
        if (step == run.fatal_step)
            (void)raise(SIGKILL);
        if (attempt.own != NO_STRIP)
            take_step(step);
        if (step % STEPS_PER_CHECKPOINT == 0)
            save(step);
    }
    unsigned long sum =
        attempt.is_over || attempt.own == NO_STRIP ? 0 : checksum(&attempt.strip, run.steps);
    TRY(gaspi_allreduce(&sum, &sum, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, living.group, GASPI_BLOCK));
    return attempt.is_over ? NO_SUM : sum;
}

/* The last reduction may succeed at some ranks only. NO_SUM is all ones, so the shrink gives every
 * survivor the checksum if any has it. */
static unsigned long solve(void)
{
    living.group = GASPI_GROUP_ALL;
    unsigned long sum = shrink(NO_SUM);
    while (sum == NO_SUM) {
        gaspi_number_t count = living.count;
        sum = shrink(try_to_solve());
        if (sum == NO_SUM && living.count == count)
            give_up("a call has failed, but no rank is lost");
        MUST(gaspi_queue_purge(QUEUE, GASPI_BLOCK));
        gaspi_segment_delete(GRIDS); /* if the attempt has got that far */
    }
    return sum;
}

static void read_arguments(int argc, char **argv)
{
    if (run.ranks < 2 || run.ranks > RANKS_MAX)
        give_up("run me on 2 to 255 ranks");
    run.size = argument(argc, argv, 1, 512, 100000);
    run.steps = argument(argc, argv, 2, 500, 1000000000);
    run.strips = run.ranks - argument(argc, argv, 3, 1, run.ranks - 1U);
    if (run.size < run.strips)
        give_up("the plate has fewer rows than there are working ranks");
    for (int i = 4; i < argc; i++) {
        char *end;
        size_t victim = strtoul(argv[i], &end, 10);
        size_t step = *end == ':' ? strtoul(end + 1, &end, 10) : 0;
        if (*end || !step || victim >= run.ranks)
            give_up("name a death as RANK:STEP, with steps counting from 1");
        if (victim == run.rank)
            run.fatal_step = step;
    }
}

int main(int argc, char **argv)
{
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&run.rank));
    MUST(gaspi_proc_num(&run.ranks));
    read_arguments(argc, argv);
    MUST(gaspi_segment_alloc(CHECKPOINTS, 2 * copy_offset(1, OWN), GASPI_MEM_UNINITIALIZED));

    unsigned long sum = solve();
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return run.rank == living.ranks[0] ? judge(sum, run.size, run.steps) : EXIT_SUCCESS;
}
