/* One member's part in the consensus on who is left out of a team. tests/models/agreement.pml is
 * its model.
 *
 * It runs in *ballots*, as Paxos does. A ballot's number is the position of its *coordinator*, and
 * a member moves to a higher one when it loses the coordinator or hears of that ballot.
 *
 *   PREPARE   anybody      "I am in this ballot."
 *   REPORT    member       Its flags, whom it has lost, and the last proposal that it has accepted.
 *   PROPOSE   coordinator  The latest of those proposals, or else a new one.
 *   ACK       member       It has accepted the proposal.
 *   COMMIT    anybody      The decision, which is also the answer to all later messages.
 *
 * In place of a majority, a coordinator awaits every member that nobody has lost. Members that have
 * lost each other may coordinate side by side, and then agree through any member that both await.
 *
 * No function waits for a member, and calls on one agreement must not overlap. */
#ifndef FARSIDE_AGREEMENT_H
#define FARSIDE_AGREEMENT_H

#include "lib/coll/team.h"
#include "lib/net/message.h"

struct agreement_name {
    struct team_name team;
    uint64_t number; /* of the shrinks of that team before this one */
};

struct agreement;

/* `previous` is the team's last agreement, which is decided, or NULL. NULL without memory. */
struct agreement *agreement_start(const struct agreement_name *name, const struct team *team,
                                  const struct agreement *previous, uint64_t flags);
void agreement_free(struct agreement *agreement);

/* The agreement that a MESSAGE_SHRINK belongs to. False if the message is too short. */
bool agreement_read_name(const struct message *message, struct agreement_name *name);
void agreement_receive(struct agreement *agreement, const struct message *message);
/* After a peer has become corrupt or silent. */
void agreement_check_peers(struct agreement *agreement);

/* Any thread may ask this at any time. Once it is true, the same holds for the others. */
bool agreement_is_decided(const struct agreement *agreement);
const struct agreement_name *agreement_name(const struct agreement *agreement);
bool agreement_leaves_out(const struct agreement *agreement, unsigned position);
uint64_t agreement_flags(const struct agreement *agreement);

#endif
