/* gaspix_checkpoint_save. The stages stand in reverse order, as each names the next. */
#include <GASPIX_Recovery.h>
#include <stdlib.h>

#include "checkpoint/operation.h"
#include "checkpoint/partners.h"
#include "common/secret.h"
#include "common/shortage.h"
#include "lib/state/in_handler.h"
#include "lib/state/refusal.h"

#define PART_SIZE_LIMIT (UINT64_C(1) << 62)

struct save {
    struct checkpoint_op operation;
    struct replica *replica;
    char path[PATH_MAX]; /* of the own part */
    int fd;
    bool is_writing;  /* `fd` is open */
    bool may_discard; /* there may be files, and nobody will commit them if this rank gives up */
};

static struct save *save_of(struct checkpoint_op *operation)
{
    return CONTAINER_OF(operation, struct save, operation);
}

static void discard_files(struct save *save)
{
    if (save->may_discard)
        directory_discard(&save->operation.series, save->replica->label.serial);
    save->may_discard = false;
}

static void release(struct checkpoint_op *operation)
{
    struct save *save = save_of(operation);
    if (save->is_writing)
        fd_close(&save->fd);
    save->is_writing = false;
    /* A slow disk must not hold up the shutdown. The next save removes the files. */
    if (!operation->is_closing)
        discard_files(save);
    replica_drop(&save->replica);
}

/* The member that has failed has logged why. */
static gaspi_return_t conclude(struct checkpoint_op *operation)
{
    struct replica *replica = save_of(operation)->replica;
    if (operation->vote) {
        shelf_remove(operation->shelf, replica);
        return GASPI_ERROR;
    }
    replica->is_confirmed = true;
    return GASPI_SUCCESS;
}

static gaspi_return_t commit_files(struct checkpoint_op *operation)
{
    struct save *save = save_of(operation);
    bool has_failed = operation->vote;
    if (operation_leads_files(operation)) {
        has_failed = has_failed || !directory_commit(&operation->series, &save->replica->label,
                                                     shelf_rejected(operation->shelf));
        save->may_discard = has_failed;
        discard_files(save);
    }
    return operation_vote(operation, has_failed, conclude);
}

/* The replica is on the shelf before the vote, so a save that succeeds anywhere is on all. */
static gaspi_return_t report_replica(struct checkpoint_op *operation)
{
    struct save *save = save_of(operation);
    bool has_files = operation->entry.has_files;
    bool has_failed = has_files && !(save->is_writing && part_sync(save->path, &save->fd));
    save->is_writing = false;
    save->may_discard = operation_leads_files(operation);
    if (!has_failed)
        shelf_add(operation->shelf, save->replica);
    return operation_vote(operation, has_failed, has_files ? commit_files : conclude);
}

static void write_own_part(struct save *save)
{
    const struct checkpoint_op *operation = &save->operation;
    const struct save_series *series = &operation->series;
    struct part_header header = {.label = save->replica->label,
                                 .member = operation->census.index,
                                 .size = operation->call.size};
    memcpy(header.name, series->name, NAME_ROOM);
    directory_part_path(save->path, series, header.label.serial, SAVE_PARTIAL, header.member);
    save->may_discard = true;
    save->is_writing = directory_make_partial(series, header.label.serial) &&
                       (save->fd = part_write(save->path, &header, save->replica->bytes)) >= 0;
}

/* Fills in the places and the sizes of the all-to-all. Gives the replica's size in `total`. */
static bool lay_out(struct save *save, size_t *total)
{
    struct checkpoint_op *operation = &save->operation;
    const struct census *census = &operation->census;
    gaspi_rank_t *hosts = calloc(2 * (size_t)census->count, sizeof *hosts);
    if (!hosts)
        return false;
    gaspi_rank_t *partners = hosts + census->count;
    gaspi_offset_t *ends = operation->send_offsets; /* of the members' replicas so far */
    for (unsigned member = 0; member < census->count; member++) {
        hosts[member] = (gaspi_rank_t)census->entries[member].host;
        ends[member] = census->entries[member].size;
    }
    bool has_partners = partners_choose(hosts, census->count, partners);
    for (unsigned member = 0; has_partners && member < census->count; member++) {
        unsigned partner = partners[member];
        size_t size = census->entries[member].size;
        save->replica->places[member] = (struct part_place){.size = size,
                                                            .partner_offset = ends[partner],
                                                            .owner = census->ranks[member],
                                                            .partner = census->ranks[partner]};
        if (partner == member)
            continue;
        ends[partner] += size;
        if (member == census->index)
            operation->send_sizes[partner] = size;
        if (partner == census->index)
            operation->receive_sizes[member] = size;
    }
    free(hosts);
    *total = ends[census->index];
    return has_partners;
}

/* Takes one of the two kept saves off the shelf, and lets go of both. */
static void make_room(struct save *save, unsigned age, bool may_recycle)
{
    struct checkpoint_op *operation = &save->operation;
    struct replica *old = operation->kept[age];
    if (old)
        shelf_remove(operation->shelf, old);
    if (old && may_recycle)
        replica_recycle(save->replica, old, operation->call.size);
    for (unsigned each = 0; each < SAVES_KEPT; each++)
        replica_drop(&operation->kept[each]);
}

static bool make_label(struct save *save)
{
    const struct census *census = &save->operation.census;
    struct save_label *label = &save->replica->label;
    *label = (struct save_label){.version = save->operation.call.version, .members = census->count};
    for (unsigned member = 0; member < census->count; member++) {
        const struct census_entry *entry = &census->entries[member];
        if (entry->has_failed)
            return false;
        label->serial = larger(label->serial, entry->least_serial);
        label->id ^= entry->id;
    }
    if (label->serial > SERIAL_MAX)
        log_line("the saves of \"%s\" in %s have the highest serial; move them away",
                 save->operation.series.name, save->operation.series.directory);
    return label->serial <= SERIAL_MAX;
}

/* The file's writeback goes on while the partners exchange their parts. */
static gaspi_return_t exchange(struct checkpoint_op *operation)
{
    struct save *save = save_of(operation);
    if (!census_agrees(&operation->census, operation->series.name) || !make_label(save))
        return GASPI_ERROR;
    struct replica *const *kept = operation->kept;
    if (kept[0])
        make_room(save, census_upholds(&operation->census, kept[0], kept[1]) ? 1 : 0, false);
    size_t total;
    if (!lay_out(save, &total) || !replica_resize(save->replica, total))
        return out_of_memory("a partner's checkpoint");
    if (operation->entry.has_files)
        write_own_part(save);
    return operation_then(
        operation,
        (gaspix_collective_t){.pattern = GASPIX_COLL_ALLTOALL,
                              .send = save->replica->bytes,
                              .receive = save->replica->bytes + operation->call.size,
                              .send_sizes = operation->send_sizes,
                              .receive_sizes = operation->receive_sizes},
        report_replica);
}

/* A serial is the time, which orders the saves of groups that share no member. It exceeds all
 * that the members know of, so a clock that is set back does no harm. */
static void propose_label(struct checkpoint_op *operation)
{
    struct census_entry *entry = &operation->entry;
    uint64_t highest = 0;
    if (operation_leads_files(operation))
        entry->has_failed = !directory_prepare(&operation->series, &highest);
    if (operation->kept[0])
        highest = larger(highest, operation->kept[0]->label.serial);
    uint64_t now = clock_read(CLOCK_REALTIME);
    entry->least_serial = larger(highest + 1, now / MICROSECOND);
    if (!random_fill(&entry->id, sizeof entry->id))
        entry->id = now;
}

static gaspi_return_t take_input(struct checkpoint_op *operation)
{
    struct save *save = save_of(operation);
    const struct checkpoint_call *call = &operation->call;
    if (!(save->replica = replica_create(operation->census.count, call->size)))
        return out_of_memory("a checkpoint");
    operation->entry = (struct census_entry){
        .is_save = true, .version = call->version, .host = runtime.job.host_of[runtime.job.rank]};
    propose_label(operation);
    operation_take_census(operation, exchange);
    /* A call that is refused, or whose group has lost a member, leaves both saves alone. */
    gaspi_return_t status = operation_start_collective(operation);
    if (status != GASPI_SUCCESS)
        return status;
    /* Else only the census can tell which of the two has to stay. */
    if (operation->entry.is_latest_confirmed)
        make_room(save, 1, true);
    if (call->size)
        memcpy(save->replica->bytes, call->input, call->size);
    return GASPI_SUCCESS;
}

static gaspi_return_t check_and_run(const struct checkpoint_call *call)
{
    if (call->size >= PART_SIZE_LIMIT)
        return REFUSAL(GASPI_ERR_INV_SIZE, "%zu bytes are 2^62 or more", (size_t)call->size);
    return call->size && !call->input ? refuse_null("the data") : operation_run(call);
}

gaspi_return_t gaspix_checkpoint_save(const char *name, const void *data, gaspi_size_t size,
                                      unsigned long version, gaspi_group_t group,
                                      gaspi_timeout_t timeout)
{
    static const struct operation_kind kind = {sizeof(struct save), take_input, release};
    if (handler_forbids(timeout))
        return refuse_timeout_in_handler(__func__);
    NOTE_CALL();
    struct checkpoint_call call = {.kind = &kind,
                                   .name = name,
                                   .group = group,
                                   .timeout = timeout,
                                   .size = size,
                                   .version = version,
                                   .input = data};
    gaspi_return_t status = runtime_enter();
    return status ? status : runtime_leave(check_and_run(&call));
}
