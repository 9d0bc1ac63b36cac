/* error: nothing orders .* accumulates into them by gaspix_post
 *
 * One rank clears a column while another adds to a row of the same 8 x 8 matrix. */
#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    gaspix_request_t request = {.rank = 0, .size = AT(1), .repeat = {8}};
    if (rank == 1) {
        request.action = GASPIX_WRITE;
        request.remote = (gaspix_place_t){.offset = AT(5), .stride = {AT(8)}};
        MUST(gaspix_post(&request, 0, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
    }
    if (is_fixed)
        barrier();
    if (rank == 2) {
        request.action = GASPIX_ACCUMULATE;
        request.operation = GASPIX_OP_SUM;
        request.type = GASPI_TYPE_LONG;
        request.remote.offset = AT(3 * 8);
        MUST(gaspix_post(&request, 0, GASPI_BLOCK));
        MUST(gaspi_wait(0, GASPI_BLOCK));
    }
    return end();
}
