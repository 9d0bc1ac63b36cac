/* A correct program of three ranks, which gaspi_run --check must pass. */
#include "../../examples/bugs/bug.h"

enum { PASSING = 1 };

static void post(gaspix_request_t request)
{
    MUST(gaspix_post(&request, 0, GASPI_BLOCK));
}

static void fetch_beside_a_read(void)
{
    if (rank == 1)
        post((gaspix_request_t){.action = GASPIX_FETCH_ACCUMULATE,
                                .size = AT(1),
                                .operation = GASPIX_OP_FETCH,
                                .type = GASPI_TYPE_LONG});
    if (rank == 2)
        post((gaspix_request_t){.action = GASPIX_READ, .size = AT(1)});
    MUST(gaspi_wait(0, GASPI_BLOCK));
}

static void delete_behind_a_notified_read(void)
{
    gaspi_notification_id_t id;
    MUST(gaspi_segment_alloc(PASSING, AT(1), GASPI_MEM_INITIALIZED));
    MUST(gaspi_read_notify(PASSING, 0, 1, SEGMENT, AT(1), AT(1), 0, 0, GASPI_BLOCK));
    MUST(gaspi_notify_waitsome(PASSING, 0, 1, &id, GASPI_BLOCK));
    MUST(gaspi_segment_delete(PASSING));
}

/* The checker looks at the write's source only when the flush completes. */
static void delete_behind_a_flush(void)
{
    MUST(gaspi_segment_alloc(PASSING, AT(1), GASPI_MEM_INITIALIZED));
    MUST(gaspi_write(PASSING, 0, 1, SEGMENT, AT(2), AT(1), 0, GASPI_BLOCK));
    post((gaspix_request_t){.action = GASPIX_FLUSH, .rank = 1});
    MUST(gaspi_segment_delete(PASSING));
    MUST(gaspi_wait(0, GASPI_BLOCK));
}

int main(int argc, char **argv)
{
    begin(argc, argv);
    fetch_beside_a_read();
    if (rank == 0) {
        delete_behind_a_notified_read();
        delete_behind_a_flush();
    }
    return end();
}
