#include "tests/suite/requests.h"

#include <string.h>

void new_segments(size_t size)
{
    static _Alignas(GASPIX_LOCK_SIZE) uint8_t bound[BOUND_MAX];
    EXPECT(size <= sizeof bound);
    new_segment(ALLOCATED, size);
    OK(gaspi_segment_use(BOUND, memset(bound, 0, size), size, ALL, BLOCK, 0));
}

gaspi_notification_t peek(gaspi_segment_id_t segment, gaspi_notification_id_t id)
{
    const gaspi_notification_t *slots;
    OK(gaspix_notification_ptr(segment, &slots));
    /* Pairs with the library's update of the slot. */
    return __atomic_load_n(&slots[id], __ATOMIC_ACQUIRE);
}

unsigned long add_to_word(gaspi_segment_id_t segment, gaspi_offset_t offset, gaspi_rank_t rank,
                          unsigned long term)
{
    unsigned long old;
    OK(gaspix_atomic(segment, offset, rank, GASPIX_OP_SUM, GASPI_TYPE_ULONG, &term, NULL, &old,
                     BLOCK));
    return old;
}

gaspi_return_t await_tag(gaspi_queue_id_t queue, gaspi_tag_t tag)
{
    gaspi_tag_t tags[2];
    gaspi_status_t statuses[2];
    gaspi_number_t count;
    OK(gaspi_request_wait(queue, 2, &count, tags, statuses, BLOCK));
    EQUAL(count, 1);
    EQUAL(tags[0], tag);
    return statuses[0].error;
}

static size_t repeat_of(const gaspix_request_t *request, unsigned axis)
{
    return request->repeat[axis] ? request->repeat[axis] : 1;
}

size_t count_blocks(const gaspix_request_t *request)
{
    return repeat_of(request, 0) * repeat_of(request, 1);
}

size_t block_offset(const gaspix_request_t *request, const gaspix_place_t *place, size_t block)
{
    if (place->at)
        return place->offset + place->at[block];
    size_t in_a_row = repeat_of(request, 0);
    size_t across = place->stride[0] ? place->stride[0] : request->size;
    size_t down = place->stride[1] ? place->stride[1] : in_a_row * across;
    return place->offset + block % in_a_row * across + block / in_a_row * down;
}

size_t place_end(const gaspix_request_t *request, const gaspix_place_t *place)
{
    size_t last = 0;
    size_t count = count_blocks(request);
    for (size_t block = place->at ? 0 : count - 1; block < count; block++)
        if (block_offset(request, place, block) > last)
            last = block_offset(request, place, block);
    return last + request->size;
}

#define ADD_ELEMENTS(type, to, from, size)                                                         \
    for (size_t at = 0; at < (size); at += sizeof(type)) {                                         \
        type sum, term;                                                                            \
        memcpy(&sum, (to) + at, sizeof sum);                                                       \
        memcpy(&term, (from) + at, sizeof term);                                                   \
        sum += term;                                                                               \
        memcpy((to) + at, &sum, sizeof sum);                                                       \
    }

static void change_block(const gaspix_request_t *request, uint8_t *to, const uint8_t *from)
{
    if (request->action == GASPIX_WRITE || request->operation == GASPIX_OP_REPLACE) {
        memcpy(to, from, request->size);
    } else if (request->operation == GASPIX_OP_SUM && request->type == GASPI_TYPE_UINT) {
        ADD_ELEMENTS(unsigned, to, from, request->size)
    } else if (request->operation == GASPIX_OP_SUM && request->type == GASPI_TYPE_ULONG) {
        ADD_ELEMENTS(unsigned long, to, from, request->size)
    } else {
        EQUAL(request->operation, GASPIX_OP_FETCH);
    }
}

void replay_request(const gaspix_request_t *request, uint8_t *local, uint8_t *remote,
                    uint8_t *result)
{
    size_t size = request->size;
    for (size_t block = 0; size && block < count_blocks(request); block++) {
        uint8_t *near = local + block_offset(request, &request->local, block);
        uint8_t *far = remote + block_offset(request, &request->remote, block);
        if (request->action == GASPIX_READ) {
            memcpy(near, far, size);
            continue;
        }
        if (request->action == GASPIX_FETCH_ACCUMULATE)
            memcpy(result + block_offset(request, &request->result, block), far, size);
        change_block(request, far,
                     request->data ? (const uint8_t *)request->data + block * size : near);
    }
}
