/* Solves Poisson's equation on a square grid of SIZE by SIZE cells, of which each rank has some
 * rows. A step exchanges halos with two neighbours, and takes two sums. */
#include "exchange.h"

#define TOLERANCE 1e-8

static size_t width, rows, cells;
static double *direction; /* in `memory`, between its two halo rows */
static double *solution, *residual, *product;

static void exchange_halos(void)
{
    size_t row = width * sizeof(double);
    size_t lower_halo = (rows + 1) * row;
    if (me > 0)
        expect(me - 1, 0, row);
    if (me < ranks - 1)
        expect(me + 1, lower_halo, row);
    if (me > 0)
        send_to(me - 1, row, lower_halo, row);
    if (me < ranks - 1)
        send_to(me + 1, rows * row, 0, row);
    if (me > 0)
        await(me - 1);
    if (me < ranks - 1)
        await(me + 1);
    end_step();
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
            double sides = (x ? here[x - 1] : 0) + (x + 1 < width ? here[x + 1] : 0);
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
        direction[i] = residual[i] = (double)(1 + ((size_t)me * cells + i) % 7);
        share += residual[i] * residual[i];
    }
    double norm = sum(share);
    for (double goal = norm * TOLERANCE * TOLERANCE; norm > goal;) {
        exchange_halos();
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
    width = begin(argc, argv);
    rows = width / (size_t)ranks;
    cells = rows * width;
    allocate_memory((4 * cells + 2 * width) * sizeof(double));
    direction = (double *)memory + width;
    solution = direction + cells + width;
    residual = solution + cells;
    product = residual + cells;
    measure_and_end(solve);
    return 0;
}
