/* The problem that all the heat solvers share: heat spreading through a square plate, by Jacobi
 * steps. Each rank owns a tile, within a halo that mirrors its neighbours' edges. A strip is a tile
 * of whole rows. */
#ifndef PLATE_H
#define PLATE_H

#include <stdbool.h>
#include <string.h>

#include "example.h"

enum side { TOP, BOTTOM, SIDES }; /* on which a strip has neighbours */

/* Rows 1 to `rows` and columns 1 to `columns` are computed. The plate's frame is fixed. */
struct tile {
    size_t size; /* of the plate */
    size_t rows, columns;
    size_t rows_above, columns_left; /* that other tiles own */
    double *cells;                   /* two grids, which take turns as the old and the new one */
};

/* The tiles are numbered row by row. */
static inline struct tile tile_of(size_t size, size_t number, size_t down, size_t across)
{
    size_t y = number / across;
    size_t x = number % across;
    struct tile tile = {
        .size = size, .rows_above = size * y / down, .columns_left = size * x / across};
    tile.rows = size * (y + 1) / down - tile.rows_above;
    tile.columns = size * (x + 1) / across - tile.columns_left;
    return tile;
}

static inline struct tile strip_of(size_t size, size_t rank, size_t ranks)
{
    return tile_of(size, rank, ranks, 1);
}

static inline size_t row_bytes(const struct tile *tile)
{
    return (tile->columns + 2) * sizeof(double);
}

static inline size_t tile_bytes(const struct tile *tile)
{
    return 2 * (tile->rows + 2) * row_bytes(tile);
}

/* Where a row lies, in bytes, in the grid that holds the plate after `step` steps. */
static inline gaspi_offset_t offset_of(const struct tile *tile, size_t step, size_t row)
{
    return (step % 2 * (tile->rows + 2) + row) * row_bytes(tile);
}

static inline double *row_at(const struct tile *tile, size_t step, size_t row)
{
    return tile->cells + offset_of(tile, step, row) / sizeof(double);
}

/* Uneven everywhere, so that any stale halo would change the result. */
static inline void set_start(const struct tile *tile)
{
    for (size_t row = 0; row < tile->rows + 2; row++)
        for (size_t column = 0; column < tile->columns + 2; column++) {
            double heat =
                (double)((tile->rows_above + row + 1) * (tile->columns_left + column + 7) % 101);
            row_at(tile, 0, row)[column] = row_at(tile, 1, row)[column] = heat;
        }
}

static inline void compute_area(const struct tile *tile, size_t step, size_t first_row,
                                size_t last_row, size_t first_column, size_t last_column)
{
    for (size_t row = first_row; row <= last_row; row++) {
        const double *above = row_at(tile, step - 1, row - 1);
        const double *here = row_at(tile, step - 1, row);
        const double *below = row_at(tile, step - 1, row + 1);
        double *next = row_at(tile, step, row);
        for (size_t column = first_column; column <= last_column; column++)
            next[column] =
                (above[column] + below[column] + here[column - 1] + here[column + 1]) / 4;
    }
}

static inline void compute(const struct tile *tile, size_t step, size_t first_row, size_t last_row)
{
    compute_area(tile, step, first_row, last_row, 1, tile->columns);
}

/* A sum of integers, which unlike one of doubles is the same however the plate is divided. */
static inline unsigned long checksum(const struct tile *tile, size_t step)
{
    unsigned long sum = 0;
    for (size_t row = 1; row <= tile->rows; row++)
        for (size_t column = 1; column <= tile->columns; column++) {
            unsigned long bits;
            memcpy(&bits, &row_at(tile, step, row)[column], sizeof bits);
            size_t cell = (tile->rows_above + row) * tile->size + tile->columns_left + column;
            sum += bits * (2 * cell + 1);
        }
    return sum;
}

/* A neighbour can be one step ahead, so odd and even steps have notifications of their own. */
static inline gaspi_notification_id_t halo_id(size_t step, enum side side)
{
    return (gaspi_notification_id_t)(step % 2 * SIDES + side);
}

/* The whole plate at its start, in memory from malloc. */
static inline struct tile new_plate(size_t size)
{
    struct tile plate = strip_of(size, 0, 1);
    plate.cells = malloc(tile_bytes(&plate));
    if (!plate.cells) {
        perror("heat: the whole plate");
        exit(EXIT_FAILURE);
    }
    set_start(&plate);
    return plate;
}

static inline unsigned long solve_serially(size_t size, size_t steps)
{
    struct tile plate = new_plate(size);
    for (size_t step = 1; step <= steps; step++)
        compute(&plate, step, 1, plate.rows);
    unsigned long sum = checksum(&plate, steps);
    free(plate.cells);
    return sum;
}

static inline enum side opposite(enum side side)
{
    return side == TOP ? BOTTOM : TOP;
}

static inline gaspi_offset_t edge_offset(const struct tile *tile, size_t step, enum side side)
{
    return offset_of(tile, step, side == TOP ? 1 : tile->rows);
}

static inline gaspi_offset_t halo_offset(const struct tile *tile, size_t step, enum side side)
{
    return offset_of(tile, step, side == TOP ? 0 : tile->rows + 1);
}

/* The result must equal that of a serial run in every bit. Returns the exit status. */
static inline int judge(unsigned long sum, size_t size, size_t steps)
{
    bool is_right = sum == solve_serially(size, steps);
    printf("checksum %016lx %s the serial run\n", sum, is_right ? "matches" : "DIFFERS from");
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}

#endif
