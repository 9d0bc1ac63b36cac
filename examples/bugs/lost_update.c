/* error: nothing orders .* segment 0 of rank 0, bytes 64 to 71
 *
 * Two ranks read a counter, add to it and write it back, with no lock. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    enum { LOCK = 0, COUNTER = GASPIX_LOCK_SIZE / sizeof(long) };
    if (rank != 0) {
        if (is_fixed)
            MUST(gaspix_lock(SEGMENT, AT(LOCK), 0, GASPIX_EXCLUSIVE, GASPI_BLOCK));
        MUST(gaspi_read(SEGMENT, AT(0), 0, SEGMENT, AT(COUNTER), AT(1), 0, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
        cells[0]++;
        MUST(gaspi_write(SEGMENT, AT(0), 0, SEGMENT, AT(COUNTER), AT(1), 0, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
        if (is_fixed)
            MUST(gaspix_unlock(SEGMENT, AT(LOCK), 0, GASPI_BLOCK));
    }
    return end();
}
