#include "common/launch/fast_clock.h"

#ifdef __x86_64__
#include <fcntl.h>
#include <stdbool.h>
#include <unistd.h>

#include "common/cancel.h"

enum { SAMPLES = 16 };

/* Only then does the counter have one rate, and one value on all CPUs. */
static bool is_counter_trusted(void)
{
    char name[8] = "";
    int cancel_state = cancel_disable();
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY | O_CLOEXEC);
    bool is_trusted = fd >= 0 && read(fd, name, sizeof name - 1) > 0 && strcmp(name, "tsc\n") == 0;
    if (fd >= 0)
        close(fd);
    cancel_restore(cancel_state);
    return is_trusted;
}

/* Both clocks at one moment. The quickest of several tries has not been interrupted. */
static void sample(struct fast_clock *moment)
{
    uint64_t quickest = UINT64_MAX;
    for (int i = 0; i < SAMPLES; i++) {
        uint64_t before = __builtin_ia32_rdtsc();
        uint64_t time = clock_now();
        uint64_t taken = __builtin_ia32_rdtsc() - before;
        if (taken < quickest) {
            quickest = taken;
            moment->ticks = before + taken / 2;
            moment->time = time;
        }
    }
}

void fast_clock_calibrate(struct fast_clock *clock)
{
    if (clock->scale || !is_counter_trusted())
        return;
    struct fast_clock first = {0};
    sample(&first);
    sleep_uncancelled(MILLISECOND);
    do
        sample(clock);
    while (clock->time - first.time < MILLISECOND);
    /* Without floating point, whose traps the program may have enabled. */
    unsigned __int128 time = clock->time - first.time;
    uint64_t scale = (uint64_t)((time << 32) / larger(clock->ticks - first.ticks, 1));
    /* Pairs with the load in fast_clock_read. */
    atomic_store_explicit(&clock->scale, scale, memory_order_release);
}
#else
void fast_clock_calibrate(struct fast_clock *clock)
{
    (void)clock;
}
#endif
