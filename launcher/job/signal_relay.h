/* Passes signals on to all ranks. One signal may arrive many times: a batch system sends it to each
 * agent, and a process group holds several of the launcher's processes. */
#ifndef FARSIDE_LAUNCHER_SIGNAL_RELAY_H
#define FARSIDE_LAUNCHER_SIGNAL_RELAY_H

#include <stdbool.h>
#include <stdint.h>

struct signal_arrival {
    int signal;
    unsigned host;
    bool is_direct; /* at the worker, and not through the processes above it */
};

/* An arrival is a new signal if it comes the same way as an earlier one, or long after that. */
void signal_relay_note(struct signal_arrival arrival, uint64_t now);
/* A signal that is due, or else 0. Lowers `deadline` to when the next one is. `lone_host` becomes
 * the only one of several agents that has got it, or else EVERY_HOST. */
int signal_relay_take(uint64_t now, unsigned *lone_host, uint64_t *deadline);

#endif
