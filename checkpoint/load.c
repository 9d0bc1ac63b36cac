/* gaspix_checkpoint_load. The members try the saves in memory and in files together, the latest
 * first, until one is whole. The stages stand in reverse order, as each names the next. */
#include <GASPIX_Recovery.h>
#include <stdlib.h>

#include "checkpoint/operation.h"
#include "common/shortage.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"

struct load {
    struct checkpoint_op operation;
    /* The next candidates. A serial of 0 means that none is left. */
    struct save_label in_memory;
    struct {
        struct save_label label;
        uint64_t has_failed;
    } in_files;
    struct part_place *places; /* of the candidate in memory */
    struct serial_range rejected;

    /* The result. The caller's buffer is written only once the save is known to be whole. */
    const struct save_label *label;
    size_t size;
    const char *part;
    char *buffer; /* holds the part, unless a replica of this rank does */
};

static operation_stage try_next, search_files;

static struct load *load_of(struct checkpoint_op *operation)
{
    return CONTAINER_OF(operation, struct load, operation);
}

static void release(struct checkpoint_op *operation)
{
    struct load *load = load_of(operation);
    free(load->places);
    free(load->buffer);
    load->places = NULL;
    load->buffer = NULL;
}

static bool make_buffer(struct load *load)
{
    free(load->buffer);
    load->part = load->buffer = malloc(larger(load->size, 1));
    return load->buffer != NULL;
}

static bool takes_data(const struct census_entry *entry, size_t size)
{
    return entry->wants_data && size <= entry->size;
}

static gaspi_return_t deliver(struct checkpoint_op *operation)
{
    const struct load *load = load_of(operation);
    const struct checkpoint_call *call = &operation->call;
    if (call->version_out)
        *call->version_out = load->label->version;
    if (call->members_out)
        *call->members_out = (gaspi_number_t)load->label->members;
    if (call->member >= load->label->members)
        return REFUSAL(GASPI_ERR_INV_RANK, "there is no member %u among the %u that have saved",
                       call->member, (unsigned)load->label->members);
    *call->size_out = load->size;
    if (call->wants_data && load->size > call->size)
        return REFUSAL(GASPI_ERR_INV_SIZE, "member %u has saved %zu bytes, and the room is %zu",
                       call->member, load->size, (size_t)call->size);
    if (call->wants_data && load->size)
        memcpy(call->output, load->part, load->size);
    return GASPI_SUCCESS;
}

static gaspi_return_t judge_files(struct checkpoint_op *operation)
{
    struct load *load = load_of(operation);
    if (operation->vote != PART_SOUND) {
        /* The next save cannot see damage in the data, and would keep this one for a whole one. */
        load->rejected.lowest = load->in_files.label.serial;
        load->rejected.highest = larger(load->rejected.highest, load->rejected.lowest);
        shelf_set_rejected(operation->shelf, load->rejected);
    }
    operation->next = operation->vote == PART_SOUND ? deliver : search_files;
    return GASPI_SUCCESS;
}

static enum part_verdict check_part(struct load *load, unsigned member)
{
    const struct checkpoint_op *operation = &load->operation;
    char path[PATH_MAX];
    struct part_reader reader;
    enum part_verdict verdict =
        directory_open_part(&reader, path, &operation->series, &load->in_files.label, member);
    bool is_taken = false;
    if (verdict == PART_SOUND && member == operation->call.member) {
        load->size = reader.header.size;
        is_taken = takes_data(&operation->entry, load->size);
    }
    if (is_taken && !make_buffer(load)) {
        (void)out_of_memory("a checkpoint");
        verdict = PART_UNKNOWN;
    }
    if (verdict == PART_SOUND)
        verdict = part_read(&reader, is_taken ? load->buffer : NULL);
    part_close(&reader);
    return verdict;
}

/* Parts that nobody asks for are checked too, so that the next load, of other members, comes to
 * the same save. */
static gaspi_return_t read_files(struct checkpoint_op *operation)
{
    struct load *load = load_of(operation);
    const struct census *census = &operation->census;
    load->label = &load->in_files.label;
    size_t members = load->label->members;
    bool *is_asked_for = calloc(members, sizeof *is_asked_for);
    if (!is_asked_for)
        return out_of_memory("a checkpoint");
    for (unsigned caller = 0; caller < census->count; caller++)
        if (census->entries[caller].member < members)
            is_asked_for[census->entries[caller].member] = true;
    unsigned own = operation->call.member;
    enum part_verdict verdict = own < members ? check_part(load, own) : PART_SOUND;
    for (unsigned member = census->index; member < members && !verdict; member += census->count)
        if (!is_asked_for[member])
            verdict = check_part(load, member);
    free(is_asked_for);
    /* GASPI_ERROR would have the program start from nothing, and its saves remove the good ones. */
    if (verdict == PART_UNKNOWN)
        return GASPI_ERR_MEMALLOC;
    return operation_vote(operation, verdict, judge_files);
}

static bool precedes(const struct save_label *a, const struct save_label *b)
{
    return a->serial != b->serial ? a->serial < b->serial : a->id < b->id;
}

/* The latest save before `limit` of which any member has a replica. */
static struct save_label latest_in_memory(const struct census *census, struct save_label limit)
{
    struct save_label latest = {0};
    for (unsigned member = 0; member < census->count; member++) {
        for (unsigned age = 0; age < SAVES_KEPT; age++) {
            const struct save_label *label = &census->entries[member].kept[age];
            if (precedes(label, &limit) && precedes(&latest, label))
                latest = *label;
        }
    }
    return latest;
}

static const struct replica *own_replica(const struct load *load)
{
    for (unsigned age = 0; age < SAVES_KEPT; age++) {
        const struct replica *replica = load->operation.kept[age];
        if (replica && labels_are_equal(&replica->label, &load->in_memory))
            return replica;
    }
    return NULL;
}

/* Enters what this rank sends to that caller or, for itself, where its part comes from. */
static bool route_part(struct load *load, unsigned caller, const struct replica *replica)
{
    struct checkpoint_op *operation = &load->operation;
    const struct census *census = &operation->census;
    const struct census_entry *entry = &census->entries[caller];
    if (entry->member >= load->label->members)
        return true;
    const struct part_place *place = &load->places[entry->member];
    if (caller == census->index)
        load->size = place->size;
    if (!takes_data(entry, place->size))
        return true;
    unsigned rank = census->ranks[caller];
    bool has_part = (rank == place->owner || rank == place->partner) &&
                    census_keeps(census, caller, load->label);
    unsigned source = has_part ? caller : census_source(census, load->label, place);
    size_t offset = census->ranks[source] == place->owner ? 0 : place->partner_offset;
    if (replica && source == census->index && has_part) {
        load->part = replica->bytes + offset;
    } else if (source == census->index) {
        operation->send_sizes[caller] = place->size;
        operation->send_offsets[caller] = offset;
    } else if (caller == census->index) {
        operation->receive_sizes[source] = place->size;
        return make_buffer(load);
    }
    return true;
}

static gaspi_return_t fetch_from_memory(struct checkpoint_op *operation)
{
    struct load *load = load_of(operation);
    const struct census *census = &operation->census;
    if (!census_is_whole(census, &load->in_memory, load->places)) {
        load->in_memory = latest_in_memory(census, load->in_memory);
        return try_next(operation);
    }
    load->label = &load->in_memory;
    const struct replica *replica = own_replica(load);
    for (unsigned caller = 0; caller < census->count; caller++)
        if (!route_part(load, caller, replica))
            return out_of_memory("a checkpoint");
    return operation_then(operation,
                          (gaspix_collective_t){.pattern = GASPIX_COLL_ALLTOALL,
                                                .send = replica ? replica->bytes : NULL,
                                                .receive = load->buffer,
                                                .send_sizes = operation->send_sizes,
                                                .receive_sizes = operation->receive_sizes,
                                                .send_offsets = operation->send_offsets},
                          deliver);
}

/* A member that did not take part in the save does not know where its parts are. */
static gaspi_return_t share_places(struct checkpoint_op *operation)
{
    struct load *load = load_of(operation);
    const struct census *census = &operation->census;
    size_t size = load->in_memory.members * sizeof *load->places;
    free(load->places);
    if (!(load->places = malloc(size)))
        return out_of_memory("a checkpoint");
    const struct replica *replica = own_replica(load);
    if (replica)
        memcpy(load->places, replica->places, size);
    unsigned root = 0;
    while (!census_keeps(census, root, &load->in_memory))
        root++;
    return operation_then(operation,
                          (gaspix_collective_t){.pattern = GASPIX_COLL_BROADCAST,
                                                .root = census->ranks[root],
                                                .receive = load->places,
                                                .size = size},
                          fetch_from_memory);
}

/* That there is no save gets no line: a program's first run asks for one too. */
static gaspi_return_t try_next(struct checkpoint_op *operation)
{
    const struct load *load = load_of(operation);
    uint64_t in_memory = load->in_memory.serial, in_files = load->in_files.label.serial;
    if (!in_memory && !in_files && load->places && operation->census.index == 0)
        log_line("checkpoint \"%s\": no member has a copy of some part; load with all living ranks "
                 "that have saved, or keep files with GASPI_CHECKPOINT_DIR",
                 operation->series.name);
    if (load->in_files.has_failed || (!in_memory && !in_files))
        return GASPI_ERROR;
    operation->next = in_memory >= in_files ? share_places : read_files;
    return GASPI_SUCCESS;
}

/* One member lists the directory, since hosts may see it change at different times. */
static gaspi_return_t search_files(struct checkpoint_op *operation)
{
    struct load *load = load_of(operation);
    if (operation_leads_files(operation)) {
        struct save_label found;
        enum search_result result =
            directory_find(&operation->series, load->in_files.label.serial, &found);
        if (result == SEARCH_SHORTAGE)
            return GASPI_ERR_MEMALLOC;
        load->in_files.label = found;
        load->in_files.has_failed = result == SEARCH_FAILED;
    }
    return operation_then(operation,
                          (gaspix_collective_t){.pattern = GASPIX_COLL_BROADCAST,
                                                .root = operation->census.ranks[0],
                                                .receive = &load->in_files,
                                                .size = sizeof load->in_files},
                          try_next);
}

static gaspi_return_t read_census(struct checkpoint_op *operation)
{
    struct load *load = load_of(operation);
    const struct census *census = &operation->census;
    if (!census_agrees(census, operation->series.name))
        return GASPI_ERROR;
    /* The next save can then reuse the previous one's memory at once. */
    struct replica *latest = operation->kept[0];
    if (latest && census_is_whole(census, &latest->label, latest->places) &&
        census_upholds(census, latest, NULL))
        latest->is_confirmed = true;
    load->in_memory = latest_in_memory(census, (struct save_label){.serial = UINT64_MAX});
    if (!operation->entry.has_files)
        return try_next(operation);
    load->in_files.label.serial = UINT64_MAX;
    return search_files(operation);
}

static gaspi_return_t announce(struct checkpoint_op *operation)
{
    operation->entry = (struct census_entry){.member = operation->call.member,
                                             .wants_data = operation->call.wants_data};
    return operation_take_census(operation, read_census);
}

gaspi_return_t gaspix_checkpoint_load(const char *name, gaspi_rank_t member, void *data,
                                      gaspi_size_t *size, unsigned long *version,
                                      gaspi_number_t *members, gaspi_group_t group,
                                      gaspi_timeout_t timeout)
{
    static const struct operation_kind kind = {sizeof(struct load), announce, release};
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    gaspi_return_t status = runtime_enter();
    if (status != GASPI_SUCCESS)
        return status;
    if (!size)
        return runtime_leave(refuse_null("the size"));
    struct checkpoint_call call = {.kind = &kind,
                                   .name = name,
                                   .group = group,
                                   .timeout = timeout,
                                   .size = data ? *size : 0,
                                   .member = member,
                                   .wants_data = data != NULL,
                                   .output = data,
                                   .size_out = size,
                                   .version_out = version,
                                   .members_out = members};
    return runtime_leave(operation_run(&call));
}
