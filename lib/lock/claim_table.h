/* The locks that this rank's threads hold or wait for. A thread's first claim lies in the thread's
 * own storage, and costs no search. */
#ifndef FARSIDE_CLAIM_TABLE_H
#define FARSIDE_CLAIM_TABLE_H

#include "lib/lock/lock_owner.h"
#include "lib/progress/completion.h"

/* All but CLAIM_HELD have an RPC open, which has timed out. */
enum claim_state { CLAIM_WAITING, CLAIM_WITHDRAWING, CLAIM_HELD, CLAIM_RELEASING };

struct lock_claim {
    /* These two are the key of its RPCs. */
    struct lock_call call;
    const void *thread; /* NULL while it is not in use */
    gaspi_rank_t rank;
    enum claim_state state;
    uint64_t rpc;               /* of the claim */
    struct completion *markers; /* of an unlock that has timed out, or NULL */
};

/* The calling thread's on that lock, whatever the segment's generation. NULL if there is none. */
struct lock_claim *claim_find(gaspi_segment_id_t segment, size_t offset, gaspi_rank_t rank);
/* NULL without memory. */
struct lock_claim *claim_add(struct lock_call call, gaspi_rank_t rank);
void claim_remove(struct lock_claim *claim);
/* For the status report: some of the calling thread's that are held. Returns how many. It does not
 * wait, and so may miss all but the first. */
size_t claims_list_held(const struct lock_claim **held, size_t room);

/* At shutdown. */
void claims_close(void);

#endif
