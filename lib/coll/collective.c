#include "lib/coll/collective.h"

#include <malloc.h>
#include <stdlib.h>

#include "common/shortage.h"
#include "lib/state/runtime.h"

gaspi_return_t collective_refuse_size(struct collective *collective, size_t ours, size_t theirs)
{
    struct validity *validity = &collective->validity;
    validity->size = ours;
    validity_fail(validity, &(struct validity){.size = theirs, .kind = validity->kind});
    return GASPI_ERROR;
}

/* Modulo 2^64, by Newton's method. */
static uint64_t inverse_of(uint64_t odd)
{
    uint64_t inverse = odd;
    while (inverse * odd != 1)
        inverse *= 2 - inverse * odd;
    return inverse;
}

/* If the other's sizes differ from these blocks' in one alone, puts the two in the signatures. */
static void find_differing_block(const struct blocks *blocks, unsigned count, struct signature *own,
                                 struct signature *other)
{
    const uint64_t plausible = UINT64_C(1) << 36;
    uint64_t difference = other->kind & KIND_SIZES_DIFFER ? other->size : 0;
    for (unsigned index = 0; index < count; index++)
        difference +=
            ((other->kind & KIND_SIZES_DIFFER ? 0 : other->size) - block_size(blocks, index)) *
            block_weight(index);
    for (unsigned index = 0; index < count; index++) {
        uint64_t size = block_size(blocks, index) + difference * inverse_of(block_weight(index));
        if (size < plausible) {
            *own = (struct signature){block_size(blocks, index),
                                      own->kind & ~(uint32_t)KIND_SIZES_DIFFER};
            *other = (struct signature){size, own->kind};
            return;
        }
    }
}

void collective_explain(const struct collective *collective, unsigned members, struct signature one,
                        struct signature other)
{
    const struct coll_arguments *arguments = &collective->arguments;
    gaspix_pattern_t pattern = one.kind & KIND_PATTERN_MASK;
    if (signatures_match(one, validity_own(&collective->validity)) &&
        (pattern == GASPIX_COLL_ALLGATHER || pattern == GASPIX_COLL_REDUCE_SCATTER) &&
        (one.kind | KIND_SIZES_DIFFER) == (other.kind | KIND_SIZES_DIFFER) &&
        ((one.kind | other.kind) & KIND_SIZES_DIFFER))
        find_differing_block(pattern == GASPIX_COLL_ALLGATHER ? &arguments->received
                                                              : &arguments->sent,
                             members, &one, &other);
    signatures_explain(one, other);
}

gaspi_return_t collective_await_caller(struct collective *collective)
{
    collective->obstacle = (struct obstacle){
        .wakeup = &runtime.wakeup, .awaited = runtime.job.rank, .patience = NEVER};
    return COLL_AGAIN;
}

gaspi_return_t collective_call_operator(struct collective *collective, void *result, void *first,
                                        void *second, size_t size)
{
    return collective->background_end
               ? collective_await_caller(collective)
               : reducer_call_operator(&collective->reducer, &collective->validity, result, first,
                                       second, size);
}

void collective_copy_some(struct coll_step *step, size_t most)
{
    size_t size = smaller(step->size, most);
    copy_bytes(step->to, step->from, size);
    step->to += size;
    step->from += size;
    step->size -= size;
}

gaspi_return_t collective_run_copy(struct collective *collective, struct coll_step *step)
{
    enum { LONGEST_COPY = 16 << 20 };
    while (step->size && !collective->validity.has_failed) {
        collective_copy_some(step, LONGEST_COPY);
        if (step->size && collective_must_pause(collective))
            return COLL_AGAIN;
    }
    return GASPI_SUCCESS;
}

void collective_add_copy(struct collective *collective, void *to, const void *from, size_t size)
{
    if (size && to != from)
        collective_add(
            collective,
            (struct coll_step){.run = collective_run_copy, .to = to, .from = from, .size = size});
}

gaspi_return_t scratch_grow(struct collective *collective, struct scratch *scratch, size_t size)
{
    size = round_up(size, CACHE_LINE);
    free(scratch->bytes);
    scratch->bytes = aligned_alloc(CACHE_LINE, size);
    scratch->size = scratch->bytes ? size : 0;
    collective->has_resources |= size > KEPT_BYTES;
    return scratch->bytes ? GASPI_SUCCESS : out_of_memory("a collective");
}

/* malloc_trim also gives back the freed messages, which lie scattered over the heap. */
void scratch_free_large(struct scratch *scratch)
{
    free(scratch->bytes);
    *scratch = (struct scratch){0};
    malloc_trim(0);
}
