/* The commands and events between the head node and the agents. A host's number is its position in
 * the plan. */
#ifndef FARSIDE_LAUNCHER_PACKET_H
#define FARSIDE_LAUNCHER_PACKET_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "launcher/plan/plan.h"

/* The address of a broadcast. */
enum { EVERY_HOST = INT32_MAX };

enum packet_kind {
    /* From the head node to agents */
    PACKET_PLAN,
    PACKET_START, /* start the ranks, which -p has held back */
    PACKET_STOP,  /* send signal `value` to the ranks and their descendants, then SIGKILL */
    /* Send signal `value` to the ranks, if `rank` is this host or EVERY_HOST. With `detail`, our
     * process group has it already. */
    PACKET_FORWARD,
    PACKET_STUCK_QUERY, /* number `detail`; see job/stuck_job.h */
    PACKET_FINISH,      /* all ranks have ended */
    PACKET_EXIT_STATES, /* a byte for each rank */
    PACKET_ALL_RECORDS, /* the same, and then a table of all ranks' records */
    PACKET_FENCED,      /* as PACKET_FENCE, with the data of all hosts */
    PACKET_INPUT,       /* for rank 0; empty at its end */
    PACKET_PRINTED,     /* `value` bytes of `rank`'s stream `detail` have been printed */

    /* From agents to the head node */
    PACKET_READY,
    /* `rank` has ended; `detail` is an end_kind, `value` its code, and the body its profile */
    PACKET_ENDED,
    PACKET_ABORTED, /* `rank` aborts the job with status `value`; the body is the reason */
    PACKET_RECORD,  /* the record that `rank` has published */
    PACKET_FENCE,   /* with PMIx status `value`: a bit for each rank that takes part, then data */
    PACKET_OUTPUT,  /* of `rank` on stream `detail`; empty at its end */
    PACKET_INPUT_TAKEN,
    PACKET_BINDING,     /* the body says where `rank` runs */
    PACKET_SIGNALLED,   /* the agent has got signal `value`; if `detail`, not through its reaper */
    PACKET_KILL_CALLED, /* some rank has called gaspi_proc_kill for `rank` */
    PACKET_STUCK,       /* answers query `detail`: `rank` ranks are stuck, for `value` ms or more */
    PACKET_LOST,        /* host `detail` is lost; its shell had status `value`; the body says why */

    /* Between agents */
    PACKET_SIGNAL,     /* send `rank` the signal `value`, for gaspi_proc_kill */
    PACKET_DATA_QUERY, /* asks for what `rank` has committed to PMIx */
    PACKET_DATA,       /* answers that, with PMIx status `value` */
    PACKET_GOODBYE,    /* an agent is done; its parent answers with the same */
    PACKET_HEARTBEAT,  /* to a parent or child; an agent's first holds the job's name */

    /* The status report; `detail` is the number of the query */
    PACKET_STATUS_QUERY,
    PACKET_ACTIVITY,    /* a `struct activity` of `rank`, `value` milliseconds old */
    PACKET_STATUS_DONE, /* the host has sent all its activities */

    /* Repairing the tree */
    PACKET_ACK,       /* see delivery.h; with `value`, all later packets are to be sent again */
    PACKET_SILENT,    /* host `detail` is silent for `value` ms; 0 once it is heard again */
    PACKET_ABSENT,    /* answers PACKET_ATTACH: the host has no agent of this job */
    PACKET_ATTACH,    /* in place of a plan: the job's name, and as `value` a serial that grows */
    PACKET_RESUME,    /* an ancestor has reconnected, and may have lost packets */
    PACKET_ADOPTED,   /* the head node has taken over the child `detail` */
    PACKET_TERMINATE, /* kill the ranks and exit; so do the children, unless SPARE_CHILDREN */
    PACKET_KINDS,
};
enum { SPARE_CHILDREN = 1 };

/* The `detail` of a fence. In PMI-1's barrier all ranks take part, so it has no bits, and each
 * `rank` arrives by itself. */
enum fence_kind { FENCE_PMIX, FENCE_PMI };

/* How a rank has ended, and what the code that goes with it means. */
enum end_kind {
    END_EXITED,         /* the code is the exit status */
    END_SIGNALLED,      /* the code is the signal */
    END_KILL_REQUESTED, /* by gaspi_proc_kill */
    END_UNSTARTED,      /* the code is the errno of exec */
    END_LOST,           /* with its host; counts as SIGKILL */
};

/* The members of a fence are a bit for each rank. */
static inline size_t fence_members_size(const struct plan *plan)
{
    return (plan->rank_count + 7) / 8;
}

static inline void fence_add_member(unsigned char *members, unsigned rank)
{
    members[rank / 8] |= (unsigned char)(1U << rank % 8);
}

static inline bool packet_is_for_every_host(enum packet_kind kind)
{
    return (kind >= PACKET_START && kind <= PACKET_FENCED) || kind == PACKET_STATUS_QUERY;
}

struct packet {
    enum packet_kind kind;
    unsigned from, to, rank;
    int value, detail;
    uint64_t sequence; /* see delivery.h; 0 if the packet may get lost */
    const void *bytes;
    size_t size;
};

void packet_put(struct buffer *buffer, const struct packet *packet);

/* The packet's bytes stay in the buffer, and may be unaligned. */
enum packet_result { PACKET_TAKEN, PACKET_INCOMPLETE, PACKET_GARBLED };
enum packet_result packet_take(struct buffer *buffer, struct packet *packet);

/* Carries packets from any thread to the one that polls `wake_fd`. */
struct packet_queue {
    pthread_mutex_t lock;
    struct buffer packets;
    int wake_fd;
};

void packet_queue_open(struct packet_queue *queue);
/* Copies the packet, and never blocks. */
void packet_queue_put(struct packet_queue *queue, const struct packet *packet);
/* Hands over the packets that are queued now, without the lock. False if there were none. */
bool packet_queue_drain(struct packet_queue *queue, void (*take)(const struct packet *packet));
bool packet_queue_is_empty(struct packet_queue *queue);

#endif
