/* Which member keeps the second copy of each member's part. */
#ifndef FARSIDE_CHECKPOINT_PARTNERS_H
#define FARSIDE_CHECKPOINT_PARTNERS_H

#include <GASPI_types.h>
#include <stdbool.h>

/* Takes each member's host, and gives each member's partner. That is on another host if there is
 * one, and else the next member. Each member is the partner of one, unless a host has more than
 * half of them; the others then share that host's parts evenly. False without memory. */
bool partners_choose(const gaspi_rank_t *hosts, unsigned count, gaspi_rank_t *partners);

#endif
