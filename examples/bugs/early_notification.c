/* wrong result
 *
 * A notification covers only the writes that were posted before it. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    for (long round = 1; round <= ROUNDS; round++) {
        if (rank == 0) {
            cells[0] = cells[1] = round;
            MUST(
                gaspi_write_notify(SEGMENT, AT(0), 1, SEGMENT, AT(0), AT(1), 0, 1, 0, GASPI_BLOCK));
            MUST(gaspi_write(SEGMENT, AT(1), 1, SEGMENT, AT(1), AT(1), 0, GASPI_BLOCK));
            if (is_fixed)
                MUST(gaspi_notify(SEGMENT, 1, 1, 1, 0, GASPI_BLOCK));
            MUST(gaspi_wait(0, GASPI_BLOCK));
        } else if (rank == 1) {
            await(0);
            if (is_fixed)
                await(1);
            expect(cells[0] + cells[1], 2 * round);
        }
        barrier();
    }
    return end();
}
