/* Three members agree on who is left out of a team. The code is lib/coll/shrink/agreement.c, and
 * the inlines have the names of its functions. There are up to two faults, at any step:
 *
 * - A member dies, or leaves. Its last messages may be lost, or arrive after it has been marked.
 * - Once, a member marks a living one, or the connection between two is severed.
 *
 * All living members decide, and those that are not left out get the same result. It lacks whoever
 * its members had marked when they called, and nobody whom no fault has touched.
 * tests/unit/agreement.c plays the code itself, with more members and faults. */
#define WITHOUT_ADOPTING_REPORTED_PROPOSALS 1
#define WITHOUT_AWAITING_ACKS 2
#define WITHOUT_REPORTED_LOSSES 3
#define WITHOUT_ANSWERS_AFTER_DECIDING 4
#define WITHOUT_ANSWERS_TO_LOWER_BALLOTS 5
#define WITHOUT_LEAVING_OUT_BOTH_ENDS 6

#define SIZE 3
#define FAULTS 2
#define EVERYBODY ((1 << SIZE) - 1)
#define HAS(set, member) ((set) >> (member) & 1)
#define EACH(member) for (member : 0 .. SIZE - 1)

mtype = {PREPARE, REPORT, PROPOSE, ACK, COMMIT};
/* The kind, the ballot, `accepted`, and the sets of the lost and of those that are left out. */
chan links[SIZE * SIZE] = [8] of {mtype, byte, byte, byte, byte};
#define LINK(from, to) links[(from) * SIZE + (to)]

byte mutation;
byte faults_left = FAULTS;
byte dead, severed, suspected; /* sets: the last holds living members that one has marked */
byte started, decided, proposing;
byte marked[SIZE], marked_at_call[SIZE];
byte ballot[SIZE], accepted[SIZE], lost[SIZE], left_out[SIZE], answered[SIZE];

/* These live for one step. */
hidden byte i, j, old, kind, their_ballot, their_accepted, their_lost, their_left_out;

#define IS_CUT(a, b) (HAS(severed, a) && HAS(severed, b))
#define IS_COORDINATOR (ballot[me] == me)
#define HAVE_ALL_ANSWERED ((answered[me] | lost[me] | 1 << me) == EVERYBODY)
#define HAS_SUCCEEDED(member) (HAS(decided & ~dead, member) && !HAS(left_out[member], member))

/* Fields that the receiver ignores are zero, which saves states. */
inline send_vote(to, what)
{
    if
    :: to != me && !HAS(dead, to) && !IS_CUT(me, to) ->
        assert(nfull(LINK(me, to)));
        LINK(me, to)!what, (what == COMMIT -> 0 : ballot[me]),
            (what == REPORT || what == PROPOSE -> accepted[me] : 0), (what == REPORT -> lost[me] : 0),
            (what == PREPARE || what == ACK -> 0 : left_out[me])
    :: else
    fi
}

inline send_in_ballot(which, what)
{
    EACH(i) { if :: which == me || which == i -> send_vote(i, what) :: else fi }
}

inline note_losses()
{
    lost[me] = lost[me] | marked[me];
    if
    :: HAS(severed, me) && marked[me] & severed && mutation != WITHOUT_LEAVING_OUT_BOTH_ENDS ->
        lost[me] = lost[me] | 1 << me
    :: else
    fi
}

inline forget_the_ballots()
{
    ballot[me] = 0; accepted[me] = 0; lost[me] = 0; answered[me] = 0; marked[me] = 0;
    proposing = proposing & ~(1 << me)
}

inline conclude()
{
    decided = decided | 1 << me;
    forget_the_ballots();
    assert(!(left_out[me] & ~(dead | severed | suspected)));
    EACH(i) {
        assert(!HAS_SUCCEEDED(me) || !HAS_SUCCEEDED(i) || left_out[i] == left_out[me]);
        /* With deaths alone, even those that have died since had the same result. */
        assert(severed || suspected || !HAS(decided, i) || left_out[i] == left_out[me]);
        assert(HAS(left_out[me], i) || HAS(started, i) && !(marked_at_call[i] & ~left_out[me]))
    }
}

inline choose_ballot(lowest)
{
    do
    :: ballot[me] < lowest -> lost[me] = lost[me] | 1 << ballot[me]; ballot[me]++
    :: else -> break
    od;
    do
    :: ballot[me] < SIZE && !IS_COORDINATOR && HAS(lost[me], ballot[me]) -> ballot[me]++
    :: else -> break
    od
}

inline begin_ballot()
{
    if
    :: ballot[me] == SIZE -> left_out[me] = EVERYBODY; conclude()
    :: IS_COORDINATOR -> send_in_ballot(me, PREPARE)
    :: else -> send_in_ballot(ballot[me], REPORT)
    fi
}

inline change_ballot(lowest)
{
    old = ballot[me];
    choose_ballot(lowest);
    send_in_ballot(old, PREPARE);
    begin_ballot()
}

inline coordinate()
{
    if
    :: !HAS(decided | proposing, me) && IS_COORDINATOR && HAVE_ALL_ANSWERED ->
        left_out[me] = (accepted[me] -> left_out[me] : lost[me]);
        accepted[me] = 1 + me;
        proposing = proposing | 1 << me;
        answered[me] = 0;
        send_in_ballot(me, PROPOSE)
    :: else
    fi;
    if
    :: HAS(proposing, me) && IS_COORDINATOR &&
       (HAVE_ALL_ANSWERED || mutation == WITHOUT_AWAITING_ACKS) ->
        send_in_ballot(me, COMMIT);
        conclude()
    :: else
    fi
}

inline adopt_proposal()
{
    accepted[me] = their_accepted;
    left_out[me] = their_left_out
}

inline receive_in_ballot()
{
    if
    :: kind == PROPOSE -> adopt_proposal(); send_in_ballot(their_ballot, ACK)
    :: kind == REPORT && !HAS(proposing, me) ->
        answered[me] = answered[me] | 1 << peer;
        lost[me] = lost[me] | (mutation == WITHOUT_REPORTED_LOSSES -> 0 : their_lost);
        if
        :: their_accepted > accepted[me] && mutation != WITHOUT_ADOPTING_REPORTED_PROPOSALS ->
            adopt_proposal()
        :: else
        fi
    :: kind == ACK -> answered[me] = answered[me] | 1 << peer
    :: else
    fi
}

inline agreement_receive()
{
    if
    :: HAS(decided, me) ->
        if
        :: kind != COMMIT && mutation != WITHOUT_ANSWERS_AFTER_DECIDING -> send_vote(peer, COMMIT)
        :: else
        fi
    :: !HAS(decided, me) && kind == COMMIT ->
        adopt_proposal();
        if :: peer != ballot[me] -> send_in_ballot(ballot[me], COMMIT) :: else fi;
        conclude()
    :: else ->
        if :: their_ballot > ballot[me] -> change_ballot(their_ballot) :: else fi;
        if
        :: HAS(decided, me) -> if :: their_ballot < SIZE -> send_vote(peer, COMMIT) :: else fi
        :: !HAS(decided, me) && their_ballot < ballot[me] ->
            if :: mutation != WITHOUT_ANSWERS_TO_LOWER_BALLOTS -> send_vote(peer, PREPARE) :: else fi
        :: else -> receive_in_ballot()
        fi;
        coordinate()
    fi
}

/* And agreement_check_peers. */
inline mark_peer()
{
    marked[me] = marked[me] | 1 << peer;
    if
    :: HAS(started, me) ->
        note_losses();
        if
        :: !IS_COORDINATOR && HAS(lost[me], ballot[me]) -> j = ballot[me] + 1; change_ballot(j)
        :: else
        fi;
        coordinate()
    :: else
    fi;
    skip
}

inline clear(link)
{
    do :: nempty(link) -> link?_, _, _, _, _ :: empty(link) -> break od;
    skip
}

proctype member(byte me)
{
end:
    do
    :: d_step {
           !HAS(started | dead, me) ->
           started = started | 1 << me;
           marked_at_call[me] = marked[me];
           note_losses();
           choose_ballot(0);
           begin_ballot();
           coordinate();
           skip
       }
    :: d_step {
           faults_left && !HAS(dead, me) ->
           faults_left--;
           dead = dead | 1 << me;
           forget_the_ballots();
           left_out[me] = (HAS(decided, me) -> left_out[me] : 0);
           EACH(i) { clear(LINK(i, me)) };
           skip
       }
    od
}

#define MAY_MARK (!HAS(dead | decided, me) && !HAS(marked[me], peer))
#define MAY_FAIL (faults_left && !severed && !suspected && !HAS(dead, me) && !HAS(dead, peer))

/* What a member hears of a peer. Messages wait until it has called. */
proctype connection(byte me; byte peer)
{
end:
    do
    :: d_step {
           HAS(started, me) && nempty(LINK(peer, me)) ->
           LINK(peer, me)?kind, their_ballot, their_accepted, their_lost, their_left_out;
           agreement_receive();
           skip
       }
    :: d_step { (HAS(dead, peer) || IS_CUT(me, peer)) && nempty(LINK(peer, me)) -> clear(LINK(peer, me)) }
    :: d_step { (HAS(dead, peer) || IS_CUT(me, peer)) && MAY_MARK -> mark_peer() }
    :: d_step { MAY_FAIL && MAY_MARK -> faults_left--; suspected = 1 << peer; mark_peer() }
    :: d_step { MAY_FAIL && me < peer -> faults_left--; severed = 1 << me | 1 << peer }
    od
}

init
{
    byte me, peer;
    atomic {
        c_code { now.mutation = atoi(getenv("MUTATION")); };
        EACH(me) {
            run member(me);
            EACH(peer) { if :: peer != me -> run connection(me, peer) :: else fi }
        }
    };
    faults_left = 0; /* at any step, so that no later fault is needed for the end */
    timeout -> assert((decided | dead) == EVERYBODY)
}
