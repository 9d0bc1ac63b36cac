/* error: gaspi_write_notify at changed_source.c:.* source in segment 0, bytes 0 to 7
 *
 * A post returns before its source has been read. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    if (rank == 0) {
        cells[0] = 1;
        MUST(gaspi_write_notify(SEGMENT, AT(0), 1, SEGMENT, AT(0), AT(1), 0, 1, 0, GASPI_BLOCK));
        if (is_fixed)
            MUST(gaspi_wait(0, GASPI_BLOCK));
        cells[0] = 2;
        MUST(gaspi_wait(0, GASPI_BLOCK));
    } else if (rank == 1) {
        await(0);
        expect(cells[0], 1);
    }
    return end();
}
