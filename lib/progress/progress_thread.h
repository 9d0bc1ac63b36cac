/* The progress thread. It sleeps in epoll, and calls back for descriptors and timers. No callback
 * may wait for a peer or the network: see worker.h for slow system calls. */
#ifndef FARSIDE_PROGRESS_THREAD_H
#define FARSIDE_PROGRESS_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Embed these in the structure that they serve. */
struct progress_watch {
    void (*ready)(struct progress_watch *watch, uint32_t events);
};

/* All zeros but `run` is an idle task. */
struct progress_task {
    void (*run)(struct progress_task *task);
    _Atomic bool is_requested;
    struct progress_task *next_requested;
    uint64_t due; /* 0 unless a timer runs */
    struct progress_task *next_timed;
};

/* Those that return false set errno. Watches and tasks may be added before the thread starts. */
bool progress_thread_open(void);
bool progress_thread_start(void);
/* Called before the start. The thread then does nothing until it is released, which cannot fail. */
void progress_thread_hold(void);
void progress_thread_release(void);
/* The clock stands still while the thread is blocked. Signal-safe. */
uint64_t progress_thread_cpu_time(void);
/* Ends the thread, from itself, once the current callback returns. */
void progress_thread_quit(void);
/* Drops all requests and timers, so that their tasks may be freed; done before transports close. */
void progress_forget_tasks(void);
/* Joins a thread that has quit, or is still held. */
void progress_thread_close(void);

/* Level-triggered epoll events. A watch may be freed only on the progress thread, after removal;
 * no callback follows, not even for an event that had already happened. */
bool progress_add(int fd, uint32_t events, struct progress_watch *watch);
bool progress_change(int fd, uint32_t events, struct progress_watch *watch);
void progress_remove(int fd);

/* Runs the task soon, once for all requests made before it starts. Signal-safe. The task must not
 * be freed while it is requested. */
void progress_request(struct progress_task *task);
/* Runs the task after the delay, or sooner if its timer is already due sooner. */
void progress_schedule(struct progress_task *task, uint64_t nanoseconds);
/* If the task's timer runs, starts it anew with that delay. */
void progress_postpone(struct progress_task *task, uint64_t nanoseconds);
/* Stops the task's timer. On the progress thread, the task may then be freed. */
void progress_cancel(struct progress_task *task);

#endif
