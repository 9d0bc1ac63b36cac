/* wrong result
 *
 * A notification covers only the writes on its own queue. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    for (long round = 1; round <= ROUNDS; round++) {
        if (rank == 0) {
            cells[0] = round;
            MUST(gaspi_write(SEGMENT, AT(0), 1, SEGMENT, AT(0), AT(1), 0, GASPI_BLOCK));
            MUST(gaspi_notify(SEGMENT, 1, 0, 1, is_fixed ? 0 : 1, GASPI_BLOCK));
            MUST(gaspi_wait(0, GASPI_BLOCK));
            MUST(gaspi_wait(1, GASPI_BLOCK));
        } else if (rank == 1) {
            await(0);
            expect(cells[0], round);
        }
        barrier();
    }
    return end();
}
