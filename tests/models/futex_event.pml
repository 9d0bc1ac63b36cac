/* Producers write and notify, and waiters wait for one of them each, on one futex event. The code
 * is lib/util/futex_event.[ch], lib/seam/notifications.[ch] and sleep_on in lib/progress/waiter.c.
 * There are two producers and one waiter, or the reverse. The first producer may die at any step.
 * Whoever sees a notification sees the data, and only a death loses a wake-up.
 *
 * Either the producers call futex_event_signal, which fences, or they call notification_set, which
 * need not, and the waiters have WAIT_UNFENCED. Their sleeps on a value are then short until one has
 * lasted STORE_DELAY, after which all earlier stores are taken to be visible. */
#define WITHOUT_FENCE_IN_SIGNAL 1
#define WITHOUT_FENCE_IN_ARM 2
#define WITHOUT_CHECK_AFTER_ARMING 3
#define WITHOUT_COUNT_OF_WAKE_UPS 4
#define WITHOUT_RELEASE 5
#define WITHOUT_ACQUIRE 6
#define WITHOUT_LONGEST_SLEEP 7
#define WITHOUT_SHORT_SLEEP 8
#define WITHOUT_SHORT_SLEEP_ON_LATER_VALUES 9
#define WITHOUT_REPEAT_AFTER_EARLY_WAKE_UP 10

#define THREADS 3
#define AGES 3
#define EVENT 0
#define SLOT(producer) (1 + producer)
#define ATOMICS 3
#define DATA(producer) (3 + producer)
#define WORDS 5
#define ARMED 1
#include "memory.inc"

bool has_died, is_unfenced;
byte sleepers; /* in the kernel, a bit each */

/* Each atomic block has one access that other threads can observe. */
inline futex_event_signal()
{
    fence_unless(mutation == WITHOUT_FENCE_IN_SIGNAL);
    atomic { load(EVENT, RELAXED, word); if :: word & ARMED -> word = 0 :: else -> goto over fi };
    atomic { load(EVENT, RELAXED, word); if :: word & ARMED :: else -> goto over fi };
    atomic {
        compare_exchange(EVENT, word, (mutation == WITHOUT_COUNT_OF_WAKE_UPS -> 0 : word + 1), found);
        if :: found == word -> word = 0; found = 0 :: else -> goto over fi
    };
    sleepers = 0
}

/* The part of notification_set behind its store. The owner may take an interest at any time. */
inline skip_unless_wanted()
{
    if
    :: is_unfenced -> load(EVENT, RELAXED, word); if :: word & ARMED -> word = 0 :: else -> goto over fi
    :: true
    fi
}

/* Only the atomic words: it takes an acquire to see the data behind them. */
inline make_stores_visible()
{
    d_step {
        EACH(view, THREADS) {
            EACH(row, AGES - 1) { MISSED(view, row) = MISSED(view, row) & ~((1 << ATOMICS) - 1) }
        }
        tidy()
    }
}

#define IS_SHORT (is_unfenced && armed != slept_on && mutation != WITHOUT_SHORT_SLEEP && \
                  !(slept_on && mutation == WITHOUT_SHORT_SLEEP_ON_LATER_VALUES))

proctype producer()
{
    byte word, found;
    {
        atomic { plain_write(DATA(ME), 1); store(SLOT(ME), 1, UNLESS(WITHOUT_RELEASE, RELEASE)) };
        atomic { skip_unless_wanted() };
        futex_event_signal()
    } unless { ME == 0 && has_died };
over:
    atomic { word = 0; found = 0 }
}

proctype waiter(byte awaited)
{
    byte value, armed, slept_on;
    bool is_short;
check:
    atomic {
        load(SLOT(awaited), UNLESS(WITHOUT_ACQUIRE, ACQUIRE), value);
        if
        :: value -> plain_read(DATA(awaited), value); assert(value); goto over
        :: !value && armed -> goto sleep
        :: else
        fi
    };
    atomic { update(EVENT, before | ARMED, RELAXED, armed); armed = armed | ARMED };
    atomic {
        fence_unless(mutation == WITHOUT_FENCE_IN_ARM);
        if :: mutation == WITHOUT_CHECK_AFTER_ARMING :: else -> goto check fi
    };
sleep:
    atomic {
        sleepers = sleepers | (NEWEST(EVENT) == armed) << ME;
        is_short = IS_SHORT && sleepers >> ME & 1;
        if :: is_short -> is_short = false; goto short_sleep :: else fi;
        armed = 0;
        if
        :: !(sleepers >> ME & 1) -> goto check
        :: timeout && !NEWEST(SLOT(awaited)) /* the notification was never set */
        :: timeout && has_died && NEWEST(SLOT(awaited)) && mutation != WITHOUT_LONGEST_SLEEP ->
            /* The sleep has timed out, and by then the store is visible. */
            MISSED(ME, 0) = MISSED(ME, 0) & ~(1 << SLOT(awaited));
            goto check
        fi;
        goto over
    };
short_sleep:
    atomic {
        if
        :: !(sleepers >> ME & 1) ->
            slept_on = (mutation == WITHOUT_REPEAT_AFTER_EARLY_WAKE_UP -> armed : slept_on)
        :: sleepers = sleepers & ~(1 << ME); slept_on = armed; make_stores_visible()
        fi;
        armed = 0;
        goto check
    };
over:
    atomic { value = 0; armed = 0; slept_on = 0 }
}

init
{
    atomic {
        read_mutation();
        if :: is_unfenced = false :: is_unfenced = true fi;
        run producer();
        if
        :: run producer(); run waiter(1)
        :: run waiter(0); run waiter(1)
        fi
    };
    if
    :: has_died = true
    :: skip
    fi
}
