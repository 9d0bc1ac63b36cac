/* The event monitor. Callers of gaspix_eq_wait find events by themselves. While one of them sleeps,
 * or a descriptor is armed, the progress thread looks for events instead: whenever it is alerted,
 * and on a timer where a NIC alerts nobody.
 *
 * A thread polls after it has raised `eq_sleepers`, and alerts after it has caused an event. Each
 * step is sequentially consistent, so one of two such threads sees the other. */
#ifndef FARSIDE_MONITOR_H
#define FARSIDE_MONITOR_H

#include "lib/util/observer.h"

/* Told of what alerts the event monitor, on any thread and with any lock held. */
enum alert_cause { ALERT_BY_NOTIFICATION, ALERT_BY_COMPLETION };
extern struct observers monitor_alerts;

/* Turns what has happened into events, and makes what happens next raise an alert. */
void monitor_poll(void);
/* For a new watch, which has been polled once. */
void monitor_start_timer(void);
/* For transports: a request may have completed. Any thread, any lock held. */
void monitor_note_progress(void);

void events_open(void);
/* Frees all event queues, watches and tags, once the transports are closed. */
void events_close(void);

#endif
