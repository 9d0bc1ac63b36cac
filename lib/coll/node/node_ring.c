/* The poster's side of the rings. */
#include "lib/coll/node/node_ring.h"

#include "common/settings.h"
#include "common/shortage.h"
#include "lib/coll/node/copy_way.h"
#include "lib/coll/node/ring_state.h"
#include "lib/memory/region.h"
#include "lib/net/peer.h"
#include "lib/state/runtime.h"

/* From these sizes on, the copy that is saved outweighs the wait for the readers, and a system
 * call.
 */
enum { LEAST_MAPPED = 4 << 10, LEAST_CROSS_COPY = 32 << 10 };
/* Posts keep to the start of the ring, which then stays in the cache, and mapped at all readers. */
enum { LEAST_LAP = 64 << 10, POSTS_PER_LAP = 4 };

static struct ring_cell *own_cell(const struct collective *collective, uint64_t sequence)
{
    return cell_of(collective, collective->team->local_index, sequence);
}

static struct post_record *record_of(const struct collective *collective, uint64_t sequence)
{
    return &collective->ring->records[sequence & (collective->team->mapped_area->ring_cells - 1)];
}

static struct exchange_name done_by(const struct collective *collective, unsigned member)
{
    const struct ring_head *head = head_of(collective, member);
    /* Both pair with the stores in run_end. */
    uint64_t serial = atomic_load_explicit(&head->done_serial, memory_order_acquire);
    uint64_t word = atomic_load_explicit(&head->done_word, memory_order_acquire);
    return (struct exchange_name){serial,
                                  word >> 32 == (uint32_t)serial ? (uint32_t)word : UINT32_MAX};
}

bool ring_open(struct collective *collective)
{
    const struct team *team = collective->team;
    size_t cells = team->mapped_area->ring_cells;
    struct node_ring *ring = calloc(1, sizeof *ring + cells * sizeof *ring->records +
                                           team->local_count * sizeof *ring->cursors);
    if (!(collective->ring = ring)) {
        out_of_memory("a collective");
        return false;
    }
    ring->cursors = (uint64_t *)(ring->records + cells);
    /* A reader maps the pages that exist in one fault, and else needs one for each page of each
     * ring. */
    for (size_t cell = 0; cell < cells && collective->channel != CHANNEL_SEGMENT; cell += 16)
        atomic_load_explicit(&own_cell(collective, cell)->sequence, memory_order_relaxed);
    ring->token = token_of(collective, team->local_index);
    ring->refused_modes = setting_number(SETTING_SHM_CROSS_COPY) ? 0 : 1U << POST_CROSS_COPY;
    return true;
}

/* Frees the oldest cell, and its bytes, if its readers are done. */
static gaspi_return_t reclaim(struct collective *collective)
{
    const struct team *team = collective->team;
    struct node_ring *ring = collective->ring;
    const struct post_record *record = record_of(collective, ring->reclaimed + 1);
    struct exchange_name name = record->name;
    if (record->reader != ALL_LOCALS) {
        if (precedes(done_by(collective, record->reader), name))
            return block_on(collective, record->reader);
    } else if (precedes(ring->all_done, name)) {
        struct exchange_name least = {UINT64_MAX, 0};
        unsigned slowest = 0;
        for (unsigned member = 0; member < team->local_count; member++) {
            struct exchange_name done = done_by(collective, member);
            bool is_missed =
                precedes(done, name) && peer_is(team_locals(team)[member], PEER_SILENT);
            if (member != team->local_index && (is_missed || precedes(done, least))) {
                least = is_missed ? ring->all_done : done;
                slowest = member;
            }
        }
        if (precedes(ring->all_done = least, name))
            return block_on(collective, slowest);
    }
    ring->reclaimed++;
    return GASPI_SUCCESS;
}

/* Reclaims until the bytes from `place` on are free. */
static gaspi_return_t clear(struct collective *collective, uint32_t place, uint32_t size)
{
    const struct node_ring *ring = collective->ring;
    gaspi_return_t status = GASPI_SUCCESS;
    while (status == GASPI_SUCCESS && ring->reclaimed < ring->posted &&
           place + size - record_of(collective, ring->reclaimed + 1)->place > RING_BYTES)
        status = reclaim(collective);
    return status;
}

/* Finds a cell, and a place for that many bytes. Only an exchange's first post starts a lap early,
 * or a later one could have to wait for the first. */
static gaspi_return_t make_room(struct collective *collective, uint32_t exchange, uint32_t size,
                                uint32_t *place)
{
    const struct node_ring *ring = collective->ring;
    size_t cells = collective->team->mapped_area->ring_cells;
    if (ring->posted - ring->reclaimed == cells) {
        /* Many at once, so that free cells can be prefetched. */
        while (ring->reclaimed < ring->posted && reclaim(collective) == GASPI_SUCCESS)
            continue;
        if (ring->posted - ring->reclaimed == cells)
            return COLL_AGAIN;
    }
    *place = ring->next_place;
    if (!size)
        return GASPI_SUCCESS;
    uint32_t next_lap = (*place + RING_BYTES - 1) / RING_BYTES * RING_BYTES;
    size_t end = *place % RING_BYTES + size;
    size_t posts_per_lap = collective->team->local_count <= FEW_MEMBERS ? POSTS_PER_LAP : 1;
    if (end > RING_BYTES || (end > larger(LEAST_LAP, posts_per_lap * size) &&
                             precedes(record_of(collective, ring->posted)->name,
                                      (struct exchange_name){collective->serial, exchange}) &&
                             clear(collective, next_lap, size) == GASPI_SUCCESS))
        *place = next_lap;
    return clear(collective, *place, size);
}

static void copy_around_gap(char *to, const char *from, size_t size, size_t offset, size_t gap,
                            enum copy_way way)
{
    size_t end = offset + gap;
    if (way == WAY_STREAMED) {
        copy_streamed(to, from, offset);
        copy_streamed(to + end, from + end, size - end);
        return;
    }
    if (offset)
        memcpy(to, from, offset);
    if (size > end)
        copy_bytes(to + end, from + end, size - end);
}

static const struct region *mapped_region_of(const struct collective *collective,
                                             const struct coll_step *step)
{
    const struct region *regions_held[] = {collective->input_region, collective->output_region};
    for (size_t i = 0; i < COUNT_OF(regions_held); i++)
        if (regions_held[i] && memory_kind_of(&regions_held[i]->descriptor)->is_in_file &&
            region_contains(regions_held[i], step->from, step->size))
            return regions_held[i];
    return NULL;
}

/* Fills in the loan, if the post is to be one. */
static enum post_mode choose_mode(const struct collective *collective, const struct coll_step *step,
                                  struct ring_cell *cell, enum copy_way *way)
{
    const struct node_ring *ring = collective->ring;
    cell->timed_way = 0;
    if (step->size <= sizeof cell->bytes)
        return POST_IN_CELL;
    if (step->size < LEAST_MAPPED)
        return POST_IN_RING;
    const struct region *region =
        step->action == LEND_NEVER || (ring->refused_modes >> POST_MAPPED & 1)
            ? NULL
            : mapped_region_of(collective, step);
    bool may_use_kernel = step->action >= LEND_IF_FASTER && step->size >= LEAST_CROSS_COPY &&
                          !(ring->refused_modes >> POST_CROSS_COPY & 1);
    if (!region && (step->action != LEND_IF_LARGE || !may_use_kernel)) {
        bool is_timed = false;
        if (step->size - step->gap >= LEAST_CHOSEN)
            *way = copy_way_choose(step->size - step->gap, may_use_kernel, &is_timed);
        cell->timed_way = is_timed ? (uint8_t)(1 + *way) : 0;
        if (*way != WAY_KERNEL)
            return POST_IN_RING;
    }
    cell->loan = (struct ring_loan){.address = step->from,
                                    .token = &ring->token,
                                    .offset = step->offset,
                                    .gap = step->gap,
                                    .pid = runtime.pid};
    if (region)
        cell->loan.descriptor = region->descriptor;
    return region ? POST_MAPPED : POST_CROSS_COPY;
}

/* A loan gets room in the ring too, so that serving a reader that refuses it never waits. */
static gaspi_return_t run_post(struct collective *collective, struct coll_step *step)
{
    if (UNLIKELY(!collective->ring) && !ring_open(collective))
        return GASPI_ERR_MEMALLOC;
    struct node_ring *ring = collective->ring;
    struct ring_cell *cell = own_cell(collective, ring->posted + 1);
    uint32_t room =
        step->size > sizeof cell->bytes ? (uint32_t)round_up(step->size, CACHE_LINE) : 0;
    uint32_t place;
    if (make_room(collective, step->exchange, room, &place) != GASPI_SUCCESS) {
        wake_waiters(collective); /* for the post before */
        return COLL_AGAIN;
    }
    ring->next_place = place + room;
    *record_of(collective, ring->posted + 1) =
        (struct post_record){{collective->serial, step->exchange}, place, step->peer};

    /* The fence pairs with that in find_post, and orders the relaxed stores behind the first. */
    atomic_store_explicit(&cell->sequence, 0, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    enum copy_way way = WAY_CACHED;
    enum post_mode mode = choose_mode(collective, step, cell, &way);
    atomic_store_explicit(&cell->serial, collective->serial, memory_order_relaxed);
    atomic_store_explicit(&cell->number, step->exchange, memory_order_relaxed);
    atomic_store_explicit(&cell->reader, step->peer, memory_order_relaxed);
    atomic_store_explicit(&cell->mode, (uint8_t)mode, memory_order_relaxed);
    cell->has_failed = collective->validity.has_failed;
    cell->signature_size = collective->validity.size;
    cell->signature_kind = collective->validity.kind;
    cell->size = (uint32_t)step->size;
    cell->place = place;
    if (mode > POST_IN_RING) {
        ring->last_lent = ring->posted + 1;
    } else {
        uint64_t began = cell->timed_way ? clock_now() : 0;
        copy_around_gap(room ? bytes_of(collective, collective->team->local_index, cell)
                             : cell->bytes,
                        step->from, step->size, step->offset, step->gap, way);
        if (began)
            copy_way_note(way, SIDE_POSTER, step->size - step->gap, began);
    }
    /* Pairs with the first load in find_post. */
    atomic_store_explicit(&cell->sequence, ++ring->posted, memory_order_release);
    /* Or the next post's fence would wait for that cache line. */
    if (ring->posted + 2 - ring->reclaimed <= collective->team->mapped_area->ring_cells)
        prefetch_for_writing(own_cell(collective, ring->posted + 2));
    /* A quick post that follows does this for both. */
    if (step + 1 == collective->steps + collective->step_count || step[1].run != run_post ||
        (mode == POST_IN_RING && step->size >= LEAST_CROSS_COPY))
        wake_waiters(collective);
    return GASPI_SUCCESS;
}

void ring_post_with_gap(struct collective *collective, unsigned reader, const void *bytes,
                        size_t size, enum lending lending, size_t offset, size_t gap)
{
    if (collective->team->local_count > 1)
        collective_add(collective, (struct coll_step){.run = run_post,
                                                      .from = bytes,
                                                      .size = size,
                                                      .offset = (uint32_t)offset,
                                                      .gap = (uint32_t)gap,
                                                      .exchange = collective->exchange,
                                                      .peer = (uint16_t)reader,
                                                      .action = (uint8_t)lending});
}

void ring_await_readers(struct collective *collective)
{
    if (collective->team->local_count > 1)
        collective_add(collective, (struct coll_step){.run = ring_settle});
}

bool ring_is_lending(const struct collective *collective)
{
    return collective->ring && collective->ring->reclaimed < collective->ring->last_lent;
}

void ring_serve_readers(struct collective *collective)
{
    struct node_ring *ring = collective->ring;
    unsigned own = collective->team->local_index;
    unsigned refusals = head_of(collective, own)->refusals;
    if (LIKELY(refusals == ring->refusals))
        return;
    ring->refusals = refusals;
    for (uint64_t sequence = ring->reclaimed + 1; sequence <= ring->last_lent; sequence++) {
        struct ring_cell *cell = own_cell(collective, sequence);
        const struct ring_loan *loan = &cell->loan;
        if (cell->mode <= POST_IN_RING || !loan->is_refused)
            continue;
        ring->refused_modes |= 1U << cell->mode;
        copy_around_gap(bytes_of(collective, own, cell), loan->address, cell->size, loan->offset,
                        loan->gap, WAY_CACHED);
        /* Pairs with the load in run_read. */
        atomic_store_explicit(&cell->mode, POST_IN_RING, memory_order_release);
    }
    wake_waiters(collective);
}

gaspi_return_t ring_settle(struct collective *collective, struct coll_step *step)
{
    (void)step;
    gaspi_return_t status = GASPI_SUCCESS;
    while (status == GASPI_SUCCESS && ring_is_lending(collective))
        status = reclaim(collective);
    return status;
}

void ring_withdraw(struct collective *collective)
{
    head_of(collective, collective->team->local_index)->is_withdrawn = true;
    /* Pairs with the fence in read_loan, before the program may change the bytes. */
    atomic_thread_fence(memory_order_seq_cst);
    collective->ring->last_lent = 0;
}
