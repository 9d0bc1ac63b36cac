#include "lib/coll/shrink/agreement.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/state/runtime.h"

/* The detail of MESSAGE_SHRINK. */
enum agreement_message { PREPARE, REPORT, PROPOSE, ACK, COMMIT };

/* What a member knows, and the body of all its messages. */
struct vote {
    struct agreement_name name;
    uint32_t position;
    uint32_t ballot;   /* the team's size once every member has been lost by another */
    uint64_t accepted; /* 1 + the ballot of the proposal, or 0 if there is none */
    uint64_t flags, proposed_flags;
    /* Two sets of positions: those known to be lost, and those that the proposal leaves out. */
    unsigned char sets[];
};

_Static_assert(sizeof(struct message_head) + sizeof(struct vote) +
                       2UL * (USHRT_MAX / CHAR_BIT + 1) <=
                   MESSAGE_MAX,
               "a vote fits a message");

struct member {
    uint64_t flags; /* as it has reported them */
    gaspi_rank_t rank;
    bool has_reported, has_acknowledged;
};

struct agreement {
    _Atomic bool is_decided;
    unsigned size;
    struct member *members; /* by position; freed with the decision */
    /* For the coordinator: the first position that it may still need an answer from. */
    unsigned awaited;
    bool has_proposed;
    struct vote *vote;
};

static size_t set_size(const struct agreement *agreement)
{
    return agreement->size / CHAR_BIT + 1;
}

static size_t vote_size(const struct agreement *agreement)
{
    return sizeof(struct vote) + 2 * set_size(agreement);
}

static unsigned char *lost_set(const struct agreement *agreement)
{
    return agreement->vote->sets;
}

static unsigned char *proposed_set(const struct agreement *agreement)
{
    return agreement->vote->sets + set_size(agreement);
}

static bool set_has(const unsigned char *set, unsigned position)
{
    return set[position / CHAR_BIT] >> position % CHAR_BIT & 1;
}

static void set_add(unsigned char *set, unsigned position)
{
    set[position / CHAR_BIT] |= (unsigned char)(1U << position % CHAR_BIT);
}

static bool is_coordinator(const struct agreement *agreement)
{
    return agreement->vote->ballot == agreement->vote->position;
}

/* A rank that is only marked may still listen, and must learn the result. */
static bool can_hear(gaspi_rank_t rank)
{
    return rank != runtime.job.rank && !peer_is(rank, PEER_SILENT | PEER_DEAD) &&
           !runtime_is_leaving();
}

static void send_vote(const struct agreement *agreement, gaspi_rank_t rank,
                      enum agreement_message kind)
{
    if (can_hear(rank))
        message_send_retrying(
            rank, (struct message_head){.type = MESSAGE_SHRINK, .detail = (int32_t)kind},
            agreement->vote, vote_size(agreement));
}

/* Sends to those who exchange messages with this member in the ballot, and so may wait for it. */
static void send_in_ballot(const struct agreement *agreement, unsigned ballot,
                           enum agreement_message kind)
{
    if (ballot == agreement->vote->position)
        for (unsigned position = 0; position < agreement->size; position++)
            send_vote(agreement, agreement->members[position].rank, kind);
    else if (ballot < agreement->size)
        send_vote(agreement, agreement->members[ballot].rank, kind);
}

static void watch(const struct agreement *agreement, unsigned position)
{
    if (can_hear(agreement->members[position].rank))
        route_act(agreement->members[position].rank, PEER_ACTION_WATCH);
}

static void note_losses(struct agreement *agreement)
{
    for (unsigned position = 0; position < agreement->size; position++) {
        gaspi_rank_t rank = agreement->members[position].rank;
        if (rank != runtime.job.rank && peer_is(rank, PEER_CORRUPT | PEER_SILENT))
            set_add(lost_set(agreement), position);
        /* The other end has marked this one, but may have no way to say so. */
        if (peer_is(rank, PEER_SEVERED) && !peer_is(rank, PEER_DEAD))
            set_add(lost_set(agreement), agreement->vote->position);
    }
}

/* The vote holds the decision. */
static void conclude(struct agreement *agreement)
{
    free(agreement->members);
    agreement->members = NULL;
    /* Pairs with the load in agreement_is_decided. */
    atomic_store_explicit(&agreement->is_decided, true, memory_order_release);
    futex_event_signal(&runtime.wakeup);
}

/* Enters the first ballot from `lowest` on whose coordinator this member can follow. */
static void choose_ballot(struct agreement *agreement, unsigned lowest)
{
    struct vote *vote = agreement->vote;
    /* Nobody passes over a member unless somebody has lost it. */
    for (; vote->ballot < lowest; vote->ballot++)
        set_add(lost_set(agreement), vote->ballot);
    while (vote->ballot < agreement->size && !is_coordinator(agreement) &&
           set_has(lost_set(agreement), vote->ballot))
        vote->ballot++;
}

static void begin_ballot(struct agreement *agreement)
{
    struct vote *vote = agreement->vote;
    if (vote->ballot == agreement->size) {
        memset(proposed_set(agreement), UCHAR_MAX, set_size(agreement));
        conclude(agreement);
    } else if (is_coordinator(agreement)) {
        for (unsigned position = 0; position < agreement->size; position++)
            watch(agreement, position);
        send_in_ballot(agreement, vote->ballot, PREPARE);
    } else {
        watch(agreement, vote->ballot);
        send_in_ballot(agreement, vote->ballot, REPORT);
    }
}

static void change_ballot(struct agreement *agreement, unsigned lowest)
{
    unsigned old = agreement->vote->ballot;
    choose_ballot(agreement, lowest);
    /* They may have lost the new coordinator, and would then never hear of its ballot. */
    send_in_ballot(agreement, old, PREPARE);
    begin_ballot(agreement);
}

static bool have_all_answered(struct agreement *agreement)
{
    for (; agreement->awaited < agreement->size; agreement->awaited++) {
        const struct member *member = &agreement->members[agreement->awaited];
        if (!(agreement->has_proposed ? member->has_acknowledged : member->has_reported) &&
            !set_has(lost_set(agreement), agreement->awaited))
            return false;
    }
    return true;
}

/* A proposal that any member has accepted may have been decided, and so must be made again. */
static void propose(struct agreement *agreement)
{
    struct vote *vote = agreement->vote;
    if (!vote->accepted) {
        memcpy(proposed_set(agreement), lost_set(agreement), set_size(agreement));
        vote->proposed_flags = UINT64_MAX;
        for (unsigned position = 0; position < agreement->size; position++)
            if (!set_has(lost_set(agreement), position))
                vote->proposed_flags &= agreement->members[position].flags;
    }
    vote->accepted = 1 + vote->ballot;
    agreement->has_proposed = true;
    agreement->awaited = 0;
    send_in_ballot(agreement, vote->ballot, PROPOSE);
}

static void coordinate(struct agreement *agreement)
{
    if (agreement_is_decided(agreement) || !is_coordinator(agreement))
        return;
    if (!agreement->has_proposed && have_all_answered(agreement))
        propose(agreement);
    if (agreement->has_proposed && have_all_answered(agreement)) {
        send_in_ballot(agreement, agreement->vote->ballot, COMMIT);
        conclude(agreement);
    }
}

struct agreement *agreement_start(const struct agreement_name *name, const struct team *team,
                                  const struct agreement *previous, uint64_t flags)
{
    struct agreement *agreement = calloc(1, sizeof *agreement);
    if (!agreement)
        return NULL;
    agreement->size = team->size;
    agreement->vote = calloc(1, vote_size(agreement));
    agreement->members = calloc(team->size, sizeof *agreement->members);
    if (!agreement->vote || !agreement->members) {
        agreement_free(agreement);
        return NULL;
    }
    *agreement->vote = (struct vote){.name = *name, .position = team->position, .flags = flags};
    for (unsigned position = 0; position < team->size; position++)
        agreement->members[position].rank = team->members[position];
    agreement->members[team->position] = (struct member){
        .flags = flags, .rank = runtime.job.rank, .has_reported = true, .has_acknowledged = true};
    if (previous)
        memcpy(lost_set(agreement), proposed_set(previous), set_size(agreement));
    note_losses(agreement);
    choose_ballot(agreement, 0);
    begin_ballot(agreement);
    coordinate(agreement);
    return agreement;
}

void agreement_free(struct agreement *agreement)
{
    free(agreement->vote);
    free(agreement->members);
    free(agreement);
}

bool agreement_read_name(const struct message *message, struct agreement_name *name)
{
    if (message->size >= sizeof(struct vote))
        memcpy(name, (const char *)message->body + offsetof(struct vote, name), sizeof *name);
    return message->size >= sizeof(struct vote);
}

/* `sets` are those of the other member's vote, here and below. */
static void adopt_proposal(struct agreement *agreement, const struct vote *theirs,
                           const unsigned char *sets)
{
    agreement->vote->accepted = theirs->accepted;
    agreement->vote->proposed_flags = theirs->proposed_flags;
    memcpy(proposed_set(agreement), sets + set_size(agreement), set_size(agreement));
}

static void take_report(struct agreement *agreement, const struct vote *theirs,
                        const unsigned char *sets)
{
    agreement->members[theirs->position].has_reported = true;
    agreement->members[theirs->position].flags = theirs->flags;
    for (size_t byte = 0; byte < set_size(agreement); byte++)
        lost_set(agreement)[byte] |= sets[byte];
    if (theirs->accepted > agreement->vote->accepted)
        adopt_proposal(agreement, theirs, sets);
}

static void receive_in_ballot(struct agreement *agreement, int kind, const struct vote *theirs,
                              const unsigned char *sets)
{
    if (kind == PROPOSE) {
        adopt_proposal(agreement, theirs, sets);
        send_in_ballot(agreement, theirs->ballot, ACK);
    } else if (kind == REPORT && !agreement->has_proposed) {
        take_report(agreement, theirs, sets);
    } else if (kind == ACK) {
        agreement->members[theirs->position].has_acknowledged = true;
    }
}

static void receive_undecided(struct agreement *agreement, const struct message *message)
{
    struct vote theirs;
    memcpy(&theirs, message->body, sizeof theirs);
    const unsigned char *sets = (const unsigned char *)message->body + offsetof(struct vote, sets);
    if (theirs.position >= agreement->size || theirs.ballot > agreement->size ||
        agreement->members[theirs.position].rank != message->sender)
        return;
    if (message->head.detail == COMMIT) {
        adopt_proposal(agreement, &theirs, sets);
        if (theirs.position != agreement->vote->ballot)
            send_in_ballot(agreement, agreement->vote->ballot, COMMIT);
        conclude(agreement);
        return;
    }
    if (theirs.ballot > agreement->vote->ballot)
        change_ballot(agreement, theirs.ballot);
    if (theirs.ballot < agreement->vote->ballot)
        send_vote(agreement, message->sender, PREPARE);
    else if (!agreement_is_decided(agreement))
        receive_in_ballot(agreement, message->head.detail, &theirs, sets);
    coordinate(agreement);
}

void agreement_receive(struct agreement *agreement, const struct message *message)
{
    if (message->size != vote_size(agreement))
        return;
    if (!agreement_is_decided(agreement))
        receive_undecided(agreement, message);
    else if (message->head.detail != COMMIT)
        send_vote(agreement, message->sender, COMMIT);
}

void agreement_check_peers(struct agreement *agreement)
{
    if (agreement_is_decided(agreement))
        return;
    note_losses(agreement);
    if (!is_coordinator(agreement) && set_has(lost_set(agreement), agreement->vote->ballot))
        change_ballot(agreement, agreement->vote->ballot + 1);
    coordinate(agreement);
}

bool agreement_is_decided(const struct agreement *agreement)
{
    /* Pairs with the store in conclude. */
    return atomic_load_explicit(&agreement->is_decided, memory_order_acquire);
}

const struct agreement_name *agreement_name(const struct agreement *agreement)
{
    return &agreement->vote->name;
}

bool agreement_leaves_out(const struct agreement *agreement, unsigned position)
{
    return set_has(proposed_set(agreement), position);
}

uint64_t agreement_flags(const struct agreement *agreement)
{
    return agreement->vote->proposed_flags;
}
