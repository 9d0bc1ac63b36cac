#include "transports/shm/backstop.h"

#include "common/clock.h"
#include "transports/shm/shm_lane.h"
#include "transports/stream/stream.h"

#define FIRST_DELAY (200 * MICROSECOND)
#define USUAL_DELAY MILLISECOND
#define LONGEST_DELAY (50 * MILLISECOND) /* while only a stopped target holds things up */
#define COPY_TIME (200 * MICROSECOND)    /* of the progress thread, between its other tasks */
/* How long a message may lie in the ring while the sender waits: about a wake-up. */
#define MESSAGE_PATIENCE (10 * MICROSECOND)

enum { POLLS_PER_CLOCK = 32 };

static void look(struct progress_task *task);

static struct {
    struct progress_task task;
    _Atomic bool is_prompt; /* the timer runs, and with one of the first two delays */
    uint64_t last_change;   /* for the progress thread alone */
} backstop = {.task.run = look};

/* `look` clears `is_prompt` first. It then takes the link's lock, under which a message was added,
 * and loads a write queue's `lane`, which an exchange has set. So it sees the record, or this
 * thread sees that cleared. */
void backstop_cover(struct outbound *outbound)
{
    if (LIKELY(backstop.is_prompt) || atomic_exchange(&backstop.is_prompt, true))
        return;
    outbound->due_messages = outbound->messages.published;
    outbound->due_writes = outbound->writes.producer.published;
    progress_schedule(&backstop.task, FIRST_DELAY);
}

/* With an empty ring, the oldest request waits for this rank alone. */
static bool is_overdue(const struct write_queue *queue, uint32_t due)
{
    return (int32_t)(due - queue->producer.finished) > 0 ||
           !ring_count_unfinished(&queue->producer);
}

/* Returns whether it has moved anything. */
static bool advance_writes(struct outbound *outbound, uint64_t end)
{
    bool has_changed = false;
    while (is_overdue(&outbound->writes, outbound->due_writes) &&
           shm_lanes_advance(&outbound->writes, URGENCY_OVERDUE)) {
        has_changed = true;
        if (clock_now() > end) {
            progress_request(&backstop.task);
            break;
        }
    }
    return has_changed;
}

static void look(struct progress_task *task)
{
    uint64_t now = clock_now();
    bool was_prompt = atomic_exchange(&backstop.is_prompt, false);
    bool is_active = false;
    bool is_stalled = false;
    OUTBOUNDS_FOR_EACH (outbound) {
        if (link_lock_is_stuck(outbound->link)) {
            is_stalled = true;
            continue;
        }
        is_active |= advance_writes(outbound, now + COPY_TIME);
        is_stalled |= outbound->writes.lane != NULL;
        if (outbound->writes.lane && !was_prompt) /* it may have died in a piece */
            stream_act(outbound->link->stream->transport, outbound->link->entry.rank,
                       PEER_ACTION_WATCH);
        is_stalled |= !outbound_wake_target(outbound, outbound->due_messages);
        uint32_t messages = outbound->messages.published;
        uint32_t writes = outbound->writes.producer.published;
        is_active |= atomic_exchange(&outbound->due_messages, messages) != messages;
        is_active |= atomic_exchange(&outbound->due_writes, writes) != writes;
    }
    if (is_active || was_prompt)
        backstop.last_change = now;
    if (is_active)
        backstop.is_prompt = true;
    if (is_active || is_stalled)
        progress_schedule(task,
                          smaller(USUAL_DELAY + (now - backstop.last_change) / 8, LONGEST_DELAY));
}

static void wake_targets(void)
{
    OUTBOUNDS_FOR_EACH (outbound)
        if (ring_count_unfinished(&outbound->messages))
            outbound_wake_target(outbound, outbound->messages.published);
}

bool backstop_poll(bool has_received)
{
    static THREAD_LOCAL struct {
        unsigned polls;
        uint64_t since;
    } idle;
    bool has_moved = false;
    bool has_messages = false;
    OUTBOUNDS_FOR_EACH (outbound) {
        has_moved |= outbound->writes.lane && shm_lanes_advance(&outbound->writes, URGENCY_WAIT);
        has_messages |= ring_count_unfinished(&outbound->messages) != 0;
    }
    if (has_received || !has_messages) {
        idle.polls = 0;
    } else if (++idle.polls == POLLS_PER_CLOCK) {
        idle.since = clock_now();
    } else if (idle.polls % POLLS_PER_CLOCK == 0 && clock_now() - idle.since > MESSAGE_PATIENCE) {
        wake_targets();
        idle.polls = 0;
    }
    return has_moved;
}

bool backstop_hand_back(void)
{
    bool has_moved = false;
    OUTBOUNDS_FOR_EACH (outbound)
        has_moved |= shm_lanes_advance(&outbound->writes, URGENCY_OVERDUE);
    wake_targets();
    return has_moved;
}

void backstop_close(void)
{
    backstop.is_prompt = false;
}
