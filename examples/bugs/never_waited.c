/* error: gaspi_write_notify at .* has changed, and the request was never waited for
 *
 * Only gaspi_wait frees a source, however much else has happened since the post. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    if (rank == 0)
        MUST(gaspi_write_notify(SEGMENT, AT(0), 1, SEGMENT, AT(0), AT(1), 0, 1, 0, GASPI_BLOCK));
    barrier();
    if (is_fixed)
        MUST(gaspi_wait(0, GASPI_BLOCK));
    if (rank == 0)
        cells[0] = 1;
    return end();
}
