/* One call of gaspix_collective: its buffers, and what a serial run would leave in them. */
#ifndef FARSIDE_SUITE_TRIAL_H
#define FARSIDE_SUITE_TRIAL_H

#include <GASPIX_Collectives.h>

#include "tests/suite/elements.h"

#define PATTERNS GASPIX_COLL_ALLTOALL
#define FOR_EACH_PATTERN(pattern)                                                                  \
    for (gaspix_pattern_t pattern = GASPIX_COLL_BARRIER; (pattern) <= PATTERNS; (pattern)++)

/* What a buffer needs beyond its blocks: gaps, guard bytes and misalignment. */
enum { BUFFER_SLACK = 4096 };

/* What the members of a collective have in common. */
struct recipe {
    gaspix_pattern_t pattern;
    gaspi_group_t group;
    gaspi_rank_t root;
    size_t size;                /* of the vector or a block; rounded down to whole elements */
    struct reduction reduction; /* by default the sum of doubles */
    bool is_varied;             /* each block has a size of its own, up to `size` */
    uint64_t seed;
    /* Each member picks its own offsets, alignment and overlap, and spoils the unused fields. */
    bool is_irregular;
    /* If not 0, the buffers may also lie in segments 0 and 1, which have twice this size. */
    size_t room_in_segments;
};

struct blocks {
    unsigned count; /* 0 if this member does not use the buffer */
    bool is_by_member;
    gaspi_size_t sizes[MEMBERS_MAX];
    gaspi_offset_t offsets[MEMBERS_MAX];
    bool has_gaps;
    size_t extent;
};

/* Memory with guard bytes round one buffer, or round both if they overlap. */
struct region {
    uint8_t *bytes, *expected;
    size_t size;
    bool is_on_heap;
};

struct trial {
    struct recipe recipe;
    gaspix_collective_t description;
    gaspi_rank_t members[MEMBERS_MAX];
    gaspi_number_t count, own, root; /* places in the group */
    struct blocks sent, received;
    struct region regions[2];
    uint8_t *output, *expected_output;
};

bool is_reduction(gaspix_pattern_t pattern);
bool has_root(gaspix_pattern_t pattern);

/* With up to `size_max` bytes in a buffer. */
struct recipe random_recipe(gaspi_group_t group, size_t size_max, uint64_t seed);

struct trial *trial_prepare(struct recipe recipe);
/* The other ranks without which this one cannot succeed. */
unsigned trial_sources(const struct trial *trial);
/* Calls until the result is not GASPI_TIMEOUT. */
gaspi_return_t trial_finish(const struct trial *trial, gaspi_timeout_t timeout);
/* The same, with timeouts that the seed picks for this member. */
gaspi_return_t trial_run(const struct trial *trial);
/* Checks all memory, but the output only if `result` is GASPI_SUCCESS. */
void trial_check(struct trial *trial, gaspi_return_t result);
/* Overwrites the buffers, as a program may once they are free. trial_discard expects them so. */
void trial_reuse(struct trial *trial);
void trial_discard(struct trial *trial);
/* Prepares, runs, checks and discards one that has to succeed. */
void trial_play(struct recipe recipe);

#endif
