/* Finds the distance of each vertex of a graph from vertex 0. Shows handlers.
 *
 *     gaspi_run -n 4 ./graph_search [VERTICES]
 *
 * The vertices are dealt out to the ranks. A message offers a vertex a distance. If that is an
 * improvement, the handler offers one more to the vertex's neighbours. There are no levels, no
 * segment, and no buffer for each sender. The main thread only finds out when the search is over.
 */
#include <GASPIX_Messages.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>

#include "example.h"

enum { INBOX = 0, QUEUE = 0, DEGREE = 4 };
#define UNREACHED UINT_MAX

struct offer {
    unsigned vertex, distance;
};

static gaspi_rank_t rank, ranks;
static size_t vertices;
static atomic_ulong sent, handled;

/* A number that looks random, and that every rank can work out. */
static unsigned neighbour_of(unsigned vertex, unsigned edge)
{
    unsigned long bits = ((unsigned long)vertex * DEGREE + edge + 1) * 0x9e3779b97f4a7c15;
    return (unsigned)(((bits ^ bits >> 29) * 0x9e3779b97f4a7c15 >> 32) % vertices);
}

static void send_offer(struct offer offer)
{
    gaspix_request_t request = {.action = GASPIX_SEND,
                                .rank = (gaspi_rank_t)(offer.vertex % ranks),
                                .inbox = INBOX,
                                .data = &offer,
                                .size = sizeof offer};
    sent++; /* first, so that no message is handled before it counts as sent */
    MUST(gaspix_post(&request, QUEUE, GASPI_TEST));
}

/* It runs for one message at a time, so the distances need no lock. Its posts never lack room. */
static void on_offer(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *distances)
{
    (void)sender, (void)size;
    const struct offer *offer = data;
    unsigned *distance = (unsigned *)distances + offer->vertex / ranks;
    if (offer->distance < *distance) {
        *distance = offer->distance;
        for (unsigned edge = 0; edge < DEGREE; edge++)
            send_offer((struct offer){neighbour_of(offer->vertex, edge), *distance + 1});
    }
    handled++; /* last, so that the messages which this one causes count as sent before */
}

static unsigned long sum_of(unsigned long term)
{
    MUST(gaspi_allreduce(&term, &term, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, GASPI_GROUP_ALL,
                         GASPI_BLOCK));
    return term;
}

/* One sum of both counts would not do: the ranks read theirs at different times, and so the sums
 * can agree while messages are under way. Here all ranks read `handled` before any reads `sent`.
 * Both only grow, so if the sums agree, no message was under way at a moment between the two. */
static void await_end(void)
{
    unsigned long all_handled;
    do
        all_handled = sum_of(handled);
    while (sum_of(sent) != all_handled);
}

static unsigned *new_distances(size_t count)
{
    unsigned *distances = malloc(count * sizeof *distances);
    MUST(distances ? GASPI_SUCCESS : GASPI_ERR_MEMALLOC);
    return memset(distances, 0xff, count * sizeof *distances);
}

/* Compares this rank's distances with a serial breadth-first search. */
static unsigned long count_wrong(const unsigned *distances)
{
    unsigned *expected = new_distances(vertices);
    unsigned *found = new_distances(vertices);
    expected[0] = found[0] = 0;
    for (size_t next = 0, count = 1; next < count; next++) {
        for (unsigned edge = 0; edge < DEGREE; edge++) {
            unsigned neighbour = neighbour_of(found[next], edge);
            if (expected[neighbour] == UNREACHED) {
                expected[neighbour] = expected[found[next]] + 1;
                found[count++] = neighbour;
            }
        }
    }
    unsigned long wrong = 0;
    for (size_t vertex = rank; vertex < vertices; vertex += ranks)
        wrong += distances[vertex / ranks] != expected[vertex];
    free(expected);
    free(found);
    return wrong;
}

int main(int argc, char **argv)
{
    vertices = argument(argc, argv, 1, 200000, 2000000);
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&ranks));
    unsigned *distances = new_distances(vertices / ranks + 1);
    /* No barrier is needed: messages wait for an inbox that has no handler yet. */
    MUST(gaspix_inbox_serve(INBOX, on_offer, distances));

    if (rank == 0)
        send_offer((struct offer){0, 0});
    await_end();
    MUST(gaspix_inbox_serve(INBOX, NULL, NULL));
    MUST(gaspi_wait(QUEUE, GASPI_BLOCK));

    unsigned long wrong = sum_of(count_wrong(distances));
    if (rank == 0)
        printf("graph_search: %zu vertices, %lu wrong\n", vertices, wrong);
    free(distances);
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
