/* Gives all of a team's members on one host the same node-shared area. The leader creates it. */
#ifndef FARSIDE_NODE_SETUP_H
#define FARSIDE_NODE_SETUP_H

#include "lib/coll/team.h"

/* A step that sets `team->area`. The collectives of all channels take turns at it. */
gaspi_return_t node_area_set_up(struct collective *collective, struct coll_step *step);

#endif
