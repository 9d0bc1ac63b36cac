/* error: nothing orders .* segment 0 of rank 1.* rank 2 reads them
 *
 * gaspi_wait frees a source, and does not say that other ranks see the data. A flush does. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    if (rank == 0) {
        cells[0] = 1;
        MUST(gaspi_write(SEGMENT, AT(0), 1, SEGMENT, AT(0), AT(1), 0, GASPI_BLOCK));
        if (is_fixed)
            MUST(gaspix_post(&(gaspix_request_t){.action = GASPIX_FLUSH, .rank = 1}, 0,
                             GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
        MUST(gaspi_notify(SEGMENT, 2, 0, 1, 0, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
    } else if (rank == 2) {
        await(0);
        MUST(gaspi_read(SEGMENT, AT(0), 1, SEGMENT, AT(0), AT(1), 0, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
    }
    return end();
}
