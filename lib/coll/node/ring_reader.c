/* The reader's side of the rings. */
#include "common/settings.h"
#include "lib/coll/node/copy_way.h"
#include "lib/coll/node/node_ring.h"
#include "lib/coll/node/ring_state.h"
#include "lib/memory/attachment.h"
#include "lib/memory/region.h"
#include "lib/util/cross_copy.h"

/* Relaxed: see `sequence`. */
static struct exchange_name name_in(const struct ring_cell *cell)
{
    return (struct exchange_name){atomic_load_explicit(&cell->serial, memory_order_relaxed),
                                  atomic_load_explicit(&cell->number, memory_order_relaxed)};
}

/* NULL if it has not come. Posts for others, and those of earlier exchanges, are passed. */
static struct ring_cell *find_post(const struct collective *collective,
                                   const struct coll_step *step)
{
    struct exchange_name wanted = {collective->serial, step->exchange};
    for (uint64_t *cursor = &collective->ring->cursors[step->peer];; ++*cursor) {
        struct ring_cell *cell = cell_of(collective, step->peer, *cursor + 1);
        /* Pairs with the last store in run_post. */
        uint64_t sequence = atomic_load_explicit(&cell->sequence, memory_order_acquire);
        if (sequence <= *cursor)
            return NULL;
        if (sequence > *cursor + 1) { /* the poster has overwritten a lap of cells */
            *cursor = sequence - collective->team->mapped_area->ring_cells - 1;
            continue;
        }
        struct exchange_name name = name_in(cell);
        unsigned reader = atomic_load_explicit(&cell->reader, memory_order_relaxed);
        /* Pairs with the fence in run_post: the sequence shows if those fields were a later post's.
         */
        atomic_thread_fence(memory_order_acquire);
        if (atomic_load_explicit(&cell->sequence, memory_order_relaxed) != sequence ||
            precedes(name, wanted))
            continue;
        if (precedes(wanted, name))
            return NULL;
        if (reader == ALL_LOCALS || reader == collective->team->local_index)
            return cell;
    }
}

static bool read_mapped(const struct collective *collective, const struct coll_step *step,
                        const struct ring_loan *loan)
{
    struct remote_segment *remote =
        attachment_take(team_locals(collective->team)[step->peer], &loan->descriptor);
    size_t offset = (uintptr_t)loan->address - loan->descriptor.address + step->offset;
    bool is_mapped = remote && remote->data && range_fits(offset, step->size, remote->size);
    if (is_mapped)
        collective_absorb(collective, step, 0, remote->data + offset, step->size);
    attachment_put(remote);
    return is_mapped;
}

/* The token is read last, so the pid was the poster's until the end. */
static bool read_by_kernel(const struct collective *collective, const struct coll_step *step,
                           const struct ring_loan *loan)
{
    uint64_t token = 0;
    struct iovec from[] = {{(char *)loan->address + step->offset, step->size},
                           {(void *)loan->token, sizeof token}};
    struct iovec to[] = {{step->to, step->size}, {&token, sizeof token}};
    return step->action == ACTION_RECEIVE && setting_number(SETTING_SHM_CROSS_COPY) &&
           cross_copy(CROSS_READ, loan->pid, to, from, 2) &&
           token == token_of(collective, step->peer);
}

/* A withdrawn loan leaves the step blocked for good, until the poster's revocation ends it. */
static gaspi_return_t read_loan(struct collective *collective, const struct coll_step *step,
                                struct ring_loan *loan, enum post_mode mode)
{
    struct ring_head *head = head_of(collective, step->peer);
    if (loan->is_refused || head->is_withdrawn)
        return block_on(collective, step->peer);
    if (!(mode == POST_MAPPED ? read_mapped : read_by_kernel)(collective, step, loan)) {
        loan->is_refused = true;
        head->refusals++;
        for (unsigned i = 0; i <= collective->team->local_count;
             i++) /* wherever the poster sleeps */
            futex_event_signal(&channel_of(collective)->wakeups[i].event);
        return block_on(collective, step->peer);
    }
    /* Pairs with the fence in ring_withdraw: bytes that have changed since show as withdrawn. */
    atomic_thread_fence(memory_order_seq_cst);
    return head->is_withdrawn ? block_on(collective, step->peer) : GASPI_SUCCESS;
}

static gaspi_return_t run_read(struct collective *collective, struct coll_step *step)
{
    if (UNLIKELY(!collective->ring) && !ring_open(collective))
        return GASPI_ERR_MEMALLOC;
    size_t later = (size_t)(step - collective->steps) + 2;
    const struct coll_step *ahead =
        later < collective->step_count ? &collective->steps[later] : NULL;
    if (ahead && ahead->run == run_read)
        __builtin_prefetch(
            cell_of(collective, ahead->peer, collective->ring->cursors[ahead->peer] + 2));
    struct ring_cell *cell = find_post(collective, step);
    if (!cell)
        return block_on(collective, step->peer);
    gaspi_return_t status =
        collective_compare(collective, &(struct validity){.size = cell->signature_size,
                                                          .kind = cell->signature_kind,
                                                          .has_failed = cell->has_failed});
    if (status != GASPI_SUCCESS || collective->validity.has_failed || !step->size)
        return status;
    if (step->offset + step->size > cell->size)
        return collective_refuse_size(collective, step->offset + step->size, cell->size);
    /* Pairs with the store in ring_serve_readers. */
    enum post_mode mode = atomic_load_explicit(&cell->mode, memory_order_acquire);
    char *bytes = mode == POST_IN_CELL ? cell->bytes : bytes_of(collective, step->peer, cell);
    if (UNLIKELY(step->only_locates)) {
        memcpy(step->to, &bytes, sizeof bytes);
        return GASPI_SUCCESS;
    }
    bool is_timed = cell->timed_way && step->size >= LEAST_CHOSEN &&
                    (cell->timed_way == 1 + WAY_KERNEL) == (mode == POST_CROSS_COPY);
    uint64_t began = is_timed ? clock_now() : 0;
    if (mode > POST_IN_RING)
        status = read_loan(collective, step, &cell->loan, mode);
    else
        collective_absorb(collective, step, 0, bytes + step->offset, step->size);
    if (is_timed && status == GASPI_SUCCESS)
        copy_way_note((enum copy_way)((cell->timed_way - 1) % WAY_COUNT), SIDE_READER, step->size,
                      began);
    return status;
}

static gaspi_return_t run_end(struct collective *collective, struct coll_step *step)
{
    struct ring_head *head = head_of(collective, collective->team->local_index);
    /* Both pair with the loads in done_by. */
    atomic_store_explicit(&head->done_word, collective->serial << 32 | step->exchange,
                          memory_order_release);
    atomic_store_explicit(&head->done_serial, collective->serial, memory_order_release);
    wake_waiters(collective);
    return GASPI_SUCCESS;
}

void ring_read(struct collective *collective, unsigned poster, enum action action, void *to,
               const void *ours, size_t size, size_t offset)
{
    collective_add(collective, (struct coll_step){.run = run_read,
                                                  .to = to,
                                                  .from = ours,
                                                  .size = size,
                                                  .offset = (uint32_t)offset,
                                                  .exchange = collective->exchange,
                                                  .peer = (uint16_t)poster,
                                                  .action = (uint8_t)action});
}

void ring_locate(struct collective *collective, unsigned poster, char **place, size_t size)
{
    ring_read(collective, poster, ACTION_RECEIVE, place, NULL, size, 0);
    collective->steps[collective->step_count - 1].only_locates = true;
}

void ring_end_exchange(struct collective *collective)
{
    if (collective->team->local_count > 1)
        collective_add(collective,
                       (struct coll_step){.run = run_end, .exchange = collective->exchange});
}
