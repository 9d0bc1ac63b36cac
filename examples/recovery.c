/* The heat solver, made to outlive ranks. docs/programming/failures.md explains the pattern.
 *     gaspi_run -n 5 --on-failure=continue ./recovery [SIZE [STEPS [SPARES [RANK:STEP]...]]]
 * RANK:STEP has that rank kill itself at that step. The survivors then shrink their group, and
 * start a new *attempt* from the last checkpoint. With GASPI_CHECKPOINT_DIR a later job can too. */
#include <GASPIX_RMA.h>
#include <GASPIX_Recovery.h>

#include "deaths.h"
#include "plate.h"

enum { GRIDS = 0, QUEUE = 0, RANKS_MAX = 255, STEPS_PER_CHECKPOINT = 10, PATIENCE_MS = 50 };
#define NO_SUM (~0UL)

static size_t size, steps, strips, fatal_step;
static gaspi_rank_t rank, ranks, living[RANKS_MAX]; /* of these, the last are spares */
static gaspi_group_t group = GASPI_GROUP_ALL;
static gaspi_number_t living_count, place;
static struct tile strip, plate;

/* Frees the ranks that still wait in a collective. Returns the AND of the survivors' flags. */
static unsigned long shrink(unsigned long flags)
{
    gaspi_group_t old = group;
    MUST(gaspix_group_shrink(old, &group, &flags, GASPI_BLOCK));
    if (old != GASPI_GROUP_ALL)
        MUST(gaspi_group_delete(old));
    MUST(gaspi_group_size(group, &living_count));
    MUST(gaspi_group_ranks(group, living));
    for (place = 0; living[place] != rank;)
        place++;
    return flags;
}

static void save(size_t step)
{
    size_t bytes = place < strips ? strip.rows * row_bytes(&strip) : 0;
    TRY(gaspix_checkpoint_save("heat", row_at(&strip, step, 1), bytes, step, group, GASPI_BLOCK));
}

/* Joins the saved strips, however many there are, and cuts out the own one. Returns the step. */
static size_t restore(void)
{
    set_start(&strip);
    size_t step = 0, filled = 0, whole = size * row_bytes(&plate);
    char *rows = (char *)row_at(&plate, 0, 1);
    for (gaspi_number_t member = 0, members = 1; member < members; member++) {
        gaspi_size_t bytes = whole - filled;
        gaspi_return_t status = gaspix_checkpoint_load("heat", (gaspi_rank_t)member, rows + filled,
                                                       &bytes, &step, &members, group, GASPI_BLOCK);
        if (status == GASPI_ERROR) /* there is none; or a rank has died, and the next call fails */
            return 0;
        require(status != GASPI_ERR_INV_SIZE, "the checkpoint is of a larger plate");
        MUST(status);
        filled += bytes;
    }
    require(filled == whole && step <= steps, "the checkpoint is of another run");
    memcpy(row_at(&strip, step, 0), row_at(&plate, 0, strip.rows_above), tile_bytes(&strip) / 2);
    return step;
}

/* A notification names no sender, so no death ends the wait for it. */
static gaspi_return_t await_halo(gaspi_notification_id_t id)
{
    gaspi_return_t status;
    gaspi_state_t states[RANKS_MAX];
    while ((status = gaspix_notify_take(GRIDS, id, 1, PATIENCE_MS)) == GASPI_TIMEOUT) {
        MUST(gaspi_state_vec_get(states));
        for (size_t member = 0; member < living_count; member++)
            if (states[living[member]] != GASPI_STATE_HEALTHY)
                return GASPI_ERROR;
    }
    return status;
}

static void take_step(size_t step)
{
    size_t beside[SIDES] = {place - 1UL, place + 1UL}; /* past the edge, not below `strips` */
    compute(&strip, step, 1, strip.rows);
    for (enum side side = TOP; side < SIDES; side++) {
        struct tile theirs = strip_of(size, beside[side], strips);
        if (beside[side] < strips)
            TRY(gaspi_write_notify(GRIDS, edge_offset(&strip, step, side), living[beside[side]],
                                   GRIDS, halo_offset(&theirs, step, opposite(side)),
                                   row_bytes(&strip), halo_id(step, opposite(side)), 1, QUEUE,
                                   GASPI_BLOCK));
    }
    for (enum side side = TOP; side < SIDES; side++)
        if (beside[side] < strips)
            TRY(await_halo(halo_id(step, side)));
    TRY(gaspi_wait(QUEUE, GASPI_BLOCK));
}

/* Works in a new segment, as the last attempt's writes may still be on their way. */
static unsigned long attempt(void)
{
    strip = strip_of(size, place % strips, strips);
    has_failed = false;
    TRY(gaspi_segment_create(GRIDS, tile_bytes(&strip), group, GASPI_BLOCK, GASPI_ALLOC_DEFAULT));
    TRY(gaspi_segment_ptr(GRIDS, (gaspi_pointer_t *)&strip.cells));
    size_t step = has_failed ? 0 : restore();
    save(step); /* gives each strip two copies again, and keeps halos from arriving too early */
    if (step && !place && !has_failed)
        printf("%u ranks go on from step %zu\n", living_count, step);
    while (++step <= steps && !has_failed) {
        die_if(step == fatal_step);
        if (place < strips)
            take_step(step);
        if (step % STEPS_PER_CHECKPOINT == 0)
            save(step);
    }
    unsigned long sum = has_failed || place >= strips ? 0 : checksum(&strip, steps);
    TRY(gaspi_allreduce(&sum, &sum, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, group, GASPI_BLOCK));
    /* That may succeed at some ranks only. NO_SUM is all ones, so the shrink spreads their sum. */
    sum = shrink(has_failed ? NO_SUM : sum);
    MUST(gaspi_queue_purge(QUEUE, GASPI_BLOCK));
    gaspi_segment_delete(GRIDS); /* if the attempt has got that far */
    return sum;
}

int main(int argc, char **argv)
{
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&ranks));
    require(ranks >= 2 && ranks <= RANKS_MAX, "run me on 2 to 255 ranks");
    size = argument(argc, argv, 1, 512, 100000);
    steps = argument(argc, argv, 2, 500, 1000000000);
    strips = ranks - argument(argc, argv, 3, 1, ranks - 1U);
    require(size >= strips, "the plate has fewer rows than there are working ranks");
    fatal_step = step_of_death(argc, argv, 4, rank, ranks);
    plate = new_plate(size);
    unsigned long sum = shrink(NO_SUM);
    for (gaspi_number_t before = ranks + 1U; sum == NO_SUM; sum = attempt()) {
        require(living_count < before, "a call has failed, but no rank is lost");
        require(living_count >= strips, "no spare rank is left");
        before = living_count;
    }
    free(plate.cells);
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return place == 0 ? judge(sum, size, steps) : EXIT_SUCCESS;
}
