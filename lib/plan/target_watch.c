#include "lib/plan/target_watch.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/list.h"
#include "common/shortage.h"
#include "lib/memory/remote_segment.h"
#include "lib/memory/segment.h"
#include "lib/util/rcu.h"

/* The detail of MESSAGE_TARGET. Its subject is a segment's generation * SEGMENT_IDS + its id. */
enum { TARGET_WATCHED, TARGET_DELETED };

struct target_watcher {
    struct list_node node;
    uint64_t subject;
    gaspi_rank_t rank;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list watchers; /* of this rank's segments */

bool target_watch(struct remote_segment *remote)
{
    if (!remote || remote->notifications || atomic_exchange(&remote->is_watched, true))
        return true;
    struct message_head head = {MESSAGE_TARGET, TARGET_WATCHED,
                                (uint64_t)remote->descriptor.generation * SEGMENT_IDS +
                                    remote->descriptor.id};
    bool is_sent = message_send(remote->rank, head, NULL, 0) == GASPI_SUCCESS;
    remote->is_watched = is_sent;
    return is_sent;
}

static void tell_of_deletion(gaspi_rank_t rank, uint64_t subject)
{
    message_send_retrying(rank, (struct message_head){MESSAGE_TARGET, TARGET_DELETED, subject},
                          NULL, 0);
}

static void on_segment_deletion(unsigned id)
{
    pthread_mutex_lock(&lock);
    struct list all = watchers;
    watchers = (struct list){0};
    for (struct target_watcher *watcher;
         (watcher = LIST_ITEM(list_take(&all), struct target_watcher, node));) {
        if (watcher->subject % SEGMENT_IDS != id) {
            list_append(&watchers, &watcher->node);
            continue;
        }
        tell_of_deletion(watcher->rank, watcher->subject);
        free(watcher);
    }
    pthread_mutex_unlock(&lock);
}

/* A deletion takes the segment out of the table before its observers run. */
static void find_in_table(struct region *region, void *is_there)
{
    *(bool *)is_there = regions[region->descriptor.id] == region;
}

static void add_watcher(gaspi_rank_t rank, uint64_t subject)
{
    struct target_watcher *watcher = malloc_retrying(sizeof *watcher, "a plan's target");
    bool exists = false;
    if (!watcher)
        return;
    *watcher = (struct target_watcher){.subject = subject, .rank = rank};
    pthread_mutex_lock(&lock);
    region_visit((gaspi_segment_id_t)subject, (uint32_t)(subject / SEGMENT_IDS), find_in_table,
                 &exists);
    if (exists)
        list_append(&watchers, &watcher->node);
    pthread_mutex_unlock(&lock);
    if (!exists) {
        tell_of_deletion(rank, subject);
        free(watcher);
    }
}

static void on_message(const struct message *message)
{
    uint64_t subject = message->head.subject;
    if (message->head.detail == TARGET_WATCHED) {
        add_watcher(message->sender, subject);
    } else if (rcu_register_thread()) {
        rcu_read_lock();
        struct remote_segment *remote =
            remote_segment_find((gaspi_segment_id_t)subject, message->sender);
        if (remote && remote->descriptor.generation == subject / SEGMENT_IDS)
            remote->is_deleted = true;
        rcu_read_unlock();
    }
}

void target_watches_open(void)
{
    static struct observer of_segments = {.notify = on_segment_deletion};
    observers_add(&segment_deletions, &of_segments);
    message_register(MESSAGE_TARGET, on_message);
}

void target_watches_close(void)
{
    while (watchers.first)
        free(LIST_ITEM(list_take(&watchers), struct target_watcher, node));
}
