/* Completing the requests of a queue. */
#ifndef FARSIDE_WAIT_H
#define FARSIDE_WAIT_H

#include <stdbool.h>

/* For the shutdown: moves the requests of all queues on, without waiting or freeing entries. */
bool queues_are_drained(bool ignores_neighbours);

#endif
