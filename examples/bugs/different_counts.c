/* error: gaspi_allreduce at different_counts.c:.* is not the collective
 *
 * The members of a reduction pass different counts, and ignore its result. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    gaspi_number_t count = is_fixed ? 3 : rank + 1U;
    (void)gaspi_allreduce(cells, cells, count, GASPI_OP_SUM, GASPI_TYPE_LONG, GASPI_GROUP_ALL,
                          GASPI_BLOCK);
    return end();
}
