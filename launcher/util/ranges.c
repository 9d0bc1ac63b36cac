#include "launcher/util/ranges.h"

#include <stdbool.h>
#include <stdio.h>

void ranges_add(struct ranges *ranges, unsigned rank)
{
    if (ranges->count && rank == ranges->last)
        return;
    bool extends = ranges->count++ && rank == ranges->last + 1;
    ranges->last = rank;
    if (!extends) {
        ranges->range_start = ranges->length;
        ranges->first = rank;
    }
    char *range = ranges->text + ranges->range_start;
    size_t room = sizeof ranges->text - ranges->range_start;
    const char *comma = ranges->range_start ? "," : "";
    if (ranges->range_start > RANGES_MAX)
        (void)snprintf(range, room, ",...");
    else
        ranges->length =
            ranges->range_start +
            (size_t)snprintf(range, room, extends ? "%s%u-%u" : "%s%u", comma, ranges->first, rank);
}
