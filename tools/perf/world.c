#include "tools/perf/world.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct world world;

void world_form_pair(gaspi_rank_t peer)
{
    world.peer = peer;
    world.is_origin = world.rank == 0;
    world.is_target = world.rank == peer;
    world.partner = world.is_origin ? peer : 0;
    if (!world.is_origin && !world.is_target)
        return;
    MUST(gaspi_group_create, &world.pair);
    MUST(gaspi_group_add, world.pair, 0);
    if (peer != 0)
        MUST(gaspi_group_add, world.pair, peer);
    MUST(gaspi_group_commit, world.pair, GASPI_BLOCK);
}

void world_fail(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "gaspi_perf: rank %u: %s\n", world.rank, text);
    /* Not exit, since other threads may still be measuring, or failing too. */
    _exit(EXIT_FAILURE);
}
