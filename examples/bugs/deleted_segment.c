/* error: gaspi_read at .* destination in segment 0, bytes 8 to 15, which is deleted
 *
 * A request needs its segment until its wait. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    if (rank == 0)
        MUST(gaspi_read(SEGMENT, AT(1), 1, SEGMENT, AT(0), AT(1), 0, GASPI_BLOCK));
    if (is_fixed)
        MUST(gaspi_wait(0, GASPI_BLOCK));
    barrier();
    MUST(gaspi_segment_delete(SEGMENT));
    return end();
}
