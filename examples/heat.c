/* Shows strided faces, and how to hide communication, with the heat problem of plate.h.
 *
 *     gaspi_run -n 4 ./heat [SIZE [STEPS]]
 *
 * The plate is cut in both directions. A step computes the edges first and sends them, so that they
 * travel while the inner cells are computed. A column goes from grid to grid with no packing. */
#include <GASPIX_RMA.h>

#include "plate.h"

enum { SEGMENT = 0, QUEUE = 0 };

static size_t down, across; /* tiles */

/* As square as the number of ranks allows. */
static void choose_tiles(size_t ranks)
{
    across = 1;
    while (across * across < ranks || ranks % across)
        across++;
    down = ranks / across;
}

/* Where an edge or a halo begins. Its cells are a row apart if it is a column. */
static gaspix_place_t place(const struct tile *tile, size_t step, size_t row, size_t column)
{
    return (gaspix_place_t){.segment = SEGMENT,
                            .offset = offset_of(tile, step, row) + column * sizeof(double),
                            .stride = {row_bytes(tile)}};
}

/* A neighbour can be one step ahead, so odd and even steps count their halos apart. */
static gaspi_notification_id_t halo_count(size_t step)
{
    return (gaspi_notification_id_t)(step % 2);
}

/* Sends the edge that faces the tile `dy` down and `dx` across. The neighbour need not be asked:
 * its last edge proves that it is done with the halo we replace. */
static void send_edge(const struct tile *own, size_t step, gaspi_rank_t rank, int dy, int dx)
{
    gaspi_rank_t neighbour = (gaspi_rank_t)(rank + dy * (int)across + dx);
    struct tile theirs = tile_of(own->size, neighbour, down, across);
    size_t halo_row = dy < 0 ? theirs.rows + 1 : dy > 0 ? 0 : 1;
    size_t halo_column = dx < 0 ? theirs.columns + 1 : dx > 0 ? 0 : 1;
    gaspix_request_t edge = {
        .action = GASPIX_WRITE,
        .rank = neighbour,
        .local = place(own, step, dy > 0 ? own->rows : 1, dx > 0 ? own->columns : 1),
        .remote = place(&theirs, step, halo_row, halo_column),
        .size = (dx ? 1 : own->columns) * sizeof(double),
        .repeat = {dx ? own->rows : 1},
        .arrived = {.segment = SEGMENT, .id = halo_count(step), .value = 1}};
    MUST(gaspix_post(&edge, QUEUE, GASPI_BLOCK));
}

static void take_step(const struct tile *tile, size_t step, gaspi_rank_t rank)
{
    size_t rows = tile->rows;
    size_t columns = tile->columns;
    compute(tile, step, 1, 1);
    compute(tile, step, rows, rows);
    compute_area(tile, step, 2, rows - 1, 1, 1);
    compute_area(tile, step, 2, rows - 1, columns, columns);

    const struct {
        bool exists;
        int dy, dx;
    } sides[] = {{rank / across > 0, -1, 0},
                 {rank / across + 1 < down, 1, 0},
                 {rank % across > 0, 0, -1},
                 {rank % across + 1 < across, 0, 1}};
    gaspi_notification_t neighbours = 0;
    for (size_t i = 0; i < sizeof sides / sizeof *sides; i++) {
        if (sides[i].exists)
            send_edge(tile, step, rank, sides[i].dy, sides[i].dx);
        neighbours += sides[i].exists;
    }

    compute_area(tile, step, 2, rows - 1, 2, columns - 1);

    MUST(gaspix_notify_take(SEGMENT, halo_count(step), neighbours, GASPI_BLOCK));
    /* The edges may change again only once they have left. */
    MUST(gaspi_wait(QUEUE, GASPI_BLOCK));
}

static unsigned long solve_in_parallel(size_t size, size_t steps, gaspi_rank_t rank,
                                       gaspi_rank_t ranks)
{
    choose_tiles(ranks);
    struct tile tile = tile_of(size, rank, down, across);
    gaspi_pointer_t memory;
    MUST(gaspi_segment_create(SEGMENT, tile_bytes(&tile), GASPI_GROUP_ALL, GASPI_BLOCK,
                              GASPI_MEM_UNINITIALIZED));
    MUST(gaspi_segment_ptr(SEGMENT, &memory));
    tile.cells = memory;
    set_start(&tile);
    /* Or a slow rank's start values would overwrite the first halo that it was sent. */
    MUST(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));

    for (size_t step = 1; step <= steps; step++)
        take_step(&tile, step, rank);

    unsigned long sum = checksum(&tile, steps);
    MUST(gaspi_allreduce(&sum, &sum, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, GASPI_GROUP_ALL,
                         GASPI_BLOCK));
    return sum;
}

int main(int argc, char **argv)
{
    size_t size = argument(argc, argv, 1, 512, 1000000);
    size_t steps = argument(argc, argv, 2, 500, 1000000000);
    gaspi_rank_t rank;
    gaspi_rank_t ranks;
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&ranks));
    if (size < ranks) {
        (void)fprintf(stderr, "heat: %d ranks need a size of at least %d\n", ranks, ranks);
        return EXIT_FAILURE;
    }

    unsigned long sum = solve_in_parallel(size, steps, rank, ranks);
    MUST(gaspi_proc_term(GASPI_BLOCK));
    if (rank != 0)
        return EXIT_SUCCESS;

    printf("heat: %zu x %zu cells, %zu steps, %d ranks\n", size, size, steps, ranks);
    return judge(sum, size, steps);
}
