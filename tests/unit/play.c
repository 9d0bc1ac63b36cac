#include "tests/unit/play.h"

#include <check.h>
#include <stdlib.h>

#include "common/common.h"

/* Check's own assertions make a system call even when they hold. */
#define REQUIRE(condition, fault)                                                                  \
    do {                                                                                           \
        if (!(condition))                                                                          \
            ck_abort_msg("%s of %u members, %u elements, root %u: at member %u, %s", game->name,   \
                         game->count, game->elements, game->root, self, fault);                    \
    } while (0)

/* The contributions of `members` consecutive members, with a hash of how they were bracketed. */
struct value {
    uint16_t lowest, members;
    uint64_t order;
};

/* The elements from the end of the previous piece on. Neighbours differ in value. */
struct piece {
    size_t end;
    struct value value;
};

/* Each halving of a vector leaves a piece behind. */
enum { PIECES_MAX = 20 };

struct member {
    unsigned batch;
    /* The open round's steps, and the next one in each direction. */
    unsigned start, sends_end, end, next_send, next_receive;
    unsigned rounds_begun;
    unsigned taken_in;             /* the peer's round that has received the last send */
    unsigned sent_at, received_at; /* in the units of cost.rounds */
    unsigned arrivals;             /* in an all-to-all */
    bool has_ended;
    unsigned heard; /* of itself and so many members before it, around the ring */
    /* What the sends carry: the state when the round began. */
    unsigned heard_before;
    struct value offer;
    unsigned piece_count;
    uint64_t elements_sent;
    struct piece pieces[PIECES_MAX];
    struct schedule schedule;
};

/* Elements never change their place, so one symbol does for all that are only copied. */
static const struct value nothing = {0}, original = {.members = 1};

static const struct game *game;
static struct member *members;
static bool *has_arrived; /* in an all-to-all, for each receiver and sender */
static struct cost cost;

static bool is_same(struct value a, struct value b)
{
    return a.lowest == b.lowest && a.members == b.members && a.order == b.order;
}

static struct value load(unsigned self, size_t first, size_t count)
{
    const struct piece *piece = members[self].pieces;
    while (piece->end <= first)
        piece++;
    REQUIRE(first + count <= piece->end, "a range is in part ahead of the rest");
    return piece->value;
}

static void append(unsigned self, size_t end, struct value value)
{
    struct member *own = &members[self];
    if (own->piece_count && is_same(own->pieces[own->piece_count - 1].value, value))
        own->piece_count--;
    REQUIRE(own->piece_count < PIECES_MAX, "the vector is in too many pieces");
    own->pieces[own->piece_count++] = (struct piece){end, value};
}

static void store(unsigned self, size_t first, size_t count, struct value value)
{
    struct member *own = &members[self];
    struct piece old[PIECES_MAX];
    unsigned old_count = own->piece_count;
    memcpy(old, own->pieces, old_count * sizeof *old);
    own->piece_count = 0;
    size_t start = 0;
    for (unsigned i = 0; i < old_count && start < first; start = old[i++].end)
        append(self, smaller(old[i].end, first), old[i].value);
    append(self, first + count, value);
    for (unsigned i = 0; i < old_count; i++)
        if (old[i].end > first + count)
            append(self, old[i].end, old[i].value);
}

static bool has_operator(void)
{
    return game->goal == GOAL_ALLREDUCE || game->goal == GOAL_REDUCE || game->goal == GOAL_SCAN;
}

static struct value combine(unsigned self, struct value left, struct value right)
{
    REQUIRE(has_operator(), "there is no operator to combine with");
    REQUIRE(left.lowest + left.members == right.lowest,
            "a contribution is missing, doubled or out of order");
    uint64_t order = (left.order * 3 + right.order + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (struct value){left.lowest, (uint16_t)(left.members + right.members),
                          order ^ order >> 29};
}

static bool is_harmless(const struct member *own, const struct step *receive, unsigned index)
{
    const struct step *other = &own->schedule.steps[index];
    switch (game->overlap) {
    case OVERLAP_EAGER:
        return other->action == ACTION_SEND;
    case OVERLAP_SAME_BYTES:
        return !has_operator();
    case OVERLAP_REPLY:
        return index + 1 == own->next_send && other->peer == receive->peer &&
               own->taken_in < members[receive->peer].rounds_begun;
    default:
        return false;
    }
}

static void check_overlaps(unsigned self, const struct step *receive)
{
    const struct member *own = &members[self];
    for (unsigned index = own->start; index < own->next_receive; index++) {
        const struct step *other = &own->schedule.steps[index];
        if (larger(other->first, receive->first) <
            smaller(other->first + other->count, receive->first + receive->count))
            REQUIRE(is_harmless(own, receive, index), "a round writes to a range that it uses");
    }
}

static void apply(unsigned self, const struct step *step, const struct step *send)
{
    REQUIRE(send->first == step->first && send->count == step->count,
            "a message does not fit its receive");
    if (!step->count)
        return;
    check_overlaps(self, step);
    struct value theirs = members[step->peer].offer;
    struct value result = theirs;
    if (step->action == ACTION_COMBINE_OURS_FIRST)
        result = combine(self, load(self, step->first, step->count), theirs);
    else if (step->action == ACTION_COMBINE_THEIRS_FIRST)
        result = combine(self, theirs, load(self, step->first, step->count));
    else if (!has_operator() && game->overlap != OVERLAP_SAME_BYTES)
        REQUIRE(!load(self, step->first, step->count).members, "a range arrives twice");
    store(self, step->first, step->count, result);
}

/* Only here does an element change its place, from the first half of a vector to the second. So no
 * ranges overlap. */
static void deliver(unsigned self, const struct step *step, const struct step *send)
{
    REQUIRE(send->first == self && send->count == 1, "another's element arrives");
    REQUIRE(step->action == ACTION_RECEIVE && step->first == game->count + step->peer &&
                step->count == 1,
            "an element goes to the wrong place");
    bool *flag = &has_arrived[self * game->count + step->peer];
    REQUIRE(!*flag, "an element arrives twice");
    *flag = true;
    members[self].arrivals++;
}

static void count_cost(struct member *sender, struct member *receiver, const struct step *send)
{
    bool is_continued = sender->next_send > sender->start && send[-1].peer == send->peer &&
                        send[-1].first + send[-1].count == game->elements && !send->first;
    sender->sent_at += !is_continued;
    receiver->received_at =
        (unsigned)larger(receiver->received_at + !is_continued, sender->sent_at);
    sender->elements_sent += send->count;
    cost.messages++;
    cost.elements += send->count;
    cost.busiest = larger(cost.busiest, sender->elements_sent);
    cost.rounds = larger(cost.rounds, receiver->received_at);
}

/* False unless the next receive of this member is the next send of its peer. */
static bool transfer_to(unsigned self)
{
    struct member *own = &members[self];
    if (own->next_receive == own->end)
        return false;
    const struct step *step = &own->schedule.steps[own->next_receive];
    struct member *sender = &members[step->peer];
    const struct step *send = &sender->schedule.steps[sender->next_send];
    if (sender->next_send == sender->sends_end || send->peer != self)
        return false;
    REQUIRE(send->level == step->level, "the two ends of a message differ in level");
    (game->goal == GOAL_ALLTOALL ? deliver : apply)(self, step, send);
    count_cost(sender, own, send);
    if (game->goal == GOAL_BARRIER) {
        unsigned distance = (self + game->count - step->peer) % game->count;
        if (distance <= own->heard + 1)
            own->heard = (unsigned)larger(own->heard, distance + sender->heard_before);
    }
    sender->taken_in = own->rounds_begun;
    sender->next_send++;
    own->next_receive++;
    return true;
}

static void plan_next(unsigned self)
{
    struct member *own = &members[self];
    if (game->plan_batch)
        own->has_ended =
            !game->plan_batch(&own->schedule, self, game->count, game->width, own->batch);
    else if (!(own->has_ended = own->batch > 0))
        game->plan(&own->schedule, self, game);
    REQUIRE(own->schedule.length <= SCHEDULE_MAX, "the schedule is too long");
    REQUIRE(own->batch++ <= game->count, "the batches do not end");
    own->sends_end = own->end = own->next_send = own->next_receive = 0;
}

/* The rule by which network_add forms rounds. */
static bool joins_round(const struct step *step)
{
    return step[-1].action == ACTION_SEND ||
           (step[-1].action == ACTION_RECEIVE && step->action != ACTION_SEND);
}

static void make_offer(unsigned self, const struct step *send)
{
    struct member *own = &members[self];
    struct value value = load(self, send->first, send->count);
    REQUIRE(value.members, "a range is sent before the round after its arrival");
    REQUIRE(!own->offer.members || is_same(value, own->offer), "a round's sends differ in value");
    own->offer = value;
}

static void begin_round(unsigned self)
{
    struct member *own = &members[self];
    const struct schedule *schedule = &own->schedule;
    own->start = own->next_send = own->sends_end = own->end;
    own->end = schedule_end_of_round(schedule, own->start);
    REQUIRE(own->start < own->end && own->end <= schedule->length, "a round has no proper end");
    REQUIRE(own->end == schedule->length || !joins_round(&schedule->steps[own->end]),
            "a round ends early");
    own->rounds_begun++;
    own->sent_at = (unsigned)larger(own->sent_at, own->received_at);
    own->heard_before = own->heard;
    own->offer = nothing;
    for (unsigned index = own->start; index < own->end; index++) {
        const struct step *step = &schedule->steps[index];
        REQUIRE(index == own->start || joins_round(step), "a round ends late");
        REQUIRE(step->peer < game->count && step->peer != self, "a peer is no other member");
        REQUIRE(step->first <= game->elements && step->count <= game->elements - step->first,
                "a range leaves the vector");
        own->sends_end += step->action == ACTION_SEND;
        if (step->action == ACTION_SEND && step->count && game->goal != GOAL_ALLTOALL)
            make_offer(self, step);
    }
    own->next_receive = own->sends_end;
}

/* False if the open round is not through, or was the last. */
static bool go_to_next_round(unsigned self)
{
    struct member *own = &members[self];
    if (own->next_send < own->sends_end || own->next_receive < own->end)
        return false;
    while (!own->has_ended && own->end == own->schedule.length)
        plan_next(self);
    if (!own->has_ended)
        begin_round(self);
    return !own->has_ended;
}

static struct step block_of(unsigned self)
{
    const unsigned *bounds = game->bounds;
    return bounds ? (struct step){.first = bounds[self], .count = bounds[self + 1] - bounds[self]}
                  : (struct step){.first = self, .count = 1};
}

static void begin(unsigned self)
{
    struct member *own = &members[self];
    memset(own, 0, offsetof(struct member, pieces));
    own->schedule.length = SCHEDULE_MAX; /* as an earlier collective may have left it */
    plan_next(self);
    struct value value = nothing;
    if (has_operator())
        value = (struct value){.lowest = (uint16_t)self, .members = 1};
    else if ((game->goal == GOAL_BROADCAST || game->goal == GOAL_SCATTER) && self == game->root)
        value = original;
    append(self, game->elements, value);
    struct step block = block_of(self);
    if ((game->goal == GOAL_ALLGATHER || game->goal == GOAL_GATHER) && block.count)
        store(self, block.first, block.count, original);
    go_to_next_round(self);
}

static void judge(unsigned self)
{
    const struct member *own = &members[self];
    enum goal goal = game->goal;
    if (goal == GOAL_BARRIER)
        REQUIRE(own->heard >= game->count - 1, "somebody may not have begun");
    if (goal == GOAL_ALLTOALL)
        REQUIRE(own->arrivals == game->count - 1, "an element is missing");
    struct step result =
        goal == GOAL_SCATTER ? block_of(self) : (struct step){.count = game->elements};
    if (!result.count || goal == GOAL_ALLTOALL ||
        ((goal == GOAL_GATHER || goal == GOAL_REDUCE) && self != game->root))
        return;
    struct value value = load(self, result.first, result.count);
    unsigned contributions = goal == GOAL_SCAN ? self + 1 : game->count;
    REQUIRE(!value.lowest && value.members == (has_operator() ? contributions : 1),
            "a contribution is missing");
    if (goal == GOAL_ALLREDUCE)
        REQUIRE(is_same(value, members[0].pieces[0].value), "the order differs from member 0's");
}

/* A transfer that can happen stays possible until it does, so one order of play stands for all. */
struct cost play(const struct game *chosen)
{
    game = chosen;
    cost = (struct cost){0};
    /* Kept from game to game, as fresh pages cost more than the play. */
    static unsigned capacity;
    if (game->count > capacity) {
        capacity = game->count;
        free(members);
        members = malloc(capacity * sizeof *members);
    }
    size_t pairs = (size_t)game->count * game->count;
    has_arrived = calloc(game->goal == GOAL_ALLTOALL && pairs ? pairs : 1, sizeof *has_arrived);
    ck_assert(members && has_arrived);
    for (unsigned self = 0; self < game->count; self++)
        begin(self);
    for (bool has_moved = true; has_moved;) {
        has_moved = false;
        for (unsigned self = 0; self < game->count; self++)
            while (transfer_to(self) || go_to_next_round(self))
                has_moved = true;
    }
    for (unsigned self = 0; self < game->count; self++)
        REQUIRE(members[self].has_ended, "there is a deadlock");
    for (unsigned self = 0; self < game->count; self++)
        judge(self);
    free(has_arrived);
    return cost;
}
