/* The choice of partners, for every placement of up to seven members on up to four hosts. */
#include "checkpoint/partners.h"

#include <stdio.h>
#include <stdlib.h>

enum { MEMBERS = 7, HOSTS = 4 };

static bool is_sound(const gaspi_rank_t *hosts, unsigned count)
{
    gaspi_rank_t partners[MEMBERS];
    unsigned on_host[HOSTS] = {0}, parts[MEMBERS] = {0}, most = 0;
    for (unsigned member = 0; member < count; member++)
        if (++on_host[hosts[member]] > most)
            most++;
    unsigned others = count - most;
    unsigned most_parts = others ? (most + others - 1) / others : 1;
    if (!partners_choose(hosts, count, partners))
        return false;
    for (unsigned member = 0; member < count; member++) {
        unsigned other = partners[member];
        if (other >= count || ++parts[other] > most_parts ||
            (others ? hosts[other] == hosts[member] : other != (member + 1) % count))
            return false;
    }
    return true;
}

int main(void)
{
    for (unsigned count = 1, placements = HOSTS; count <= MEMBERS; count++, placements *= HOSTS) {
        for (unsigned placement = 0; placement < placements; placement++) {
            gaspi_rank_t hosts[MEMBERS];
            for (unsigned member = 0, rest = placement; member < count; member++, rest /= HOSTS)
                hosts[member] = (gaspi_rank_t)(rest % HOSTS);
            if (!is_sound(hosts, count)) {
                printf("placement %u of %u members has bad partners\n", placement, count);
                return EXIT_FAILURE;
            }
        }
    }
    return EXIT_SUCCESS;
}
