/* error: gaspix_plan_create at running_plan.c:.* on a plan's queue, .* call gaspix_plan_wait first
 *
 * A start returns before the sources of its steps have been read. */
#include <GASPIX_Plans.h>

#include "bug.h"

int main(int argc, char **argv)
{
    begin(argc, argv);
    if (rank == 0) {
        gaspix_request_t write = {
            .action = GASPIX_WRITE, .rank = 1, .size = AT(1), .arrived = {SEGMENT, 0, 1}};
        gaspix_plan_t plan;
        MUST(gaspix_plan_create(&(gaspix_step_t){.request = &write}, 1, &plan, GASPI_BLOCK));
        cells[0] = 1;
        MUST(gaspix_plan_start(plan, GASPIX_EQ_NONE, 0));
        if (is_fixed)
            MUST(gaspix_plan_wait(plan, GASPI_BLOCK));
        cells[0] = 2;
        MUST(gaspix_plan_wait(plan, GASPI_BLOCK));
    } else if (rank == 1) {
        await(0);
        expect(cells[0], 1);
    }
    return end();
}
