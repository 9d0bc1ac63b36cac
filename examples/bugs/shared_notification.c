/* warning: rank [12] overwrites notification 0 of segment 0 of rank 0 by gaspi_notify
 *
 * Two senders share an id, and one is late. That works until the receiver is late too. */
#include <threads.h>

#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    if (rank == 0)
        await(is_fixed ? 1 : 0);
    /* Rank 1 sends first, then rank 2, and only then does rank 0 enter the barrier. */
    thrd_sleep(&(struct timespec){.tv_nsec = (rank ? rank : 3) * 50000000L}, NULL);
    if (rank != 0) {
        MUST(gaspi_notify(SEGMENT, 0, is_fixed ? rank : 0, rank, 0, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
    }
    return end();
}
