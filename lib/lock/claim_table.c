#include "lib/lock/claim_table.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

static THREAD_LOCAL struct {
    struct lock_claim first;
    size_t others; /* at most this many are in the tree */
} own;

static pthread_mutex_t tree_lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;

static int compare(const void *one, const void *other)
{
    const struct lock_claim *claims[] = {one, other};
    uint64_t keys[2][3];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        keys[i][0] = (uintptr_t)claims[i]->thread;
        keys[i][1] = claims[i]->call.offset;
        keys[i][2] = (uint64_t)claims[i]->rank << 16 | claims[i]->call.segment;
    }
    return memcmp(keys[0], keys[1], sizeof keys[0]);
}

struct lock_claim *claim_find(gaspi_segment_id_t segment, size_t offset, gaspi_rank_t rank)
{
    struct lock_claim *first = &own.first;
    if (first->thread && first->call.offset == offset && first->call.segment == segment &&
        first->rank == rank)
        return first;
    if (LIKELY(!own.others))
        return NULL;
    struct lock_claim key = {.call = {.offset = offset, .segment = segment}, &own, rank};
    pthread_mutex_lock(&tree_lock);
    struct lock_claim **found = tfind(&key, &tree, compare);
    struct lock_claim *claim = found ? *found : NULL;
    pthread_mutex_unlock(&tree_lock);
    return claim;
}

static void release_markers(struct lock_claim *claim)
{
    if (claim->markers)
        completion_release(claim->markers, GASPI_SUCCESS);
}

static void destroy(void *claim)
{
    release_markers(claim);
    free(claim);
}

struct lock_claim *claim_add(struct lock_call call, gaspi_rank_t rank)
{
    struct lock_claim *claim = own.first.thread ? malloc(sizeof *claim) : &own.first;
    if (!claim)
        return NULL;
    *claim = (struct lock_claim){.call = call, .thread = &own, .rank = rank};
    if (claim == &own.first)
        return claim;
    pthread_mutex_lock(&tree_lock);
    struct lock_claim **kept = tsearch(claim, &tree, compare);
    /* A thread that has ended with this claim had the same address. */
    if (kept && *kept != claim) {
        destroy(*kept);
        *kept = claim;
    }
    pthread_mutex_unlock(&tree_lock);
    if (!kept) {
        free(claim);
        return NULL;
    }
    own.others++;
    return claim;
}

void claim_remove(struct lock_claim *claim)
{
    if (claim == &own.first) {
        release_markers(claim);
        claim->thread = NULL;
        return;
    }
    pthread_mutex_lock(&tree_lock);
    tdelete(claim, &tree, compare);
    pthread_mutex_unlock(&tree_lock);
    own.others--;
    destroy(claim);
}

/* Under the tree's lock, as twalk passes no context on. */
static struct {
    const struct lock_claim **next, **end;
} listing;

static void list_if_held(const void *node, VISIT visit, int depth)
{
    (void)depth;
    const struct lock_claim *claim = *(struct lock_claim *const *)node;
    if ((visit == postorder || visit == leaf) && claim->thread == &own &&
        claim->state == CLAIM_HELD && listing.next < listing.end)
        *listing.next++ = claim;
}

size_t claims_list_held(const struct lock_claim **held, size_t room)
{
    size_t count = 0;
    if (room > 0 && own.first.thread && own.first.state == CLAIM_HELD)
        held[count++] = &own.first;
    if (!own.others || pthread_mutex_trylock(&tree_lock) != 0)
        return count;
    listing.next = held + count;
    listing.end = held + room;
    twalk(tree, list_if_held);
    count = (size_t)(listing.next - held);
    pthread_mutex_unlock(&tree_lock);
    return count;
}

/* A thread's first claim stays. Its generation will never match again, so it ends at its next use.
 */
void claims_close(void)
{
    tdestroy(tree, destroy);
    tree = NULL;
}
