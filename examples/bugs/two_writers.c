/* error: nothing orders .* segment 0 of rank 0, bytes 64 to 71: .*two_writers.c
 *
 * Each rank fills its part of an array, but one cell too many. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    enum { PART = 4 };
    if (rank != 0) {
        gaspi_size_t size = AT(is_fixed ? PART : PART + 1);
        MUST(gaspi_write(SEGMENT, AT(0), 0, SEGMENT, AT(rank * PART), size, 0, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
    }
    return end();
}
