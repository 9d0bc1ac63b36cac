/* Describes a wait for gaspi_run's status report. */
#ifndef FARSIDE_WAIT_DETAILS_H
#define FARSIDE_WAIT_DETAILS_H

#include "common/launch/activity.h"
#include "lib/progress/waiter.h"

/* In the waiting thread. Fills in what follows from the reason, all but the members. */
void wait_details_describe(const struct wait_reason *reason, struct activity *activity);

#endif
