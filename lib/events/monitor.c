#include "lib/events/monitor.h"

#include "common/clock.h"
#include "common/shortage.h"
#include "lib/events/eq.h"
#include "lib/events/watch.h"
#include "lib/net/message.h"
#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/progress/progress_thread.h"
#include "lib/rma/tags.h"
#include "lib/state/runtime.h"

#define RETRY_DELAY (50 * MICROSECOND)
#define SHORTEST_PAUSE (20 * MICROSECOND)
/* A poll is due this often anyway: a sender may be stopped between clearing INTEREST_IN_ALERT and
 * sending the alert. */
#define BACKSTOP_PAUSE SECOND
#define IDLE_PAUSE_MIN MILLISECOND
#define IDLE_PAUSE_MAX (100 * MILLISECOND)

/* An idle event monitor pauses for this many times what a poll costs. */
enum { PAUSE_PER_COST = 100 };

struct observers monitor_alerts;

static void on_alert(struct progress_task *task);
static void on_timer(struct progress_task *task);

static struct {
    struct progress_task alert, timer;
    _Atomic uint64_t quiet_since;
    uint64_t cpu_time, cost; /* for the progress thread alone */
} monitor = {.alert.run = on_alert, .timer.run = on_timer};

/* If another thread is polling the watches or a tag table, tries again later. */
static void poll_sources(void)
{
    bool has_seen_all = watches_poll(NULL, true);
    has_seen_all &= tags_reap();
    if (!has_seen_all)
        progress_schedule(&monitor.alert, RETRY_DELAY);
}

/* A NIC raises no alert. */
static bool awaits_nic(void)
{
    return watches_are_silent() || (routes.has_silent_transport && tags_are_pending());
}

static bool needs_timer(void)
{
    return eq_sleepers && (watches_are_pending() || awaits_nic());
}

void monitor_start_timer(void)
{
    if (!needs_timer())
        return;
    monitor.quiet_since = clock_now();
    progress_schedule(&monitor.timer, awaits_nic() ? SHORTEST_PAUSE : BACKSTOP_PAUSE);
}

void monitor_poll(void)
{
    poll_sources();
    monitor_start_timer();
}

static void on_alert(struct progress_task *task)
{
    (void)task;
    if (runtime_is_up() && eq_sleepers)
        monitor_poll();
}

/* The thread's CPU time includes its other work, so the estimate of a poll's cost rises slowly and
 * falls at once. */
static uint64_t idle_pause(void)
{
    uint64_t cpu_time = progress_thread_cpu_time();
    monitor.cost =
        smaller(cpu_time - monitor.cpu_time, monitor.cost + monitor.cost / 2 + MICROSECOND);
    monitor.cpu_time = cpu_time;
    return smaller(larger(monitor.cost * PAUSE_PER_COST, IDLE_PAUSE_MIN), IDLE_PAUSE_MAX);
}

static void on_timer(struct progress_task *task)
{
    if (!runtime_is_up() || !needs_timer())
        return;
    poll_sources();
    uint64_t quiet_since = monitor.quiet_since;
    uint64_t backing_off = (clock_now() - quiet_since) / 4 + SHORTEST_PAUSE;
    progress_schedule(task, awaits_nic() ? smaller(backing_off, idle_pause()) : BACKSTOP_PAUSE);
}

/* Something may have happened. Any thread, any lock held; signal-safe. */
static void alert(void)
{
    if (eq_sleepers)
        progress_request(&monitor.alert);
}

void monitor_note_progress(void)
{
    if (tags_are_pending())
        alert();
    observers_notify(&monitor_alerts, ALERT_BY_COMPLETION);
}

static void on_alert_message(const struct message *message)
{
    (void)message;
    alert();
    observers_notify(&monitor_alerts, ALERT_BY_NOTIFICATION);
}

static void on_peer_change(unsigned rank)
{
    (void)rank;
    alert();
}

static void alert_owner(gaspi_rank_t owner)
{
    struct message_head head = {.type = MESSAGE_ALERT};
    for (unsigned pauses = 0; message_send(owner, head, NULL, 0) != GASPI_SUCCESS &&
                              await_memory(&pauses, "waking a rank");)
        continue;
}

void events_open(void)
{
    static const struct event_sink sink = {
        .exists = eq_exists, .deliver = eq_deliver, .note_pending = alert};
    static struct observer observer = {.notify = on_peer_change};
    observers_add(&peers.on_change, &observer);
    message_register(MESSAGE_ALERT, on_alert_message);
    notification_alert_owner = alert_owner;
    tags_open(&sink);
    watches_open();
}

void events_close(void)
{
    watches_close();
    tags_close();
    eqs_close();
}
