/* wrong result
 *
 * A barrier covers only the writes that have been waited for. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    for (long round = 1; round <= ROUNDS; round++) {
        if (rank == 0) {
            cells[0] = round;
            MUST(gaspi_write(SEGMENT, AT(0), 1, SEGMENT, AT(0), AT(1), 0, GASPI_BLOCK));
        }
        if (is_fixed)
            MUST(gaspi_wait(0, GASPI_BLOCK));
        barrier();
        if (rank == 1)
            expect(cells[0], round);
        MUST(gaspi_wait(0, GASPI_BLOCK));
        barrier();
    }
    return end();
}
