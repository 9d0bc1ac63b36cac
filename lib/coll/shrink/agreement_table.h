/* This rank's agreements, by name. Message handlers and the progress thread advance them, whatever
 * the program does. Messages for one that has not started here are kept. A decided one stays until
 * gaspi_proc_term, to answer members that come late. */
#ifndef FARSIDE_AGREEMENT_TABLE_H
#define FARSIDE_AGREEMENT_TABLE_H

#include "lib/coll/shrink/agreement.h"

void agreements_open(void);
/* After the transports are closed. */
void agreements_close(void);

/* The team's current agreement, which starts with these flags unless it has. NULL without memory.
 */
const struct agreement *agreements_join(const struct team *team, uint64_t flags);
/* The program has the result, so the next join starts a new agreement. */
void agreements_finish(const struct team *team);

#endif
