/* warning: rank [12] overwrites notification 0 of segment 0 of rank 0 by gaspi_notify
 *
 * Two senders share an id. Notifications are not counted, so the receiver sees only one. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    if (rank != 0) {
        MUST(gaspi_notify(SEGMENT, 0, is_fixed ? rank : 0, rank, 0, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
    }
    return end();
}
