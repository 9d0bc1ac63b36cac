#include "lib/coll/group.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/cancel.h"
#include "common/shortage.h"
#include "lib/coll/engine/engine.h"
#include "lib/coll/node/node_area.h"
#include "lib/coll/ucc/offload.h"
#include "lib/state/answer.h"
#include "lib/state/config.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"
#include "lib/state/runtime.h"

struct group groups[GROUP_IDS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

bool groups_open(void)
{
    struct group *all = &groups[GASPI_GROUP_ALL];
    all->members = malloc(runtime.job.rank_count * sizeof *all->members);
    if (!all->members)
        return false;
    for (gaspi_rank_t rank = 0; rank < runtime.job.rank_count; rank++)
        all->members[rank] = rank;
    all->size = all->capacity = runtime.job.rank_count;
    all->exists = true;
    return true;
}

/* An open collective ends as soon as no thread is in its own channel, as it holds the program's
 * buffers. True once all channels are closed. */
static bool close_channels(struct team *team, unsigned vacated)
{
    for (unsigned channel = 0; channel < ENGINE_CHANNELS; channel++) {
        if ((vacated & ~team->vacated_channels) >> channel & 1) {
            engine_close(&team->channels[channel]);
            offload_close(&team->channels[channel]);
        }
    }
    return (team->vacated_channels |= vacated) == (1U << CHANNEL_COUNT) - 1;
}

static void free_team(struct team *team)
{
    engine_close(&team->area_setup);
    unexpected_close(team->unexpected);
    node_area_close(team);
    team_drop(team);
}

/* Under `lock`. A thread whose channel is found locked calls this again after unlocking it. */
static void free_retired(struct group *group)
{
    /* Pairs with the fence in the timed_mutex_unlock of group_leave. */
    atomic_thread_fence(memory_order_seq_cst);
    unsigned vacated = 0;
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        if (timed_mutex_try(&group->locks[channel])) {
            vacated |= 1U << channel;
            timed_mutex_unlock(&group->locks[channel]);
        }
    }
    struct team *kept = NULL;
    for (struct team *team = group->retired, *next; team; team = next) {
        next = team->next_retired;
        if (close_channels(team, vacated)) {
            free_team(team);
        } else {
            team->next_retired = kept;
            kept = team;
        }
    }
    group->retired = kept;
}

void group_free_retired(gaspi_group_t id)
{
    int cancel_state = cancel_disable();
    pthread_mutex_lock(&lock);
    free_retired(&groups[id]);
    pthread_mutex_unlock(&lock);
    cancel_restore(cancel_state);
}

/* Threads that are in a collective on the group come out with INV_GROUP. They are not waited for,
 * as their operators may take long, or call the library. */
static void uncommit(struct group *group)
{
    struct team *team = atomic_exchange(&group->team, NULL);
    if (!team)
        return;
    team->is_retired = true;
    observers_notify(&team_endings, 0);
    team->next_retired = group->retired;
    group->retired = team;
    free_retired(group);
}

static void erase(struct group *group)
{
    uncommit(group);
    free(group->members);
    group->members = NULL;
    group->size = group->capacity = 0;
    group->exists = false;
}

void groups_close(void)
{
    for (struct group *group = groups; group < groups + GROUP_IDS; group++)
        if (group->exists)
            erase(group);
}

/* After SUCCESS, `unlock` must follow. */
static gaspi_return_t lock_group(gaspi_group_t id)
{
    gaspi_return_t status = runtime_enter();
    if (status != GASPI_SUCCESS)
        return status;
    pthread_mutex_lock(&lock);
    if (groups[id].exists)
        return GASPI_SUCCESS;
    pthread_mutex_unlock(&lock);
    return runtime_leave(GASPI_ERR_INV_GROUP);
}

/* The same for a call that is no query. */
static gaspi_return_t lock_needed_group(gaspi_group_t id)
{
    gaspi_return_t status = lock_group(id);
    return status == GASPI_ERR_INV_GROUP ? REFUSAL(status, "there is no group %u", id) : status;
}

static gaspi_return_t unlock(gaspi_return_t status)
{
    pthread_mutex_unlock(&lock);
    return runtime_leave(status);
}

static gaspi_return_t create(gaspi_group_t *id)
{
    if (!id)
        return refuse_null("the result");
    for (unsigned unused = 1; unused < smaller(config.group_max, GROUP_IDS); unused++) {
        if (!groups[unused].exists) {
            groups[unused].exists = true;
            *id = (gaspi_group_t)unused;
            return GASPI_SUCCESS;
        }
    }
    return REFUSAL(GASPI_ERR_MANY_GRP, "all %u groups that gaspi_group_max allows exist",
                   config.group_max);
}

#pragma weak gaspi_group_create = pgaspi_group_create
gaspi_return_t pgaspi_group_create(gaspi_group_t *id)
{
    NOTE_CALL();
    gaspi_return_t status = lock_group(GASPI_GROUP_ALL);
    return status ? status : unlock(create(id));
}

#pragma weak gaspi_group_delete = pgaspi_group_delete
gaspi_return_t pgaspi_group_delete(gaspi_group_t id)
{
    NOTE_CALL();
    gaspi_return_t status = lock_needed_group(id);
    if (status != GASPI_SUCCESS)
        return status;
    if (id == GASPI_GROUP_ALL)
        return unlock(REFUSAL(GASPI_ERR_INV_GROUP, "group %u is GASPI_GROUP_ALL", id));
    erase(&groups[id]);
    return unlock(GASPI_SUCCESS);
}

/* Whether the rank is a member, and where it is or would go. */
static bool find_member(const struct group *group, gaspi_rank_t rank, unsigned *position)
{
    unsigned low = 0;
    for (unsigned high = group->size; low < high;) {
        unsigned middle = (low + high) / 2;
        if (group->members[middle] < rank)
            low = middle + 1;
        else
            high = middle;
    }
    *position = low;
    return low < group->size && group->members[low] == rank;
}

static gaspi_return_t add(struct group *group, gaspi_rank_t rank)
{
    unsigned position;
    if (rank >= runtime.job.rank_count)
        return refuse_rank(rank);
    if (find_member(group, rank, &position))
        return REFUSAL(GASPI_ERR_INV_RANK, "rank %u is in group %td already", rank, group - groups);
    if (group->size == group->capacity) {
        unsigned capacity = 2 * group->capacity + 8;
        gaspi_rank_t *members = realloc(group->members, capacity * sizeof *members);
        if (!members)
            return out_of_memory("a group");
        group->members = members;
        group->capacity = capacity;
    }
    uncommit(group); /* with other members it is another group */
    memmove(&group->members[position + 1], &group->members[position],
            (group->size++ - position) * sizeof rank);
    group->members[position] = rank;
    return GASPI_SUCCESS;
}

#pragma weak gaspi_group_add = pgaspi_group_add
gaspi_return_t pgaspi_group_add(gaspi_group_t id, gaspi_rank_t rank)
{
    NOTE_CALL();
    gaspi_return_t status = lock_needed_group(id);
    return status ? status : unlock(add(&groups[id], rank));
}

/* Committing is local. The members find each other in the first collective. */
static gaspi_return_t commit(struct group *group, uint64_t family)
{
    unsigned position;
    if (!find_member(group, runtime.job.rank, &position))
        return REFUSAL(GASPI_ERR_INV_GROUP, "this rank is not among the %u members of group %td",
                       group->size, group - groups);
    if (!group->team)
        group->team = team_form(group->members, group->size, family);
    return group->team ? GASPI_SUCCESS : out_of_memory("a group");
}

gaspi_return_t group_commit(gaspi_group_t id)
{
    gaspi_return_t status = lock_needed_group(id);
    return status ? status : unlock(commit(&groups[id], id == GASPI_GROUP_ALL));
}

gaspi_return_t group_hold_team(gaspi_group_t id, struct team **team)
{
    gaspi_return_t status = lock_needed_group(id);
    if (status != GASPI_SUCCESS)
        return status;
    if ((status = commit(&groups[id], id == GASPI_GROUP_ALL)) == GASPI_SUCCESS)
        (*team = groups[id].team)->holders++;
    return unlock(status);
}

gaspi_return_t group_duplicate_team(gaspi_group_t id, const struct team *original,
                                    struct team **copy)
{
    const struct group *group = &groups[id];
    gaspi_return_t status = GASPI_ERR_INV_GROUP;
    pthread_mutex_lock(&lock);
    if (group->team == original) {
        const struct team_name *name = &original->unexpected->name;
        uint64_t family = secret_sign(&(struct secret){{CHANNEL_GENERAL}}, name, sizeof *name) | 2;
        *copy = team_form(group->members, group->size, family);
        status = *copy ? GASPI_SUCCESS : out_of_memory("a plan's collective");
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void group_free_duplicate(struct team *copy)
{
    close_channels(copy, (1U << CHANNEL_COUNT) - 1);
    free_team(copy);
}

static gaspi_return_t create_committed(const gaspi_rank_t *members, unsigned size, uint64_t family,
                                       gaspi_group_t *made)
{
    gaspi_group_t id;
    gaspi_return_t status = create(&id);
    if (status != GASPI_SUCCESS)
        return status;
    for (unsigned member = 0; member < size && status == GASPI_SUCCESS; member++)
        status = add(&groups[id], members[member]);
    if (status == GASPI_SUCCESS && (status = commit(&groups[id], family)) == GASPI_SUCCESS)
        *made = id;
    else
        erase(&groups[id]);
    return status;
}

gaspi_return_t group_create_committed(const gaspi_rank_t *members, unsigned size, uint64_t family,
                                      gaspi_group_t *id)
{
    gaspi_return_t status = lock_group(GASPI_GROUP_ALL);
    return status ? status : unlock(create_committed(members, size, family, id));
}

#pragma weak gaspi_group_commit = pgaspi_group_commit
gaspi_return_t pgaspi_group_commit(gaspi_group_t id, gaspi_timeout_t timeout)
{
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    return group_commit(id);
}

#pragma weak gaspi_group_num = pgaspi_group_num
gaspi_return_t pgaspi_group_num(gaspi_number_t *count)
{
    NOTE_CALL();
    gaspi_return_t status = lock_group(GASPI_GROUP_ALL);
    if (status != GASPI_SUCCESS)
        return status;
    if (!count)
        return unlock(refuse_null("the result"));
    *count = 0;
    for (unsigned id = 0; id < GROUP_IDS; id++)
        *count += groups[id].exists;
    return unlock(GASPI_SUCCESS);
}

#pragma weak gaspi_group_size = pgaspi_group_size
gaspi_return_t pgaspi_group_size(gaspi_group_t id, gaspi_number_t *size)
{
    gaspi_return_t status = lock_group(id);
    return status ? status : unlock(ANSWER(size, groups[id].size));
}

#pragma weak gaspi_group_ranks = pgaspi_group_ranks
gaspi_return_t pgaspi_group_ranks(gaspi_group_t id, gaspi_rank_t *ranks)
{
    NOTE_CALL();
    gaspi_return_t status = lock_group(id);
    if (status != GASPI_SUCCESS)
        return status;
    if (!ranks)
        return unlock(refuse_null("the result"));
    for (unsigned member = 0; member < groups[id].size; member++)
        ranks[member] = groups[id].members[member];
    return unlock(GASPI_SUCCESS);
}
