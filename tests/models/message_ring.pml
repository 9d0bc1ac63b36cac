/* A sender's messages go through a ring of two slots or over the socket, to a target with a polling
 * thread and a progress thread. The code is transports/shm/ring.[ch], outbound.c and inbound.c, and
 * `deliver` in transports/stream/receive.c. The polling may end after any poll, with `is_polled`
 * left set, and the sender may die at any step.
 *
 * Each message that was published or put into the socket is delivered once, whole and in order, and
 * before the sender's loss is reported.
 *
 * Left out: `spill`, and the timer that calls outbound_wake_target. */
#define WITHOUT_RELEASE_OF_SEQUENCE 1
#define WITHOUT_ACQUIRE_OF_SEQUENCE 2
#define WITHOUT_RELEASE_OF_HEAD 3
#define WITHOUT_ACQUIRE_OF_HEAD 4
#define WITHOUT_CHECK_OF_ROOM 5
#define WITHOUT_CHECK_OF_SOCKET_MESSAGES 6
#define WITHOUT_CATCH_UP_BEFORE_MESSAGE 7
#define WITHOUT_CATCH_UP_BEFORE_LOSS 8
#define WITHOUT_DELIVERING_BEFORE_COUNTING 9
#define WITHOUT_WAKE_UP_MESSAGE 10
#define WITHOUT_LOCK_IN_POLL_MESSAGES 11

#define MESSAGES 4
#define RING_SLOTS 2

#define THREADS 3
#define AGES 2
#define HEAD 0
#define SOCKET_MESSAGES 1
/* These two only pass the views on, as the kernel and the mutex do. */
#define SOCKET 2
#define RECEIVE_LOCK 3
#define SEQUENCE(index) (4 + (index) % RING_SLOTS)
#define ATOMICS 6
#define SLOT(index) (6 + (index) % RING_SLOTS)
#define WORDS 8
#include "memory.inc"

/* Messages are numbered from 1. */
#define WAKE_UP 0
#define END_CLOSED 255
chan socket = [2 * MESSAGES + 1] of { byte };

bool is_polled; /* a hint, which orders nothing */
bool is_locked, has_died;
byte sent, delivered;
hidden byte unused;

inline put_into_socket(what)
{
    store(SOCKET, 0, RELEASE);
    socket ! what
}

inline look_at_messages()
{
    load(HEAD, UNLESS(WITHOUT_ACQUIRE_OF_HEAD, ACQUIRE), finished)
}

inline look_at_socket_messages()
{
    load_newest(SOCKET_MESSAGES, SEQ_CST, is_socket_empty);
    is_socket_empty = (is_socket_empty == socket_messages)
}

#define IS_FULL (published - finished == RING_SLOTS)

/* With the link's lock, which makes its threads one. */
proctype sender()
{
    byte published, finished, socket_messages, is_socket_empty;
    {
        skip;
next:
        if
        :: sent < MESSAGES && !is_polled -> goto by_socket
        :: sent < MESSAGES && is_polled
        :: published != finished -> goto wake_target
        :: sent == MESSAGES && published == finished -> goto over
        fi;
        atomic { /* outbound_send */
            look_at_socket_messages();
            if
            :: is_socket_empty || mutation == WITHOUT_CHECK_OF_SOCKET_MESSAGES -> is_socket_empty = 0
            :: else -> goto by_socket
            fi
        };
        atomic {
            if :: IS_FULL -> look_at_messages() :: else fi;
            if :: IS_FULL && mutation != WITHOUT_CHECK_OF_ROOM -> goto by_socket :: else fi;
            plain_write(SLOT(published), sent + 1)
        };
        atomic {
            store(SEQUENCE(published), published + 1, UNLESS(WITHOUT_RELEASE_OF_SEQUENCE, RELEASE));
            published++;
            sent++;
            goto next
        };
by_socket:
        atomic { sent++; socket_messages++; put_into_socket(sent); goto next };
wake_target:
        look_at_messages();
        atomic { skip; look_at_socket_messages() };
        atomic {
            if
            :: published != finished && is_socket_empty && mutation != WITHOUT_WAKE_UP_MESSAGE ->
                is_polled = false;
                socket_messages++;
                put_into_socket(WAKE_UP)
            :: else
            fi;
            is_socket_empty = 0;
            /* It has returned true, so only a new message brings another call for certain. */
            if :: sent < MESSAGES -> goto next :: else fi
        };
over:
        skip
    } unless { atomic { has_died; put_into_socket(END_CLOSED) } };
    atomic { published = 0; finished = 0; socket_messages = 0; is_socket_empty = 0 }
}

inline lock()
{
    !is_locked -> is_locked = true;
    load_newest(RECEIVE_LOCK, ACQUIRE, unused)
}

inline unlock()
{
    store(RECEIVE_LOCK, 0, RELEASE);
    is_locked = false
}

inline deliver(number)
{
    delivered++;
    assert(number == delivered);
    number = 0
}

inline deliver_messages()
{
    atomic { load(HEAD, RELAXED, index); left = RING_SLOTS };
    do
    :: atomic {
            if :: left -> left-- :: else -> break fi;
            load(SEQUENCE(index), UNLESS(WITHOUT_ACQUIRE_OF_SEQUENCE, ACQUIRE), value);
            if :: value == index + 1 :: else -> break fi;
            plain_read(SLOT(index), value);
            deliver(value)
        };
        atomic { index++; store(HEAD, index, UNLESS(WITHOUT_RELEASE_OF_HEAD, RELEASE)) }
    od;
    atomic { index = 0; left = 0; value = 0 }
}

#define HAS_WORK (NEWEST(SEQUENCE(NEWEST(HEAD))) == NEWEST(HEAD) + 1)

proctype poller()
{
    byte index, left, value;
    do
    :: is_polled = true
    :: is_polled = false /* inbounds_hand_back */
    :: atomic { HAS_WORK && !is_locked && mutation != WITHOUT_LOCK_IN_POLL_MESSAGES -> lock() };
        deliver_messages();
        atomic { unlock() }
    :: HAS_WORK && mutation == WITHOUT_LOCK_IN_POLL_MESSAGES ->
        atomic { load_newest(RECEIVE_LOCK, ACQUIRE, unused) };
        deliver_messages()
    :: break
    od
}

proctype progress_thread()
{
    byte index, left, value, message, messages;
    do
    :: atomic {
            nempty(socket) && !is_locked -> lock();
            socket ? message;
            load_newest(SOCKET, ACQUIRE, unused);
            messages = messages + (message != END_CLOSED)
        };
        if /* inbound_catch_up */
        :: mutation == WITHOUT_DELIVERING_BEFORE_COUNTING -> store(SOCKET_MESSAGES, messages, SEQ_CST)
        :: else
        fi;
        if
        :: mutation == WITHOUT_CATCH_UP_BEFORE_LOSS && message == END_CLOSED
        :: mutation == WITHOUT_CATCH_UP_BEFORE_MESSAGE && message != END_CLOSED && message != WAKE_UP
        :: else -> deliver_messages()
        fi;
        store(SOCKET_MESSAGES, messages, SEQ_CST);
        atomic {
            if
            :: message == END_CLOSED -> assert(delivered == sent); message = 0
            :: message == WAKE_UP
            :: else -> deliver(message)
            fi;
            unlock()
        }
    :: timeout -> assert(delivered == sent && (has_died || sent == MESSAGES)); break
    od
}

init
{
    atomic { read_mutation(); run sender(); run poller(); run progress_thread() };
    if
    :: has_died = true
    :: skip
    fi
}
