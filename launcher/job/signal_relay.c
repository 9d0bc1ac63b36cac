#include "launcher/job/signal_relay.h"

#include <signal.h>
#include <stdlib.h>

#include "common/common.h"
#include "launcher/net/packet.h"
#include "launcher/util/fatal.h"

/* The sender gets time to reach all processes that it means to, so that the witnesses know. */
#define OWN_HOST_DELAY (50 * MILLISECOND)
#define OTHER_HOST_DELAY (500 * MILLISECOND)
/* In which a batch system reaches all hosts, and a signal all processes of this one. */
#define SPREAD_TIME (5 * SECOND)
#define OWN_SPREAD_TIME SECOND

static struct occurrence {
    uint64_t began, due; /* the latter is 0 once the signal has been taken */
    unsigned lone_host;
    bool (*has_come)[2]; /* by host and `is_direct` */
} occurrences[NSIG];

void signal_relay_note(struct signal_arrival arrival, uint64_t now)
{
    struct occurrence *last = &occurrences[arrival.signal];
    uint64_t spread_time = arrival.host == HEAD_NODE ? OWN_SPREAD_TIME : SPREAD_TIME;
    bool is_same =
        last->has_come && (last->due || (now - last->began < spread_time &&
                                         !last->has_come[arrival.host][arrival.is_direct]));
    if (!is_same) {
        free(last->has_come);
        *last = (struct occurrence){
            .began = now,
            .lone_host =
                arrival.host != HEAD_NODE && job_plan->host_count > 2 ? arrival.host : EVERY_HOST,
            .due = now + (arrival.host == HEAD_NODE ? OWN_HOST_DELAY : OTHER_HOST_DELAY),
            .has_come = must_have(calloc(job_plan->host_count, sizeof *last->has_come))};
    }
    if (arrival.host != last->lone_host)
        last->lone_host = EVERY_HOST;
    last->has_come[arrival.host][arrival.is_direct] = true;
}

int signal_relay_take(uint64_t now, unsigned *lone_host, uint64_t *deadline)
{
    for (int signal = 1; signal < NSIG; signal++) {
        uint64_t due = occurrences[signal].due;
        if (due > now) {
            *deadline = smaller(*deadline, due);
        } else if (due) {
            occurrences[signal].due = 0;
            *lone_host = occurrences[signal].lone_host;
            return signal;
        }
    }
    return 0;
}
