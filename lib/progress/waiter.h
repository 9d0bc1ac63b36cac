/* The one way to wait: poll, then sleep on a futex event. A thread polls by spinning while it has a
 * CPU to itself, and otherwise by yielding.
 *
 *     struct waiter waiter = waiter_start(timeout);
 *     while (!condition && (status = waiter_pause(&waiter, wakeup, 0)) == GASPI_SUCCESS)
 *         continue;
 *
 * No sleep lasts longer than LONGEST_SLEEP, so rare events, such as a death or a shutdown, need not
 * signal every futex event. */
#ifndef FARSIDE_WAITER_H
#define FARSIDE_WAITER_H

#include <GASPI_types.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/clock.h"
#include "lib/util/futex_event.h"

#define LONGEST_SLEEP (250 * MILLISECOND)
#define LONGEST_NAP MILLISECOND /* where nobody signals */

enum wait_flag {
    WAIT_FOR_MESSAGE = 1, /* receive on every transport that can, not only with CAN_POLL_DATA */
    WAIT_FOR_NIC = 2,     /* a NIC may end the wait, and it signals no futex event */
    /* A completion ends the wait. A silent transport need not signal that, so the naps grow. */
    WAIT_FOR_COMPLETION = 4,
    WAIT_UNFENCED = 8,     /* the producer may miss a fresh arming; see STORE_DELAY */
    WAIT_PASSIVELY = 16,   /* the program expects the call to leave the CPU to others */
    WAIT_UNSIGNALLED = 32, /* with the second or third: nap whatever the transports are */
};

/* With the numbers and the member of the union that each one needs. */
enum wait_kind {
    AWAITS_OTHER,
    AWAITS_COLLECTIVE,    /* `collective` */
    AWAITS_NOTIFICATIONS, /* segment, first, last; `notifications` */
    AWAITS_COUNT,         /* segment, id, count; `notifications` */
    AWAITS_RECEIVER,      /* its rank */
    AWAITS_SENDER,
    AWAITS_PLAN,    /* `plan` */
    AWAITS_GRANT,   /* `claim` */
    AWAITS_RELEASE, /* `claim` */
};

/* What a call waits for, for gaspi_run's status report. */
struct wait_reason {
    const char *format; /* for printf, with the numbers; NULL if there is nothing to tell */
    unsigned numbers[3];
    enum wait_kind kind;
    union {
        const struct collective *collective;
        const struct notifications *notifications;
        const struct lock_claim *claim;
        struct comm_plan *plan;
    };
};

struct waiter {
    gaspi_timeout_t timeout;
    uint64_t deadline;    /* 0 until the clock is first read */
    uint64_t quiet_since; /* likewise, and after each sign of progress */
    uint64_t last_yield;
    uint64_t yielded; /* time that other threads have had of the CPU since `quiet_since` */
    unsigned spins;
    uint64_t last_check;
    bool is_check_due; /* until the next pause */
    bool has_received;
    bool will_sleep; /* past polling */
    const struct futex_event *armed_wakeup;
    uint32_t armed, slept_on; /* values of the futex event: now, and in a sleep of STORE_DELAY */
    uint64_t began;           /* 0 until the clock is first read */
    uint64_t published;       /* when gaspi_run was last told */
    struct wait_reason wait_reason;
};

/* What a waiting thread does for the transports. */
struct wait_hooks {
    bool (*receive)(unsigned flags); /* optional; true if something came */
    bool (*hand_back)(void);         /* likewise */
    unsigned receives_always;        /* 1 if even waits without WAIT_FOR_MESSAGE receive */
    bool has_silent_transport;
};

/* Set by the runtime: tells gaspi_run of a wait that has lasted or timed out. */
extern void (*waiter_publish)(const struct waiter *waiter, uint64_t time, bool has_timed_out);

/* As the choices of GASPI_WAIT. */
enum wait_mode { WAIT_MODE_AUTO, WAIT_MODE_POLL, WAIT_MODE_SLEEP };

enum cpu_supply {
    CPUS_SUFFICE,
    CPUS_ARE_CROWDED,  /* the host has more ranks than CPUs */
    CPUS_ARE_RATIONED, /* a control group allows less time than the ranks could use */
};

/* While no thread waits. */
void waiters_open(const struct wait_hooks *hooks, enum wait_mode mode, enum cpu_supply supply);
bool waiters_have_own_cpus(void);
/* For a transport whose messages have begun to carry data: all waits get WAIT_FOR_MESSAGE. */
void waiters_receive_messages(void);
/* Ends all waits, present and future, with NOINIT. Signal-safe. */
void waiters_interrupt(void);

/* For a thread that will not poll again soon: hands the transports to the progress thread.
 * True if something came at the last look. */
bool waiters_hand_back(void);

static inline struct waiter waiter_start(gaspi_timeout_t timeout)
{
    return (struct waiter){.timeout = timeout};
}

/* The same with a wait reason: a format, and up to three numbers. */
#define WAITER_FOR(limit, text, ...)                                                               \
    ((struct waiter){.timeout = (limit),                                                           \
                     .wait_reason = {.format = (text), .numbers = {__VA_ARGS__}}})

/* Old Fortran programs pass GASPI_BLOCK in 32 bits. */
static inline bool is_blocking(gaspi_timeout_t timeout)
{
    return timeout == GASPI_BLOCK || timeout == UINT32_MAX;
}

/* When a timeout that starts now ends; perhaps NEVER. */
uint64_t deadline_of(gaspi_timeout_t timeout);

/* SUCCESS means: check the condition again. Otherwise TIMEOUT or NOINIT. */
gaspi_return_t waiter_pause(struct waiter *waiter, struct futex_event *wakeup, unsigned flags);

/* Whether it is time to look for rare events, such as a death or a cancellation. */
static inline bool waiter_should_check(const struct waiter *waiter)
{
    return waiter->will_sleep || waiter->is_check_due;
}

/* Makes the waiter spin again, after one thing has come and the next is likely to follow soon. */
static inline void waiter_refresh(struct waiter *waiter)
{
    waiter->quiet_since = 0;
    waiter->will_sleep = false;
    waiter->armed_wakeup = NULL;
}

/* A lock that may be held while waiting for other ranks, so taking it can time out. */
struct timed_mutex {
    _Atomic bool is_taken;
    struct futex_event wakeup;
};

static inline bool timed_mutex_try(struct timed_mutex *turn)
{
    /* Pairs with the store in timed_mutex_unlock. */
    return !atomic_exchange_explicit(&turn->is_taken, true, memory_order_acquire);
}

static inline gaspi_return_t timed_mutex_lock(struct timed_mutex *turn, struct waiter *waiter)
{
    gaspi_return_t status = GASPI_SUCCESS;
    while (!timed_mutex_try(turn) &&
           (status = waiter_pause(waiter, &turn->wakeup, 0)) == GASPI_SUCCESS)
        continue;
    return status;
}

static inline void timed_mutex_unlock(struct timed_mutex *turn)
{
    /* Pairs with the exchange in timed_mutex_try. */
    atomic_store_explicit(&turn->is_taken, false, memory_order_release);
    futex_event_signal(&turn->wakeup);
}

#endif
