/* Up to three ranks claim one lock, in either mode. The code is lib/lock/. A neighbour changes the word by
 * itself while it can, and the others ask the owner. Any claim may be withdrawn, and one rank may
 * die at any step. Living holders exclude each other as their modes say, no release is refused, no
 * claim waits without a living holder in its way, and the word ends up free of the living. */
#define WITHOUT_ATOMIC_TAKEOVER 1
#define WITHOUT_QUEUED_BIT 2
#define WITHOUT_SETTLING_A_NEW_QUEUE 3
#define WITHOUT_SETTLING_AFTER_A_WITHDRAWAL 4
#define WITHOUT_SETTLING_AFTER_A_DEATH 5
#define WITHOUT_RELEASE_OF_A_LATE_GRANT 6
#define WITHOUT_HOLDERS_WRITTEN_BACK 7
#define WITHOUT_ASKING_AFTER_A_TAKEOVER 8

#define RANKS 3
#define VICTIM 0
#define BIT(rank) (1 << (rank))

/* A set of holders has a bit for each rank. The word has two slots here, so it cannot name all. */
#define HOLDERS 7
#define EXCLUSIVE 8
#define QUEUED 16
#define HOLD(rank, alone) (BIT(rank) | (alone -> EXCLUSIVE : 0))
#define CAN_TAKE(rank, alone) (alone -> word == 0 : word < EXCLUSIVE && (word | BIT(rank)) != HOLDERS)
#define LIVING(set) (set & HOLDERS & ~gone)
#define HAS_ROOM(alone) (!LIVING(holders) || !(alone || holders & EXCLUSIVE))

mtype = { CLAIM_SHARED, CLAIM_EXCLUSIVE, RELEASE, WITHDRAWAL, GRANTED, WITHDRAWN, RELEASED };

byte mutation;
byte word;
chan calls[RANKS] = [2] of { mtype };
chan replies[RANKS] = [1] of { mtype };
bool has_died;
byte inside, inside_alone; /* the living ranks that believe that they hold the lock */

/* The owner's. */
bool has_queue;
byte holders, gone;
chan waiters = [RANKS] of { byte, bool };

inline withdraw_or_await()
{
    if
    :: replies[me] ? reply
    :: calls[me] ! WITHDRAWAL;
        atomic {
            replies[me] ? reply;
            reply = (mutation == WITHOUT_RELEASE_OF_A_LATE_GRANT -> WITHDRAWN : reply)
        }
    fi
}

inline release()
{
    if
    :: atomic { is_neighbour && word & BIT(me) -> word = word & ~(BIT(me) | EXCLUSIVE) }
    :: is_neighbour && mutation == WITHOUT_ASKING_AFTER_A_TAKEOVER
    :: atomic { !(is_neighbour && word & BIT(me)) -> calls[me] ! RELEASE }; replies[me] ? RELEASED
    fi
}

proctype rank(byte me; bool is_neighbour; byte claims)
{
    bool alone;
    mtype reply;
    do
    :: claims == 0 -> break
    :: atomic {
            claims > 0 -> claims--;
            if
            :: alone = true
            :: alone = false
            fi
        };
        if
        :: atomic {
                is_neighbour && CAN_TAKE(me, alone) -> word = word | HOLD(me, alone);
                reply = GRANTED
            }
        /* A call that is late equals one that the owner takes late. */
        :: atomic {
                !(is_neighbour && CAN_TAKE(me, alone)) ->
                calls[me] ! (alone -> CLAIM_EXCLUSIVE : CLAIM_SHARED)
            };
            withdraw_or_await()
        fi;
        if
        :: atomic {
                reply == GRANTED -> assert(alone -> !inside : !inside_alone);
                inside = inside | BIT(me);
                inside_alone = inside_alone | (alone -> BIT(me) : 0)
            };
            d_step {
                inside = inside & ~BIT(me);
                inside_alone = inside_alone & ~BIT(me);
                alone = false;
                reply = 0
            };
            release()
        :: atomic { reply != GRANTED -> alone = false; reply = 0 }
        fi
    od unless { atomic { me == VICTIM && has_died -> alone = false; reply = 0; claims = 0 } }
}

/* Replies go out before the word is written back. */
inline settle()
{
    do
    :: atomic {
            nempty(waiters) -> waiters ? <first, alone>;
            if
            :: gone & BIT(first) -> waiters ? _, _
            :: !(gone & BIT(first)) && HAS_ROOM(alone) ->
                waiters ? _, _;
                holders = LIVING(holders) | HOLD(first, alone);
                replies[first] ! GRANTED
            :: else -> break
            fi
        }
    :: empty(waiters) -> break
    od;
    atomic {
        if
        :: len(waiters) == 0 && holders != HOLDERS ->
            word = (mutation == WITHOUT_HOLDERS_WRITTEN_BACK -> 0 : holders);
            holders = 0;
            has_queue = false
        :: else
        fi
    }
}

inline settle_unless(dropped)
{
    if
    :: has_queue && mutation != dropped -> settle()
    :: else
    fi
}

#define ALWAYS 255

inline claim()
{
    if
    :: atomic {
            !has_queue && CAN_TAKE(from, alone) -> word = word | HOLD(from, alone);
            replies[from] ! GRANTED
        }
    :: !has_queue && !CAN_TAKE(from, alone) ->
        if
        :: mutation == WITHOUT_ATOMIC_TAKEOVER -> holders = word; word = QUEUED
        :: else -> d_step { holders = word; word = (mutation == WITHOUT_QUEUED_BIT -> 0 : QUEUED) }
        fi;
        atomic { has_queue = true; waiters ! from, alone };
        settle_unless(WITHOUT_SETTLING_A_NEW_QUEUE)
    :: atomic { has_queue -> waiters ! from, alone };
        settle_unless(ALWAYS)
    fi
}

inline serve()
{
    if
    :: call == CLAIM_SHARED || call == CLAIM_EXCLUSIVE -> claim()
    :: atomic {
            call == RELEASE -> assert((has_queue -> holders : word) & BIT(from));
            holders = holders & ~(BIT(from) | EXCLUSIVE);
            word = word & ~(BIT(from) | EXCLUSIVE)
        };
        settle_unless(ALWAYS);
        replies[from] ! RELEASED
    :: call == WITHDRAWAL ->
        if
        :: waiters ?? eval(from), _;
            settle_unless(WITHOUT_SETTLING_AFTER_A_WITHDRAWAL);
            replies[from] ! WITHDRAWN
        :: !(waiters ?? [eval(from), _]) /* the claim has had its reply */
        fi
    fi
}

proctype owner()
{
    byte from, first;
    bool alone;
    mtype call;
end:
    do
    :: atomic {
            if
            :: calls[0] ? call -> from = 0
            :: calls[1] ? call -> from = 1
            :: calls[2] ? call -> from = 2
            :: has_died && !gone && empty(calls[VICTIM]) -> gone = BIT(VICTIM)
            fi;
            alone = call == CLAIM_EXCLUSIVE
        };
        if
        :: call -> serve()
        :: else ->
            if
            :: waiters ?? VICTIM, _
            :: !(waiters ?? [VICTIM, _])
            fi;
            settle_unless(WITHOUT_SETTLING_AFTER_A_DEATH)
        fi;
        atomic {
            if
            :: nempty(waiters) -> waiters ? <first, alone>; assert(!HAS_ROOM(alone))
            :: empty(waiters)
            fi;
            from = 0; first = 0; alone = false; call = 0
        }
    od
}

init
{
    atomic {
        c_code { now.mutation = atoi(getenv("MUTATION")); };
        run owner();
        if
        :: run rank(VICTIM, true, 1); run rank(1, true, 1); run rank(2, false, 1)
        :: run rank(VICTIM, false, 1); run rank(1, true, 2)
        :: run rank(VICTIM, true, 1); run rank(2, false, 2)
        fi
    };
    if
    :: d_step { has_died = true; inside = inside & ~BIT(VICTIM); inside_alone = inside_alone & ~BIT(VICTIM) }
    :: skip
    fi;
    timeout;
    assert(!has_queue && !LIVING(word))
}
