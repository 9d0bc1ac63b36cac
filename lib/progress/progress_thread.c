#include "lib/progress/progress_thread.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/cancel.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/signals.h"
#include "lib/util/thread.h"

static struct {
    int epoll, wake_up, timer;
    pthread_t thread;
    clockid_t cpu_clock;
    bool is_started, must_quit;
    _Atomic bool is_open;
    _Atomic unsigned requesters; /* threads in progress_request, which need not be in a call */
    bool is_held;
    sem_t release;
    struct progress_task *_Atomic requested; /* a stack */
    struct progress_task *running; /* the rest of that stack, once the thread has taken it */
    pthread_mutex_t timed_lock;
    struct progress_task *timed; /* the soonest first */
} loop = {.epoll = -1, .wake_up = -1, .timer = -1, .timed_lock = PTHREAD_MUTEX_INITIALIZER};

static void run_requested(struct progress_watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    eventfd_t count;
    eventfd_read(loop.wake_up, &count);
    loop.running = atomic_exchange(&loop.requested, NULL);
    while (loop.running && !loop.must_quit) {
        struct progress_task *task = loop.running;
        loop.running = task->next_requested;
        /* An exchange, so that the task sees the stores of threads that found it requested
         * already. */
        atomic_exchange(&task->is_requested, false);
        task->run(task);
    }
}

static void push_request(struct progress_task *task)
{
    if (atomic_exchange(&task->is_requested, true))
        return;
    task->next_requested = atomic_load(&loop.requested);
    while (!atomic_compare_exchange_weak(&loop.requested, &task->next_requested, task))
        continue;
    int cancel_state = cancel_disable();
    eventfd_write(loop.wake_up, 1);
    cancel_restore(cancel_state);
}

/* Sequentially consistent: progress_thread_close sees the count, or this thread sees that it has
 * closed. */
void progress_request(struct progress_task *task)
{
    loop.requesters++;
    if (loop.is_open)
        push_request(task);
    loop.requesters--;
}

static void set_timer(void)
{
    struct itimerspec when = {.it_value = clock_timespec(loop.timed ? loop.timed->due : 0)};
    timerfd_settime(loop.timer, TFD_TIMER_ABSTIME, &when, NULL);
}

static void unlink_timed(struct progress_task *task)
{
    if (!task->due)
        return;
    struct progress_task **link = &loop.timed;
    while (*link != task)
        link = &(*link)->next_timed;
    *link = task->next_timed;
    task->due = 0;
}

static void set_due(struct progress_task *task, uint64_t nanoseconds, bool is_postponed)
{
    uint64_t due = clock_now() + nanoseconds;
    /* A signal handler that interrupted the lock's holder would stop all timers, including those
     * that the handler waits for. */
    sigset_t before = signals_block();
    pthread_mutex_lock(&loop.timed_lock);
    if (is_postponed ? task->due != 0 : !task->due || due < task->due) {
        bool was_first = loop.timed == task;
        unlink_timed(task);
        struct progress_task **link = &loop.timed;
        while (*link && (*link)->due <= due)
            link = &(*link)->next_timed;
        task->due = due;
        task->next_timed = *link;
        *link = task;
        if (was_first || loop.timed == task)
            set_timer();
    }
    pthread_mutex_unlock(&loop.timed_lock);
    signals_restore(&before);
}

void progress_schedule(struct progress_task *task, uint64_t nanoseconds)
{
    set_due(task, nanoseconds, false);
}

void progress_postpone(struct progress_task *task, uint64_t nanoseconds)
{
    set_due(task, nanoseconds, true);
}

void progress_cancel(struct progress_task *task)
{
    pthread_mutex_lock(&loop.timed_lock);
    unlink_timed(task);
    pthread_mutex_unlock(&loop.timed_lock);
}

static void run_due(struct progress_watch *watch, uint32_t events)
{
    (void)watch, (void)events;
    uint64_t now = clock_now();
    pthread_mutex_lock(&loop.timed_lock);
    while (loop.timed && loop.timed->due <= now && !loop.must_quit) {
        struct progress_task *task = loop.timed;
        unlink_timed(task);
        pthread_mutex_unlock(&loop.timed_lock);
        task->run(task);
        pthread_mutex_lock(&loop.timed_lock);
    }
    set_timer(); /* which also clears the descriptor's readiness */
    pthread_mutex_unlock(&loop.timed_lock);
}

static bool control(int operation, int fd, uint32_t events, struct progress_watch *watch)
{
    struct epoll_event event = {.events = events, .data.ptr = watch};
    return epoll_ctl(loop.epoll, operation, fd, &event) == 0;
}

bool progress_add(int fd, uint32_t events, struct progress_watch *watch)
{
    return control(EPOLL_CTL_ADD, fd, events, watch);
}

bool progress_change(int fd, uint32_t events, struct progress_watch *watch)
{
    return control(EPOLL_CTL_MOD, fd, events, watch);
}

void progress_remove(int fd)
{
    control(EPOLL_CTL_DEL, fd, 0, NULL);
}

bool progress_thread_open(void)
{
    static struct progress_watch on_wake_up = {run_requested};
    static struct progress_watch on_timer = {run_due};
    loop.epoll = fd_above_stdio(epoll_create1(EPOLL_CLOEXEC));
    if (loop.epoll >= 0)
        loop.wake_up = fd_above_stdio(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (loop.wake_up >= 0)
        loop.timer = fd_above_stdio(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC));
    if (loop.timer >= 0 && progress_add(loop.wake_up, EPOLLIN, &on_wake_up) &&
        progress_add(loop.timer, EPOLLIN, &on_timer)) {
        loop.is_open = true;
        return true;
    }
    progress_thread_close();
    return false;
}

/* One event at a time, so that a callback may free any other watch. Epoll takes turns among them.
 */
static void *serve(void *release)
{
    pthread_setname_np(pthread_self(), "farside");
    while (release && sem_wait(release) != 0)
        continue;
    while (!loop.must_quit) {
        struct epoll_event event;
        if (epoll_wait(loop.epoll, &event, 1, -1) == 1) {
            struct progress_watch *watch = event.data.ptr;
            watch->ready(watch, event.events);
        } else if (errno != EINTR) {
            break; /* the program has closed our descriptor */
        }
    }
    return NULL;
}

bool progress_thread_start(void)
{
    loop.is_started = thread_start(&loop.thread, serve, loop.is_held ? &loop.release : NULL);
    if (loop.is_started)
        pthread_getcpuclockid(loop.thread, &loop.cpu_clock);
    return loop.is_started;
}

void progress_thread_hold(void)
{
    loop.is_held = sem_init(&loop.release, 0, 0) == 0;
}

void progress_thread_release(void)
{
    loop.is_held = false;
    sem_post(&loop.release);
}

uint64_t progress_thread_cpu_time(void)
{
    return clock_read(loop.cpu_clock);
}

void progress_thread_quit(void)
{
    loop.must_quit = true;
}

void progress_thread_close(void)
{
    if (loop.is_held) {
        progress_thread_quit();
        progress_thread_release();
    }
    if (loop.is_started)
        pthread_join(loop.thread, NULL);
    loop.is_started = loop.must_quit = false;
    loop.is_open = false;
    /* Bounded, since a signal handler may have interrupted a request of this very thread. */
    for (uint64_t end = clock_now() + SECOND; loop.requesters && clock_now() < end;)
        sleep_uncancelled(100 * MICROSECOND);
    progress_forget_tasks();
    fd_close(&loop.epoll);
    fd_close(&loop.wake_up);
    fd_close(&loop.timer);
}

static void forget_requests(struct progress_task *next)
{
    while (next) {
        struct progress_task *task = next;
        next = task->next_requested;
        task->is_requested = false;
    }
}

void progress_forget_tasks(void)
{
    forget_requests(loop.running);
    loop.running = NULL;
    forget_requests(atomic_exchange(&loop.requested, NULL));
    while (loop.timed)
        progress_cancel(loop.timed);
}
