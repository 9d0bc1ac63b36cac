/* Lists of ranks for messages. */
#ifndef FARSIDE_LAUNCHER_RANGES_H
#define FARSIDE_LAUNCHER_RANGES_H

#include <stddef.h>

/* The characters after which a list is cut off. */
enum { RANGES_MAX = 400 };

/* A text such as "0-3,7". All zeros is an empty one. */
struct ranges {
    char text[RANGES_MAX + 32];
    size_t range_start, length; /* in the text */
    unsigned first, last, count;
};

/* In ascending order. */
void ranges_add(struct ranges *ranges, unsigned rank);

/* What goes before the text. */
static inline const char *ranges_noun(const struct ranges *ranges)
{
    return ranges->count > 1 ? "ranks" : "rank";
}

#endif
