/* wrong result: 0x7ff4dead7ff4dead
 *
 * A read's data is there only after its wait. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    cells[0] = rank + 1;
    barrier();
    if (rank == 0) {
        MUST(gaspi_read(SEGMENT, AT(1), 1, SEGMENT, AT(0), AT(1), 0, GASPI_BLOCK));
        if (is_fixed)
            MUST(gaspi_wait(0, GASPI_BLOCK));
        expect(cells[1], 2);
        MUST(gaspi_wait(0, GASPI_BLOCK));
    }
    return end();
}
