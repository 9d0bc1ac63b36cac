/* Plans: communication that goes on while a rank computes. The conventions of GASPI.h apply. */
#ifndef GASPIX_PLANS_H
#define GASPIX_PLANS_H

#include "GASPIX_Collectives.h"
#include "GASPIX_Events.h"
#include "GASPIX_RMA.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Plans: requests and collectives that are described once, and set off by counts.
 *
 * An extension of Farside's. A plan is a list of steps. Each start runs every step once, on what
 * the buffers hold when that step starts. Steps advance while the rank computes or sleeps.
 *
 * A step starts once it can take the `value` of `after` from that local notification, or with the
 * plan if the value is 0. It takes only during a run, and holds up the plan's later steps on that
 * notification. What is left stays for the next run. Steps that can start together do so in the
 * order of the list. A step is complete when its request is, in the sense of gaspi_wait, or when
 * its collective is. Then `done` is added to. The run is complete when all steps are.
 *
 * Requests go on a queue of the plan's own, beyond gaspi_queue_max, which is never full. Nothing
 * orders them against the requests of other queues.
 *
 * A dead rank that a step addresses, a deleted segment, once this rank has heard of that,
 * and a deleted or shrunk group fail the run. The plan can then only be deleted. `after`
 * names no sender, so it waits on after a death: use a timeout.
 *
 * - GASPI_ERROR: The handle is not, or no longer, a plan; or the run has failed.
 */

typedef unsigned long gaspix_plan_t;

/* At most one of `request` and `collective` is set. With neither, the step only takes and adds.
 * `reserved` must be zero. */
typedef struct {
    gaspix_count_t after;
    const gaspix_request_t *request;
    const gaspix_collective_t *collective;
    gaspix_count_t done;
    unsigned long reserved[4];
} gaspix_step_t;

/* Copies the steps, their descriptions, `data` and arrays. It refuses what gaspix_post or
 * gaspix_collective would, with the same code, and a request whose `tag` is not 0. A refused call
 * has no effect. It is collective on the groups that the steps use, and otherwise local; after
 * GASPI_TIMEOUT a call with equal steps continues it. Collective steps match by their order of
 * creation on their group. If members disagree on one, all get GASPI_ERROR. A collective
 * whose buffer is GPU memory is refused with GASPI_ERROR. */
gaspi_return_t gaspix_plan_create(const gaspix_step_t * /*steps*/, gaspi_number_t /*count*/,
                                  gaspix_plan_t * /*plan*/, gaspi_timeout_t /*timeout*/);

/* Begins a run, and waits for no rank. A member's nth start matches the others' nth, so plans may
 * be started in any order, and run side by side. Unless `eq` is GASPIX_EQ_NONE, the run's end gives
 * one event there, with that tag. A plan that is running, or has failed, is refused with
 * GASPI_ERROR. */
gaspi_return_t gaspix_plan_start(gaspix_plan_t /*plan*/, gaspix_eq_t /*eq*/, gaspi_tag_t /*tag*/);

/* Waits for the end of the run. For an idle plan it repeats the last result, which is GASPI_SUCCESS
 * before the first start. After GASPI_TIMEOUT or GASPI_ERR_MEMALLOC the run goes on. */
gaspi_return_t gaspix_plan_wait(gaspix_plan_t /*plan*/, gaspi_timeout_t /*timeout*/);

/* Local. Afterwards the plan touches no memory outside segments; requests that were posted still
 * take effect. A run that is cut short has its event with GASPI_ERROR, and runs elsewhere that need
 * the plan's collectives fail. */
gaspi_return_t gaspix_plan_delete(gaspix_plan_t /*plan*/);

#ifdef __cplusplus
}
#endif

#endif
