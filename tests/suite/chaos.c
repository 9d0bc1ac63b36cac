/* Ranks are killed at random moments, from before their init on, while another is stopped now and
 * then and all take signals. Meanwhile those that are to live play the random test among
 * themselves. The seed picks the ranks, the times and the calls. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Messages.h>
#include <GASPIX_Plans.h>
#include <GASPIX_Recovery.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/suite/model.h"
#include "tests/suite/requests.h"
#include "tests/suite/trial.h"

enum { RANKS = 5, SIZE = 1 << 16, COUNTER = 0, STOPS = 10, MILLISECOND = 1000000 };
enum { OWN = ALLOCATED, PASSING = MEMORY_KINDS };
enum { QUEUE = MODEL_QUEUES };

static uint64_t draw(uint64_t purpose, uint64_t bound)
{
    return mix(test_seed(), purpose) % bound;
}

static timer_t send_later(int signal_number, long delay, long period)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal_number};
    struct itimerspec when = {.it_value.tv_nsec = delay, .it_interval.tv_nsec = period};
    timer_t timer;
    EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    EQUAL(timer_settime(timer, 0, &when, NULL), 0);
    return timer;
}

static void ignore_signal(int signal_number)
{
    (void)signal_number;
}

/* A child does it, since a stopped process cannot be relied on to continue itself. */
static pid_t stop_now_and_then(void)
{
    pid_t parent = getpid();
    pid_t child = fork();
    EXPECT(child >= 0);
    if (child > 0)
        return child;
    for (uint64_t stop = 0; stop < STOPS && getppid() == parent; stop++) {
        nap((unsigned)draw(~stop, 30));
        kill(parent, SIGSTOP);
        nap((unsigned)draw(~stop - STOPS, 30));
        kill(parent, SIGCONT);
    }
    _exit(EXIT_SUCCESS);
}

static void await_stopper(pid_t stopper)
{
    while (stopper && waitpid(stopper, NULL, 0) != stopper)
        EQUAL(errno, EINTR);
}

static gaspi_return_t reduce(gaspi_group_t group, unsigned members, uint64_t step)
{
    unsigned long mine[] = {step, 1UL << me};
    unsigned long sums[] = {0, 0};
    gaspi_return_t status =
        gaspi_allreduce(mine, sums, 2, GASPI_OP_SUM, GASPI_TYPE_ULONG, group, BLOCK);
    EXPECT(status != GASPI_SUCCESS ||
           (sums[0] == step * (unsigned)__builtin_popcount(members) && sums[1] == members));
    return status;
}

/* A block's contents tell the step, and the places of its sender and its receiver in the group. */
static gaspi_return_t move_blocks(gaspi_group_t group, unsigned members, uint64_t step)
{
    enum { BLOCK_MAX = 200000 };
    enum { BROADCAST, ALLGATHER, ALLTOALL, MOVES };
    static const size_t sizes[] = {8, 1000, 30000, BLOCK_MAX};
    static uint8_t sent[RANKS * BLOCK_MAX], received[RANKS * BLOCK_MAX];
    uint64_t choice = mix(test_seed(), ~step);
    uint64_t pattern = choice % MOVES;
    size_t size = sizes[choice / MOVES % COUNT(sizes)];
    unsigned count = (unsigned)__builtin_popcount(members);
    unsigned own = (unsigned)__builtin_popcount(members & ((1U << me) - 1));
    for (unsigned to = 0; to < (pattern == ALLTOALL ? count : 1); to++)
        fill(sent + to * size, size, mix(step, own * RANKS + to));
    gaspi_return_t status;
    if (pattern == BROADCAST)
        status = gaspix_broadcast(own ? received : sent, size, (gaspi_rank_t)__builtin_ctz(members),
                                  group, BLOCK);
    else if (pattern == ALLGATHER)
        status = gaspix_allgather(sent, received, size, group, BLOCK);
    else
        status = gaspix_alltoall(sent, received, size, group, BLOCK);
    unsigned blocks = status != GASPI_SUCCESS ? 0 : pattern == BROADCAST ? own > 0 : count;
    for (unsigned from = 0; from < blocks; from++)
        VERIFY(received + from * size, size,
               mix(step, from * RANKS + (pattern == ALLTOALL ? own : 0)));
    return status;
}

/* After an error the buffers are the program's again, which a late write would show. */
static gaspi_return_t run_pattern(gaspi_group_t group, uint64_t step)
{
    struct recipe recipe = random_recipe(group, 1024 * KIB, mix(test_seed(), step));
    recipe.room_in_segments = 0;
    struct trial *trial = trial_prepare(recipe);
    gaspi_return_t status = trial_run(trial);
    trial_check(trial, status);
    trial_reuse(trial);
    trial_discard(trial);
    return status;
}

/* Whatever succeeds must be right. */
static gaspi_return_t call_collective(gaspi_group_t group, unsigned members, uint64_t step)
{
    switch (mix(test_seed(), mix(step, 0)) % 6) {
    case 0:
        return gaspi_barrier(group, BLOCK);
    case 1:
        return reduce(group, members, step);
    case 2:
    case 3:
    case 4:
        return run_pattern(group, step);
    default:
        return move_blocks(group, members, step);
    }
}

/* Returns the new group's members. Each clears a bit of the flags, which moves with the round. */
static unsigned shrink(gaspi_group_t group, gaspi_group_t *survivors, uint64_t round)
{
    unsigned shift = (unsigned)(round % (64 - RANKS));
    unsigned long flags = ~(1UL << me << shift);
    gaspi_timeout_t timeout = mix(round, me) % 2 ? BLOCK : GASPI_TEST;
    POLL(gaspix_group_shrink(group, survivors, &flags, timeout));
    gaspi_rank_t list[RANKS];
    gaspi_number_t size;
    OK(gaspi_group_size(*survivors, &size));
    OK(gaspi_group_ranks(*survivors, list));
    unsigned members = 0;
    while (size > 0)
        members |= 1U << list[--size];
    EQUAL(flags, ~((unsigned long)members << shift));
    return members;
}

enum { LOCK = SIZE / 4 + 64, HOLDER = LOCK + GASPIX_LOCK_SIZE, BINS = HOLDER + 64 };

static gaspi_return_t swap_holder(gaspi_segment_id_t segment, gaspi_rank_t owner, unsigned *holder)
{
    return gaspix_atomic(segment, HOLDER, owner, GASPIX_OP_REPLACE, GASPI_TYPE_UINT, holder, NULL,
                         holder, BLOCK);
}

/* Each holder leaves its bit beside the lock, and only a victim's may be found there. */
static gaspi_return_t hold_lock(gaspi_segment_id_t segment, gaspi_rank_t owner, unsigned victims)
{
    unsigned holder = 1U << me;
    gaspi_return_t status = gaspix_lock(segment, LOCK, owner, GASPIX_EXCLUSIVE, BLOCK);
    if (status != GASPI_SUCCESS)
        return status;
    if ((status = swap_holder(segment, owner, &holder)) == GASPI_SUCCESS) {
        /* Of two victims, this rank need only know of the one that held the lock last. */
        EXPECT(!holder || ((holder & victims) && (corrupt_ranks() & victims)));
        relax();
        holder = 0;
        status = swap_holder(segment, owner, &holder);
        EXPECT(status != GASPI_SUCCESS || holder == 1U << me);
    }
    gaspi_return_t unlocked = gaspix_unlock(segment, LOCK, owner, BLOCK);
    return status == GASPI_SUCCESS ? unlocked : status;
}

/* All ranks accumulate into the same bins. */
static gaspi_return_t post_requests(gaspi_segment_id_t segment, gaspi_rank_t rank)
{
    for (gaspix_action_t action = GASPIX_WRITE; action <= GASPIX_FLUSH; action++)
        REQUEST(QUEUE, .action = action, .rank = rank, .size = 64, .repeat = {16, 4},
                .local.offset = action == GASPIX_READ ? 3 * SIZE / 4 : 64,
                .result.offset = 7 * SIZE / 8, .operation = GASPIX_OP_SUM,
                .remote = {.segment = segment,
                           .offset = action >= GASPIX_ACCUMULATE ? BINS : SIZE / 2,
                           .stride = {128}},
                .arrived = {segment, 1, 1}, .done = {OWN, 2, 1});
    gaspi_return_t status = gaspi_wait(QUEUE, BLOCK);
    /* Only requests to a dead rank add nothing. */
    while (gaspix_notify_take(OWN, 2, GASPIX_FLUSH, 10) == GASPI_TIMEOUT)
        if (is_in(corrupt_ranks(), rank))
            return GASPI_ERROR;
    EQUAL(peek(OWN, 2), 0);
    return status;
}

/* A sum, whose result goes on to the next rank. `after` names no sender, so the wait has a timeout.
 */
static gaspi_return_t run_plan(gaspi_segment_id_t segment, uint64_t step)
{
    enum { SUM = SIZE / 4 + 8, PASSED = SUM + 8, SUMMED = 3, CAME };
    unsigned long share;
    const unsigned long *passed = (unsigned long *)(base_of(segment) + PASSED);
    const gaspix_step_t steps[] = {
        {.collective = &(gaspix_collective_t){.pattern = GASPIX_COLL_ALLREDUCE,
                                              .send = &share,
                                              .receive = base_of(OWN) + SUM,
                                              .size = sizeof share,
                                              .operation = GASPIX_OP_SUM,
                                              .type = GASPI_TYPE_ULONG},
         .done = {OWN, SUMMED, 1}},
        {.after = {OWN, SUMMED, 1},
         .request = &(gaspix_request_t){.action = GASPIX_WRITE,
                                        .rank = next,
                                        .size = sizeof share,
                                        .local.offset = SUM,
                                        .remote = {.segment = segment, .offset = PASSED},
                                        .arrived = {segment, CAME, 1}}},
        {.after = {segment, CAME, 1}}};
    gaspix_plan_t plan;
    gaspi_return_t status = gaspix_plan_create(steps, COUNT(steps), &plan, BLOCK);
    if (status != GASPI_SUCCESS) /* a death may have undone the creation of a segment */
        return status == GASPI_ERR_INV_SEG ? GASPI_ERROR : status;
    for (uint64_t run = 0; run < 4 && status == GASPI_SUCCESS; run++) {
        share = step + run;
        OK(gaspix_plan_start(plan, GASPIX_EQ_NONE, 0));
        while ((status = gaspix_plan_wait(plan, 10)) == GASPI_TIMEOUT && !corrupt_ranks())
            continue;
        EXPECT(status != GASPI_SUCCESS || *passed == RANKS * share);
    }
    OK(gaspix_plan_delete(plan));
    return status == GASPI_TIMEOUT ? GASPI_ERROR : status;
}

enum { QUESTIONS, ANSWERS, ANSWER_QUEUE = QUEUE + 1, BURST = 40 };

/* By rank. Each message has its number, and is filled from that. */
static _Atomic uint64_t questions_asked[RANKS], questions_seen[RANKS], answers_seen[RANKS];

static void check_next(_Atomic uint64_t *seen, const void *data, size_t size)
{
    uint64_t number = *(const uint64_t *)data;
    if (number != *seen)
        fail(HERE, "message %lu came in place of %lu", number, *seen);
    VERIFY((const uint64_t *)data + 1, size - sizeof number, number);
    ++*seen;
}

static void on_question(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *state)
{
    (void)state;
    check_next(&questions_seen[sender], data, size);
    gaspix_request_t answer = {
        .action = GASPIX_SEND, .rank = sender, .inbox = ANSWERS, .data = data, .size = size};
    gaspi_return_t status = gaspix_post(&answer, ANSWER_QUEUE, GASPI_TEST);
    /* A victim's questions may be handled as late as during gaspi_proc_term. */
    if (status != GASPI_SUCCESS && status != GASPI_ERR_NOINIT)
        fail(HERE, "an answer gives %d", status);
}

static void on_answer(gaspi_rank_t sender, const void *data, gaspi_size_t size, void *state)
{
    (void)state;
    check_next(&answers_seen[sender], data, size);
}

/* A rank that lives answers every question. */
static gaspi_return_t ask_questions(gaspi_rank_t rank)
{
    for (unsigned i = 0; i < BURST; i++) {
        uint64_t words[KIB / sizeof(uint64_t)] = {questions_asked[rank]++};
        size_t size = sizeof *words + draw(words[0], sizeof words - sizeof *words);
        fill(words + 1, size - sizeof *words, words[0]);
        REQUEST(QUEUE, .action = GASPIX_SEND, .rank = rank, .inbox = QUESTIONS, .data = words,
                .size = size);
    }
    REQUEST(QUEUE, .action = GASPIX_FLUSH, .rank = rank);
    gaspi_return_t status = gaspi_wait(QUEUE, BLOCK);
    for (reach(HERE); answers_seen[rank] != questions_asked[rank]; relax())
        if (is_in(corrupt_ranks(), rank))
            return GASPI_ERROR;
    return status;
}

static gaspi_return_t take_step(uint64_t step, unsigned victims)
{
    gaspi_rank_t victim = (gaspi_rank_t)__builtin_ctz(victims);
    gaspi_segment_id_t segment = (gaspi_segment_id_t)draw(2 * step, 2);
    gaspi_atomic_value_t old;
    gaspi_rank_t sender;
    gaspi_return_t status;
    gaspi_rank_t anyone = (gaspi_rank_t)draw(mix(step, 1), RANKS);
    if (draw(mix(step, 2), 8) == 0)
        return ask_questions(anyone);
    switch (draw(2 * step + 1, 9)) {
    case 0:
    case 1:
        return call_collective(ALL, everybody(), step);
    case 2:
        status = gaspi_segment_create(PASSING, SIZE, ALL, BLOCK, GASPI_MEM_INITIALIZED);
        return status == GASPI_SUCCESS ? gaspi_segment_delete(PASSING) : status;
    case 3:
        status = gaspi_atomic_fetch_add(segment, COUNTER, victim, 1, &old, BLOCK);
        /* The other victim's death may have undone the creation of this one's segment. */
        return status == GASPI_ERR_INV_SEG && __builtin_popcount(victims) > 1 ? GASPI_ERROR
                                                                              : status;
    case 4:
        return me == victim     ? gaspi_passive_receive(OWN, 8, &sender, 8, BLOCK)
               : next == victim ? gaspi_passive_send(OWN, 8, victim, 8, BLOCK)
                                : GASPI_SUCCESS;
    case 5:
        status = hold_lock(segment, anyone, victims);
        /* A death may have undone the creation of the owner's segment. */
        return status == GASPI_ERR_INV_SEG ? GASPI_ERROR : status;
    case 6:
        return post_requests(segment, anyone);
    case 7:
        return run_plan(segment, step);
    default:
        OK(gaspi_write_notify(OWN, 64, next, segment, SIZE / 2, SIZE / 4, 0, 1, QUEUE, BLOCK));
        OK(gaspi_read(OWN, 3 * SIZE / 4, previous, segment, 64, SIZE / 4, QUEUE, BLOCK));
        return gaspi_wait(QUEUE, BLOCK);
    }
}

static void work_until_a_call_fails(unsigned victims)
{
    static _Alignas(GASPIX_LOCK_SIZE) uint8_t bound[SIZE];
    gaspi_return_t status = gaspi_segment_create(OWN, SIZE, ALL, BLOCK, GASPI_MEM_INITIALIZED);
    if (status == GASPI_SUCCESS)
        status = gaspi_segment_use(BOUND, bound, SIZE, ALL, BLOCK, 0);
    for (uint64_t step = 10; status == GASPI_SUCCESS; step++) {
        reach(HERE);
        status = take_step(step, victims);
    }
    EQUAL(status, GASPI_ERROR);
}

static void play_among(unsigned members, uint64_t seed, unsigned rounds)
{
    model_play(&(struct play){.group = new_group(members),
                              .first_segment = 10,
                              .seed = seed,
                              .threads = 2,
                              .rounds = rounds,
                              .steps = 30});
}

static void work_or_play(unsigned thread, void *context)
{
    unsigned victims = *(unsigned *)context;
    if (thread == 0)
        work_until_a_call_fails(victims);
    else if (!is_in(victims, me))
        play_among(everybody() & ~victims, test_seed(), scaled(10));
}

static void lose(unsigned victims)
{
    const char *rank_text = getenv("GASPI_RANK");
    EXPECT(rank_text);
    gaspi_rank_t rank = (gaspi_rank_t)strtoul(rank_text, NULL, 10);
    EQUAL(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL), 0);
    /* Short delays are the likelier, since most happens early. */
    uint64_t latest = (UINT64_C(2) * MILLISECOND) << draw(3, 9);
    if (is_in(victims, rank))
        send_later(SIGKILL, 1 + (long)(mix(draw(2, UINT64_MAX), rank) % latest), 0);
    timer_t signals = send_later(SIGUSR1, 1, 3L * MILLISECOND);
    pid_t stopper = rank == draw(1, RANKS) && !is_in(victims, rank) ? stop_now_and_then() : 0;
    start(NULL);
    OK(gaspix_inbox_serve(QUESTIONS, on_question, NULL));
    OK(gaspix_inbox_serve(ANSWERS, on_answer, NULL));
    in_threads(2, work_or_play, &victims);
    /* A victim that has outlived the other stays here until its time has come. */
    for (reach(HERE); corrupt_ranks() != victims; nap(1))
        EQUAL(corrupt_ranks() & ~victims, 0);
    OK(gaspi_queue_purge(QUEUE, BLOCK));

    play_among(everybody() & ~victims, ~test_seed(), 2);
    /* Only now, as its revocation would hide a collective that hangs. */
    gaspi_group_t survivors;
    EQUAL(shrink(ALL, &survivors, 0), everybody() & ~victims);
    roll_call(survivors, everybody() & ~victims, 1);
    EQUAL(corrupt_ranks(), victims);
    stop();
    EQUAL(timer_delete(signals), 0);
    await_stopper(stopper);
}

static void one_rank_dies(void)
{
    lose(1U << draw(0, RANKS));
}

static void two_ranks_die(void)
{
    uint64_t first = draw(4, RANKS);
    lose(1U << first | 1U << (first + 1 + draw(5, RANKS - 1)) % RANKS);
}

/* Members that got different groups would wait for each other for good. The two deaths are close
 * together, and most often those of the first coordinators. */
static void ranks_die_among_shrinks(void)
{
    uint64_t first = draw(4, 1 + draw(6, RANKS));
    uint64_t second = (first + 1 + draw(5, 1 + draw(7, RANKS - 1))) % RANKS;
    unsigned victims = 1U << first | 1U << second;
    start(NULL);
    gaspi_return_t status = gaspi_barrier(ALL, BLOCK);
    EXPECT(status == GASPI_SUCCESS || status == GASPI_ERROR);
    if (is_in(victims, me))
        send_later(SIGKILL,
                   (long)(1 + draw(2, 30UL * MILLISECOND) +
                          mix(draw(3, UINT64_MAX), me) % ((uint64_t)MILLISECOND / 4 << draw(8, 6))),
                   0);
    pid_t stopper = me == draw(1, 2UL * RANKS) && !is_in(victims, me) ? stop_now_and_then() : 0;
    gaspi_group_t group = build_group(everybody());
    unsigned members = everybody();
    uint64_t round = 0;
    for (; members & victims; round++) {
        /* A faster member's shrink may make it fail, even before any death. */
        status = round % 4 ? GASPI_SUCCESS : call_collective(group, members, round);
        EXPECT(status == GASPI_SUCCESS || status == GASPI_ERROR);
        gaspi_group_t survivors;
        members = shrink(group, &survivors, round);
        EQUAL(members | victims, everybody());
        OK(gaspi_group_delete(group));
        group = survivors;
    }
    roll_call(group, members, (unsigned)round);
    for (uint64_t step = 0; step < 8; step++)
        OK(call_collective(group, members, step));
    EQUAL(corrupt_ranks() & ~victims, 0);
    stop();
    await_stopper(stopper);
}

enum { HALF = 1 << 20 };

/* False once the peer has died. Whatever arrives must be whole. */
static bool take_turn(uint64_t turn, gaspi_rank_t peer)
{
    static const size_t sizes[] = {8, 1000, 30000, HALF / 4, HALF};
    gaspi_segment_id_t from = (gaspi_segment_id_t)draw(4 * turn, 2);
    gaspi_segment_id_t to = (gaspi_segment_id_t)draw(4 * turn + 1, 2);
    size_t size = sizes[draw(4 * turn + 2, COUNT(sizes))];
    bool is_passive = size < SIZE && draw(4 * turn + 3, 2);
    gaspi_return_t status;
    if ((turn % 2 == 0) == (me < peer)) {
        fill(base_of(from), size, turn);
        if (!is_passive)
            OK(gaspi_write_notify(from, 0, peer, to, HALF, size, peer + me, 1, QUEUE, BLOCK));
        status =
            is_passive ? gaspi_passive_send(from, 0, peer, size, BLOCK) : gaspi_wait(QUEUE, BLOCK);
        EXPECT(status == GASPI_SUCCESS || (status == GASPI_ERROR && is_in(corrupt_ranks(), peer)));
        return status == GASPI_SUCCESS;
    }
    gaspi_rank_t sender = peer;
    gaspi_notification_id_t id;
    do
        status = is_passive ? gaspi_passive_receive(to, HALF, &sender, size, 50)
                            : gaspi_notify_waitsome(to, peer + me, 1, &id, 50);
    while (status == GASPI_TIMEOUT && !is_in(corrupt_ranks(), peer));
    if (status == GASPI_TIMEOUT)
        return false;
    OK(status);
    EQUAL(sender, peer);
    if (!is_passive)
        OK(gaspi_notify_reset(to, id, NULL));
    VERIFY(base_of(to) + HALF, size, turn);
    return true;
}

/* Two ranks take turns while the third sleeps, so that each finds the other waiting. One of them is
 * stopped now and then, and rank 1 dies. Rank 0 then goes on with the third. */
static void a_rank_dies_in_an_exchange(void)
{
    static uint64_t bound[2UL * HALF / sizeof(uint64_t)];
    start(NULL);
    new_segment(OWN, sizeof bound);
    OK(gaspi_segment_use(BOUND, bound, sizeof bound, ALL, BLOCK, 0));
    if (me == 1)
        send_later(SIGKILL, (long)(20 * MILLISECOND + draw(2, 100UL * MILLISECOND)), 0);
    pid_t stopper = me == 0 && draw(1, 2) ? stop_now_and_then() : 0;
    for (uint64_t turn = 10; me < 2 && take_turn(turn, !me); turn++)
        continue;
    if (me == 0) {
        /* The dead rank's last message may still be on offer. */
        gaspi_rank_t sender;
        nap(100);
        if (gaspi_passive_receive(OWN, HALF, &sender, SIZE - 1, 50) == GASPI_SUCCESS)
            EQUAL(sender, 1);
        OK(gaspi_queue_purge(QUEUE, BLOCK));
        let_go(2);
    } else {
        hold_back(1);
    }
    for (uint64_t turn = 10; turn < 10 + scaled(100); turn++)
        EXPECT(take_turn(turn, 2 - me));
    stop();
    await_stopper(stopper);
}

const struct test chaos_tests[] = {
    {TEST(one_rank_dies, RANKS), .owns_job = true, .lost = 1, .policy = "continue"},
    {TEST(two_ranks_die, RANKS), .owns_job = true, .lost = 2, .policy = "continue"},
    {TEST(ranks_die_among_shrinks, RANKS), .owns_job = true, .lost = 2, .policy = "continue"},
    {TEST(a_rank_dies_in_an_exchange, 3), .owns_job = true, .lost = 1, .policy = "continue"},
    {0},
};
