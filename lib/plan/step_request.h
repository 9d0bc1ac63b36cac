/* The requests of a plan's steps: copying, preparing and posting them. */
#ifndef FARSIDE_STEP_REQUEST_H
#define FARSIDE_STEP_REQUEST_H

#include "lib/plan/plan.h"

/* Counts what may outdate a prepared request or fail a run: changes of remote segments, of peers
 * and of groups. */
extern INTERNAL _Atomic uint64_t plan_changes;

/* All of these are called in an RCU section. */

/* Checks and copies it. */
gaspi_return_t step_request_create(const gaspix_request_t *description, struct step_request **made);

/* Looks up the segments of all requests, lists their transfers and forms the chains. The result
 * holds while `plan_changes` does. INV_SEG if a segment is gone, or is no longer the same. */
gaspi_return_t step_requests_prepare(struct step_list *list);

/* TIMEOUT or MEMALLOC if it is to be repeated. */
gaspi_return_t step_request_post(const struct step_list *list, struct step_request *request);

#endif
