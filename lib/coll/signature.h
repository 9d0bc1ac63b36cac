/* A signature says what a member takes a collective to be. It travels with all data, so that no
 * member uses the data of one that disagrees. */
#ifndef FARSIDE_SIGNATURE_H
#define FARSIDE_SIGNATURE_H

#include <GASPIX_Collectives.h>
#include <stdbool.h>

#include "common/common.h"
#include "lib/util/kernel.h"

struct signature {
    uint64_t size; /* in bytes; 0 if only sender and receiver know a block's */
    uint32_t kind; /* never 0 */
};

/* The fields of a kind. */
enum {
    KIND_PATTERN_MASK = 0xf,
    KIND_OPERATION_SHIFT = 4,
    KIND_TYPE_SHIFT = 8,
    KIND_ROOT_SHIFT = 12,
    KIND_SIZES_DIFFER = 1 << 28, /* the size is a hash of the blocks' sizes */
    KIND_HAS_OPERATOR = 1 << 29, /* the program's; the bits below are the size of an element */
    KIND_BITS = 30,
};

/* The kernel is NULL unless the pattern reduces, and the root is 0 unless it has one. */
static inline uint32_t signature_kind(gaspix_pattern_t pattern, const struct kernel *kernel,
                                      gaspi_rank_t root)
{
    uint32_t kind = (uint32_t)pattern | (uint32_t)root << KIND_ROOT_SHIFT;
    return kernel ? kind | kernel->operation << KIND_OPERATION_SHIFT |
                        (uint32_t)kernel->type << KIND_TYPE_SHIFT
                  : kind;
}

static inline bool signatures_match(struct signature a, struct signature b)
{
    return a.size == b.size && a.kind == b.kind;
}

/* Logs a disagreement. */
COLD void signatures_explain(struct signature one, struct signature other);

/* A signature with what its member has heard of the others, in few enough bytes to share a cache
 * line with a value. */
struct validity {
    uint64_t size, other_size;
    uint32_t kind;
    union {
        struct {
            uint32_t other_kind : KIND_BITS; /* of a signature that differs, or 0 */
            /* An operator has failed at some member, or the members disagree. It takes all other
             * bits, as an initializer leaves unnamed ones of `trouble` undefined. */
            uint32_t has_failed : 32 - KIND_BITS;
        };
        uint32_t trouble; /* 0 if neither */
    };
};

static inline struct signature validity_own(const struct validity *validity)
{
    return (struct signature){validity->size, validity->kind};
}

static inline struct signature validity_other(const struct validity *validity)
{
    return (struct signature){validity->other_size, validity->other_kind};
}

COLD void validity_fail(struct validity *ours, const struct validity *theirs);

static ALWAYS_INLINE void validity_merge(struct validity *ours, const struct validity *theirs)
{
    if (UNLIKELY(theirs->size != ours->size || theirs->kind != ours->kind || theirs->trouble))
        validity_fail(ours, theirs);
}

static inline uint64_t hash_step(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ hash >> 29;
}

/* The hash of blocks is the sum of their sizes, each times this. As it is odd, two hashes that
 * differ in one block show by how much. */
static inline uint64_t block_weight(unsigned index)
{
    return hash_step(hash_step(index, 1), 2) | 1;
}

#endif
