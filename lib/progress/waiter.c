#include "lib/progress/waiter.h"

#include <sched.h>

#include "common/cancel.h"
#include "lib/progress/deferred.h"
#include "lib/util/rcu.h"

/* A spinning thread yields this often, which tells it whether others want its CPU. */
#define SPIN_TIME (20 * MICROSECOND)
/* How long a wait polls. After OWN_CPU_TIME, a wake-up adds about a thousandth to the wait. */
#define OWN_CPU_TIME (30 * MILLISECOND)
#define SHARED_CPU_TIME (2 * MILLISECOND)
#define PASSIVE_TIME (200 * MICROSECOND)
#define RATIONED_TIME (50 * MICROSECOND)
#define CHECK_INTERVAL (2 * MILLISECOND) /* see waiter_should_check */
/* A wait that begins this soon after a timeout goes on with the same wait of the program. */
#define RETRY_TIME MILLISECOND
/* A yield that takes longer than this has let another thread run. */
#define SWITCH_TIME (2 * MICROSECOND)
/* A yield that takes longer than this has given a time slice to a computing thread. Sleeping is
 * then better, since only a wake-up preempts that thread. */
#define SLICE_TIME (2 * MILLISECOND)
/* gaspi_run hears of a wait once it has lasted this long, and of timeouts and changes at most this
 * often. */
#define PUBLISH_DELAY (100 * MILLISECOND)

enum { SPINS_PER_CLOCK = 32, TESTS_PER_YIELD = 1024, SLEEPS_AFTER_SLICE = 16 };
enum { YIELDS_BEFORE_NAP = 64, MOST_YIELDS_PER_NAP = 4096 };

void (*waiter_publish)(const struct waiter *waiter, uint64_t time, bool has_timed_out);

THREAD_LOCAL void (*deferred_work)(void);

static struct wait_hooks hooks;
static enum wait_mode wait_mode;
static enum cpu_supply cpu_supply;
static bool host_is_crowded;
static _Atomic bool are_interrupted;
static _Atomic unsigned added_flags;

/* What this thread's last yield has told it about its CPU. */
static THREAD_LOCAL struct {
    bool is_shared;
    unsigned shared_yields; /* in a row */
    unsigned sleeps_due;
    unsigned failed_tests;
} cpu;

/* This thread's last wait that polled or slept until its timeout. */
static THREAD_LOCAL struct {
    uint64_t quiet_since, ended;
} timed_out;

void waiters_open(const struct wait_hooks *new_hooks, enum wait_mode mode, enum cpu_supply supply)
{
    hooks = *new_hooks;
    wait_mode = mode;
    cpu_supply = supply;
    host_is_crowded = supply != CPUS_SUFFICE;
    are_interrupted = false;
    added_flags = 0;
}

void waiters_receive_messages(void)
{
    if (!added_flags)
        added_flags = WAIT_FOR_MESSAGE;
}

bool waiters_have_own_cpus(void)
{
    return !host_is_crowded;
}

void waiters_interrupt(void)
{
    are_interrupted = true;
}

bool waiters_hand_back(void)
{
    return hooks.hand_back && hooks.hand_back();
}

uint64_t deadline_of(gaspi_timeout_t timeout)
{
    if (is_blocking(timeout) || timeout > NEVER / 2 / MILLISECOND)
        return NEVER;
    return clock_now() + timeout * MILLISECOND;
}

static bool receive(unsigned flags)
{
    /* Relaxed: the progress thread receives what a waiter does not. */
    flags |= atomic_load_explicit(&added_flags, memory_order_relaxed);
    return hooks.receive && (hooks.receives_always | (flags & WAIT_FOR_MESSAGE)) &&
           hooks.receive(flags);
}

/* Two threads that yield to each other can stay on one CPU for long while another is idle, since
 * the kernel looks for an idle CPU at a wake-up. So they nap now and then, and ever more rarely. */
static bool should_nap(void)
{
    unsigned yields = cpu.shared_yields = cpu.is_shared ? cpu.shared_yields + 1 : 0;
    return !host_is_crowded && yields >= YIELDS_BEFORE_NAP &&
           (!(yields & (yields - 1)) || yields % MOST_YIELDS_PER_NAP == 0);
}

static void yield(struct waiter *waiter, uint64_t now)
{
    if (waiter->timeout != GASPI_TEST && should_nap())
        sleep_uncancelled(MICROSECOND);
    else
        sched_yield();
    waiter->last_yield = clock_now();
    uint64_t taken = waiter->last_yield - now;
    cpu.is_shared = taken > SWITCH_TIME;
    if (cpu.is_shared)
        waiter->yielded += taken;
    if (taken > SLICE_TIME)
        cpu.sleeps_due = SLEEPS_AFTER_SLICE;
}

static gaspi_return_t time_out(const struct waiter *waiter)
{
    static THREAD_LOCAL uint64_t published;
    uint64_t now = clock_read(CLOCK_MONOTONIC_COARSE);
    if (waiter_publish && (now - published > PUBLISH_DELAY || this_thread.published_wait)) {
        published = now;
        waiter_publish(waiter, now, true);
    }
    return GASPI_TIMEOUT;
}

static void publish_wait_reason(struct waiter *waiter, uint64_t now)
{
    if (waiter_publish && now - larger(waiter->began, waiter->published) > PUBLISH_DELAY) {
        waiter->published = now;
        waiter_publish(waiter, waiter->began, false);
    }
}

/* A program that loops on GASPI_TEST must not keep the CPU from the rank that it waits for. */
static gaspi_return_t pause_for_test(struct waiter *waiter, unsigned flags)
{
    if (waiter->spins++ == 0 && receive(flags))
        return GASPI_SUCCESS;
    if (host_is_crowded || cpu.is_shared || ++cpu.failed_tests % TESTS_PER_YIELD == 0)
        yield(waiter, clock_now());
    return time_out(waiter);
}

static void sleep_on(struct waiter *waiter, struct futex_event *wakeup, unsigned flags,
                     uint64_t now)
{
    waiter->will_sleep = true;
    if (waiter->armed_wakeup != wakeup) {
        waiter->armed = futex_event_arm(wakeup);
        waiter->armed_wakeup = wakeup;
        return;
    }
    if (waiters_hand_back()) {
        waiter_refresh(waiter);
        return;
    }
    uint64_t longest = LONGEST_SLEEP;
    if ((flags & (WAIT_FOR_NIC | WAIT_FOR_COMPLETION)) &&
        (hooks.has_silent_transport || (flags & WAIT_UNSIGNALLED)))
        longest = smaller(flags & WAIT_FOR_NIC ? LONGEST_NAP : LONGEST_SLEEP,
                          (now - waiter->quiet_since) / 8 + 10 * MICROSECOND);
    if ((flags & WAIT_UNFENCED) && waiter->armed != waiter->slept_on)
        longest = smaller(longest, STORE_DELAY);
    futex_event_sleep(wakeup, waiter->armed, smaller(longest, waiter->deadline - now));
    if ((flags & WAIT_UNFENCED) && clock_now() - now >= STORE_DELAY)
        waiter->slept_on = waiter->armed;
    waiter->armed_wakeup = NULL;
    if (cpu.sleeps_due)
        cpu.sleeps_due--;
}

/* For how long a wait may poll without a sign of progress. */
static uint64_t polling_time(const struct waiter *waiter, unsigned flags, uint64_t quiet)
{
    if (wait_mode != WAIT_MODE_AUTO)
        return wait_mode == WAIT_MODE_POLL ? NEVER : 0;
    if (cpu.sleeps_due)
        return cpu.is_shared || host_is_crowded ? 0 : SPIN_TIME;
    if (cpu_supply == CPUS_ARE_RATIONED)
        return RATIONED_TIME;
    /* The progress thread's short runs do not make the CPU a shared one. */
    bool is_shared = host_is_crowded || (cpu.is_shared && waiter->yielded > quiet / 4);
    /* Among ranks that take turns, a passive receiver yields as the others do. */
    if ((flags & WAIT_PASSIVELY) && !host_is_crowded)
        return PASSIVE_TIME;
    return is_shared ? SHARED_CPU_TIME : OWN_CPU_TIME;
}

static void begin_quiet(struct waiter *waiter, uint64_t now)
{
    /* A program that repeats a call after each timeout must come to rest too. */
    waiter->quiet_since = now - timed_out.ended < RETRY_TIME ? timed_out.quiet_since : now;
    timed_out.ended = 0;
    waiter->last_yield = now;
    waiter->yielded = 0;
}

static NOINLINE gaspi_return_t pause_by_clock(struct waiter *waiter, struct futex_event *wakeup,
                                              unsigned flags, bool has_progressed)
{
    if (are_interrupted)
        return GASPI_ERR_NOINIT;
    if (!waiter->deadline)
        waiter->deadline = deadline_of(waiter->timeout);
    uint64_t now = clock_now();
    if (!waiter->quiet_since)
        begin_quiet(waiter, now);
    if (now >= waiter->deadline) {
        timed_out.quiet_since = waiter->quiet_since;
        timed_out.ended = now;
        return time_out(waiter);
    }
    if (!waiter->began)
        waiter->began = waiter->last_check = now;
    waiter->is_check_due = now - waiter->last_check >= CHECK_INTERVAL;
    if (waiter->is_check_due)
        waiter->last_check = now;
    publish_wait_reason(waiter, now);
    if (has_progressed)
        return GASPI_SUCCESS;

    uint64_t quiet = now - waiter->quiet_since;
    if (waiter->will_sleep || quiet >= polling_time(waiter, flags, quiet)) {
        waiter->spins = SPINS_PER_CLOCK - 1; /* no more spinning between the pauses */
        sleep_on(waiter, wakeup, flags, now);
    } else if (cpu.is_shared || host_is_crowded || now - waiter->last_yield >= SPIN_TIME) {
        yield(waiter, now);
    }
    return GASPI_SUCCESS;
}

gaspi_return_t waiter_pause(struct waiter *waiter, struct futex_event *wakeup, unsigned flags)
{
    deferred_work_run();
    if (waiter->timeout == GASPI_TEST)
        return pause_for_test(waiter, flags);
    /* A thread that is about to sleep leaves the transports to the progress thread. */
    bool has_progressed = !waiter->will_sleep && receive(flags);
    waiter->is_check_due = false;
    /* What came first is likely to end the wait, so the clock is not read for it. */
    if (has_progressed && !waiter->has_received) {
        waiter->has_received = true;
        waiter_refresh(waiter);
        return GASPI_SUCCESS;
    }
    /* Other threads' traffic does not keep a passive receiver awake. */
    has_progressed &= !(flags & WAIT_PASSIVELY);
    if (has_progressed)
        waiter_refresh(waiter);
    if (++waiter->spins % SPINS_PER_CLOCK == 0 || has_progressed || cpu.is_shared ||
        host_is_crowded)
        return pause_by_clock(waiter, wakeup, flags, has_progressed);
    cpu_pause();
    return GASPI_SUCCESS;
}
