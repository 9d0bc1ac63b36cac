/* One member posts through two cells to two readers: node_ring.c. Either a reader passes cells while
 * they are overwritten, or the posts are loans, which each reader may refuse and the poster may
 * withdraw whenever it waits. A read that succeeds has its post's bytes, nothing races, and nobody
 * sleeps for good.
 *
 * Each cell has bytes of its own here; node_ring_room.pml checks their places. A post's exchange and
 * reader are one word, whose release and acquire stand for the two fences around those fields. The
 * futex event is taken to be as futex_event.pml shows it. */
#define WITHOUT_CLEARING_THE_SEQUENCE 1
#define WITHOUT_FENCE_IN_POST 2
#define WITHOUT_RELEASE_OF_THE_SEQUENCE 3
#define WITHOUT_ACQUIRE_OF_THE_SEQUENCE 4
#define WITHOUT_FENCE_IN_FIND 5
#define WITHOUT_SECOND_LOAD_OF_THE_SEQUENCE 6
#define WITHOUT_SKIPPING_A_LAP 7
#define WITHOUT_RELEASE_OF_THE_DONE_WORD 8
#define WITHOUT_RELEASE_OF_THE_DONE_SERIAL 9
#define WITHOUT_SIGNAL_AT_THE_END 10
#define WITHOUT_AWAITING_EVERY_READER 11
#define WITHOUT_SIGNAL_OF_A_REFUSAL 12
#define WITHOUT_SIGNAL_AFTER_SERVING 13
#define WITHOUT_RELEASE_OF_THE_MODE 14
#define WITHOUT_SETTLING 15
#define WITHOUT_FENCE_IN_WITHDRAW 16
#define WITHOUT_FENCE_IN_READ_LOAN 17

#define THREADS 3
#define AGES 2
#define CELLS 2
#define SEQUENCE(post) ((post) % CELLS)
#define LABEL(post) (2 + (post) % CELLS)
#define MODE(post) (4 + (post) % CELLS)
#define IS_REFUSED(post) (6 + (post) % CELLS)
#define DONE_SERIAL(reader) (7 + (reader))
#define DONE_WORD(reader) (9 + (reader))
#define REFUSALS 12
#define IS_WITHDRAWN 13
/* The program's buffer. It is atomic since a withdrawal lets the program race with the readers. */
#define SOURCE 14
#define ATOMICS 15
#define FIELDS(post) (15 + (post) % CELLS)
#define BYTES(post) (17 + (post) % CELLS)
#define WORDS 19
#include "memory.inc"

#define NUMBERS 4
#define NAME(serial, number) ((serial) * NUMBERS + (number))
#define ALL 3 /* readers are a bit each, and so 1 and 2 stand for themselves */
#define IN_RING 0
#define LENT 1
#define CHANGED 1 /* of the source, which is 0 while it is lent */
#define LENT_BYTES 9 /* any other post holds its sequence number */

/* The posts, by sequence number. Without loans they are for 1, 1, 2 and all, and the second and third
 * share an exchange. With loans, those for all and for 2 are lent, and the third is for 1. */
#define POSTS (lends -> 3 : 4)
#define LOANS (lends -> 2 : 0)
#define IS_LOAN(post) ((post) <= LOANS)
#define NAME_OF(post) ((post) == POSTS -> NAME(2, 1) : NAME(1, ((post) == 1 -> 1 : 2)))
#define READERS(post) ((post) == (lends -> 1 : 4) -> ALL : ((post) == (lends -> 2 : 3) -> 2 : 1))

bool is_revoked;
byte sleepers; /* a bit each */
#define signal_unless(without) sleepers = (mutation == without -> sleepers : 0)

#define await(condition) atomic { \
    do \
    :: condition -> break \
    :: else -> sleepers = sleepers | 1 << ME; !(sleepers >> ME & 1) \
    od; skip }

#define DONE(serial, word) (word / NUMBERS == serial -> word : NAME(serial, NUMBERS - 1))
#define OLDEST (reclaimed + 1)
#define IS_LENDING (reclaimed < last_lent)

inline serve_readers()
{
    load(REFUSALS, SEQ_CST, value);
    if
    :: value != served ->
        served = value;
        for (cell : OLDEST .. last_lent) {
            load(IS_REFUSED(cell), SEQ_CST, value);
            if
            :: value && NEWEST(MODE(cell)) == LENT ->
                atomic {
                    plain_write(BYTES(cell), LENT_BYTES);
                    store(MODE(cell), IN_RING, UNLESS(WITHOUT_RELEASE_OF_THE_MODE, RELEASE))
                }
            :: else
            fi
        }
        atomic { signal_unless(WITHOUT_SIGNAL_AFTER_SERVING); cell = 0; value = 0 }
    :: else -> value = 0
    fi
}

inline await_reader()
{
    do
    ::  load(DONE_SERIAL(reader), ACQUIRE, serial);
        atomic {
            load(DONE_WORD(reader), ACQUIRE, value);
            is_done = DONE(serial, value) >= NAME_OF(OLDEST);
            serial = 0;
            value = 0
        };
        if
        :: is_done -> is_done = false; break
        :: !is_done && IS_LENDING -> goto withdraw
        :: !is_done && IS_LENDING -> serve_readers()
        :: else
        fi;
        await(DONE(NEWEST(DONE_SERIAL(reader)), NEWEST(DONE_WORD(reader))) >= NAME_OF(OLDEST) ||
              IS_LENDING && NEWEST(REFUSALS) != served)
    od
}

inline reclaim()
{
    atomic {
        awaited = READERS(OLDEST);
        awaited = (mutation == WITHOUT_AWAITING_EVERY_READER && awaited == ALL -> 1 : awaited)
    };
    for (reader : 1 .. 2) {
        if
        :: awaited & reader -> await_reader()
        :: else
        fi
    }
    atomic { reclaimed++; reader = 0; awaited = 0 }
}

/* Stores share a step where a stale load shows the states in between. */
inline run_post()
{
    atomic {
        if
        :: mutation == WITHOUT_CLEARING_THE_SEQUENCE
        :: else -> store(SEQUENCE(post), 0, RELAXED)
        fi;
        store(LABEL(post), NAME_OF(post) * 4 + READERS(post), UNLESS(WITHOUT_FENCE_IN_POST, RELEASE))
    };
    atomic {
        store(MODE(post), IS_LOAN(post), RELAXED);
        plain_write(FIELDS(post), post);
        if
        :: IS_LOAN(post) -> store(IS_REFUSED(post), false, RELAXED); last_lent = post
        :: else -> plain_write(BYTES(post), post)
        fi;
        store(SEQUENCE(post), post, UNLESS(WITHOUT_RELEASE_OF_THE_SEQUENCE, RELEASE));
        /* Once the loans are settled, the program has its buffer back. */
        if
        :: lends && post == LOANS + (mutation != WITHOUT_SETTLING) -> store(SOURCE, CHANGED, RELAXED)
        :: else
        fi;
        sleepers = 0
    }
}

proctype poster(bool lends)
{
    byte post, reclaimed, last_lent, served, awaited, reader, cell, serial, value;
    bool is_done;
    for (post : 1 .. POSTS) {
        do
        :: post - OLDEST == CELLS || post > LOANS && IS_LENDING -> reclaim()
        :: else -> break
        od;
        run_post()
    }
    goto over;
withdraw:
    atomic {
        skip;
        store(IS_WITHDRAWN, true, SEQ_CST);
        fence_unless(mutation == WITHOUT_FENCE_IN_WITHDRAW);
        store(SOURCE, CHANGED, RELAXED);
        is_revoked = true;
        sleepers = 0
    };
over:
    atomic { post = 0; reclaimed = 0; last_lent = 0; served = 0; awaited = 0; reader = 0 }
}

#define await_poster(condition) atomic { \
    await(condition || is_revoked); \
    if :: !(condition) -> goto over :: else fi; skip }

inline find_post()
{
    do
    ::  atomic {
            await_poster(NEWEST(SEQUENCE(cursor + 1)) > cursor);
            load(SEQUENCE(cursor + 1), UNLESS(WITHOUT_ACQUIRE_OF_THE_SEQUENCE, ACQUIRE), sequence)
        };
        if
        :: sequence <= cursor -> sequence = 0
        :: sequence > cursor + 1 ->
            atomic {
                cursor = (mutation == WITHOUT_SKIPPING_A_LAP -> sequence : sequence - CELLS);
                sequence = 0
            }
        :: else ->
            load(LABEL(sequence), UNLESS(WITHOUT_FENCE_IN_FIND, ACQUIRE), label);
            atomic {
                load(SEQUENCE(sequence), RELAXED, value);
                if
                :: value != sequence && mutation != WITHOUT_SECOND_LOAD_OF_THE_SEQUENCE ||
                   label / 4 < NAME_OF(post) -> cursor++
                :: else ->
                    assert(label / 4 == NAME_OF(post)); /* or it would wait for good */
                    if
                    :: label & ME -> label = 0; value = 0; break
                    :: else -> cursor++
                    fi
                fi;
                sequence = 0; label = 0; value = 0
            }
        fi
    od
}

/* Leaves the loop in run_read if it has the bytes. */
inline read_loan()
{
    load(IS_REFUSED(sequence), SEQ_CST, value);
    if
    :: !value -> load(IS_WITHDRAWN, SEQ_CST, value)
    :: else
    fi;
    if
    :: !value ->
        store(IS_REFUSED(sequence), true, SEQ_CST);
        atomic {
            update(REFUSALS, before + 1, SEQ_CST, value);
            signal_unless(WITHOUT_SIGNAL_OF_A_REFUSAL)
        }
    :: !value ->
        atomic {
            load(SOURCE, RELAXED, bytes);
            fence_unless(mutation == WITHOUT_FENCE_IN_READ_LOAN)
        };
        load(IS_WITHDRAWN, RELAXED, value);
        if
        :: !value -> bytes = bytes + LENT_BYTES; break
        :: else
        fi
    :: else
    fi;
    atomic { value = 0; bytes = 0; await_poster(NEWEST(MODE(sequence)) == IN_RING) }
}

inline run_read()
{
    find_post();
    atomic { plain_read(FIELDS(sequence), value); assert(value == post); value = 0 };
    do
    ::  load(MODE(sequence), ACQUIRE, value);
        if
        :: value == LENT -> read_loan()
        :: else -> plain_read(BYTES(sequence), bytes); break
        fi
    od;
    atomic { assert(bytes == (IS_LOAN(post) -> LENT_BYTES : post)); bytes = 0; sequence = 0 }
}

inline run_end()
{
    atomic {
        store(DONE_WORD(ME), NAME_OF(post), UNLESS(WITHOUT_RELEASE_OF_THE_DONE_WORD, RELEASE));
        store(DONE_SERIAL(ME), NAME_OF(post) / NUMBERS,
              UNLESS(WITHOUT_RELEASE_OF_THE_DONE_SERIAL, RELEASE));
        signal_unless(WITHOUT_SIGNAL_AT_THE_END)
    }
}

proctype neighbour(bool lends)
{
    byte post, cursor, sequence, label, value, bytes;
    for (post : 1 .. POSTS) {
        if
        :: READERS(post) & ME -> run_read(); run_end()
        :: else
        fi
    }
over:
    atomic { post = 0; cursor = 0; sequence = 0 }
}

init
{
    bool lends;
    atomic {
        read_mutation();
        /* The later mutations show only with loans. */
        if
        :: mutation < WITHOUT_AWAITING_EVERY_READER
        :: lends = true
        fi;
        run poster(lends); run neighbour(lends); run neighbour(lends)
    }
}
