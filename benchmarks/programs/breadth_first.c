/* Searches a random graph of SIZE vertices level by level. For each level, the ranks send each
 * other the vertices that they have reached, and sum the size of the next frontier. */
#include <stdint.h>

#include "exchange.h"

enum { DEGREE = 4, ROOTS = 8 };

struct edge {
    uint32_t owner, vertex;
};

static size_t own_count; /* of vertices */
static struct edge *edges;
static uint32_t *levels; /* 0 until a vertex is reached */
static uint32_t *order;  /* in which the vertices were reached */
static size_t reached;

/* `memory` holds a list to each rank, and then one from each. */
static size_t list_size(void)
{
    return own_count * DEGREE * sizeof(uint32_t);
}

static size_t list_to(int rank)
{
    return (size_t)rank * list_size();
}

static size_t list_from(int rank)
{
    return list_to(ranks + rank);
}

static void visit(uint32_t vertex, uint32_t level)
{
    if (!levels[vertex]) {
        levels[vertex] = level;
        order[reached++] = vertex;
    }
}

static void visit_list(size_t list, size_t size, uint32_t level)
{
    for (size_t i = 0; i < size / sizeof(uint32_t); i++)
        visit(((const uint32_t *)(memory + list))[i], level);
}

static void expand(size_t first, size_t end, uint32_t level)
{
    size_t sizes[RANKS_MAX] = {0};
    for (int rank = 0; rank < ranks; rank++)
        if (rank != me)
            expect(rank, list_from(rank), list_size());
    for (size_t i = first; i < end; i++) {
        for (const struct edge *edge = edges + (size_t)order[i] * DEGREE, *last = edge + DEGREE;
             edge < last; edge++) {
            *(uint32_t *)(memory + list_to((int)edge->owner) + sizes[edge->owner]) = edge->vertex;
            sizes[edge->owner] += sizeof(uint32_t);
        }
    }
    for (int rank = 0; rank < ranks; rank++)
        if (rank != me)
            send_to(rank, list_to(rank), list_from(me), sizes[rank]);
    visit_list(list_to(me), sizes[me], level);
    for (int rank = 0; rank < ranks; rank++)
        if (rank != me)
            visit_list(list_from(rank), await(rank), level);
    end_step();
}

static double search_from_roots(void)
{
    double share = 0;
    for (size_t root = 0; root < ROOTS && root < own_count; root++) {
        memset(levels, 0, own_count * sizeof *levels);
        reached = 0;
        if (me == 0)
            visit((uint32_t)root, 1);
        size_t first = 0;
        uint32_t level = 1;
        do {
            size_t end = reached;
            expand(first, end, ++level);
            first = end;
        } while (sum((double)(reached - first)) > 0);
        for (size_t i = 0; i < own_count; i++)
            share += (double)(levels[i] * (1 + i % 5));
    }
    return sum(share);
}

static uint64_t scramble(uint64_t number)
{
    for (int round = 0; round < 3; round++) {
        number = (number + 1) * UINT64_C(0x9e3779b97f4a7c15);
        number ^= number >> 29;
    }
    return number;
}

int main(int argc, char **argv)
{
    size_t count = begin(argc, argv);
    own_count = count / (size_t)ranks;
    edges = checked(calloc(own_count * DEGREE, sizeof *edges));
    levels = checked(calloc(own_count, sizeof *levels));
    order = checked(calloc(own_count, sizeof *order));
    for (size_t i = 0; i < own_count * DEGREE; i++) {
        size_t end = scramble((size_t)me * own_count * DEGREE + i) % count;
        edges[i] = (struct edge){(uint32_t)(end / own_count), (uint32_t)(end % own_count)};
    }
    allocate_memory(list_from(ranks));
    measure_and_end(search_from_roots);
    return 0;
}
