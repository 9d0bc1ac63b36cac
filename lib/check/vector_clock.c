#include "lib/check/vector_clock.h"

#include <pthread.h>
#include <stdlib.h>

#include "lib/check/check_message.h"
#include "lib/state/runtime.h"

enum { CLOCK_SLOTS = 64 };

/* Messages are sent under it, so that none overtakes the clock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    uint64_t slots[CLOCK_SLOTS], receipts[CLOCK_SLOTS];
    uint64_t version; /* counts the changes of `slots` */
    size_t reads;     /* of all peers */
    struct clock_peer {
        uint64_t told; /* the version */
        size_t reads;  /* that it has announced, and not ended */
    } * peers;
} own;

bool vector_clock_open(void)
{
    return (own.peers = calloc(runtime.job.rank_count, sizeof *own.peers)) != NULL;
}

void vector_clock_close(void)
{
    free(own.peers);
    memset(&own, 0, sizeof own);
}

static size_t size_in_use(void)
{
    return smaller(runtime.job.rank_count, CLOCK_SLOTS) * sizeof own.slots[0];
}

/* With the lock, as are the next two. */
static void tell(gaspi_rank_t rank)
{
    if (own.peers[rank].told != own.version)
        check_message_send(rank, CHECK_CLOCK, 0, own.slots, size_in_use());
    own.peers[rank].told = own.version;
}

static void note_change(void)
{
    own.version++;
    for (gaspi_rank_t rank = 0; own.reads && rank < runtime.job.rank_count; rank++)
        if (own.peers[rank].reads)
            tell(rank);
}

static void merge(const uint64_t other[CLOCK_SLOTS])
{
    bool has_changed = false;
    for (size_t slot = 0; slot < CLOCK_SLOTS; slot++) {
        has_changed |= other[slot] > own.slots[slot];
        own.slots[slot] = larger(own.slots[slot], other[slot]);
    }
    if (has_changed)
        note_change();
}

uint64_t vector_clock_known(gaspi_rank_t target)
{
    pthread_mutex_lock(&lock);
    uint64_t stamp = own.slots[target % CLOCK_SLOTS];
    pthread_mutex_unlock(&lock);
    return stamp;
}

void vector_clock_tell(gaspi_rank_t rank)
{
    pthread_mutex_lock(&lock);
    tell(rank);
    pthread_mutex_unlock(&lock);
}

void vector_clock_take_receipts(void)
{
    pthread_mutex_lock(&lock);
    merge(own.receipts);
    pthread_mutex_unlock(&lock);
}

/* With the lock. */
static uint64_t advance(void)
{
    uint64_t *slot = &own.slots[runtime.job.rank % CLOCK_SLOTS];
    /* By the time, so that the ranks of one slot keep pace with each other. */
    *slot = larger(*slot + 1, clock_read(CLOCK_REALTIME));
    note_change();
    return *slot;
}

uint64_t vector_clock_stamp_notification(void)
{
    pthread_mutex_lock(&lock);
    uint64_t stamp = advance();
    pthread_mutex_unlock(&lock);
    return stamp;
}

uint64_t vector_clock_stamp(gaspi_rank_t origin, bool is_read)
{
    pthread_mutex_lock(&lock);
    own.peers[origin].reads += is_read;
    own.reads += is_read;
    uint64_t stamp = advance();
    if (!is_read)
        check_message_send(origin, CHECK_RECEIPT, stamp, NULL, 0);
    pthread_mutex_unlock(&lock);
    return stamp;
}

void vector_clock_handle(const struct message *message)
{
    uint64_t other[CLOCK_SLOTS] = {0};
    uint64_t *receipt = &own.receipts[message->sender % CLOCK_SLOTS];
    struct clock_peer *peer = &own.peers[message->sender];
    pthread_mutex_lock(&lock);
    if (message->head.detail == CHECK_CLOCK && message_read(message, other, size_in_use())) {
        merge(other);
    } else if (message->head.detail == CHECK_RECEIPT) {
        *receipt = larger(*receipt, message->head.subject);
    } else if (message->head.detail == CHECK_READ_END) {
        size_t ended = smaller(message->head.subject, peer->reads);
        own.reads -= ended;
        peer->reads -= ended;
    }
    pthread_mutex_unlock(&lock);
}
