/* What gaspi_run's status report says of plans. */
#ifndef FARSIDE_PLAN_REPORT_H
#define FARSIDE_PLAN_REPORT_H

#include "common/launch/activity.h"

struct comm_plan;

/* Appends what the first waiting step of that plan lacks; for NULL, of the first running plan. */
void plans_describe(struct comm_plan *awaited, struct activity *activity);

#endif
