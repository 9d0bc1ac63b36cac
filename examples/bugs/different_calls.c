/* error: gaspi_[a-z]* at [a-z_]*.[ch]:.* waits for rank ., which waits in gaspi_
 *
 * One rank skips a reduction, and meets the others with its next collective. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    long sum = rank;
    if (rank != 2 || is_fixed)
        MUST(gaspi_allreduce(&sum, &sum, 1, GASPI_OP_SUM, GASPI_TYPE_LONG, GASPI_GROUP_ALL,
                             GASPI_BLOCK));
    return end();
}
