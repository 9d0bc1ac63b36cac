#include "transports/stream/polling.h"

#include <sys/epoll.h>

#include "common/cancel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/signals.h"
#include "transports/stream/batch.h"
#include "transports/stream/receive.h"

#define TAKEOVER_DELAY MILLISECOND

enum { EVENTS = 16, POLLS_PER_EPOLL = 16, STREAK_FOR_DIRECT_POLL = 16 };

/* With `owner_lock`. While small frames keep coming from one peer, callers read its socket
 * without asking epoll. The socket then leaves the epoll set, in which each packet costs the kernel
 * more work. */
static void set_last_active(struct stream *stream, struct link *link)
{
    struct link *old = stream->last_active;
    if (old)
        link_poll_directly(old, false);
    if (link)
        link_poll_directly(link, true);
    stream->last_active = link;
}

static void note_sender(struct stream *stream, struct link *link)
{
    stream->streak = stream->last_sender == link && !link->inbox.is_large ? stream->streak + 1 : 0;
    stream->last_sender = link;
    struct link *last_active = stream->last_active;
    struct link *wanted = stream->streak >= STREAK_FOR_DIRECT_POLL ? link : NULL;
    /* Only another link's streak replaces the last active one. Its own large frame clears it. */
    if (wanted ? wanted == last_active || !stream->is_left_to_callers
               : link != last_active || !link->inbox.is_large)
        return;
    sigset_t before = signals_block();
    pthread_mutex_lock(&stream->owner_lock);
    set_last_active(stream, stream->is_left_to_callers ? wanted : NULL);
    pthread_mutex_unlock(&stream->owner_lock);
    signals_restore(&before);
}

/* These three need the receive lock. */
static bool receive_from(struct stream *stream, struct link *link)
{
    if (!link || !link_receive(link))
        return false;
    note_sender(stream, link);
    return true;
}

static bool serve_ready_links(struct stream *stream)
{
    struct epoll_event events[EVENTS];
    int count = epoll_wait(stream->epoll, events, EVENTS, 0);
    for (int i = 0; i < count; i++) {
        struct link *link = link_find(stream, (gaspi_rank_t)events[i].data.u32);
        if (link_lock_is_stuck(link))
            continue;
        if (events[i].events & ~(uint32_t)EPOLLOUT)
            receive_from(stream, link);
        if (events[i].events & EPOLLOUT)
            link_resume_sending(link);
    }
    return count > 0;
}

static void serve_links(struct stream *stream)
{
    struct link *last_active = stream->last_active;
    if (last_active && !link_lock_is_stuck(last_active))
        receive_from(stream, last_active);
    serve_ready_links(stream);
}

/* False if another thread is receiving. The progress thread must not wait for that one, which a
 * signal handler may have interrupted. */
static bool try_serve_links(struct stream *stream)
{
    if (pthread_mutex_trylock(&stream->receive_lock) != 0)
        return false;
    serve_links(stream);
    pthread_mutex_unlock(&stream->receive_lock);
    return true;
}

static void set_left_to_callers(struct stream *stream, bool is_left_to_callers)
{
    sigset_t before = signals_block(); /* the progress thread needs this lock too */
    pthread_mutex_lock(&stream->owner_lock);
    if (stream->is_left_to_callers != is_left_to_callers) {
        stream->is_left_to_callers = is_left_to_callers;
        set_last_active(stream, NULL);
        progress_change(stream->epoll, is_left_to_callers ? 0 : EPOLLIN, &stream->on_traffic);
        if (is_left_to_callers)
            progress_schedule(&stream->takeover_timer, TAKEOVER_DELAY);
    }
    pthread_mutex_unlock(&stream->owner_lock);
    signals_restore(&before);
}

static void consider_takeover(struct progress_task *task)
{
    struct stream *stream = CONTAINER_OF(task, struct stream, takeover_timer);
    struct link *last_active = stream->last_active;
    if (!atomic_exchange(&stream->was_polled, false) &&
        !(last_active && link_lock_is_stuck(last_active))) {
        set_left_to_callers(stream, false);
    } else if (stream->is_left_to_callers) {
        try_serve_links(stream);
        progress_schedule(task, TAKEOVER_DELAY);
    }
}

static void on_traffic(struct progress_watch *watch, uint32_t events)
{
    (void)events;
    struct stream *stream = CONTAINER_OF(watch, struct stream, on_traffic);
    if (!try_serve_links(stream))
        set_left_to_callers(stream, true);
}

/* The link to read without asking epoll, or NULL. */
static struct link *likely_sender(const struct stream *stream)
{
    struct link *last = stream->last_sender;
    return stream->open_links == 1 && last && last->state == LINK_OPEN ? last : stream->last_active;
}

/* Setting the timer takes a fraction of the time that the progress thread's check would. */
static void postpone_takeover(struct stream *stream)
{
    uint64_t now = clock_now();
    if (now - stream->postponed > TAKEOVER_DELAY * 3 / 4) {
        stream->postponed = now;
        progress_postpone(&stream->takeover_timer, TAKEOVER_DELAY);
    }
}

bool stream_poll(struct stream *stream)
{
    batches_end_bursts(stream);
    batches_push(stream);
    if (pthread_mutex_trylock(&stream->receive_lock) != 0)
        return false;
    int cancel_state = cancel_disable();
    /* Relaxed: a poll that is overlooked only makes the progress thread take over early. */
    atomic_store_explicit(&stream->was_polled, true, memory_order_relaxed);
    if (UNLIKELY(!stream->is_left_to_callers))
        set_left_to_callers(stream, true);
    struct link *likely = likely_sender(stream);
    bool has_progressed = receive_from(stream, likely);
    bool has_other_work = !likely || stream->open_links > 1 || stream->blocked_links;
    bool is_due = ++stream->polls % POLLS_PER_EPOLL == 0;
    if ((has_other_work && !has_progressed) || is_due)
        has_progressed |= serve_ready_links(stream);
    if (has_progressed ? stream->last_sender && stream->last_sender->inbox.large_expected : is_due)
        postpone_takeover(stream);
    pthread_mutex_unlock(&stream->receive_lock);
    cancel_restore(cancel_state);
    return has_progressed;
}

void stream_hand_back(struct stream *stream)
{
    if (stream->is_left_to_callers)
        set_left_to_callers(stream, false);
}

bool stream_start_polling(struct stream *stream)
{
    stream->on_traffic.ready = on_traffic;
    stream->takeover_timer.run = consider_takeover;
    stream->epoll = fd_above_stdio(epoll_create1(EPOLL_CLOEXEC));
    return stream->epoll >= 0 && progress_add(stream->epoll, EPOLLIN, &stream->on_traffic);
}
