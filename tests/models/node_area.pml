/* Three members sum values in three intra-node steps, so that a slot is used again: node_step.c.
 * The area is flat, a tree, or has a leader that releases the others. Any one member may die at any
 * time, and in the tree one may take its last step in another collective. Who succeeds has the right
 * sum, and nobody fails without such a fault or sleeps for good. The futex event is taken to be as
 * futex_event.pml shows it. */
#define WITHOUT_RELEASE_IN_FILL 1
#define WITHOUT_ACQUIRE_IN_IS_FILLED 2
#define WITHOUT_ORDER_OF_THE_COUNTER 3
#define WITHOUT_SECOND_SLOT 4
#define WITHOUT_SIGNAL_AT_THE_TOP 5
#define WITHOUT_GIVING_UP 6
#define WITHOUT_CHECKING_THE_CHILDREN 7

#define THREADS 3
#define AGES 2
#define STEPS 3
#define RADIX 2
/* The leaves come first, then two inner nodes. */
#define ROOT 5
#define SLOT(node) (2 * (node) + (mutation == WITHOUT_SECOND_SLOT -> 0 : number % 2))
#define COUNTER (12 + ME / RADIX)
#define ATOMICS 14
#define BYTES(node) (ATOMICS + SLOT(node))
#define WORDS 26
#include "memory.inc"

#define NOBODY THREADS
/* The step's number also holds the collective's serial. */
#define STEP_NUMBER (has_mismatch && ME == 1 && number == STEPS -> STEPS + 1 : number)
#define VALUE(member) (STEP_NUMBER << member)
#define TOP_START (is_tree -> THREADS : 0)
#define TOP_END (is_tree -> ROOT : THREADS)
#define FIRST_CHILD (ME / RADIX * RADIX)
#define CHILDREN (ME < RADIX -> RADIX : 1)

bool is_tree, has_other_hosts, has_mismatch;
byte dead = NOBODY;
byte sleepers; /* a bit each */

inline fill(filled, content)
{
    atomic {
        plain_write(BYTES(filled), content);
        store(SLOT(filled), STEP_NUMBER, UNLESS(WITHOUT_RELEASE_IN_FILL, RELEASE))
    }
}

inline fold(first, end)
{
    atomic {
        sum = 0;
        for (node : first .. end - 1) { plain_read(BYTES(node), value); sum = sum + value }
    }
}

/* find_awaited and stall_judge: at once if the dead one has not arrived or owes the release, and else
 * after a time without progress. */
#define MUST_GIVE_UP (dead != NOBODY && NEWEST(SLOT(dead)) != STEP_NUMBER || \
                      dead == 0 && has_other_hosts || \
                      (dead != NOBODY || has_mismatch && number == STEPS) && timeout && \
                          mutation != WITHOUT_GIVING_UP)

inline await_slot(awaited)
{
    do
    :: NEWEST(SLOT(awaited)) == STEP_NUMBER -> break
    :: else ->
        sleepers = sleepers | 1 << ME;
        if
        :: !(sleepers >> ME & 1)
        :: MUST_GIVE_UP -> goto over
        fi
    od;
    skip;
    load_newest(SLOT(awaited), UNLESS(WITHOUT_ACQUIRE_IN_IS_FILLED, ACQUIRE), value)
}

inline do_own_part()
{
    fill(ME, VALUE(ME));
    if
    :: is_tree ->
        update(COUNTER, before + 1, UNLESS(WITHOUT_ORDER_OF_THE_COUNTER, ACQ_REL), value);
        if
        :: value + 1 < CHILDREN
        :: else ->
            store(COUNTER, 0, RELAXED);
            /* The last child has no sibling, and so loads its own slot. */
            load(SLOT((CHILDREN > 1 -> ME ^ 1 : ME)), ACQUIRE, value);
            if
            :: value != STEP_NUMBER && mutation != WITHOUT_CHECKING_THE_CHILDREN
            :: else ->
                fold(FIRST_CHILD, FIRST_CHILD + CHILDREN);
                fill(THREADS + ME / RADIX, sum);
                sleepers = (mutation == WITHOUT_SIGNAL_AT_THE_TOP -> sleepers : 0)
            fi
        fi
    :: else -> sleepers = 0
    fi
}

proctype member()
{
    byte number, node, value, sum;
    {
        for (number : 1 .. STEPS) {
            do_own_part();
            /* A filled slot stays so, so others need a turn only while this member sleeps. */
            atomic {
                if
                :: has_other_hosts && ME != 0 -> await_slot(ROOT); plain_read(BYTES(ROOT), sum)
                :: else ->
                    for (node : TOP_START .. TOP_END - 1) { await_slot(node) }
                    fold(TOP_START, TOP_END)
                fi;
                assert(sum == VALUE(0) + VALUE(1) + VALUE(2));
                value = 0;
                node = 0
            };
            if
            :: has_other_hosts && ME == 0 -> fill(ROOT, sum); atomic { sleepers = 0; sum = 0 }
            :: else -> sum = 0
            fi
        }
    } unless { dead == ME };
over:
    atomic { number = 0; node = 0; value = 0; sum = 0 }
}

init
{
    atomic {
        read_mutation();
        if
        :: is_tree = true
        :: is_tree = true; has_mismatch = true
        :: has_other_hosts = true
        :: skip
        fi;
        run member(); run member(); run member()
    };
    if
    :: dead = 0
    :: dead = 1
    :: dead = 2
    :: skip
    fi
}
