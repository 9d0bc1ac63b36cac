/* The rings of node_ring.h, as their posters and readers share them. */
#ifndef FARSIDE_RING_STATE_H
#define FARSIDE_RING_STATE_H

#include "lib/coll/node/node_area.h"

struct exchange_name {
    uint64_t serial;
    uint32_t number;
};

struct ring_head {
    /* The member has read all that it needs up to this exchange. The second word has the low half
     * of the serial above the number. */
    _Alignas(CACHE_LINE) _Atomic uint64_t done_serial;
    _Atomic uint64_t done_word;
    _Alignas(CACHE_LINE) _Atomic unsigned refusals; /* of loans, by readers */
    _Atomic bool is_withdrawn;
};

enum post_mode { POST_IN_CELL, POST_IN_RING, POST_MAPPED, POST_CROSS_COPY };

struct ring_loan {
    const char *address;
    const uint64_t *token;
    struct descriptor descriptor;
    uint32_t offset, gap;
    pid_t pid;
    _Atomic bool is_refused;
};

/* Announces a post. A member that is not its reader may look at the atomic fields while they are
 * overwritten, and finds that out from `sequence`. */
struct ring_cell {
    _Alignas(CACHE_LINE) _Atomic uint64_t sequence; /* from 1; 0 while it is being written */
    _Atomic uint64_t serial;
    _Atomic uint32_t number;
    _Atomic uint16_t reader;
    _Atomic uint8_t mode;
    bool has_failed;
    uint64_t signature_size;
    uint32_t signature_kind, size;
    uint32_t place;    /* counts the bytes of all laps, and wraps around */
    uint8_t timed_way; /* 1 + the way, if the reader is to time it too; else 0 */
    union {
        _Alignas(16) char bytes[CACHE_LINE - 48];
        struct ring_loan loan;
    };
};

_Static_assert(sizeof(struct ring_cell) == CACHE_LINE, "as node_area.c has laid it out");
_Static_assert(sizeof(struct ring_head) == (size_t)2 * CACHE_LINE, "likewise");

/* A cell as its poster remembers it, since readers have pulled its cache line away. */
struct post_record {
    struct exchange_name name;
    uint32_t place;
    uint16_t reader;
};

/* What a member keeps to itself. */
struct node_ring {
    uint64_t posted, reclaimed, last_lent; /* sequence numbers */
    uint32_t next_place;
    struct exchange_name all_done; /* as last seen */
    unsigned refusals;             /* that have been served */
    unsigned refused_modes;        /* a bit each */
    uint64_t token;                /* shows to readers that a pid names this process */
    uint64_t *cursors;             /* by poster: how many cells are of no more interest */
    struct post_record records[];  /* one for each cell */
};

static inline const struct node_area_channel *channel_of(const struct collective *collective)
{
    return &collective->team->mapped_area->channels[collective->channel];
}

static inline struct ring_head *head_of(const struct collective *collective, unsigned member)
{
    size_t lines = 2 + collective->team->mapped_area->ring_cells;
    return (struct ring_head *)(channel_of(collective)->rings + member * lines * CACHE_LINE);
}

static inline struct ring_cell *cell_of(const struct collective *collective, unsigned member,
                                        uint64_t sequence)
{
    return (struct ring_cell *)(head_of(collective, member) + 1) +
           (sequence & (collective->team->mapped_area->ring_cells - 1));
}

static inline char *bytes_of(const struct collective *collective, unsigned member,
                             const struct ring_cell *cell)
{
    return channel_of(collective)->ring_bytes + (size_t)member * RING_BYTES +
           cell->place % RING_BYTES;
}

static inline uint64_t token_of(const struct collective *collective, unsigned member)
{
    return hash_step(collective->global_id, member) | 1;
}

static inline bool precedes(struct exchange_name a, struct exchange_name b)
{
    return a.serial != b.serial ? a.serial < b.serial : a.number < b.number;
}

static inline void wake_waiters(const struct collective *collective)
{
    futex_event_signal(&channel_of(collective)->wakeups[1 + collective->team->local_index].event);
}

static inline gaspi_return_t block_on(struct collective *collective, unsigned member)
{
    collective->obstacle =
        (struct obstacle){.wakeup = &channel_of(collective)->wakeups[1 + member].event,
                          .awaited = team_locals(collective->team)[member]};
    return COLL_AGAIN;
}

/* Makes what the member keeps to itself. False without memory. */
COLD bool ring_open(struct collective *collective);

#endif
