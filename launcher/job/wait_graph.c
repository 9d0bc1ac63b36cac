#include "launcher/job/wait_graph.h"

#include <stdio.h>
#include <stdlib.h>

#include "launcher/util/fatal.h"
#include "launcher/util/ranges.h"

enum { STEPS_SHOWN = 8 };

/* One for each entry. */
struct wait_node {
    unsigned rank;
    const struct activity *activity;
    struct wait_node *next_of_rank, *next_holder;
    /* The waits in one collective have the same edges, so the search visits only the first. */
    struct wait_node *leader;
    enum { UNVISITED, ON_PATH, FINISHED } mark;
    struct wait_node *cursor; /* the last edge that the search has taken */
};

struct wait_graph {
    struct wait_node *nodes, *end;
    struct wait_node **of_rank; /* the first of each rank */
    struct wait_node *holders;  /* the first whose thread holds a lock */
    unsigned rank_count;
};

static bool is_blocked(const struct wait_node *node)
{
    return node->activity->state == ACTIVITY_BLOCKED;
}

static void link_nodes(struct wait_graph *graph)
{
    for (struct wait_node *node = graph->end; node-- > graph->nodes;) {
        node->next_of_rank = graph->of_rank[node->rank];
        graph->of_rank[node->rank] = node;
        if (node->activity->held_locks[0]) {
            node->next_holder = graph->holders;
            graph->holders = node;
        }
    }
    struct wait_node *leader = NULL;
    for (struct wait_node *node = graph->nodes; node < graph->end; node++) {
        bool shares = is_blocked(node) && node->activity->need == NEEDS_MEMBERS;
        if (shares && (!leader || leader->activity->collective_id != node->activity->collective_id))
            leader = node;
        node->leader = shares ? leader : node;
    }
}

/* Whether the wait needs a call that the rank has not made. */
static bool needs_rank(const struct wait_graph *graph, const struct activity *wait, unsigned rank)
{
    bool is_needed =
        wait->need == NEEDS_MEMBERS ? activity_has_member(wait, rank) : rank == wait->needed;
    for (const struct wait_node *node = graph->of_rank[rank]; node && is_needed;
         node = node->next_of_rank) {
        const struct activity *other = node->activity;
        if (wait->need == NEEDS_MEMBERS)
            is_needed = other->collective_id != wait->collective_id &&
                        !(other->left_open & activity_bit_of(wait->collective_id));
        else
            is_needed = other->need != NEEDS_SENDER;
    }
    return is_needed;
}

static bool holds(const struct activity *activity, uint64_t lock)
{
    for (size_t i = 0; i < ACTIVITY_LOCKS; i++)
        if (activity->held_locks[i] == lock)
            return true;
    return false;
}

/* The node's edge after the one that leads to `last`, or with NULL its first. NULL at the end. */
static struct wait_node *next_edge(const struct wait_graph *graph, const struct wait_node *node,
                                   const struct wait_node *last)
{
    const struct activity *wait = node->activity;
    if (!is_blocked(node))
        return NULL;
    if (wait->need == NEEDS_LOCK) {
        struct wait_node *holder = last ? last->next_holder : graph->holders;
        while (holder && !holds(holder->activity, wait->needed))
            holder = holder->next_holder;
        return holder;
    }
    if (last && last->next_of_rank)
        return last->next_of_rank;
    if (wait->need == NEEDS_RECEIVER && !last && wait->needed < graph->rank_count &&
        needs_rank(graph, wait, (unsigned)wait->needed))
        return graph->of_rank[wait->needed];
    for (unsigned rank = last ? last->rank + 1 : 0;
         wait->need == NEEDS_MEMBERS && rank < graph->rank_count; rank++)
        if (needs_rank(graph, wait, rank))
            return graph->of_rank[rank];
    return NULL;
}

/* Searches depth first. Leaves the cycle at the start of `path`, and returns its length or 0. */
static size_t find_cycle(const struct wait_graph *graph, struct wait_node *start,
                         struct wait_node **path)
{
    size_t depth = 0;
    for (struct wait_node *next = start;;) {
        if (!next) {
            path[--depth]->leader->mark = FINISHED;
        } else if (next->leader->mark == UNVISITED) {
            next->leader->mark = ON_PATH;
            path[depth++] = next;
        } else if (next->leader->mark == ON_PATH) {
            size_t first = 0;
            while (first + 1 < depth && path[first]->leader != next->leader)
                first++;
            path[first] = next;
            for (size_t i = first; i < depth; i++)
                path[i - first] = path[i];
            return depth - first;
        }
        if (depth == 0)
            return 0;
        struct wait_node *top = path[depth - 1]->leader;
        next = top->cursor = next_edge(graph, top, top->cursor);
    }
}

static char *describe_cycle(const struct wait_graph *graph, struct wait_node *const *cycle,
                            size_t length)
{
    size_t lowest = 0;
    bool is_final = true;
    for (size_t i = 0; i < length; i++) {
        lowest = cycle[i]->rank < cycle[lowest]->rank ? i : lowest;
        is_final &=
            cycle[i]->activity->is_rank_stuck && !graph->of_rank[cycle[i]->rank]->next_of_rank;
    }
    char *text = must_format("cycle:");
    for (size_t i = 0; i < smaller(length, STEPS_SHOWN); i++) {
        const struct wait_node *node = cycle[(lowest + i) % length];
        const char *call = node->activity->text;
        char *longer = must_format("%s rank %u in %.*s%s waits for", text, node->rank,
                                   (int)strcspn(call, " ,"), call, i > 0 ? ", which" : "");
        free(text);
        text = longer;
    }
    char more[64] = "";
    if (length > STEPS_SHOWN)
        (void)snprintf(more, sizeof more, " a chain of %zu more, which waits for",
                       length - STEPS_SHOWN);
    char *line = must_format("%s%s rank %u%s", text, more, cycle[lowest]->rank,
                             is_final ? "" : "; a timeout or another thread may yet end that");
    free(text);
    return line;
}

/* A notification names no sender. But none comes if all ranks wait for one, or for each other. */
static char *describe_starvation(const struct wait_graph *graph)
{
    struct ranges starved = {0};
    for (unsigned rank = 0; rank < graph->rank_count; rank++) {
        for (const struct wait_node *node = graph->of_rank[rank]; node; node = node->next_of_rank) {
            enum activity_need need = node->activity->need;
            if (node->activity->has_ended)
                continue;
            if (!node->activity->is_rank_stuck)
                return NULL;
            if (need == NEEDS_NOTIFIER || need == NEEDS_SENDER)
                ranges_add(&starved, rank);
            else if (node->leader == node && !next_edge(graph, node, NULL))
                return NULL;
        }
    }
    if (starved.count == 0)
        return NULL;
    return must_format(
        "deadlock: every rank that could send what %s %s await%s is blocked or has ended",
        ranges_noun(&starved), starved.text, starved.count > 1 ? "" : "s");
}

char *wait_graph_explain(const struct status_entry *entries, size_t count, unsigned rank_count)
{
    struct wait_graph graph = {.nodes = must_have(calloc(count + 1, sizeof *graph.nodes)),
                               .of_rank = must_have(calloc(rank_count, sizeof(struct wait_node *))),
                               .rank_count = rank_count};
    graph.end = graph.nodes + count;
    for (size_t i = 0; i < count; i++)
        graph.nodes[i] =
            (struct wait_node){.rank = entries[i].rank, .activity = entries[i].activity};
    link_nodes(&graph);
    struct wait_node **path = must_have(calloc(count + 1, sizeof(struct wait_node *)));
    size_t length = 0;
    for (size_t i = 0; i < count && length == 0; i++)
        length = find_cycle(&graph, &graph.nodes[i], path);
    char *line = length > 0 ? describe_cycle(&graph, path, length) : describe_starvation(&graph);
    free(path);
    free(graph.of_rank);
    free(graph.nodes);
    return line;
}
