/* error: nothing orders .* reads them by gaspi_read at read_behind_write.c
 *
 * A read does not follow a write, even on the same queue. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    if (rank == 0) {
        cells[0] = 1;
        MUST(gaspi_write(SEGMENT, AT(0), 1, SEGMENT, AT(0), AT(1), 0, GASPI_BLOCK));
        if (is_fixed)
            MUST(gaspi_wait(0, GASPI_BLOCK));
        MUST(gaspi_read(SEGMENT, AT(1), 1, SEGMENT, AT(0), AT(1), 0, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
    }
    return end();
}
