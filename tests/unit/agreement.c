/* Plays the shrink's agreement among simulated members, in random orders and with random faults.
 * That reaches what a job cannot bring about at will: a death in the middle of a broadcast, several
 * severed connections, and a mark on a living rank. */
#include "lib/coll/shrink/agreement.h"

#include <string.h>

#include "lib/net/peer.h"
#include "lib/net/route.h"
#include "lib/state/runtime.h"
#include "tests/unit/run_case.h"

enum { MEMBERS_MAX = 10, IN_FLIGHT_MAX = 64, BODY_MAX = 96, GAMES = 50000, STEPS_MAX = 100000 };
enum fault { DEATH = 1, CUT = 2, FALSE_MARK = 4 };
enum move_kind { CALL, DELIVER, DROP, NOTICE };

/* Check's own assertions cost a system call each. */
#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : ck_abort_msg("game %u: not %s", game.number, #condition))

struct link {
    struct letter {
        struct message_head head;
        size_t size;
        char body[BODY_MAX];
    } letters[IN_FLIGHT_MAX];
    unsigned sent, taken;
};

struct player {
    struct agreement *agreement; /* NULL until it calls */
    _Atomic uint16_t states[MEMBERS_MAX];
    unsigned marked_at_call;
    unsigned watched, cut_from; /* it need not notice the end of any other rank */
};

/* Sets are bit masks of ranks. */
static struct {
    unsigned number, size;
    uint64_t random;
    unsigned dead, touched; /* by any fault */
    unsigned living_losses; /* cuts and false marks */
    struct player players[MEMBERS_MAX];
} game;

static struct link links[MEMBERS_MAX][MEMBERS_MAX]; /* by sender and receiver */

static unsigned draw(unsigned bound)
{
    game.random = game.random * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(game.random >> 33) % bound;
}

static bool has(unsigned set, unsigned rank)
{
    return set >> rank & 1;
}

/* Positions run against ranks, so that mixing them up shows. It is its own inverse. */
static unsigned position_of(unsigned rank)
{
    return game.size - 1 - rank;
}

static bool is_broken(unsigned from, unsigned to)
{
    return has(game.dead, from) || has(game.players[to].cut_from, from);
}

bool __wrap_route_act(gaspi_rank_t rank, enum peer_action action)
{
    REQUIRE(action == PEER_ACTION_WATCH && rank != runtime.job.rank);
    game.players[runtime.job.rank].watched |= 1U << rank;
    return true;
}

void __wrap_message_send_retrying(gaspi_rank_t rank, struct message_head head, const void *body,
                                  size_t size)
{
    struct link *link = &links[runtime.job.rank][rank];
    REQUIRE(rank != runtime.job.rank && size <= BODY_MAX);
    if (is_broken(rank, runtime.job.rank))
        return;
    REQUIRE(link->sent - link->taken < IN_FLIGHT_MAX);
    struct letter *letter = &link->letters[link->sent++ % IN_FLIGHT_MAX];
    *letter = (struct letter){.head = head, .size = size};
    memcpy(letter->body, body, size);
}

static struct player *become(unsigned rank)
{
    runtime.job.rank = (gaspi_rank_t)rank;
    peers.states = game.players[rank].states;
    return &game.players[rank];
}

static void call(unsigned rank)
{
    struct player *player = become(rank);
    gaspi_rank_t members[MEMBERS_MAX];
    for (unsigned other = 0; other < game.size; other++) {
        members[position_of(other)] = (gaspi_rank_t)other;
        player->marked_at_call |= (player->states[other] & PEER_CORRUPT ? 1U : 0) << other;
    }
    struct team team = {.members = members, .size = game.size, .position = position_of(rank)};
    player->agreement = agreement_start(&(struct agreement_name){0}, &team, NULL, ~(1UL << rank));
    REQUIRE(player->agreement);
}

static void deliver(unsigned from, unsigned to)
{
    const struct letter *letter = &links[from][to].letters[links[from][to].taken++ % IN_FLIGHT_MAX];
    agreement_receive(become(to)->agreement, &(struct message){.head = letter->head,
                                                               .sender = (gaspi_rank_t)from,
                                                               .body = letter->body,
                                                               .size = letter->size});
}

static void add_states(unsigned rank, unsigned peer, unsigned states)
{
    struct player *player = become(rank);
    player->states[peer] |= (uint16_t)states;
    if (player->agreement)
        agreement_check_peers(player->agreement);
}

/* The news of a death may overtake the dead rank's messages. */
static void notice(unsigned rank, unsigned peer)
{
    add_states(rank, peer,
               has(game.players[rank].cut_from, peer) ? PEER_CORRUPT | PEER_SILENT | PEER_SEVERED
                                                      : PEER_CORRUPT | PEER_DEAD);
}

/* Takes a random one of the possible steps. False if there is none that has to come. */
static bool take_step(void)
{
    struct move {
        enum move_kind action;
        unsigned rank, peer;
    } steps[3 * MEMBERS_MAX * MEMBERS_MAX];
    unsigned count = 0, optional = 0;
    for (unsigned rank = 0; rank < game.size; rank++) {
        const struct player *player = &game.players[rank];
        for (unsigned peer = 0; peer < game.size && !has(game.dead, rank); peer++) {
            bool has_mail = links[peer][rank].sent != links[peer][rank].taken;
            if (peer == rank && !player->agreement)
                steps[count++] = (struct move){CALL, rank, peer};
            if (has_mail && player->agreement)
                steps[count++] = (struct move){DELIVER, rank, peer};
            if (has_mail && is_broken(peer, rank))
                steps[count++] = (struct move){DROP, rank, peer};
            if (is_broken(peer, rank) && !(player->states[peer] & (PEER_DEAD | PEER_SEVERED))) {
                steps[count++] = (struct move){NOTICE, rank, peer};
                optional += !has(player->watched, peer);
            }
        }
    }
    if (count == optional)
        return false;
    struct move step = steps[draw(count)];
    if (step.action == CALL)
        call(step.rank);
    else if (step.action == DELIVER)
        deliver(step.peer, step.rank);
    else if (step.action == DROP)
        links[step.peer][step.rank].taken = links[step.peer][step.rank].sent;
    else
        notice(step.rank, step.peer);
    return true;
}

/* The first coordinators are the likeliest. */
static unsigned draw_rank(void)
{
    return position_of(draw(1 + draw(game.size)));
}

static void strike(unsigned faults)
{
    unsigned fault = faults & 1U << draw(3);
    unsigned rank = draw_rank();
    unsigned other = draw(game.size);
    if (fault == DEATH) {
        game.dead |= 1U << rank;
        game.touched |= 1U << rank;
    }
    if (rank == other || has(game.dead, rank) || has(game.dead, other))
        return;
    game.living_losses += fault == CUT || fault == FALSE_MARK;
    if (fault == CUT) {
        game.players[rank].cut_from |= 1U << other;
        game.players[other].cut_from |= 1U << rank;
        game.touched |= 1U << rank | 1U << other;
    } else if (fault == FALSE_MARK) {
        game.touched |= 1U << rank;
        add_states(other, rank, PEER_CORRUPT);
    }
}

static unsigned survivors_at(unsigned rank)
{
    unsigned survivors = 0;
    for (unsigned other = 0; other < game.size; other++)
        if (!agreement_leaves_out(game.players[rank].agreement, position_of(other)))
            survivors |= 1U << other;
    return survivors;
}

static void judge(void)
{
    unsigned everybody = (1U << game.size) - 1;
    /* Without a majority, no more can be promised. */
    bool must_agree = game.living_losses <= 1 || game.touched != everybody;
    unsigned result = 0;
    for (unsigned rank = 0; rank < game.size; rank++) {
        if (has(game.dead, rank))
            continue;
        REQUIRE(agreement_is_decided(game.players[rank].agreement));
        unsigned survivors = survivors_at(rank);
        REQUIRE((survivors | game.touched) == everybody);
        if (!has(survivors, rank))
            continue;
        REQUIRE(!must_agree || !result || survivors == result);
        REQUIRE(agreement_flags(game.players[rank].agreement) == ~(uint64_t)survivors);
        for (unsigned other = 0; other < game.size; other++)
            REQUIRE(!has(survivors, other) || !(game.players[other].marked_at_call & survivors));
        result = survivors;
    }
}

static void play(unsigned number, unsigned faults)
{
    memset(&game, 0, sizeof game);
    game.random = game.number = number;
    game.size = 1 + draw(number % 4 ? 5 : MEMBERS_MAX);
    for (unsigned from = 0; from < game.size; from++)
        for (unsigned to = 0; to < game.size; to++)
            links[from][to].sent = links[from][to].taken = 0;
    unsigned steps_per_fault = 1 + draw(3 * game.size);
    unsigned faults_left = draw(8);
    for (unsigned steps = 0;; steps++) {
        REQUIRE(steps < STEPS_MAX);
        if (faults_left && !draw(steps_per_fault)) {
            faults_left--;
            strike(faults);
        } else if (!take_step()) {
            break;
        }
    }
    judge();
    for (unsigned rank = 0; rank < game.size; rank++)
        if (game.players[rank].agreement)
            agreement_free(game.players[rank].agreement);
}

/* `_i` is the set of faults. */
START_TEST(survivors_agree)
{
    runtime.phase = PHASE_UP;
    for (unsigned number = 0; number < GAMES; number++)
        play(number, (unsigned)_i);
}

int main(void)
{
    TCase *tests = tcase_create("agreement");
    tcase_set_timeout(tests, 300); /* only against hangs */
    tcase_add_loop_test(tests, survivors_agree, DEATH, 2 * FALSE_MARK);
    return run_case("agreement", tests);
}
