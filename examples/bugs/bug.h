/* What the broken programs share. Each has three ranks and one bug, which the argument "fixed"
 * mends. Its first line says what gaspi_run --check makes of it. See docs/debugging.md. */
#ifndef BUG_H
#define BUG_H

#include <GASPIX_RMA.h>
#include <stdbool.h>
#include <string.h>

#include "../example.h"

enum { SEGMENT = 0, CELLS = 64, ROUNDS = 5 };

#define AT(cell) ((gaspi_offset_t)(cell) * sizeof(long))

static bool is_fixed;
static gaspi_rank_t rank;
static long *cells; /* the segment */

static inline void barrier(void)
{
    MUST(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
}

static inline void begin(int argc, char **argv)
{
    gaspi_pointer_t memory;
    is_fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_segment_create(SEGMENT, AT(CELLS), GASPI_GROUP_ALL, GASPI_BLOCK,
                              GASPI_MEM_INITIALIZED));
    MUST(gaspi_segment_ptr(SEGMENT, &memory));
    cells = memory;
}

static inline int end(void)
{
    barrier();
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return EXIT_SUCCESS;
}

static inline void await(gaspi_notification_id_t id)
{
    MUST(gaspi_notify_waitsome(SEGMENT, id, 1, &id, GASPI_BLOCK));
    MUST(gaspi_notify_reset(SEGMENT, id, NULL));
}

static inline void expect(long found, long expected)
{
    if (found == expected)
        return;
    (void)fprintf(stderr, "wrong result: %#lx in place of %#lx\n", found, expected);
    exit(EXIT_FAILURE);
}

#endif
