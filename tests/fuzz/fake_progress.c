#include "tests/fuzz/fake_progress.h"

#include <poll.h>

#include "tests/fuzz/fuzz.h"

enum { ENTRIES_MAX = 256 };

struct tasks {
    struct progress_task *entries[ENTRIES_MAX];
    size_t count;
};

static struct tasks requested, timed;
static struct pollfd fds[ENTRIES_MAX];
static struct progress_watch *watches[ENTRIES_MAX];
static size_t watch_count;

static void drop(struct tasks *tasks, const struct progress_task *task)
{
    size_t kept = 0;
    for (size_t i = 0; i < tasks->count; i++)
        if (tasks->entries[i] != task)
            tasks->entries[kept++] = tasks->entries[i];
    tasks->count = kept;
}

static void add(struct tasks *tasks, struct progress_task *task)
{
    drop(tasks, task);
    REQUIRE(tasks->count < ENTRIES_MAX);
    tasks->entries[tasks->count++] = task;
}

static void run_first(struct tasks *tasks)
{
    struct progress_task *task = tasks->entries[0];
    drop(tasks, task);
    task->run(task);
}

void fake_progress_work(void)
{
    while (requested.count || poll(fds, watch_count, 0) > 0) {
        if (requested.count) {
            run_first(&requested);
            continue;
        }
        size_t i = 0;
        while (!fds[i].revents)
            i++;
        REQUIRE(!(fds[i].revents & POLLNVAL));
        watches[i]->ready(watches[i], (uint32_t)fds[i].revents);
    }
}

void fake_progress_pass_time(void)
{
    for (size_t left = timed.count; left > 0 && timed.count > 0; left--)
        run_first(&timed);
}

void progress_request(struct progress_task *task)
{
    add(&requested, task);
}

void progress_schedule(struct progress_task *task, uint64_t nanoseconds)
{
    (void)nanoseconds;
    add(&timed, task);
}

void progress_postpone(struct progress_task *task, uint64_t nanoseconds)
{
    (void)task, (void)nanoseconds;
}

void progress_cancel(struct progress_task *task)
{
    drop(&timed, task);
}

void progress_forget_tasks(void)
{
    requested.count = timed.count = 0;
}

/* Poll and epoll number their events alike. */
bool progress_add(int fd, uint32_t events, struct progress_watch *watch)
{
    REQUIRE(watch_count < ENTRIES_MAX);
    fds[watch_count] = (struct pollfd){.fd = fd, .events = (short)events};
    watches[watch_count++] = watch;
    return true;
}

void progress_remove(int fd)
{
    for (size_t i = 0; i < watch_count; i++) {
        if (fds[i].fd == fd) {
            fds[i] = fds[--watch_count];
            watches[i] = watches[watch_count];
        }
    }
}

bool progress_change(int fd, uint32_t events, struct progress_watch *watch)
{
    progress_remove(fd);
    return progress_add(fd, events, watch);
}

bool progress_thread_open(void)
{
    return true;
}

bool progress_thread_start(void)
{
    return true;
}

void progress_thread_hold(void)
{
}

void progress_thread_release(void)
{
}

uint64_t progress_thread_cpu_time(void)
{
    return 0;
}

void progress_thread_quit(void)
{
}

void progress_thread_close(void)
{
    REQUIRE(watch_count == 0);
}
