/* Every function gets every kind of bad argument in every phase. It answers with the code of that
 * fault, and nothing changes. interface.h lists the functions. */
#include <GASPIX_Collectives.h>
#include <GASPIX_Events.h>
#include <GASPIX_Messages.h>
#include <GASPIX_Plans.h>
#include <GASPIX_RMA.h>
#include <GASPIX_Recovery.h>
#include <GASPI_Threads.h>
#include <ctype.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/suite/interface.h"
#include "tests/suite/suite.h"

enum {
    SIZE = 128 << 10, /* of segment 0; the last word is cut short */
    SEGMENT_END = SIZE + 4,
    TRANSFER_LIMIT = 96 << 10,
    SLOTS = 65536,
    SET_SLOT = 5,
    DELETED = 3, /* a queue, a group and a segment */
    FOREIGN_GROUP = 1,
    EMPTY_GROUP = 2,
    UNREGISTERED = 6,
    UNKNOWN = 9,
    UNTOUCHED = 0xA5,
};

enum phase { NEVER_UP, FIRST_JOINING, UP, TERMINATED, JOINING_AGAIN };
static const char *const phase_names[] = {"before init", "in a timed-out init", "while running",
                                          "after term", "in a timed-out init after term"};

/* When a function works. One that ACTS does in any phase, but gets only bad arguments here. */
enum scope { ANY_PHASE, ACTS, RUNNING, SINCE_INIT, BEFORE_INIT, STARTS };

static struct arguments {
    gaspi_rank_t rank;
    gaspi_queue_id_t queue;
    gaspi_group_t group;
    gaspi_segment_id_t local[2], remote[2], notified, new_id;
    gaspi_offset_t local_offset[2], remote_offset[2], word;
    gaspi_size_t size[2], new_size, bound_size, element_size;
    gaspi_number_t length, listed, id, id_count, value, elements, counter, team_size;
    gaspi_size_t block, blocks[2], places[2];
    gaspi_number_t room;
    unsigned inbox;
    char name[4];
    gaspix_eq_t eq;
    gaspix_plan_t plan;
    gaspi_operation_type_t single, listing;
    gaspi_operation_t operation;
    gaspi_datatype_t type;
    gaspix_lock_mode_t mode;
    gaspi_return_t code;
    gaspi_uchar node;
    void *memory;
    gaspi_reduce_operation_t reducer;
    void *(*body)(void *);
    gaspi_config_t config;
} a, sound;

static struct {
    _Alignas(max_align_t) uint8_t bytes[256];
} out;

static const struct fault {
    const char *argument;
    void *place;
    size_t size;
    uint64_t value;
    gaspi_return_t code;
    const char *only; /* the functions for which it is bad, unless all */
} faults[] = {
// clang-format off
#define BAD_FOR(only, field, value, code) {"a." #field, &a.field, sizeof a.field, value, code, only}
#define BAD(field, value, code) BAD_FOR(NULL, field, value, code)
#define ON_GROUP "plan_create group_commit group_shrink barrier allreduce allreduce_user " \
    "segment_create segment_use broadcast allgather allgatherv alltoall alltoallv collective " \
    "checkpoint_save checkpoint_load"
    // clang-format on
    BAD(rank, 2, GASPI_ERR_INV_RANK),
    BAD(rank, USHRT_MAX - 1, GASPI_ERR_INV_RANK),
    BAD_FOR("write read notify connect group_add post atomic lock unlock", rank, USHRT_MAX,
            GASPI_ERR_INV_RANK),
    BAD_FOR("proc_kill group_add", rank, 0, GASPI_ERR_INV_RANK),
    BAD(queue, DELETED, GASPI_ERR_INV_QUEUE),
    BAD(queue, UNKNOWN, GASPI_ERR_INV_QUEUE),
    BAD(queue, 16, GASPI_ERR_INV_QUEUE),
    BAD(queue, UCHAR_MAX, GASPI_ERR_INV_QUEUE),
    BAD(group, DELETED, GASPI_ERR_INV_GROUP),
    BAD(group, UNKNOWN, GASPI_ERR_INV_GROUP),
    BAD(group, UCHAR_MAX, GASPI_ERR_INV_GROUP),
    BAD_FOR(ON_GROUP, group, FOREIGN_GROUP, GASPI_ERR_INV_GROUP),
    BAD_FOR(ON_GROUP, group, EMPTY_GROUP, GASPI_ERR_INV_GROUP),
    BAD_FOR("group_delete", group, 0, GASPI_ERR_INV_GROUP),
    BAD(local[1], DELETED, GASPI_ERR_INV_SEG),
    BAD(local[1], UNKNOWN, GASPI_ERR_INV_SEG),
    BAD(local[1], UCHAR_MAX, GASPI_ERR_INV_SEG),
    BAD(remote[1], UNREGISTERED, GASPI_ERR_INV_SEG),
    BAD(remote[1], DELETED, GASPI_ERR_INV_SEG),
    BAD(remote[1], UCHAR_MAX, GASPI_ERR_INV_SEG),
    BAD(notified, UNREGISTERED, GASPI_ERR_INV_SEG),
    BAD(notified, DELETED, GASPI_ERR_INV_SEG),
    BAD(notified, UCHAR_MAX, GASPI_ERR_INV_SEG),
    BAD(new_id, 0, GASPI_ERR_INV_SEG),
    BAD(new_id, UCHAR_MAX, GASPI_ERR_INV_SEG),
    BAD(new_size, 1UL << 62, GASPI_ERR_MEMALLOC),
    BAD(new_size, ULONG_MAX, GASPI_ERR_MEMALLOC),
    BAD(bound_size, 1UL << 62, GASPI_ERROR),
    BAD(bound_size, ULONG_MAX, GASPI_ERROR),
    BAD(memory, 8, GASPI_ERROR),
    BAD(listed, 2, GASPI_ERROR),
    BAD(listed, UINT_MAX, GASPI_ERROR),
    BAD(local_offset[1], SEGMENT_END, GASPI_ERR_INV_LOC_OFF),
    BAD(local_offset[1], 1UL << 32, GASPI_ERR_INV_LOC_OFF),
    BAD(local_offset[1], ULONG_MAX - 7, GASPI_ERR_INV_LOC_OFF),
    BAD(local_offset[1], SEGMENT_END - 7, GASPI_ERR_INV_COMMSIZE),
    BAD(remote_offset[1], SEGMENT_END, GASPI_ERR_INV_REM_OFF),
    BAD(remote_offset[1], 1UL << 32, GASPI_ERR_INV_REM_OFF),
    BAD(remote_offset[1], ULONG_MAX - 7, GASPI_ERR_INV_REM_OFF),
    BAD(remote_offset[1], SEGMENT_END - 7, GASPI_ERR_INV_COMMSIZE),
    BAD(size[1], SEGMENT_END, GASPI_ERR_INV_COMMSIZE),
    BAD(size[1], (1UL << 32) + 8, GASPI_ERR_INV_COMMSIZE),
    BAD(size[1], ULONG_MAX, GASPI_ERR_INV_COMMSIZE),
    BAD_FOR("write read write_notify read_notify write_list read_list write_list_notify "
            "read_list_notify operation_submit operation_list_submit post",
            size[1], TRANSFER_LIMIT + 1, GASPI_ERR_INV_COMMSIZE),
    BAD_FOR("passive_send", size[1], 65536, GASPI_ERR_INV_COMMSIZE),
    BAD(word, 1, GASPI_ERR_UNALIGN_OFF),
    BAD(word, 4, GASPI_ERR_UNALIGN_OFF),
    BAD(word, SIZE, GASPI_ERR_INV_COMMSIZE),
    BAD(word, SIZE + 8, GASPI_ERR_INV_REM_OFF),
    BAD(word, ULONG_MAX - 7, GASPI_ERR_INV_REM_OFF),
    BAD(length, 256, GASPI_ERR_INV_NUM),
    BAD(length, UINT_MAX, GASPI_ERR_INV_NUM),
    BAD(id, SLOTS, GASPI_ERR_INV_NOTIF_ID),
    BAD(id, UINT_MAX, GASPI_ERR_INV_NOTIF_ID),
    BAD(id_count, SLOTS - SET_SLOT + 1, GASPI_ERR_INV_NOTIF_ID),
    BAD(id_count, UINT_MAX, GASPI_ERR_INV_NOTIF_ID),
    BAD(value, 0, GASPI_ERR_INV_NOTIF_VAL),
    BAD(elements, 256, GASPI_ERR_INV_NUM),
    BAD(elements, UINT_MAX, GASPI_ERR_INV_NUM),
    BAD(element_size, 1021, GASPI_ERR_INV_SIZE),
    BAD(element_size, 1UL << 63, GASPI_ERR_INV_SIZE),
    BAD(operation, GASPI_OP_SUM + 1, GASPI_ERROR),
    BAD(operation, UINT_MAX, GASPI_ERROR),
    BAD(type, GASPI_TYPE_ULONG + 1, GASPI_ERROR),
    BAD(type, UINT_MAX, GASPI_ERROR),
    BAD(mode, GASPIX_SHARED + 1, GASPI_ERROR),
    BAD(mode, UINT_MAX, GASPI_ERROR),
    BAD(single, GASPI_OP_SUM, GASPI_ERROR),
    BAD(single, GASPI_OP_READ_LIST_NOTIFY + 1, GASPI_ERROR),
    BAD_FOR("operation_submit", single, GASPI_OP_WRITE_LIST, GASPI_ERROR),
    BAD(listing, UINT_MAX, GASPI_ERROR),
    BAD(listing, GASPI_OP_WRITE, GASPI_ERROR),
    BAD(block, 1UL << 63, GASPI_ERR_INV_SIZE),
    BAD(name[0], 0, GASPI_ERROR),
    BAD(name[1], '/', GASPI_ERROR),
    BAD(blocks[1], ULONG_MAX, GASPI_ERR_INV_SIZE),
    BAD(places[1], ULONG_MAX - 7, GASPI_ERR_INV_SIZE),
    BAD(inbox, 64, GASPI_ERR_INV_NUM),
    BAD(inbox, UINT_MAX, GASPI_ERR_INV_NUM),
    BAD(room, 0, GASPI_ERR_INV_NUM),
    BAD(eq, 1, GASPI_ERR_INV_QUEUE),
    BAD(eq, ULONG_MAX, GASPI_ERR_INV_QUEUE),
    BAD_FOR("eq_delete notify_watch eq_cancel eq_post eq_wait eq_arm", eq, GASPIX_EQ_NONE,
            GASPI_ERR_INV_QUEUE),
    BAD(plan, 0, GASPI_ERROR),
    BAD(plan, 1, GASPI_ERROR),
    BAD(plan, ULONG_MAX, GASPI_ERROR),
    BAD(reducer, 0, GASPI_ERR_NULLPTR),
    BAD(counter, 103, GASPI_ERROR),
    BAD(counter, UINT_MAX, GASPI_ERROR),
    BAD_FOR("error_str", code, INT_MAX, GASPI_SUCCESS),
    BAD_FOR("error_str", code, UINT_MAX - 1, GASPI_SUCCESS),
    BAD(node, 16, GASPI_ERROR),
    BAD(team_size, 0, GASPI_ERROR),
    BAD(body, 0, GASPI_ERR_NULLPTR),
    /* The unit tests have the edges of all fields. */
    BAD(config.queue_num, 17, GASPI_ERR_CONFIG),
    BAD(config.segment_max, 0, GASPI_ERR_CONFIG),
    BAD(config.transfer_size_max, ULONG_MAX, GASPI_ERR_CONFIG),
};

/* Of a call's needed pointers, the one with this number, from 1, is NULL. */
static unsigned spoiled_pointer, pointers_seen;

static void *needed(void *pointer)
{
    return ++pointers_seen == spoiled_pointer ? NULL : pointer;
}

#define P(...) needed(__VA_ARGS__)
#define DEFINE_CALL(scope, name, ...)                                                              \
    static gaspi_return_t call_##name(void)                                                        \
    {                                                                                              \
        return gaspi_##name(__VA_ARGS__);                                                          \
    }
#define DEFINE_RUN(scope, name, ...)                                                               \
    static gaspi_return_t call_##name(void)                                                        \
    {                                                                                              \
        gaspi_##name(__VA_ARGS__);                                                                 \
        return GASPI_SUCCESS;                                                                      \
    }
#define DEFINE_EXTENSION(scope, name, ...)                                                         \
    static gaspi_return_t callx_##name(void)                                                       \
    {                                                                                              \
        return gaspix_##name(__VA_ARGS__);                                                         \
    }
INTERFACE(DEFINE_CALL, DEFINE_RUN, DEFINE_EXTENSION)

static const struct function {
    const char *prefix, *name, *arguments;
    gaspi_return_t (*call)(void);
    enum scope scope;
    gaspi_return_t for_null;
} functions[] = {
#define EXPANDED(...) #__VA_ARGS__
#define ROW(x, for_null, scope, name, ...)                                                         \
    {"gaspi" #x "_", #name, EXPANDED(__VA_ARGS__), call##x##_##name, scope, for_null},
#define CALL_ROW(...) ROW(, GASPI_ERR_NULLPTR, __VA_ARGS__)
#define RUN_ROW(...) ROW(, GASPI_SUCCESS, __VA_ARGS__)
#define EXTENSION_ROW(...) ROW(x, GASPI_ERR_NULLPTR, __VA_ARGS__)
    INTERFACE(CALL_ROW, RUN_ROW, EXTENSION_ROW)};

static bool is_in_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static unsigned occurrences(const char *text, const char *word, size_t length)
{
    unsigned count = 0;
    for (const char *at = text; *at; at++)
        count += strncmp(at, word, length) == 0 && !is_in_name(at[length]) &&
                 (at == text || !is_in_name(at[-1]));
    return count;
}

/* An element or a field is spoiled for the calls that take the whole, too. */
static bool applies(const struct fault *fault, const struct function *function)
{
    size_t length = strlen("a.") + strcspn(fault->argument + strlen("a."), "[.");
    return occurrences(function->arguments, fault->argument, length) &&
           (!fault->only || occurrences(fault->only, function->name, strlen(function->name)));
}

static void spoil(const struct fault *fault)
{
    size_t lead = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof fault->value - fault->size : 0;
    memcpy(fault->place, (const char *)&fault->value + lead, fault->size);
}

/* What can be asked about this rank. A query that is refused leaves its zero. */
struct state {
    gaspi_config_t config;
    gaspi_number_t is_up, queues, groups, segments, queue_sizes[16], group_sizes[UNKNOWN + 1];
    gaspi_state_t ranks[2];
    int team_size;
};

static void observe(struct state *state)
{
    memset(state, 0, sizeof *state);
    gaspi_config_get(&state->config);
    gaspi_initialized(&state->is_up);
    gaspi_queue_num(&state->queues);
    gaspi_group_num(&state->groups);
    gaspi_segment_num(&state->segments);
    for (size_t id = 0; id < COUNT(state->queue_sizes); id++)
        gaspi_queue_size((gaspi_queue_id_t)id, &state->queue_sizes[id]);
    for (size_t id = 0; id < COUNT(state->group_sizes); id++)
        gaspi_group_size((gaspi_group_t)id, &state->group_sizes[id]);
    gaspi_state_vec_get(state->ranks);
    gaspi_threads_get_total(&state->team_size);
}

/* Programs provoke these in normal use, or else the failure has a line of another kind. */
static bool is_unexplained(const struct function *function, gaspi_return_t code)
{
    static const struct {
        gaspi_return_t code;
        const char *functions; /* NULL for all */
    } results[] = {{GASPI_SUCCESS, NULL},
                   {GASPI_ERR_NOINIT, NULL},
                   {GASPI_ERR_MEMALLOC, NULL},
                   {GASPI_ERR_INITED, "proc_init"},
                   {GASPI_ERR_INV_SEG, "segment_ptr segment_size"},
                   {GASPI_ERR_INV_GROUP, "group_size group_ranks"},
                   {GASPI_ERR_INV_GROUP,
                    "threads_sync_all"} /* refused by gaspi_barrier, which has had its line */,
                   {GASPI_ERR_INV_QUEUE, "queue_size"},
                   {GASPI_ERROR, "statistic_counter_info segment_bind segment_use"}};
    for (size_t i = 0; i < COUNT(results); i++)
        if (results[i].code == code &&
            (!results[i].functions ||
             occurrences(results[i].functions, function->name, strlen(function->name))))
            return true;
    return false;
}

/* Only the first refusal with each code gets a line, which names the function. */
static gaspi_return_t call_and_read_stderr(const char *place, const struct function *function)
{
    static uint64_t explained[COUNT(functions)]; /* a bit for each code */
    int file = memfd_create("stderr", MFD_CLOEXEC), saved = dup(STDERR_FILENO);
    EXPECT(dup2(file, STDERR_FILENO) == STDERR_FILENO);
    gaspi_return_t code = function->call();
    EXPECT(dup2(saved, STDERR_FILENO) == STDERR_FILENO);
    char text[1024] = "", lead[96];
    EXPECT(pread(file, text, sizeof text - 1, 0) >= 0);
    close(file);
    close(saved);
    snprintf(lead, sizeof lead, ": %s%s returns GASPI_ERR", function->prefix, function->name);
    uint64_t bit = UINT64_C(1) << ((unsigned)code % 64);
    bool is_due = !is_unexplained(function, code) && !(explained[function - functions] & bit);
    explained[function - functions] |= bit;
    if (is_due ? !strstr(text, lead) || strchr(text, '\n')[1] : strstr(text, " returns ") != NULL)
        fail(place, "stderr has '%s'", text);
    return code;
}

static void try(const struct function *function, enum phase phase, const char *what,
                gaspi_return_t expected)
{
    static char place[128];
    snprintf(place, sizeof place, "%s%s %s, with %s", function->prefix, function->name,
             phase_names[phase], what);
    reach(place);
    struct state before, after;
    observe(&before);
    memset(&out, UNTOUCHED, sizeof out);
    pointers_seen = 0;
    expect_code(place, "the call", call_and_read_stderr(place, function), expected);
    observe(&after);
    if (memcmp((char *)&before, (char *)&after, sizeof before) != 0)
        fail(place, "the call had an effect");
    /* Programs poll this one, and rely on the 0. */
    size_t zeroed =
        function->call == call_segment_size && expected == GASPI_ERR_INV_SEG ? sizeof a.word : 0;
    verify_all_are(place, out.bytes, zeroed, 0);
    if (expected != GASPI_SUCCESS)
        verify_all_are(place, out.bytes + zeroed, sizeof out - zeroed, UNTOUCHED);
    a = sound;
    spoiled_pointer = 0;
}

/* The code that a function gives in the phase whatever its arguments are, or SUCCESS. */
static gaspi_return_t refusal(enum scope scope, enum phase phase)
{
    if ((scope == RUNNING && phase != UP) || (scope == SINCE_INIT && phase < UP))
        return GASPI_ERR_NOINIT;
    if ((scope == BEFORE_INIT && phase != NEVER_UP && phase != TERMINATED) ||
        (scope == STARTS && phase == UP))
        return GASPI_ERR_INITED;
    return GASPI_SUCCESS;
}

static void try_all(enum phase phase)
{
    char what[64];
    for (const struct function *f = functions; f < functions + COUNT(functions); f++) {
        gaspi_return_t refused = refusal(f->scope, phase);
        a = sound;
        if (refused || f->scope == ANY_PHASE || f->scope == SINCE_INIT)
            try(f, phase, "sound arguments", refused);
        for (unsigned left = occurrences(f->arguments, "needed", strlen("needed")); left; left--) {
            spoiled_pointer = left;
            try(f, phase, "NULL", refused ? refused : f->for_null);
        }
        for (const struct fault *fault = faults; fault < faults + COUNT(faults); fault++) {
            if (!applies(fault, f))
                continue;
            spoil(fault);
            snprintf(what, sizeof what, "%s = %#lx", fault->argument, fault->value);
            try(f, phase, what, refused ? refused : fault->code);
        }
    }
    reach(HERE);
}

static gaspi_return_t never_reduces(gaspi_pointer_t left, gaspi_pointer_t right,
                                    gaspi_pointer_t result, gaspi_reduce_state_t state,
                                    gaspi_number_t count, gaspi_size_t size,
                                    gaspi_timeout_t timeout)
{
    fail(HERE, "a refused reduction ran its operator (%p, %p, %p, %p, %u, %lu, %lu)", left, right,
         result, state, count, size, timeout);
}

static void *never_runs(void *argument)
{
    fail(HERE, "a refused thread ran (%p)", argument);
}

static void choose_sound_arguments(void)
{
    sound = (struct arguments){.rank = 1,
                               .name = "abc",
                               .new_id = 1,
                               .local_offset = {0, 8},
                               .remote_offset = {16, 24},
                               .size = {8, 8},
                               .new_size = 8,
                               .bound_size = 8,
                               .element_size = 8,
                               .length = 2,
                               .listed = 1,
                               .id = SET_SLOT,
                               .id_count = 1,
                               .value = 2,
                               .elements = 2,
                               .team_size = 1,
                               .room = 1,
                               .block = 8,
                               .blocks = {8, 8},
                               .places = {0, 8},
                               .single = GASPI_OP_WRITE_NOTIFY,
                               .listing = GASPI_OP_WRITE_LIST_NOTIFY,
                               .memory = &out,
                               .reducer = never_reduces,
                               .body = never_runs};
    OK(gaspi_config_get(&sound.config));
    sound.config.logger = 0;
    sound.config.transfer_size_max = TRANSFER_LIMIT;
    OK(gaspi_config_set(sound.config));
    sound.config.notification_num = 1; /* shows if a refused configuration is taken in part */
}

/* Either rank may be the last to arrive, whose init need not time out. False if neither's did. */
static bool start_slowly(enum phase phase)
{
    int has_timed_out = needs_retry(HERE, "gaspi_proc_init", gaspi_proc_init(GASPI_TEST));
    if (has_timed_out) {
        try_all(phase);
        OK(gaspi_proc_init(BLOCK));
    }
    learn_ranks();
    OK(gaspi_allreduce(&has_timed_out, &has_timed_out, 1, GASPI_OP_MAX, GASPI_TYPE_INT, ALL,
                       BLOCK));
    return has_timed_out;
}

static void furnish(void)
{
    fill(new_segment(0, SEGMENT_END), SEGMENT_END, me);
    OK(gaspi_segment_alloc(DELETED, 8, GASPI_ALLOC_DEFAULT));
    OK(gaspi_segment_delete(DELETED));
    if (me == 1)
        OK(gaspi_segment_alloc(UNREGISTERED, 8, GASPI_ALLOC_DEFAULT));
    OK(gaspi_queue_delete(DELETED));
    OK(gaspix_eq_create(&sound.eq));
    OK(gaspix_plan_create(&(gaspix_step_t){.done = {0, 0, 1}}, 1, &sound.plan, BLOCK));
    EQUAL(build_group(1U << partner), FOREIGN_GROUP);
    EQUAL(build_group(0), EMPTY_GROUP);
    OK(gaspi_group_delete(build_group(everybody())));
    OK(gaspi_notify(0, me, SET_SLOT, 1, 1, BLOCK));
    SYNC();
}

/* Rank 0 alone makes the calls, so none may count as its arrival in a collective. */
static void try_all_while_running(void)
{
    gaspi_rank_t sender;
    furnish();
    for (gaspi_rank_t turn = 0; me == 0 && turn < 4; turn++) {
        sound.rank = turn % 2;
        try_all(UP);
        /* This opens the short way of posting for the next turns. */
        OK(gaspi_notify(0, sound.rank, SET_SLOT, 1, 0, BLOCK));
    }
    OK(gaspi_wait(0, BLOCK));
    TIMES_OUT(gaspix_eq_wait(sound.eq, 1, &(gaspix_event_t){0}, &(gaspi_number_t){0}, GASPI_TEST));
    roll_call(ALL, everybody(), 1);
    VERIFY(base_of(0), SEGMENT_END, me);
    EQUAL(TAKE(0, SET_SLOT), 1);
    EXPECT(is_quiet(0));
    TIMES_OUT(gaspi_passive_receive(0, 0, &sender, 8, GASPI_TEST));
    new_segment(sound.new_id, 64);
    pass_round(sound.new_id, 32, 1);
}

static void every_call_in_every_phase(void)
{
    choose_sound_arguments();
    OK(gaspi_threads_init_user(1));
    try_all(NEVER_UP);
    start_slowly(FIRST_JOINING);
    try_all_while_running();
    do {
        stop();
        try_all(TERMINATED);
    } while (!start_slowly(JOINING_AGAIN));
    stop();
}

static bool is_listed(const char *name)
{
    for (const struct function *f = functions; f < functions + COUNT(functions); f++)
        if (strncmp(f->prefix, name, strlen(f->prefix)) == 0 &&
            strcmp(f->name, name + strlen(f->prefix)) == 0)
            return true;
    return false;
}

/* The names of the library's dynamic symbols. That of gaspi_x may be the end of pgaspi_x's. */
static void no_export_is_left_out(void)
{
    const struct link_map *library = _r_debug.r_map;
    while (library && !strstr(library->l_name, "libGPI2.so"))
        library = library->l_next;
    EXPECT(library);
    ElfW(Addr) start = 0, size = 0;
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++) {
        start = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : start;
        size = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : size;
    }
    /* The loader relocates the address on most CPUs only. */
    const char *names = (const char *)(start < library->l_addr ? start + library->l_addr : start);
    size_t found = 0;
    for (const char *name = names; name < names + size; name += strlen(name) + 1) {
        const char *plain = name + (*name == 'p');
        if (strncmp(plain, "gaspi", strlen("gaspi")) != 0 || !strchr(plain, '_'))
            continue;
        /* gaspix_abort has no bad arguments, and would end the test. */
        if (!is_listed(plain) && strcmp(plain, "gaspix_abort") != 0)
            fail(HERE, "%s is missing from interface.h", name);
        found++;
    }
    EXPECT(found >= COUNT(functions));
}

const struct test arguments_tests[] = {
    {TEST(no_export_is_left_out, 4)},
    {TEST(every_call_in_every_phase, 2), .owns_job = true},
    {0},
};
