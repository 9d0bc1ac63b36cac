#include "checkpoint/operation.h"

#include <stdlib.h>

#include "checkpoint/checkpoint.h"
#include "common/secret.h"
#include "common/settings.h"
#include "common/shortage.h"
#include "lib/coll/group.h"
#include "lib/state/refusal.h"

static struct {
    _Atomic bool is_taken; /* by a thread, which alone may use the rest */
    _Atomic bool is_swept; /* that thread is in `sweep`, and waits for no rank */
    struct checkpoint_op *_Atomic open;
} slots[GROUP_IDS];

static void release_buffers(struct checkpoint_op *operation)
{
    operation->call.kind->release(operation);
    for (unsigned age = 0; age < SAVES_KEPT; age++)
        replica_drop(&operation->kept[age]);
}

static void destroy(struct checkpoint_op *operation)
{
    release_buffers(operation);
    if (operation->team)
        team_drop(operation->team);
    free(operation->census.ranks);
    free(operation->census.entries);
    free(operation->send_sizes);
    free(operation->receive_sizes);
    free(operation->send_offsets);
    free(operation);
}

static void end(unsigned group)
{
    struct checkpoint_op *operation = atomic_exchange(&slots[group].open, NULL);
    if (operation)
        destroy(operation);
}

void checkpoints_close(void)
{
    for (unsigned group = 0; group < GROUP_IDS; group++) {
        struct checkpoint_op *operation = slots[group].open;
        if (operation)
            operation->is_closing = true;
        end(group);
    }
    store_close();
}

static gaspi_return_t read_directory(struct save_series *series)
{
    const char *variable = setting_definitions[SETTING_CHECKPOINT_DIR].name;
    const char *directory = getenv(variable);
    size_t length = directory ? strlen(directory) : 0;
    if (length >= DIRECTORY_MAX) {
        log_line("%s is too long; use at most %d bytes", variable, DIRECTORY_MAX - 1);
        return GASPI_ERROR;
    }
    if (length)
        memcpy(series->directory, directory, length + 1);
    return GASPI_SUCCESS;
}

static gaspi_return_t set_up(struct checkpoint_op *operation)
{
    const struct checkpoint_call *call = &operation->call;
    struct census *census = &operation->census;
    /* No public call tells a group from a later one with its id. The hold on its team does. */
    gaspi_return_t status = group_hold_team(call->group, &operation->team);
    if (status != GASPI_SUCCESS || (status = read_directory(&operation->series)) != GASPI_SUCCESS)
        return status;
    memcpy(operation->series.name, call->name, strlen(call->name) + 1);
    const struct team *team = operation->team;
    census->count = team->size;
    census->index = team->index;
    if (!(operation->shelf = store_shelf(call->name)) ||
        !(census->ranks = calloc(census->count, sizeof *census->ranks)) ||
        !(census->entries = calloc(census->count, sizeof *census->entries)) ||
        !(operation->send_sizes = calloc(census->count, sizeof *operation->send_sizes)) ||
        !(operation->receive_sizes = calloc(census->count, sizeof *operation->receive_sizes)) ||
        !(operation->send_offsets = calloc(census->count, sizeof *operation->send_offsets)))
        return out_of_memory("a checkpoint");
    for (unsigned member = 0; member < census->count; member++)
        census->ranks[member] = team->members[team->positions[member]];
    shelf_hold(operation->shelf, operation->kept);
    operation->next = call->kind->first;
    return GASPI_SUCCESS;
}

gaspi_return_t operation_then(struct checkpoint_op *operation, gaspix_collective_t collective,
                              operation_stage *next)
{
    operation->collective = collective;
    operation->collective.group = operation->call.group;
    operation->next = next;
    return GASPI_SUCCESS;
}

gaspi_return_t operation_take_census(struct checkpoint_op *operation, operation_stage *next)
{
    struct census_entry *entry = &operation->entry;
    entry->name_hash = secret_sign(&(struct secret){{0}}, operation->series.name, NAME_ROOM);
    entry->has_files = operation->series.directory[0] != 0;
    entry->size = operation->call.size;
    entry->is_latest_confirmed = operation->kept[0] && operation->kept[0]->is_confirmed;
    for (unsigned age = 0; age < SAVES_KEPT; age++)
        if (operation->kept[age])
            entry->kept[age] = operation->kept[age]->label;
    return operation_then(operation,
                          (gaspix_collective_t){.pattern = GASPIX_COLL_ALLGATHER,
                                                .send = entry,
                                                .receive = operation->census.entries,
                                                .size = sizeof *entry},
                          next);
}

gaspi_return_t operation_vote(struct checkpoint_op *operation, unsigned long vote,
                              operation_stage *next)
{
    operation->vote = vote;
    return operation_then(operation,
                          (gaspix_collective_t){.pattern = GASPIX_COLL_ALLREDUCE,
                                                .send = &operation->vote,
                                                .receive = &operation->vote,
                                                .size = sizeof operation->vote,
                                                .operation = GASPIX_OP_MAX,
                                                .type = GASPI_TYPE_ULONG},
                          next);
}

static gaspi_return_t run_collective(struct checkpoint_op *operation, gaspi_timeout_t timeout)
{
    struct call_site site = this_call;
    gaspi_return_t status = gaspix_collective(&operation->collective, timeout);
    this_call = site;
    if (status != GASPI_ERR_ACTIVE_COLL)
        operation->has_begun = true;
    if (status == GASPI_SUCCESS)
        operation->collective.pattern = 0;
    return status;
}

/* After these a collective may still use its buffers. In a shutdown, another thread ends it. */
static bool leaves_open(gaspi_return_t status)
{
    return status == GASPI_TIMEOUT || status == GASPI_ERR_MEMALLOC || status == GASPI_ERR_NOINIT ||
           status == GASPI_ERR_ACTIVE_COLL;
}

gaspi_return_t operation_start_collective(struct checkpoint_op *operation)
{
    gaspi_return_t status = run_collective(operation, GASPI_TEST);
    return status == GASPI_TIMEOUT || status == GASPI_ERR_MEMALLOC ? GASPI_SUCCESS : status;
}

static gaspi_timeout_t time_left(gaspi_timeout_t timeout, uint64_t start)
{
    uint64_t spent = (clock_now() - start) / MILLISECOND;
    if (is_blocking(timeout))
        return timeout;
    return spent < timeout ? timeout - spent : GASPI_TEST;
}

static gaspi_return_t advance(struct checkpoint_op *operation)
{
    uint64_t start = clock_now();
    gaspi_return_t status = operation->failure;
    while (status == GASPI_SUCCESS && operation->next) {
        operation_stage *stage = operation->next;
        if (operation->collective.pattern) {
            status = run_collective(operation, time_left(operation->call.timeout, start));
            continue;
        }
        operation->next = NULL;
        if ((status = stage(operation)) == GASPI_ERR_MEMALLOC)
            operation->next = stage;
    }
    return status;
}

static void end_if_group_is_gone(gaspi_group_t group)
{
    const struct checkpoint_op *operation = slots[group].open;
    if (!operation || !operation->team->is_retired)
        return;
    /* This waits for a gaspi_group_delete that is still taking back the collective's buffers. */
    (void)gaspi_group_size(group, &(gaspi_number_t){0});
    end(group);
}

/* After a timeout, a program may shrink or delete the group and never continue the operation. Its
 * memory is freed here, in the next call on another group. */
static void sweep(gaspi_group_t group)
{
    if (!slots[group].open || atomic_exchange(&slots[group].is_swept, true))
        return;
    if (!atomic_exchange(&slots[group].is_taken, true)) {
        end_if_group_is_gone(group);
        struct checkpoint_op *operation = slots[group].open;
        if (operation && operation->collective.pattern && !operation->failure &&
            run_collective(operation, GASPI_TEST) == GASPI_ERROR) {
            operation->failure = GASPI_ERROR;
            release_buffers(operation);
        }
        slots[group].is_taken = false;
    }
    slots[group].is_swept = false;
}

/* False if another thread is in a save or load on the group. */
static bool take_slot(gaspi_group_t group)
{
    while (atomic_exchange(&slots[group].is_swept, true))
        sleep_uncancelled(50 * MICROSECOND);
    bool was_free = !atomic_exchange(&slots[group].is_taken, true);
    slots[group].is_swept = false;
    return was_free;
}

static bool continues(const struct checkpoint_call *call, const struct checkpoint_op *operation)
{
    const struct checkpoint_call *first = &operation->call;
    return call->kind == first->kind && strcmp(call->name, operation->series.name) == 0 &&
           call->size == first->size && call->version == first->version &&
           call->member == first->member && call->wants_data == first->wants_data;
}

static gaspi_return_t refuse_second_operation(gaspi_group_t group)
{
    return REFUSAL(GASPI_ERR_ACTIVE_COLL,
                   "another save or load is still open on group %u; continue that first", group);
}

static gaspi_return_t run_in_slot(const struct checkpoint_call *call)
{
    end_if_group_is_gone(call->group);
    struct checkpoint_op *operation = slots[call->group].open;
    if (operation && !continues(call, operation))
        return refuse_second_operation(call->group);
    if (!operation && !(operation = calloc(1, call->kind->size)))
        return out_of_memory("a checkpoint");
    operation->call = *call;
    gaspi_return_t status = operation->team ? GASPI_SUCCESS : set_up(operation);
    slots[call->group].open = operation;
    if (status == GASPI_SUCCESS)
        status = advance(operation);
    if (!operation->has_begun || !leaves_open(status))
        end(call->group);
    return status;
}

gaspi_return_t operation_run(const struct checkpoint_call *call)
{
    if (!call->name)
        return refuse_null("the name");
    if (!checkpoint_name_is_valid(call->name))
        return REFUSAL(GASPI_ERROR, "the name \"%.70s\" is not 1 to 63 letters, digits, _ and -",
                       call->name);
    for (unsigned group = 0; group < GROUP_IDS; group++)
        if (group != call->group)
            sweep((gaspi_group_t)group);
    if (!take_slot(call->group))
        return refuse_second_operation(call->group);
    gaspi_return_t status = run_in_slot(call);
    slots[call->group].is_taken = false;
    return status;
}
