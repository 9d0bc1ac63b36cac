/* Broadcast, allgather and all-to-all. */
#include <GASPIX_Collectives.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/suite/suite.h"

enum kind { BROADCAST, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, KINDS };
enum { MEMBERS_MAX = 16, GAP = 3, UNTOUCHED = 0x5A };

struct side {
    gaspi_size_t sizes[MEMBERS_MAX];
    gaspi_offset_t offsets[MEMBERS_MAX];
    size_t extent;
    uint8_t *bytes;
};

/* One collective, which all members derive from the seed. */
struct trial {
    enum kind kind;
    gaspi_group_t group;
    size_t size;
    uint64_t seed;
    gaspi_number_t count, own, root;
    gaspi_rank_t members[MEMBERS_MAX];
    bool has_offsets;
    struct side sent, received;
};

/* With a size per block, a third are empty and a few are far the largest. */
static size_t size_of(const struct trial *trial, unsigned sender, unsigned receiver)
{
    if (trial->kind != ALLGATHERV && trial->kind != ALLTOALLV)
        return trial->size;
    uint64_t draw = mix(mix(trial->seed, sender), trial->kind == ALLTOALLV ? receiver : 0);
    return draw % 3 == 0 ? 0 : draw / 3 % 4 ? draw / 12 % 200 : trial->size;
}

static uint64_t seed_of(const struct trial *trial, unsigned sender, unsigned receiver)
{
    return mix(mix(~trial->seed, sender), trial->kind >= ALLTOALL ? receiver : 0);
}

/* With offsets, the blocks stand in reverse order and with gaps. */
static void lay_out(struct side *side, unsigned count, bool has_offsets)
{
    for (unsigned i = 0; i < count; i++) {
        unsigned block = has_offsets ? count - 1 - i : i;
        side->offsets[block] = side->extent;
        side->extent += side->sizes[block] + (has_offsets ? GAP : 0);
    }
    side->bytes = memset(allocate(side->extent + 1), UNTOUCHED, side->extent + 1);
}

static struct trial prepare(enum kind kind, gaspi_group_t group, size_t size, uint64_t seed)
{
    struct trial trial = {kind, group, size, seed, .has_offsets = seed % 2};
    trial.has_offsets &= kind == ALLGATHERV || kind == ALLTOALLV;
    OK(gaspi_group_size(group, &trial.count));
    OK(gaspi_group_ranks(group, trial.members));
    while (trial.members[trial.own] != me)
        trial.own++;
    trial.root = (gaspi_number_t)(mix(seed, 0) % trial.count);
    for (unsigned other = 0; other < trial.count; other++) {
        trial.sent.sizes[other] = size_of(&trial, trial.own, other);
        trial.received.sizes[other] = size_of(&trial, other, trial.own);
    }
    unsigned sent = kind >= ALLTOALL ? trial.count : 1;
    lay_out(&trial.sent, sent, trial.has_offsets);
    lay_out(&trial.received, kind == BROADCAST ? 1 : trial.count, trial.has_offsets);
    for (unsigned i = 0; i < sent; i++)
        fill(trial.sent.bytes + trial.sent.offsets[i], trial.sent.sizes[i],
             seed_of(&trial, trial.own, i));
    if (kind == BROADCAST && trial.own == trial.root)
        memcpy(trial.received.bytes, trial.sent.bytes, size);
    return trial;
}

static gaspi_return_t call(const struct trial *trial, gaspi_timeout_t timeout)
{
    const struct side *in = &trial->sent, *out = &trial->received;
    const gaspi_offset_t *in_offsets = trial->has_offsets ? in->offsets : NULL;
    const gaspi_offset_t *out_offsets = trial->has_offsets ? out->offsets : NULL;
    switch (trial->kind) {
    case BROADCAST:
        return gaspix_broadcast(out->bytes, trial->size, trial->members[trial->root], trial->group,
                                timeout);
    case ALLGATHER:
        return gaspix_allgather(in->bytes, out->bytes, trial->size, trial->group, timeout);
    case ALLGATHERV:
        return gaspix_allgatherv(in->bytes, out->bytes, out->sizes, out_offsets, trial->group,
                                 timeout);
    case ALLTOALL:
        return gaspix_alltoall(in->bytes, out->bytes, trial->size, trial->group, timeout);
    default:
        return gaspix_alltoallv(in->bytes, in->sizes, in_offsets, out->bytes, out->sizes,
                                out_offsets, trial->group, timeout);
    }
}

static void discard(struct trial *trial)
{
    free(trial->sent.bytes);
    free(trial->received.bytes);
}

static void check(struct trial *trial)
{
    const struct side *out = &trial->received;
    for (unsigned i = 0; i < (trial->kind == BROADCAST ? 1 : trial->count); i++) {
        const uint8_t *block = out->bytes + out->offsets[i];
        VERIFY(block, out->sizes[i],
               seed_of(trial, trial->kind == BROADCAST ? trial->root : i, trial->own));
        VERIFY_ALL_ARE(block + out->sizes[i], trial->has_offsets ? GAP : 0, UNTOUCHED);
    }
    EQUAL(out->bytes[out->extent], UNTOUCHED);
    discard(trial);
}

/* Some members poll, and spoil their input once the first call has taken it. */
static void play(enum kind kind, gaspi_group_t group, size_t size, uint64_t seed)
{
    struct trial trial = prepare(kind, group, size, seed);
    if (mix(seed, me) % 3) {
        OK(call(&trial, BLOCK));
    } else if (needs_retry(HERE, "the first call", call(&trial, GASPI_TEST))) {
        memset(trial.sent.bytes, 0, trial.sent.extent);
        if (kind != BROADCAST || trial.own != trial.root)
            VERIFY_ALL_ARE(trial.received.bytes, trial.received.extent, UNTOUCHED);
        POLL(call(&trial, seed % 2));
    }
    check(&trial);
}

static void every_kind_size_and_group(void)
{
    const size_t sizes[] = {0, 1, 8, 113, 5000, 70001 + scaled(700 * KIB)};
    const unsigned groups[] = {everybody(), 0x1, 0x6, 0x9, 0x1B, 0x1F6};
    uint64_t seed = test_seed();
    for (size_t g = 0; g < COUNT(groups); g++) {
        gaspi_group_t group = new_group(groups[g]);
        for (size_t s = 0; s < COUNT(sizes) * KINDS; s++) {
            seed++;
            if (is_in(groups[g], me))
                play(s % KINDS, group, sizes[s / KINDS], seed);
        }
    }
}

static void more_than_the_arena_holds(void)
{
    for (enum kind kind = BROADCAST; kind < KINDS; kind++)
        play(kind, ALL, kind == BROADCAST ? 1100 * KIB : 270 * KIB, mix(test_seed(), kind));
}

/* Roots run ahead, and the ring wraps. */
static void many_in_a_row(void)
{
    for (unsigned i = 0; i < 270 + scaled(1500); i++) {
        uint64_t seed = mix(test_seed(), i);
        play(seed % 8 < KINDS && i >= 270 ? seed % 8 : BROADCAST, ALL, 1 + seed / 8 % 300, seed);
    }
}

static void in_place(void)
{
    size_t size = 200 * KIB + 1;
    struct trial trial = prepare(ALLTOALL, ALL, size, 1);
    memcpy(trial.received.bytes, trial.sent.bytes, trial.sent.extent);
    OK(gaspix_alltoall(trial.received.bytes, trial.received.bytes, size, ALL, BLOCK));
    check(&trial);
    trial = prepare(ALLGATHER, ALL, size, 2);
    uint8_t *own = memcpy(trial.received.bytes + me * size, trial.sent.bytes, size);
    OK(gaspix_allgather(own, trial.received.bytes, size, ALL, BLOCK));
    check(&trial);
}

static void an_open_one_admits_only_itself(void)
{
    new_segment(0, 0);
    struct trial trial = prepare(ALLGATHER, ALL, 8, 1);
    if (me == 0) {
        uint8_t *bytes = trial.received.bytes;
        TIMES_OUT(call(&trial, 1));
        RETURNS(GASPI_ERR_ACTIVE_COLL, gaspix_allgather(bytes, bytes, 4, ALL, BLOCK));
        RETURNS(GASPI_ERR_ACTIVE_COLL, gaspix_alltoall(bytes, bytes, 8, ALL, BLOCK));
        RETURNS(GASPI_ERR_ACTIVE_COLL, gaspix_broadcast(bytes, 8, 0, ALL, BLOCK));
    }
    SYNC();
    roll_call(ALL, everybody(), 1);
    OK(call(&trial, BLOCK));
    check(&trial);
    gaspi_group_t pair = new_group(1U << me | 1U << partner);
    RETURNS(GASPI_ERR_INV_RANK, gaspix_broadcast(&trial, 8, me ^ 2, pair, BLOCK));
}

static void a_disagreement_fails_everywhere_and_passes(void)
{
    struct trial trial = prepare(ALLTOALLV, ALL, 300 * KIB, 2);
    if (me == 3)
        trial.received.sizes[0] = !trial.received.sizes[0];
    RETURNS(GASPI_ERROR, call(&trial, BLOCK));
    discard(&trial);
    play(ALLTOALLV, ALL, 1000, 3);
}

/* On one host, one side would use a single copy while the other uses the staging buffer. */
static void both_sides_of_an_all_to_all_notice_a_disagreement(void)
{
    gaspi_group_t pair = new_group(1U << me | 1U << partner);
    struct trial trial = prepare(ALLTOALL, pair, me < partner ? 16 * KIB : 32 * KIB, 1);
    RETURNS(GASPI_ERROR, call(&trial, BLOCK));
    discard(&trial);
}

static void a_broadcast_that_went_astray_is_the_last(void)
{
    static uint8_t bytes[2000];
    gaspi_group_t pair = new_group(1U << me | 1U << partner);
    gaspi_rank_t root = me < partner ? me : partner;
    OK(gaspix_broadcast(bytes, 1000, root, pair, BLOCK));
    for (gaspi_size_t expected = 2000; expected; expected -= 1000) {
        gaspi_return_t status =
            gaspix_broadcast(bytes, me == root ? 1000 : expected, root, pair, BLOCK);
        /* The root may not have heard yet. */
        EXPECT(status == GASPI_ERROR || (me == root && status == GASPI_SUCCESS));
    }
}

static void an_empty_broadcast_counts_as_one(void)
{
    gaspi_group_t pair = new_group(1U << me | 1U << partner);
    gaspi_rank_t root = me < partner ? me : partner;
    long value = me;
    OK(gaspix_broadcast(&value, sizeof value, root, pair, BLOCK));
    if (me != root) {
        RETURNS(GASPI_ERROR, gaspix_broadcast(&value, sizeof value, root, pair, BLOCK));
        return;
    }
    /* The root may not have heard yet. */
    (void)gaspix_broadcast(NULL, 0, root, pair, BLOCK);
    (void)gaspix_broadcast(&value, sizeof value, root, pair, BLOCK);
}

/* As in a container that forbids the call, but at one member only. */
static void one_member_cannot_read_the_others_memory(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    start(NULL);
    if (me == 1) {
        EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT(rules), rules}),
              0);
    }
    if (me < 2)
        play(ALLGATHER, new_group(0x3), 300 * KIB, 1);
    play(ALLTOALLV, new_group(everybody()), 300 * KIB, 1);
    play(ALLTOALL, ALL, 300 * KIB, 1);
    play(ALLTOALL, ALL, 300 * KIB, 2);
    stop();
}

enum { VICTIM = 1 };

/* Side by side, as some members give up only after a while. */
static void expect_failure(unsigned kind, void *groups)
{
    struct trial trial = prepare(kind, ((gaspi_group_t *)groups)[kind], 300, 1);
    trial.root = VICTIM;
    RETURNS(GASPI_ERROR, call(&trial, BLOCK));
    discard(&trial);
}

static void a_dead_member_fails_them(void)
{
    gaspi_group_t groups[KINDS];
    start(NULL);
    for (enum kind kind = BROADCAST; kind < KINDS; kind++) {
        groups[kind] = new_group(everybody());
        play(kind, groups[kind], 8, kind);
    }
    SYNC();
    if (me == VICTIM) {
        nap(100);
        raise(SIGKILL);
    }
    in_threads(KINDS, expect_failure, groups);
    gaspi_group_t survivors = new_group(everybody() & ~(1U << VICTIM));
    for (enum kind kind = BROADCAST; kind < KINDS; kind++)
        play(kind, survivors, 1000, kind);
    stop();
}

const struct test moves_tests[] = {
    {TEST(more_than_the_arena_holds, 4)},
    {TEST(many_in_a_row, 4)},
    {TEST(in_place, 4)},
    {TEST(an_open_one_admits_only_itself, 4)},
    {TEST(a_disagreement_fails_everywhere_and_passes, 4)},
    {TEST(both_sides_of_an_all_to_all_notice_a_disagreement, 4)},
    {TEST(a_broadcast_that_went_astray_is_the_last, 4)},
    {TEST(an_empty_broadcast_counts_as_one, 4)},
    {TEST(every_kind_size_and_group, 9), .configure = allow_long_vectors},
    {TEST(one_member_cannot_read_the_others_memory, 3), .owns_job = true},
    {TEST(a_dead_member_fails_them, 4), .owns_job = true, .lost = 1, .policy = "continue"},
    {0},
};
