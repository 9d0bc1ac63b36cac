/* A sender posts three writes, each small or large, through a ring of two slots. The code is
 * transports/shm/ring.[ch], claim.[ch], inbound.c and write_queue.c. Any copy may fail, and the
 * sender may recall between any two of its steps. The target may be lost at any step. A party that
 * stops, or whose death is not noticed yet, is one that is not run.
 *
 * A notification follows its data and all earlier writes. It is set once, or not at all after a loss.
 * The target uses no source or slot of a complete write. Only its claim keeps the sender from ending.
 *
 * Left out: `spill`, claims of several pieces, and a target that is lost but still runs. */
#define WITHOUT_RELEASE_OF_SEQUENCE 1
#define WITHOUT_ACQUIRE_OF_SEQUENCE 2
#define WITHOUT_RELEASE_OF_APPLIED 3
#define WITHOUT_ACQUIRE_OF_APPLIED 4
#define WITHOUT_ORDER_IN_END_PIECE 5
#define WITHOUT_ORDER_IN_CLAIM_FINISH 6
#define WITHOUT_CHECK_OF_ROOM 7
#define WITHOUT_RANGE_CHECK_OF_APPLIED 8
#define WITHOUT_COMPARING_THE_HEAD 9
#define WITHOUT_REFUSAL_WHEN_RECALLED 10
#define WITHOUT_AWAITING_THE_OTHER_PIECE 11
#define WITHOUT_RECALL_AFTER_FAILED_PIECE 12
#define WITHOUT_AWAITING_THE_CLAIM 13
#define WITHOUT_COMPLETING_IN_RECALL 14
#define WITHOUT_SKIPPING_RECALLED_RECORDS 15
#define WITHOUT_RECALL_OF_LATE_WRITE 16
#define WITHOUT_RECALL_FROM_LOST_TARGET 17

#define WRITES 3
#define RECORDS 3 /* a recalled write may be published again, as a new one */
#define RING_SLOTS 2
#define PIECES 2

#define THREADS 2
#define AGES 2
#define HEAD 0
#define APPLIED 1
#define SEQUENCE(index) (2 + (index) % RING_SLOTS)
#define ATOMICS 4
#define SLOT(index) (4 + (index) % RING_SLOTS)
/* All writes go to one place, so that two which are not ordered race. A small one is only a tail. */
#define DATA(piece) (6 + piece)
#define TAIL PIECES
#define SOURCE(write) (9 + write)
#define NOTIFICATION(write) (12 + write)
#define WORDS 15
#include "memory.inc"

/* The head does not fit into a word of memory.inc. Its accesses are sequentially consistent and so
 * never stale: `ring_head` has the value, and HEAD passes the views on. */
short ring_head;
hidden byte unused;
#define load_head(how) load_newest(HEAD, how, unused)
#define update_head(content, how) ring_head = content; update(HEAD, 0, how, unused)

#define SENDER_COPIES 1
#define TARGET_COPIES 2
#define RECALLED 4
#define FRONT 3
#define BACK 5
#define COUNT_OF(head, side) (head >> side & 3)
#define CLAIMED(head) (COUNT_OF(head, FRONT) + COUNT_OF(head, BACK))
#define HEAD_AT(index) ((index) << 7)
#define INDEX(head) (head >> 7)

#define PARTY (ME == 0 -> SENDER_COPIES : TARGET_COPIES)
#define OTHER_PARTY (ME == 0 -> TARGET_COPIES : SENDER_COPIES)
#define SEES(word, content) (!(MISSED(ME, 0) >> (word) & 1) && NEWEST(word) == content)
#define IS_LARGE(write) (large_writes >> (write) & 1)
#define REUSED 9
#define TORN WRITES

byte large_writes; /* a bit each */
bool is_lost;

/* Clears the locals, so that equal states look alike. */
#define start_over() head = 0; index = 0; write = 0; piece = 0; value = 0; has_failed = false; goto next

inline notify()
{
    d_step {
        assert(SEES(DATA(TAIL), write + 1));
        assert(!IS_LARGE(write) || SEES(DATA(0), write + 1) && SEES(DATA(1), write + 1));
        assert(write == 0 || SEES(NOTIFICATION(write - 1), 1));
        assert(!NEWEST(NOTIFICATION(write)))
    };
    plain_write(NOTIFICATION(write), 1)
}

/* One that fails may have written a part. */
inline copy()
{
    if
    :: ME == 0
    :: else ->
        plain_read(SLOT(INDEX(head)), value); assert(value == write);
        plain_read(SOURCE(write), value); assert(value != REUSED); value = 0
    fi;
    if :: has_failed = false :: has_failed = true fi;
    plain_write(DATA(piece), (has_failed -> 0 : write + 1))
}

inline claim_finish(records)
{
    update_head(HEAD_AT(INDEX(ring_head) + records) | (has_failed -> RECALLED : ring_head & RECALLED),
                UNLESS(WITHOUT_ORDER_IN_CLAIM_FINISH, SEQ_CST))
}

#define IS_REFUSED (head & RECALLED && mutation != WITHOUT_REFUSAL_WHEN_RECALLED || \
                    head != ring_head && mutation != WITHOUT_COMPARING_THE_HEAD)

/* With its callers' part for CLAIM_WHOLE. Each atomic block has one access to an atomic word, and a
 * loop around an exchange is one access. */
inline claim_piece()
{
    atomic {
        if
        :: IS_REFUSED || head & PARTY || CLAIMED(head) >= PIECES -> start_over()
        :: else
        fi;
        piece = (ME == 0 -> COUNT_OF(head, FRONT) : PIECES - 1 - COUNT_OF(head, BACK));
        update_head((head | PARTY) + (1 << (ME == 0 -> FRONT : BACK)), SEQ_CST);
        head = HEAD_AT(INDEX(head))
    };
    do
    :: atomic { copy() };
        atomic {
            if :: piece == TAIL && !has_failed -> break :: else fi;
            /* end_piece */
            has_failed = has_failed && mutation != WITHOUT_RECALL_AFTER_FAILED_PIECE;
            if
            :: CLAIMED(ring_head) == PIECES && !has_failed && !(ring_head & RECALLED) &&
               (!(ring_head & OTHER_PARTY) || mutation == WITHOUT_AWAITING_THE_OTHER_PIECE) ->
                load_head(UNLESS(WITHOUT_ORDER_IN_END_PIECE, SEQ_CST));
                piece = TAIL
            :: else ->
                update_head(ring_head & ~PARTY | (has_failed -> RECALLED : 0),
                            UNLESS(WITHOUT_ORDER_IN_END_PIECE, SEQ_CST));
                start_over()
            fi
        }
    od;
    atomic { skip; notify() };
    atomic { claim_finish(1); start_over() }
}

/* The sender's. The first two count records, and the others writes. */
byte published, finished, unpublished, completed;
#define UNFINISHED (published - finished)
#define IS_LATE (UNFINISHED && !IS_LARGE(completed))

/* The program may then change the source. */
inline complete_oldest()
{
    assert(SEES(NOTIFICATION(completed), 1));
    plain_write(SOURCE(completed), REUSED);
    completed++;
    unpublished = (unpublished < completed -> completed : unpublished)
}

inline complete_finished(end)
{
    do
    :: UNFINISHED && finished != end -> finished++; complete_oldest()
    :: else -> break
    od
}

/* Every other step of the sender brings it nearer to the end. */
inline make_no_progress()
{
    assert(head & TARGET_COPIES && !is_lost);
    start_over()
}

proctype sender()
{
    short head;
    byte index, write, piece, value;
    bool has_failed;
next:
    atomic {
        if
        :: completed == WRITES -> goto over
        :: unpublished < WRITES && published < RECORDS && !is_lost &&
           (UNFINISHED < RING_SLOTS || mutation == WITHOUT_CHECK_OF_ROOM) -> /* ring_publish */
            plain_write(SLOT(published), unpublished);
            store(SEQUENCE(published), published + 1, UNLESS(WITHOUT_RELEASE_OF_SEQUENCE, RELEASE));
            published++;
            unpublished++;
            start_over()
        :: IS_LATE -> /* await_small */
            load(APPLIED, UNLESS(WITHOUT_ACQUIRE_OF_APPLIED, ACQUIRE), value);
            if
            :: finished <= value && value <= published || mutation == WITHOUT_RANGE_CHECK_OF_APPLIED ->
                complete_finished(value)
            :: else
            fi;
            start_over()
        :: UNFINISHED -> goto recall
        :: completed < WRITES /* the rest of write_queue_advance */
        fi;
        load_head(SEQ_CST);
        head = ring_head;
        write = completed;
        if
        :: UNFINISHED && INDEX(head) != finished -> complete_finished(INDEX(head)); start_over()
        :: else
        fi;
        if
        :: head & RECALLED || is_lost && UNFINISHED ||
           IS_LATE && !(head & TARGET_COPIES) && mutation != WITHOUT_RECALL_OF_LATE_WRITE ->
            head = 0;
            write = 0;
            goto recall
        :: else
        fi;
        if
        :: !UNFINISHED && is_lost -> completed = WRITES; start_over() /* the stream drops them */
        :: !UNFINISHED && !is_lost -> /* carry_out_oldest */
            EACH(piece, PIECES + 1) {
                if
                :: piece == TAIL || IS_LARGE(write) -> plain_write(DATA(piece), write + 1)
                :: else
                fi
            }
            skip;
            notify();
            complete_oldest();
            start_over()
        :: UNFINISHED && (IS_LATE || CLAIMED(head) == PIECES) -> make_no_progress()
        :: else
        fi
    };
    claim_piece();
recall:
    atomic {
        update_head(ring_head | RECALLED, SEQ_CST);
        head = ring_head;
        if
        :: head & TARGET_COPIES && mutation != WITHOUT_AWAITING_THE_CLAIM &&
           (!is_lost || mutation == WITHOUT_RECALL_FROM_LOST_TARGET) -> make_no_progress()
        :: else
        fi;
        if
        :: mutation == WITHOUT_COMPLETING_IN_RECALL
        :: else -> complete_finished(INDEX(head))
        fi;
        unpublished = completed;
        finished = published
    };
    atomic {
        update_head(HEAD_AT((mutation == WITHOUT_SKIPPING_RECALLED_RECORDS -> INDEX(head) : published)),
                    SEQ_CST);
        start_over()
    };
over:
    skip
}

inline ring_has_record()
{
    load(SEQUENCE(index), UNLESS(WITHOUT_ACQUIRE_OF_SEQUENCE, ACQUIRE), value);
    value = (value == index + 1)
}

/* apply_writes, again and again. */
proctype target()
{
    short head;
    byte index, write, piece, value;
    bool has_failed;
    {
        skip;
next:
        atomic {
            assert(!(ring_head & TARGET_COPIES));
            load_head(SEQ_CST);
            head = ring_head;
            index = INDEX(head)
        };
        atomic {
            ring_has_record();
            if :: value -> value = 0 :: else -> start_over() fi;
            /* This read may race with the slot's reuse. It is checked under the claim. */
            write = (MISSED(ME, 0) >> SLOT(index) & 1 -> TORN : NEWEST(SLOT(index)));
            if :: IS_LARGE(write) || write == TORN :: !IS_LARGE(write) -> goto small fi
        };
        claim_piece();
small:
        atomic {
            if :: IS_REFUSED || head & TARGET_COPIES -> start_over() :: else fi;
            update_head(head | TARGET_COPIES, SEQ_CST);
            assert(SEES(SLOT(index), write))
        };
        do
        :: atomic {
                ring_has_record();
                if :: value -> value = 0; plain_read(SLOT(index), write) :: else -> break fi;
                if
                :: IS_LARGE(write) -> break
                :: !IS_LARGE(write) -> has_failed = true; break
                :: !IS_LARGE(write) -> plain_write(DATA(TAIL), write + 1); notify(); index++
                fi
            }
        od;
        atomic { write = 0; claim_finish(index - INDEX(head)); head = 0; has_failed = false };
        atomic { store(APPLIED, index, UNLESS(WITHOUT_RELEASE_OF_APPLIED, RELEASE)); start_over() }
    } unless { atomic { is_lost; head = 0; index = 0; write = 0; piece = 0; has_failed = false } }
}

init
{
    atomic {
        read_mutation();
        select(large_writes : 0 .. 7);
        run sender();
        run target()
    };
    is_lost = true
}
