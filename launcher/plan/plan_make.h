/* Makes the plan from the command line, the settings and the environment. */
#ifndef FARSIDE_LAUNCHER_PLAN_MAKE_H
#define FARSIDE_LAUNCHER_PLAN_MAKE_H

#include "common/settings.h"
#include "launcher/plan/plan.h"

/* Exits with a message if the job cannot run. */
void plan_make(const struct cmd_line *options, struct plan *plan);
/* Loads a number or choice as the ranks get it, which -x may have given. Exits if it is bad. */
unsigned plan_read_setting(const struct plan *plan, enum setting setting);

#endif
