/* A team's unexpected queue keeps the messages of its collectives until they are received. They may
 * arrive before the team has been formed here. Those for a deleted team are dropped.
 *
 * Group ids are local, so a team is named by its members and by how many such teams came before. */
#ifndef FARSIDE_UNEXPECTED_QUEUE_H
#define FARSIDE_UNEXPECTED_QUEUE_H

#include "common/list.h"
#include "common/shared_memory.h"
#include "lib/coll/reducer.h"
#include "lib/net/message.h"

/* Messages match by tag and sender; team.h assigns the tags. */
enum { COLL_TAGS = 12 };

struct team_name {
    uint64_t members; /* their hash */
    uint64_t generation;
};

struct coll_message {
    struct list_node node;
    size_t size;
    gaspi_rank_t sender;
    struct validity validity;
    _Alignas(max_align_t) char bytes[];
};

struct unexpected_queue {
    struct team_name name;
    _Atomic unsigned arrivals; /* counts messages, so that a waiter searches only after one */
    _Atomic bool is_revoked;   /* a member has lost another, and may never do its part */
    _Atomic bool has_area_answer;
    int area_file; /* once the leader has answered; -1 if it has no file any more */
    struct list by_tag[COLL_TAGS];
};

/* The queue of the next team with those members. NULL without memory. */
struct unexpected_queue *unexpected_open(uint64_t members);
void unexpected_close(struct unexpected_queue *unexpected);
void unexpected_close_all(void);

/* These three address the same team at another member. */
gaspi_return_t coll_message_send(const struct unexpected_queue *unexpected, unsigned tag,
                                 gaspi_rank_t rank, const struct validity *validity,
                                 const void *bytes, size_t size);
void coll_send_revocation(const struct unexpected_queue *unexpected, gaspi_rank_t rank);
void coll_request_area_file(const struct unexpected_queue *unexpected, gaspi_rank_t leader,
                            const struct shared_handle *handle);

/* The sender's oldest message with the tag, which the caller frees, or NULL. */
struct coll_message *unexpected_take(struct unexpected_queue *unexpected, unsigned tag,
                                     gaspi_rank_t sender);

/* Registers the message handlers. */
void unexpected_register_handlers(void);

#endif
