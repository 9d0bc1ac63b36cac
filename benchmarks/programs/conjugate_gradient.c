/* Solves Poisson's equation on a square grid of SIZE by SIZE cells, of which each rank has a tile.
 * A step exchanges faces with up to four neighbours, and takes two sums. Two ranks lie side by
 * side, so that their faces are strided. */
#include <stdbool.h>

#include "faces.h"

#define TOLERANCE 1e-8

static size_t size, corner; /* the grid's side, and the index there of the tile's first cell */
static size_t width, rows, cells; /* of a tile */
static double *direction;         /* in `memory`, between its two halo rows */
static double *left, *right;      /* its halo columns */
static double *solution, *residual, *product;
static struct face faces[FACES_MAX];
static int face_count;

static size_t offset_of(const double *cell)
{
    return (size_t)((const char *)cell - memory);
}

static void add_face(int neighbour, const double *edge, const double *halo,
                     const double *neighbours_halo, bool is_column)
{
    faces[face_count++] = (struct face){.neighbour = neighbour,
                                        .edge = offset_of(edge),
                                        .halo = offset_of(halo),
                                        .neighbours_halo = offset_of(neighbours_halo),
                                        .blocks = is_column ? rows : 1,
                                        .size = (is_column ? 1 : width) * sizeof(double),
                                        .stride = width * sizeof(double)};
}

static void find_faces(int across)
{
    const double *top = direction - width;
    const double *bottom = direction + cells;
    if (me >= across)
        add_face(me - across, direction, top, bottom, false);
    if (me + across < ranks)
        add_face(me + across, bottom - width, bottom, top, false);
    if (me % across > 0)
        add_face(me - 1, direction, left, right, true);
    if (me % across + 1 < across)
        add_face(me + 1, direction + width - 1, right, left, true);
}

/* Applies the five-point stencil, and returns this rank's share of direction times product. */
static double multiply(void)
{
    double share = 0;
    for (size_t y = 0; y < rows; y++) {
        const double *here = direction + y * width;
        const double *above = here - width;
        const double *below = here + width;
        for (size_t x = 0; x < width; x++) {
            double sides = (x ? here[x - 1] : left[y]) + (x + 1 < width ? here[x + 1] : right[y]);
            double value = 4 * here[x] - sides - above[x] - below[x];
            product[y * width + x] = value;
            share += value * here[x];
        }
    }
    return share;
}

static double solve(void)
{
    double share = 0;
    for (size_t i = 0; i < cells; i++) {
        solution[i] = 0;
        direction[i] = residual[i] = (double)(1 + (corner + i / width * size + i % width) % 7);
        share += residual[i] * residual[i];
    }
    double norm = sum(share);
    for (double goal = norm * TOLERANCE * TOLERANCE; norm > goal;) {
        exchange_faces(faces, face_count);
        double length = norm / sum(multiply());
        share = 0;
        for (size_t i = 0; i < cells; i++) {
            solution[i] += length * direction[i];
            residual[i] -= length * product[i];
            share += residual[i] * residual[i];
        }
        double old_norm = norm;
        norm = sum(share);
        for (size_t i = 0; i < cells; i++)
            direction[i] = residual[i] + norm / old_norm * direction[i];
    }
    share = 0;
    for (size_t i = 0; i < cells; i++)
        share += solution[i];
    return sum(share);
}

int main(int argc, char **argv)
{
    size = begin(argc, argv);
    int across = 1;
    while (across * across < ranks || ranks % across)
        across++;
    width = size / (size_t)across;
    rows = size / (size_t)(ranks / across);
    cells = rows * width;
    corner = (size_t)(me / across) * rows * size + (size_t)(me % across) * width;
    allocate_memory((4 * cells + 2 * width + 2 * rows) * sizeof(double));
    left = (double *)memory;
    right = left + rows;
    direction = right + rows + width;
    solution = direction + cells + width;
    residual = solution + cells;
    product = residual + cells;
    find_faces(across);
    measure_and_end(solve);
    return 0;
}
