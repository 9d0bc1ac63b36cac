/* The ways in which a large post can reach a neighbour. The fastest depends on the CPU, and on
 * whether the ranks share a cache, and beats another by up to a half. So some posts are timed. */
#ifndef FARSIDE_COPY_WAY_H
#define FARSIDE_COPY_WAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum copy_way {
    WAY_CACHED,   /* into the ring and out again */
    WAY_STREAMED, /* the same with stores that pass the cache by, and so need not claim lines */
    WAY_KERNEL,   /* a single copy */
    WAY_COUNT,
};

enum copy_side { SIDE_POSTER, SIDE_READER };

/* Smaller posts go through the cache. */
enum { LEAST_CHOSEN = 16 << 10 };

/* Now and then it gives a slower way, so that a change is noticed. */
enum copy_way copy_way_choose(size_t size, bool may_use_kernel, bool *is_timed);
/* For a copy that has just ended. */
void copy_way_note(enum copy_way way, enum copy_side side, size_t size, uint64_t began);

/* As memcpy, to an address that is aligned to 16 bytes. Later stores follow these. */
void copy_streamed(char *to, const char *from, size_t size);

#endif
