/* Values are text of a limited length. So the bytes travel in hexadecimal and in pieces, of which
 * the last ends with a full stop. */
#include "lib/bootstrap/pmi/allgather.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "common/log.h"
#include "common/shortage.h"
#include "lib/bootstrap/pmi/connection.h"

/* Slurm reads at most 1024 bytes of a request, which also holds the two names. */
enum { PIECE_MAX = 320 };
/* A key is written once, so each round has its own. */
#define KEY "farside-%u-%u-%zu"

static const char digits[] = "0123456789abcdef";

static struct {
    unsigned number, rank;
    gaspi_rank_t rank_count;
    unsigned char bytes[RECORD_MAX];
    size_t size;
    struct futex_event *wakeup;
    struct table table;
} gathering;
/* The store in gather pairs with the load in pmi_allgather_test, and hands `gathering` back. */
static _Atomic gaspi_return_t outcome = GASPI_SUCCESS;

/* For the connection's thread alone. */
static char reply[PMI_LINE_MAX], space[PMI_NAME_MAX + 1];
static size_t piece_size;

static bool learn_space(void)
{
    char text[16];
    if (!connection_ask(reply, "cmd=get_maxes") ||
        !pmi_field(reply, "vallen_max", text, sizeof text))
        return false;
    long longest = strtol(text, NULL, 10);
    piece_size = longest < 4 ? 0 : smaller((size_t)(longest - 2) / 2, PIECE_MAX);
    return piece_size > 0 && connection_ask(reply, "cmd=get_my_kvsname") &&
           pmi_field(reply, "kvsname", space, sizeof space);
}

static bool put_own(void)
{
    for (size_t done = 0;;) {
        char text[2 * PIECE_MAX + 1];
        size_t size = smaller(gathering.size - done, piece_size);
        for (size_t i = 0; i < size; i++) {
            text[2 * i] = digits[gathering.bytes[done + i] >> 4];
            text[2 * i + 1] = digits[gathering.bytes[done + i] & 15];
        }
        text[2 * size] = '\0';
        bool is_last = done + size == gathering.size;
        bool is_put =
            connection_ask(reply, "cmd=put kvsname=%s key=" KEY " value=%s%s", space,
                           gathering.number, gathering.rank, done, text, is_last ? "." : "");
        if (!is_put || is_last)
            return is_put;
        done += size;
    }
}

static bool get_bytes_of(unsigned rank, unsigned char bytes[RECORD_MAX], size_t *size)
{
    for (*size = 0;;) {
        char text[2 * PIECE_MAX + 2];
        if (!connection_ask(reply, "cmd=get kvsname=%s key=" KEY, space, gathering.number, rank,
                            *size) ||
            !pmi_field(reply, "value", text, sizeof text))
            return false;
        size_t count = strspn(text, digits) / 2;
        if (count > RECORD_MAX - *size)
            return false;
        for (size_t i = 0; i < count; i++)
            bytes[(*size)++] = (unsigned char)((strchr(digits, text[2 * i]) - digits) << 4 |
                                               (strchr(digits, text[2 * i + 1]) - digits));
        if (count == 0 || text[2 * count])
            return strcmp(text + 2 * count, ".") == 0;
    }
}

static gaspi_return_t cannot_meet(void)
{
    log_line("cannot meet the other ranks through PMI-1 (%.80s); start MPI and GASPI in the same "
             "order on all ranks, or use gaspi_run",
             reply);
    return GASPI_ERROR;
}

static gaspi_return_t fill_table(void)
{
    if ((!*space && !learn_space()) || !put_own() || !connection_ask(reply, "cmd=barrier_in"))
        return cannot_meet();
    for (unsigned rank = 0; rank < gathering.rank_count; rank++) {
        unsigned char bytes[RECORD_MAX];
        size_t size;
        if (!get_bytes_of(rank, bytes, &size))
            return cannot_meet();
        if (!table_put_entry(&gathering.table.entries, rank, bytes, size))
            return out_of_memory("the ranks' addresses");
    }
    return table_index(&gathering.table, gathering.rank_count)
               ? GASPI_SUCCESS
               : out_of_memory("the ranks' addresses");
}

static void gather(void)
{
    struct futex_event *wakeup = gathering.wakeup;
    gaspi_return_t status = fill_table();
    if (status != GASPI_SUCCESS)
        table_free(&gathering.table);
    outcome = status;
    futex_event_signal(wakeup);
}

void pmi_allgather_start(const struct job *job, const void *bytes, size_t size,
                         struct futex_event *wakeup)
{
    gathering.number++;
    gathering.rank = job->rank;
    gathering.rank_count = job->rank_count;
    gathering.size = size;
    gathering.wakeup = wakeup;
    memcpy(gathering.bytes, bytes, size);
    outcome = GASPI_TIMEOUT;
    connection_run(gather);
}

gaspi_return_t pmi_allgather_test(struct table *table)
{
    gaspi_return_t status = outcome;
    if (status == GASPI_SUCCESS && gathering.table.starts) {
        *table = gathering.table;
        gathering.table = (struct table){0};
    }
    return status;
}
