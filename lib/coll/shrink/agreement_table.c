#include "lib/coll/shrink/agreement_table.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/cancel.h"
#include "common/list.h"
#include "common/shortage.h"
#include "lib/net/peer.h"
#include "lib/progress/progress_thread.h"

struct early_message {
    struct list_node node;
    struct message message;
    char body[];
};

struct agreement_entry {
    struct agreement_name name;
    struct agreement *agreement; /* NULL until this rank calls */
    struct list early_messages;
    struct list_node node; /* in `undecided` */
    uint64_t finished;     /* in a team's first entry: how many results the program has taken */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_name;         /* a tree */
static struct list undecided; /* may also hold entries that have been decided since */

static int compare_names(const void *first, const void *second)
{
    return memcmp(first, second, sizeof(struct agreement_name));
}

static struct agreement_entry *find(const struct agreement_name *name)
{
    struct agreement_entry **node = tfind(name, &by_name, compare_names);
    return node ? *node : NULL;
}

/* NULL without memory. */
static struct agreement_entry *find_or_add(const struct agreement_name *name)
{
    struct agreement_entry *entry = find(name);
    if (entry || !(entry = calloc(1, sizeof *entry)))
        return entry;
    entry->name = *name;
    if (tsearch(entry, &by_name, compare_names))
        return entry;
    free(entry);
    return NULL;
}

static struct early_message *take_early_message(struct agreement_entry *entry)
{
    return LIST_ITEM(list_take(&entry->early_messages), struct early_message, node);
}

static bool keep(struct agreement_entry *entry, const struct message *message)
{
    struct early_message *early = malloc(sizeof *early + message->size);
    if (!early)
        return false;
    early->message = *message;
    early->message.body = memcpy(early->body, message->body, message->size);
    list_append(&entry->early_messages, &early->node);
    return true;
}

/* False without memory. */
static bool deliver(const struct agreement_name *name, const struct message *message)
{
    pthread_mutex_lock(&lock);
    struct agreement_entry *entry = find_or_add(name);
    if (entry && entry->agreement)
        agreement_receive(entry->agreement, message);
    bool is_delivered = entry && (entry->agreement || keep(entry, message));
    pthread_mutex_unlock(&lock);
    return is_delivered;
}

static void on_message(const struct message *message)
{
    struct agreement_name name;
    if (!agreement_read_name(message, &name))
        return;
    int cancel_state = cancel_disable();
    for (unsigned pauses = 0; !deliver(&name, message);) {
        if (!await_memory(&pauses, "a shrink's message")) {
            message_give_up(message->sender);
            break;
        }
    }
    cancel_restore(cancel_state);
}

static void check_peers(struct progress_task *task)
{
    (void)task;
    pthread_mutex_lock(&lock);
    struct list taken = undecided;
    for (undecided = (struct list){0}; taken.first;) {
        struct agreement_entry *entry = LIST_ITEM(list_take(&taken), struct agreement_entry, node);
        agreement_check_peers(entry->agreement);
        if (!agreement_is_decided(entry->agreement))
            list_append(&undecided, &entry->node);
    }
    pthread_mutex_unlock(&lock);
}

static void on_peer_change(unsigned rank)
{
    static struct progress_task checking = {.run = check_peers};
    (void)rank;
    progress_request(&checking);
}

static void start(struct agreement_entry *entry, const struct team *team, uint64_t flags)
{
    const struct agreement *previous = NULL;
    if (entry->name.number)
        previous =
            find(&(struct agreement_name){entry->name.team, entry->name.number - 1})->agreement;
    entry->agreement = agreement_start(&entry->name, team, previous, flags);
    if (!entry->agreement)
        return;
    for (struct early_message *early; (early = take_early_message(entry)); free(early))
        agreement_receive(entry->agreement, &early->message);
    list_append(&undecided, &entry->node);
}

const struct agreement *agreements_join(const struct team *team, uint64_t flags)
{
    int cancel_state = cancel_disable();
    pthread_mutex_lock(&lock);
    struct agreement_entry *entry =
        find_or_add(&(struct agreement_name){team->unexpected->name, 0});
    if (entry)
        entry = find_or_add(&(struct agreement_name){entry->name.team, entry->finished});
    if (entry && !entry->agreement)
        start(entry, team, flags);
    const struct agreement *agreement = entry ? entry->agreement : NULL;
    pthread_mutex_unlock(&lock);
    cancel_restore(cancel_state);
    return agreement;
}

void agreements_finish(const struct team *team)
{
    pthread_mutex_lock(&lock);
    find(&(struct agreement_name){team->unexpected->name, 0})->finished++;
    pthread_mutex_unlock(&lock);
}

void agreements_open(void)
{
    static struct observer observer = {.notify = on_peer_change};
    observers_add(&peers.on_change, &observer);
    message_register(MESSAGE_SHRINK, on_message);
}

static void destroy(void *item)
{
    struct agreement_entry *entry = item;
    while (entry->early_messages.first)
        free(take_early_message(entry));
    if (entry->agreement)
        agreement_free(entry->agreement);
    free(entry);
}

void agreements_close(void)
{
    tdestroy(by_name, destroy);
    by_name = NULL;
    undecided = (struct list){0};
}
