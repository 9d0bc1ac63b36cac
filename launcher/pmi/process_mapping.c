#include "launcher/pmi/process_mapping.h"

#include <stdio.h>

static unsigned run_length(const uint16_t *host_of, unsigned rank_count, unsigned first)
{
    unsigned end = first;
    while (end < rank_count && host_of[end] == host_of[first])
        end++;
    return end - first;
}

bool process_mapping_format(const uint16_t *host_of, unsigned rank_count, char text[PMI_VALUE_MAX])
{
    /* MPICH shortens its limit on values so that a whole request fits into 1024 bytes. */
    enum { LONGEST = PMI_VALUE_MAX - PMI_NAME_MAX - PMI_KEY_MAX - 32 };
    int length = sprintf(text, "(vector");
    for (unsigned rank = 0; rank < rank_count;) {
        unsigned first = host_of[rank];
        unsigned each = run_length(host_of, rank_count, rank);
        unsigned hosts = 0;
        for (; run_length(host_of, rank_count, rank) == each && host_of[rank] == first + hosts;
             rank += each)
            hosts++;
        length += sprintf(text + length, ",(%u,%u,%u)", first, hosts, each);
        if (length >= LONGEST)
            return false;
    }
    (void)sprintf(text + length, ")");
    return true;
}
