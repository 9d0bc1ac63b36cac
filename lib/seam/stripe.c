#include "lib/seam/stripe.h"

#include <sched.h>

#include "common/cancel.h"

#define NAP (50 * MICROSECOND)

enum { SPINS = 400, YIELDS = 50, NAPS = 20 };

struct stripe_user stripe_user;

bool stripe_await(struct stripe *stripe)
{
    /* Long enough for a waiter that naps to get its turn. */
    if (atomic_exchange(&stripe->is_wanted, false))
        sleep_uncancelled(2 * NAP);
    for (unsigned tries = 0; tries < SPINS + YIELDS + NAPS; tries++) {
        /* Relaxed: only a hint that it is worth trying. */
        if (!atomic_load_explicit(&stripe->holder, memory_order_relaxed) && stripe_try(stripe, 0))
            return true;
        if (tries < SPINS) {
            cpu_pause();
        } else if (tries < SPINS + YIELDS) {
            sched_yield();
        } else {
            stripe->is_wanted = true;
            sleep_uncancelled(NAP);
        }
    }
    uint32_t holder = stripe->holder;
    return (!holder || stripe_user.has_ended(holder - 1)) && stripe_try(stripe, holder);
}
