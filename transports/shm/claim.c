/* The updates of the head are sequentially consistent. So the party that finishes a record, and the
 * sender that sees it finished, follow all copies of its pieces. */
#include "transports/shm/claim.h"

/* Above the flags, the head counts the pieces that each party has claimed. */
enum { COUNT_BITS = 14, COUNT_MAX = (1 << COUNT_BITS) - 1, FRONT = 4, BACK = FRONT + COUNT_BITS };

enum { USUAL_PIECE = 128 << 10 };

/* These bytes land last, for programs that poll the end of a buffer. */
enum { TAIL = 64 };

static size_t piece_size(size_t size)
{
    return round_up(larger(smaller(size / 2, USUAL_PIECE), size / COUNT_MAX + 1), 4096);
}

static size_t count_of(uint64_t head, unsigned side)
{
    return head >> side & COUNT_MAX;
}

static size_t count_claimed(uint64_t head)
{
    return count_of(head, FRONT) + count_of(head, BACK);
}

/* False, with the claim kept, if the piece was the last to end. */
static bool end_piece(struct ring *ring, enum party party, size_t pieces, bool has_failed)
{
    uint64_t head = ring->head;
    uint64_t next;
    do {
        next = (head & ~(uint64_t)party) | (has_failed ? HEAD_RECALLED : 0);
        if (count_claimed(next) == pieces &&
            !(next & (HEAD_SENDER_COPIES | HEAD_TARGET_COPIES | HEAD_RECALLED)))
            return false;
    } while (!atomic_compare_exchange_weak(&ring->head, &head, next));
    return true;
}

enum claim_result claim_piece(struct ring *ring, uint64_t head, enum party party, bool is_impatient,
                              size_t size, range_copier *copy, void *context)
{
    size_t body = size - TAIL;
    size_t piece = piece_size(body);
    size_t pieces = (body + piece - 1) / piece;
    if ((head & (party | HEAD_RECALLED)) || count_claimed(head) >= pieces)
        return CLAIM_REFUSED;
    size_t count = 1;
    if (is_impatient && !count_of(head, BACK))
        count = larger(smaller(count_of(head, FRONT), (pieces - count_claimed(head)) / 2), 1);
    size_t first =
        party == PARTY_SENDER ? count_of(head, FRONT) : pieces - 1 - count_of(head, BACK);
    uint64_t claimed = (head | party) + ((uint64_t)count << (party == PARTY_SENDER ? FRONT : BACK));
    if (!atomic_compare_exchange_strong(&ring->head, &head, claimed))
        return CLAIM_REFUSED;
    bool is_copied = copy(context, first * piece, smaller(count * piece, body - first * piece));
    if (end_piece(ring, party, pieces, !is_copied))
        return CLAIM_COPIED;
    if (copy(context, body, TAIL))
        return CLAIM_WHOLE;
    end_piece(ring, party, pieces, true);
    return CLAIM_COPIED;
}

void claim_finish(struct ring *ring, uint32_t records, bool has_failed)
{
    uint64_t head = ring->head;
    while (!atomic_compare_exchange_weak(&ring->head, &head,
                                         head_at(head_index(head) + records) |
                                             (has_failed ? HEAD_RECALLED : head & HEAD_RECALLED)))
        continue;
}
