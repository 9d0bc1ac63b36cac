/* Counts keys in a hash table that is spread over the ranks. Shows shared and exclusive locks.
 *
 *     gaspi_run -n 4 ./hash_table [KEYS]
 *
 * Each bucket has a lock. A rank takes that, reads the bucket, and perhaps writes an entry back.
 * The bucket's owner makes no call for it. Every rank adds every key once. */
#include <GASPIX_RMA.h>
#include <stddef.h>

#include "example.h"

enum { TABLE, COPY }; /* segments */
enum { QUEUE = 0, ENTRIES = 4 };

struct entry {
    unsigned long key, count; /* both 0 while it is free */
};

struct bucket {
    _Alignas(GASPIX_LOCK_SIZE) char lock[GASPIX_LOCK_SIZE];
    struct entry entries[ENTRIES];
};

struct home {
    gaspi_rank_t rank;
    gaspi_offset_t lock, entries;
};

static size_t buckets, buckets_per_rank;
static struct entry *copy; /* of one bucket's entries */

/* The factor is a prime, so consecutive keys fill the buckets evenly. */
static struct home home_of(unsigned long key)
{
    size_t bucket = key * 2654435761 % buckets;
    gaspi_offset_t start = bucket % buckets_per_rank * sizeof(struct bucket);
    return (struct home){.rank = (gaspi_rank_t)(bucket / buckets_per_rank),
                         .lock = start + offsetof(struct bucket, lock),
                         .entries = start + offsetof(struct bucket, entries)};
}

/* Under the lock. Returns the key's place in `copy`, else the first free one, else ENTRIES. */
static size_t search(struct home home, unsigned long key)
{
    MUST(gaspi_read(COPY, 0, home.rank, TABLE, home.entries, ENTRIES * sizeof *copy, QUEUE,
                    GASPI_BLOCK));
    MUST(gaspi_wait(QUEUE, GASPI_BLOCK));
    size_t i = 0;
    while (i < ENTRIES && copy[i].key && copy[i].key != key)
        i++;
    return i;
}

static unsigned long look_up(unsigned long key)
{
    struct home home = home_of(key);
    MUST(gaspix_lock(TABLE, home.lock, home.rank, GASPIX_SHARED, GASPI_BLOCK));
    size_t i = search(home, key);
    MUST(gaspix_unlock(TABLE, home.lock, home.rank, GASPI_BLOCK));
    return i < ENTRIES ? copy[i].count : 0;
}

static void add(unsigned long key)
{
    struct home home = home_of(key);
    MUST(gaspix_lock(TABLE, home.lock, home.rank, GASPIX_EXCLUSIVE, GASPI_BLOCK));
    size_t i = search(home, key);
    if (i == ENTRIES) {
        (void)fputs("hash_table: a bucket is full\n", stderr);
        exit(EXIT_FAILURE);
    }
    copy[i] = (struct entry){key, copy[i].count + 1};
    MUST(gaspi_write(COPY, i * sizeof *copy, home.rank, TABLE, home.entries + i * sizeof *copy,
                     sizeof *copy, QUEUE, GASPI_BLOCK));
    /* The unlock makes the write visible to the next holder, and the wait frees its queue entry. */
    MUST(gaspix_unlock(TABLE, home.lock, home.rank, GASPI_BLOCK));
    MUST(gaspi_wait(QUEUE, GASPI_BLOCK));
}

int main(int argc, char **argv)
{
    unsigned long keys = argument(argc, argv, 1, 1000, 100000000);
    gaspi_rank_t rank;
    gaspi_rank_t ranks;
    gaspi_pointer_t memory;
    MUST(gaspi_proc_init(GASPI_BLOCK));
    MUST(gaspi_proc_rank(&rank));
    MUST(gaspi_proc_num(&ranks));
    buckets_per_rank = keys / ENTRIES / ranks + 1;
    buckets = ranks * buckets_per_rank;
    /* A lock must be zero at first. */
    MUST(gaspi_segment_create(TABLE, buckets_per_rank * sizeof(struct bucket), GASPI_GROUP_ALL,
                              GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    MUST(gaspi_segment_alloc(COPY, ENTRIES * sizeof *copy, GASPI_MEM_UNINITIALIZED));
    MUST(gaspi_segment_ptr(COPY, &memory));
    copy = memory;

    unsigned long wrong = 0;
    for (unsigned long key = 1; key <= keys; key++) {
        add(key);
        wrong += look_up(key) == 0;
    }
    MUST(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    for (unsigned long key = 1UL + rank; key <= keys; key += ranks)
        wrong += look_up(key) != ranks || look_up(keys + key) != 0;

    /* This also keeps the table alive until every rank has taken its last look. */
    MUST(gaspi_allreduce(&wrong, &wrong, 1, GASPI_OP_SUM, GASPI_TYPE_ULONG, GASPI_GROUP_ALL,
                         GASPI_BLOCK));
    if (rank == 0)
        printf("hash_table: %lu keys from each of %d ranks, %lu wrong\n", keys, ranks, wrong);
    MUST(gaspi_proc_term(GASPI_BLOCK));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
