#include "lib/coll/node/node_step.h"

#include "lib/net/peer.h"
#include "lib/state/runtime.h"
#include "lib/util/sanitizer.h"

static ALWAYS_INLINE struct node_area *area_of(const struct collective *collective)
{
    return collective->team->mapped_area;
}

static ALWAYS_INLINE struct futex_event *wakeup_of(const struct collective *collective)
{
    return &area_of(collective)->channels[collective->channel].wakeups->event;
}

/* The slots of one step. Held in registers, as each store to a slot could else change all of this.
 */
struct step_slots {
    char *first;
    size_t stride;
    uint64_t number;
};

static ALWAYS_INLINE struct step_slots slots_of(const struct collective *collective)
{
    const struct node_area_channel *channel = &area_of(collective)->channels[collective->channel];
    return (struct step_slots){(char *)node_area_slot(channel, 0, collective->node_step.count),
                               2 * channel->slot_size, collective->node_step.number};
}

static ALWAYS_INLINE struct node_slot *slot_at(struct step_slots slots, unsigned node)
{
    return (struct node_slot *)(slots.first + node * slots.stride);
}

static ALWAYS_INLINE bool is_filled(struct step_slots slots, unsigned node)
{
    /* Pairs with the store in fill. */
    return atomic_load_explicit(&slot_at(slots, node)->step_number, memory_order_acquire) ==
           slots.number;
}

static ALWAYS_INLINE void fill(struct step_slots slots, unsigned node,
                               const struct validity *validity, const void *value, size_t size)
{
    struct node_slot *slot = slot_at(slots, node);
    /* The first cache line is written last and at once, since others poll it and would pull it back
     * in between. */
    size_t head = 64 - offsetof(struct node_slot, bytes);
    if (size > head)
        memcpy(slot->bytes + head, (const char *)value + head, size - head);
    if (size)
        copy_bytes(slot->bytes, value, smaller(size, head));
    if (UNLIKELY(sanitizer)) /* memcheck will not see another member's value replace this one */
        memcheck_define(slot->bytes, size);
    /* Field by field: wider loads would stall on the stores that have just filled them in. */
    slot->validity.size = validity->size;
    slot->validity.kind = validity->kind;
    atomic_signal_fence(memory_order_seq_cst);
    slot->validity.other_size = validity->other_size;
    slot->validity.trouble = validity->trouble;
    /* Pairs with the load in is_filled. */
    atomic_store_explicit(&slot->step_number, slots.number, memory_order_release);
}

static ALWAYS_INLINE void wake_members(const struct collective *collective)
{
    futex_event_signal(wakeup_of(collective));
}

static bool has_arrived(const struct collective *collective, unsigned local_index)
{
    return is_filled(slots_of(collective), local_index);
}

/* Without a lost member each awaits only the next one, or all would connect to one that is merely
 * late. */
static COLD gaspi_rank_t find_awaited(const struct collective *collective, bool awaits_release)
{
    const struct team *team = collective->team;
    const gaspi_rank_t *locals = team_locals(team);
    gaspi_rank_t first_due = awaits_release ? locals[0] : runtime.job.rank;
    if (awaits_release && peer_is(locals[0], PEER_SILENT))
        return locals[0];
    for (unsigned index = team->local_count; peers.changes && index-- > 0;) {
        if (has_arrived(collective, index))
            continue;
        if (peer_is(first_due = locals[index], PEER_SILENT))
            return first_due;
    }
    if (team_find_marked(team) != runtime.job.rank)
        return first_due;
    unsigned next = team->local_index + 1 < team->local_count ? team->local_index + 1 : 0;
    return !has_arrived(collective, next) || (next == 0 && awaits_release) ? locals[next]
                                                                           : runtime.job.rank;
}

/* No patience: if all have arrived and one is lost, it has died in the middle of its climb. */
static ALWAYS_INLINE gaspi_return_t block(struct collective *collective, bool awaits_release)
{
    collective->obstacle = (struct obstacle){
        .wakeup = wakeup_of(collective),
        .awaited =
            UNLIKELY(collective->is_checking) ? find_awaited(collective, awaits_release) : 0};
    return COLL_AGAIN;
}

/* The operator gets copies, since it may write to its operands while others read the slots. */
static gaspi_return_t fold_by_operator(struct collective *collective,
                                       const struct combine_node *parent, void *result, size_t size)
{
    struct reducer *reducer = &collective->reducer;
    for (unsigned *folded = &collective->node_step.folded; *folded < parent->child_count;
         ++*folded) {
        copy_bytes(*folded ? reducer->operand : reducer->partial,
                   slot_at(slots_of(collective), parent->children[*folded])->bytes, size);
        if (!*folded)
            continue;
        gaspi_return_t status = collective_call_operator(collective, reducer->result,
                                                         reducer->partial, reducer->operand, size);
        if (status != GASPI_SUCCESS)
            return status;
        reducer_keep_result(reducer);
    }
    collective->node_step.folded = 0;
    if (result && !collective->validity.has_failed)
        copy_bytes(result, reducer->partial, size);
    return GASPI_SUCCESS;
}

/* Of two members, each is the only reader of the other's slot, and has copied its own value. */
static gaspi_return_t fold_pair_by_operator(struct collective *collective, struct step_slots slots,
                                            void *result, size_t size)
{
    struct reducer *reducer = &collective->reducer;
    unsigned leaf = collective->team->local_index;
    char *theirs = slot_at(slots, !leaf)->bytes;
    gaspi_return_t status =
        collective_call_operator(collective, reducer->result, leaf ? theirs : reducer->partial,
                                 leaf ? reducer->partial : theirs, size);
    if (status != GASPI_SUCCESS || collective->validity.has_failed)
        return status;
    reducer_keep_result(reducer);
    if (result)
        copy_bytes(result, reducer->partial, size);
    return GASPI_SUCCESS;
}

/* Combines the filled slots of a tree node's children, always from left to right. `own`, unless
 * NULL, stands in for this member's leaf, whose cache lines the other members may have pulled
 * away. */
static ALWAYS_INLINE gaspi_return_t fold(struct collective *collective, struct step_slots slots,
                                         const struct combine_node *parent, const void *own,
                                         void *result, size_t size)
{
    unsigned leaf = collective->team->local_index;
    const unsigned *children = parent->children;
    for (unsigned i = 0; i < parent->child_count; i++)
        if (children[i] != leaf)
            validity_merge(&collective->validity, &slot_at(slots, children[i])->validity);
    if (!size || UNLIKELY(collective->validity.trouble))
        return GASPI_SUCCESS;
    const struct kernel *kernel = collective->reducer.kernel;
    if (!kernel)
        return collective->team->local_count == 2
                   ? fold_pair_by_operator(collective, slots, result, size)
                   : fold_by_operator(collective, parent, result, size);
    if (own == result && leaf != children[0] && leaf != children[1])
        own = NULL; /* the fold overwrites it before it is read */
    const void *left = own && *children == leaf ? own : slot_at(slots, *children)->bytes;
    for (const unsigned *child = children + 1; child < children + parent->child_count;
         child++, left = result)
        kernel_combine(kernel, result, left,
                       own && *child == leaf ? own : slot_at(slots, *child)->bytes,
                       kernel_count(kernel, size));
    return GASPI_SUCCESS;
}

/* The number holds the serial, so that no step meets that of another collective. */
static ALWAYS_INLINE void begin_step(struct collective *collective)
{
    struct node_step *node_step = &collective->node_step;
    uint64_t count = node_step->count + 1;
    *node_step = (struct node_step){.count = count,
                                    .number = collective->serial << 16 | (uint16_t)count,
                                    .stage = NODE_STEP_CLIMB};
}

/* Goes up for as long as this member is the last of a node's children. */
static gaspi_return_t climb(struct collective *collective, size_t size)
{
    const struct node_area *area = area_of(collective);
    struct node_step *node_step = &collective->node_step;
    struct step_slots slots = slots_of(collective);
    for (; node_step->level < area->tree.height; node_step->level++) {
        const struct combine_node *parent = &area->tree.path[node_step->level];
        _Atomic unsigned *arrivals =
            &area->channels[collective->channel].counters[parent->id].arrivals;
        if (node_step->stage == NODE_STEP_CLIMB) {
            /* Pairs with the siblings' additions, so that the last sees all their slots. */
            if (atomic_fetch_add_explicit(arrivals, 1, memory_order_acq_rel) + 1 <
                parent->child_count)
                break;
            /* Relaxed: nobody adds again before this step is over. */
            atomic_store_explicit(arrivals, 0, memory_order_relaxed);
            node_step->stage = NODE_STEP_COMBINE;
            /* A child that bears another number is in another collective. */
            for (unsigned i = 0; i < parent->child_count; i++)
                if (!is_filled(slots, parent->children[i]))
                    node_step->stage = NODE_STEP_CLIMB;
            if (node_step->stage == NODE_STEP_CLIMB)
                break;
        }
        _Alignas(CACHE_LINE) char value[SLOT_BYTES];
        gaspi_return_t status = fold(collective, slots, parent, NULL, value, size);
        if (status != GASPI_SUCCESS)
            return status;
        fill(slots, parent->id, &collective->validity, value,
             collective->validity.trouble ? 0 : size);
        node_step->folded = 0;
        node_step->stage = NODE_STEP_CLIMB;
    }
    return GASPI_SUCCESS;
}

static ALWAYS_INLINE gaspi_return_t do_own_part(struct collective *collective, const void *value,
                                                size_t size, struct step_slots *slots)
{
    const struct combine_tree *tree = &area_of(collective)->tree;
    struct node_step *node_step = &collective->node_step;
    unsigned leaf = collective->team->local_index;
    bool is_new = LIKELY(node_step->stage == NODE_STEP_OVER);
    if (is_new)
        begin_step(collective);
    *slots = slots_of(collective);
    if (is_new)
        fill(*slots, leaf, &collective->validity, value, size);
    else if (node_step->stage == NODE_STEP_COLLECT)
        return GASPI_SUCCESS;
    gaspi_return_t status = tree->height ? climb(collective, size) : GASPI_SUCCESS;
    if (status != GASPI_SUCCESS)
        return status;
    node_step->stage = NODE_STEP_COLLECT;
    if (node_step->level == tree->height) {
        /* Fetches the others' slots while the fence in futex_event_signal waits for our stores. */
        for (unsigned i = 0; i < tree->root.child_count; i++)
            if (tree->root.children[i] != leaf)
                __builtin_prefetch(slot_at(*slots, tree->root.children[i]));
        wake_members(collective);
    }
    if (size && !collective->reducer.kernel && collective->team->local_count == 2)
        copy_bytes(collective->reducer.partial, value, size);
    return GASPI_SUCCESS;
}

static ALWAYS_INLINE gaspi_return_t finish(struct collective *collective)
{
    collective->node_step.stage = NODE_STEP_OVER;
    if (UNLIKELY(collective->node_step.count == 1))
        node_area_close_file(area_of(collective));
    return GASPI_SUCCESS;
}

/* All have arrived, so none still reads this member's other slot. Its cache lines are prefetched
 * for the next step, during the fold and the return to the program. */
static ALWAYS_INLINE void reclaim_next_slot(const struct collective *collective, size_t size)
{
    const char *next = (const char *)node_area_slot(
        &area_of(collective)->channels[collective->channel], collective->team->local_index,
        collective->node_step.count + 1);
    for (size_t offset = 0; offset < offsetof(struct node_slot, bytes) + size; offset += 64)
        prefetch_for_writing(next + offset);
}

static ALWAYS_INLINE gaspi_return_t collect(struct collective *collective, const void *value,
                                            void *result, size_t size, struct waiter *waiter)
{
    const struct combine_node *root = &area_of(collective)->tree.root;
    struct step_slots slots;
    gaspi_return_t status = do_own_part(collective, value, size, &slots);
    if (status != GASPI_SUCCESS)
        return status;
    for (unsigned i = 0, leaf = collective->team->local_index; i < root->child_count; i++)
        while (root->children[i] != leaf && !is_filled(slots, root->children[i]))
            if (!waiter || waiter->timeout == GASPI_TEST ||
                waiter_pause(waiter, wakeup_of(collective), 0) || waiter_should_check(waiter))
                return block(collective, false);
    reclaim_next_slot(collective, size);
    status = fold(collective, slots, root, value, result, size);
    return status == GASPI_SUCCESS ? finish(collective) : status;
}

gaspi_return_t node_step_collect(struct collective *collective, struct coll_step *step)
{
    return collect(collective, step->from, step->to, step->size, NULL);
}

gaspi_return_t node_step_collect_waiting(struct collective *collective, const void *value,
                                         void *result, size_t size, struct waiter *waiter)
{
    return collect(collective, value, result, size, waiter);
}

gaspi_return_t node_step_release(struct collective *collective, struct coll_step *step)
{
    fill(slots_of(collective), node_area_root(area_of(collective)), &collective->validity,
         step->from, step->size);
    wake_members(collective);
    return GASPI_SUCCESS;
}

gaspi_return_t node_step_await_release(struct collective *collective, struct coll_step *step)
{
    struct step_slots slots;
    gaspi_return_t status = do_own_part(collective, step->from, step->size, &slots);
    if (status != GASPI_SUCCESS)
        return status;
    if (!is_filled(slots, node_area_root(area_of(collective))))
        return block(collective, true);
    const struct node_slot *root = slot_at(slots, node_area_root(area_of(collective)));
    validity_merge(&collective->validity, &root->validity);
    if (step->size && !collective->validity.has_failed)
        copy_bytes(step->to, root->bytes, step->size);
    return finish(collective);
}
