#include "lib/coll/unexpected_queue.h"

#include <fcntl.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/shortage.h"
#include "lib/net/shared_file.h"
#include "lib/progress/pending.h"
#include "lib/state/runtime.h"

/* What is kept for a list of members that has formed a team. */
struct team_lineage {
    struct team_name next;
    /* Of the team that was deleted last: the last collective on each mixed channel. */
    uint32_t deleted_generation;
    uint64_t serials[MIXED_CHANNELS];
    struct signature signatures[MIXED_CHANNELS];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_name;    /* a tree, by name */
static void *next_names; /* a tree of lineages */

static int compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_members(const void *first, const void *second)
{
    return compare(((const struct team_name *)first)->members,
                   ((const struct team_name *)second)->members);
}

/* A head has room for the low half of a generation. */
static int compare_names(const void *first, const void *second)
{
    int order = compare_members(first, second);
    return order ? order
                 : compare((uint32_t)((const struct team_name *)first)->generation,
                           (uint32_t)((const struct team_name *)second)->generation);
}

/* Under `lock`. The entry with that name, which is added if need be. NULL without memory. */
static void *find_or_add(void **tree, int (*order)(const void *, const void *),
                         struct team_name name, size_t size)
{
    void **node = tfind(&name, tree, order);
    if (node)
        return *node;
    struct team_name *entry = calloc(1, size);
    if (entry)
        *entry = name;
    if (entry && tsearch(entry, tree, order))
        return entry;
    free(entry);
    return NULL;
}

struct unexpected_queue *unexpected_open(uint64_t hash, const gaspi_rank_t *members, unsigned size,
                                         unsigned position)
{
    pthread_mutex_lock(&lock);
    struct team_name *next =
        find_or_add(&next_names, compare_members, (struct team_name){.members = hash},
                    sizeof(struct team_lineage));
    struct unexpected_queue *unexpected =
        next ? find_or_add(&by_name, compare_names, *next, sizeof *unexpected) : NULL;
    if (unexpected) {
        unexpected->name.generation = next->generation++;
        unexpected->members = members;
        unexpected->size = size;
        unexpected->position = position;
    }
    pthread_mutex_unlock(&lock);
    return unexpected;
}

static void destroy(void *entry)
{
    struct unexpected_queue *unexpected = entry;
    for (unsigned tag = 0; tag < COLL_TAGS; tag++)
        while (unexpected->by_tag[tag].first)
            free(LIST_ITEM(list_take(&unexpected->by_tag[tag]), struct coll_message, node));
    if (unexpected->has_area_answer)
        fd_close(&unexpected->area_file);
    free(unexpected);
}

void unexpected_close(struct unexpected_queue *unexpected)
{
    pthread_mutex_lock(&lock);
    tdelete(unexpected, &by_name, compare_names);
    struct team_lineage *lineage = *(void **)tfind(unexpected, &next_names, compare_members);
    lineage->deleted_generation = (uint32_t)unexpected->name.generation;
    for (unsigned channel = 0; channel < MIXED_CHANNELS; channel++) {
        uint64_t serial = lineage->serials[channel] = unexpected->channels[channel].begun;
        lineage->signatures[channel] = unexpected->history[channel][serial % HISTORY_LENGTH];
    }
    pthread_mutex_unlock(&lock);
    destroy(unexpected);
}

void unexpected_close_all(void)
{
    tdestroy(by_name, destroy);
    tdestroy(next_names, free);
    by_name = next_names = NULL;
}

void unexpected_lock(void)
{
    pthread_mutex_lock(&lock);
}

void unexpected_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void unexpected_wake(const struct unexpected_queue *unexpected)
{
    futex_event_signal(&runtime.wakeup);
    for (unsigned channel = 0; channel < ENGINE_CHANNELS; channel++) {
        const struct channel_news *news = &unexpected->channels[channel];
        for (unsigned i = 0; i < news->wakeup_count; i++)
            futex_event_signal(&news->wakeups[i].event);
        if (news->is_unattended)
            pending_hurry();
    }
}

static void wake_node(const void *node, VISIT visit, int depth)
{
    (void)depth;
    if (visit == postorder || visit == leaf)
        unexpected_wake(*(struct unexpected_queue *const *)node);
}

void unexpected_wake_all(void)
{
    pthread_mutex_lock(&lock);
    twalk(by_name, wake_node);
    pthread_mutex_unlock(&lock);
}

struct message_head unexpected_head(const struct unexpected_queue *unexpected,
                                    enum message_type type)
{
    return (struct message_head){.type = type,
                                 .detail = (int32_t)unexpected->name.generation,
                                 .subject = unexpected->name.members};
}

gaspi_return_t coll_message_send(const struct unexpected_queue *unexpected, gaspi_rank_t rank,
                                 const struct envelope *envelope, const void *bytes, size_t size)
{
    struct {
        struct message_head head;
        struct envelope envelope;
    } lead = {unexpected_head(unexpected, MESSAGE_COLLECTIVE), *envelope};
    return message_send_tracked(rank, &lead.head, sizeof lead, bytes, size);
}

void coll_request_area_file(const struct unexpected_queue *unexpected, gaspi_rank_t leader,
                            const struct shared_handle *handle)
{
    shared_file_request(leader, handle, unexpected_head(unexpected, MESSAGE_NODE_AREA_FILE));
}

static bool has_been_formed(struct team_name name)
{
    struct team_name **next = tfind(&name, &next_names, compare_members);
    return next && (int32_t)(name.generation - (*next)->generation) < 0;
}

struct unexpected_queue *unexpected_lock_for(const struct message *message)
{
    struct team_name name = {message->head.subject, (uint32_t)message->head.detail};
    unsigned pauses = 0;
    do {
        pthread_mutex_lock(&lock);
        struct unexpected_queue **node = tfind(&name, &by_name, compare_names);
        if (node)
            return *node;
        bool is_deleted = has_been_formed(name);
        struct unexpected_queue *unexpected =
            is_deleted ? NULL : find_or_add(&by_name, compare_names, name, sizeof *unexpected);
        if (unexpected)
            return unexpected;
        pthread_mutex_unlock(&lock);
        if (is_deleted)
            return NULL;
    } while (await_memory(&pauses, "a collective's message"));
    message_give_up(message->sender);
    return NULL;
}

void unexpected_recall(const struct message *message, uint64_t serial,
                       struct inquiry_answer *answer)
{
    struct team_name name = {message->head.subject, (uint32_t)message->head.detail};
    pthread_mutex_lock(&lock);
    struct team_lineage **lineage = tfind(&name, &next_names, compare_members);
    answer->is_deleted = true;
    if (lineage && (*lineage)->deleted_generation == name.generation &&
        answer->channel < MIXED_CHANNELS) {
        answer->has_begun = (*lineage)->serials[answer->channel] >= serial;
        if ((*lineage)->serials[answer->channel] == serial)
            answer->signature = (*lineage)->signatures[answer->channel];
    }
    pthread_mutex_unlock(&lock);
}

static void unexpected_on_message(const struct message *message)
{
    struct envelope envelope;
    if (message->size < sizeof envelope)
        return;
    memcpy(&envelope, message->body, sizeof envelope);
    if (envelope.tag >= COLL_TAGS)
        return;
    size_t size = message->size - sizeof envelope;
    struct coll_message *arrived =
        malloc_retrying(sizeof *arrived + size, "a collective's message");
    if (!arrived) {
        message_give_up(message->sender);
        return;
    }
    *arrived = (struct coll_message){.size = size, .sender = message->sender, .envelope = envelope};
    memcpy(arrived->bytes, (const char *)message->body + sizeof envelope, size);
    struct unexpected_queue *unexpected = unexpected_lock_for(message);
    if (!unexpected) {
        free(arrived);
        return;
    }
    list_append(&unexpected->by_tag[envelope.tag], &arrived->node);
    unexpected->arrivals++;
    bool is_unattended = false;
    for (unsigned channel = 0; channel < ENGINE_CHANNELS; channel++)
        is_unattended |= (envelope.tag == channel || envelope.tag == FIRST_GRANT_TAG + channel) &&
                         unexpected->channels[channel].is_unattended;
    pthread_mutex_unlock(&lock);
    if (is_unattended)
        pending_hurry();
    futex_event_signal(&runtime.wakeup);
}

static void unexpected_on_area_file(const struct message *message)
{
    struct unexpected_queue *unexpected = unexpected_lock_for(message);
    if (!unexpected)
        return;
    if (!unexpected->has_area_answer) {
        unexpected->area_file =
            message->file < 0 ? -1 : fd_above_stdio(fcntl(message->file, F_DUPFD_CLOEXEC, 0));
        unexpected->has_area_answer = unexpected->area_file >= 0 || message->file < 0;
    }
    pthread_mutex_unlock(&lock);
    futex_event_signal(&runtime.wakeup);
}

struct coll_message *unexpected_take(struct unexpected_queue *unexpected, unsigned tag,
                                     uint64_t serial, gaspi_rank_t sender)
{
    struct list *list = &unexpected->by_tag[tag];
    struct coll_message *taken = NULL;
    pthread_mutex_lock(&lock);
    for (struct list_node *previous = NULL, *node = list->first, *next; node && !taken;
         node = next) {
        struct coll_message *message = CONTAINER_OF(node, struct coll_message, node);
        next = node->next;
        if (message->envelope.serial < serial) {
            list_remove(list, previous, node);
            free(message);
        } else if (message->envelope.serial == serial && message->sender == sender) {
            list_remove(list, previous, node);
            taken = message;
        } else {
            previous = node;
        }
    }
    pthread_mutex_unlock(&lock);
    return taken;
}

void unexpected_register_handlers(void)
{
    message_register(MESSAGE_COLLECTIVE, unexpected_on_message);
    message_register(MESSAGE_NODE_AREA_FILE, unexpected_on_area_file);
}
