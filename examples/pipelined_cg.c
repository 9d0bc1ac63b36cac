/* Solves Poisson's equation by the pipelined conjugate gradient of Ghysels and Vanroose. Shows
 * plans.
 *
 *     gaspi_run -n 4 ./pipelined_cg [SIZE]
 *
 * Each rank has SIZE rows of SIZE cells. An iteration has one reduction, which goes on while the
 * rank exchanges its halo and applies the stencil. Both are plans, made once. */
#include <GASPIX_Plans.h>
#include <stdbool.h>
#include <string.h>

#include "example.h"

#define TOLERANCE 1e-8

enum { SEGMENT = 0, ITERATIONS_MAX = 100000 };
enum { ABOVE_IS_READY, BELOW_IS_READY, ROW_HAS_COME }; /* notifications */

static gaspi_rank_t rank, ranks;
static size_t size, cells;
static double *operand; /* in the segment, between its two halo rows */
static gaspix_plan_t halo, reduction;
static double shares[2], sums[2];

/* A row goes only once its neighbour has said that it is done with the last one. */
static void plan_halo(void)
{
    gaspix_request_t readies[2];
    gaspix_request_t rows[2];
    gaspix_step_t steps[5];
    gaspi_number_t count = 0;
    gaspi_notification_t neighbours = 0;
    size_t row = size * sizeof(double);
    for (int side = 0; side < 2; side++) {
        bool is_up = side == 0;
        if (is_up ? rank == 0 : rank == ranks - 1)
            continue;
        gaspi_rank_t neighbour = (gaspi_rank_t)(is_up ? rank - 1 : rank + 1);
        readies[side] =
            (gaspix_request_t){.action = GASPIX_WRITE,
                               .rank = neighbour,
                               .arrived = {SEGMENT, is_up ? BELOW_IS_READY : ABOVE_IS_READY, 1}};
        rows[side] = (gaspix_request_t){
            .action = GASPIX_WRITE,
            .rank = neighbour,
            .local = {.segment = SEGMENT, .offset = is_up ? row : size * row},
            .remote = {.segment = SEGMENT, .offset = is_up ? (size + 1) * row : 0},
            .size = row,
            .arrived = {SEGMENT, ROW_HAS_COME, 1}};
        steps[count++] = (gaspix_step_t){.request = &readies[side]};
        steps[count++] = (gaspix_step_t){
            .after = {SEGMENT, is_up ? ABOVE_IS_READY : BELOW_IS_READY, 1}, .request = &rows[side]};
        neighbours++;
    }
    steps[count++] = (gaspix_step_t){.after = {SEGMENT, ROW_HAS_COME, neighbours}};
    MUST(gaspix_plan_create(steps, count, &halo, GASPI_BLOCK));
}

static void plan_reduction(void)
{
    gaspix_collective_t sum = {.pattern = GASPIX_COLL_ALLREDUCE,
                               .group = GASPI_GROUP_ALL,
                               .send = shares,
                               .receive = sums,
                               .size = sizeof shares,
                               .operation = GASPIX_OP_SUM,
                               .type = GASPI_TYPE_DOUBLE};
    MUST(gaspix_plan_create(&(gaspix_step_t){.collective = &sum}, 1, &reduction, GASPI_BLOCK));
}

static void multiply_row(size_t y, double *product)
{
    const double *here = operand + y * size;
    const double *above = here - size;
    for (size_t x = 0; x < size; x++)
        product[y * size + x] = 4 * here[x] - above[x] - here[x + size] - (x ? here[x - 1] : 0) -
                                (x + 1 < size ? here[x + 1] : 0);
}

/* Applies the five-point stencil to the operand. The inner rows need no halo. */
static void multiply(double *product)
{
    MUST(gaspix_plan_start(halo, GASPIX_EQ_NONE, 0));
    for (size_t y = 1; y + 1 < size; y++)
        multiply_row(y, product);
    MUST(gaspix_plan_wait(halo, GASPI_BLOCK));
    multiply_row(0, product);
    multiply_row(size - 1, product);
}

/* Begins to add up the vector's products with itself and with the other. */
static void start_sums(const double *vector, const double *other)
{
    shares[0] = shares[1] = 0;
    for (size_t i = 0; i < cells; i++) {
        shares[0] += vector[i] * vector[i];
        shares[1] += vector[i] * other[i];
    }
    MUST(gaspix_plan_start(reduction, GASPIX_EQ_NONE, 0));
}

static double right_side(size_t cell)
{
    return (double)(1 + (rank * cells + cell) % 7);
}

/* The vectors have the paper's names: w = Ar, q = Aw, s = Ap and z = As. Returns the square of the
 * right side's norm. */
static double solve(double *x, double *work)
{
    double *r = work, *p = r + cells, *s = p + cells, *z = s + cells, *q = z + cells;
    double *w = operand;
    for (size_t i = 0; i < cells; i++)
        operand[i] = r[i] = right_side(i);
    multiply(q);
    memcpy(w, q, cells * sizeof *w);

    double first = 0, gamma = 0, alpha = 0;
    for (int iteration = 0; iteration < ITERATIONS_MAX; iteration++) {
        start_sums(r, w);
        multiply(q);
        MUST(gaspix_plan_wait(reduction, GASPI_BLOCK));
        first = iteration ? first : sums[0];
        if (sums[0] <= first * TOLERANCE * TOLERANCE)
            break;
        double beta = iteration ? sums[0] / gamma : 0;
        gamma = sums[0];
        alpha = gamma / (iteration ? sums[1] - beta * gamma / alpha : sums[1]);
        for (size_t i = 0; i < cells; i++) {
            z[i] = q[i] + beta * z[i];
            s[i] = w[i] + beta * s[i];
            p[i] = r[i] + beta * p[i];
            x[i] += alpha * p[i];
            r[i] -= alpha * s[i];
            w[i] -= alpha * z[i];
        }
    }
    return first;
}

/* The square of the true residual's norm, from which the recurrence drifts a little. */
static double measure_residual(const double *x, double *work)
{
    memcpy(operand, x, cells * sizeof *x);
    multiply(work);
    for (size_t i = 0; i < cells; i++)
        work[i] -= right_side(i);
    start_sums(work, work);
    MUST(gaspix_plan_wait(reduction, GASPI_BLOCK));
    return sums[0];
}

int main(int argc, char **argv)
{
    size = argument(argc, argv, 1, 100, 10000);
    cells = size * size;
    gaspi_pointer_t segment;
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&ranks));
    MUST(gaspi_segment_create(SEGMENT, (cells + 2 * size) * sizeof(double), GASPI_GROUP_ALL,
                              GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    MUST(gaspi_segment_ptr(SEGMENT, &segment));
    operand = (double *)segment + size;
    plan_halo();
    plan_reduction();

    double *x = calloc(6 * cells, sizeof *x);
    MUST(x ? GASPI_SUCCESS : GASPI_ERR_MEMALLOC);
    double first = solve(x, x + cells);
    bool is_solved = measure_residual(x, x + cells) <= first * 1e-10;
    if (rank == 0)
        printf("pipelined_cg: %zu x %zu cells, residual %s 1e-5\n", size, ranks * size,
               is_solved ? "below" : "above");

    free(x);
    MUST(gaspix_plan_delete(halo));
    MUST(gaspix_plan_delete(reduction));
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return is_solved ? EXIT_SUCCESS : EXIT_FAILURE;
}
