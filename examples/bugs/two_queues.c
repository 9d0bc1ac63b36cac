/* error: nothing orders .* on queue [01], and rank 0 writes them .*gaspi_wait between
 *
 * Writes keep their order only within a queue. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    if (rank == 0) {
        cells[1] = 1;
        MUST(gaspi_write(SEGMENT, AT(0), 1, SEGMENT, AT(0), AT(1), 0, GASPI_BLOCK));
        MUST(gaspi_write(SEGMENT, AT(1), 1, SEGMENT, AT(0), AT(1), is_fixed ? 0 : 1, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
        MUST(gaspi_wait(1, GASPI_BLOCK));
    }
    return end();
}
