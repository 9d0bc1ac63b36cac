/* Passive messages. A send is an RPC, the *offer*, that carries the data. The receive replies to
 * it. */
#ifndef FARSIDE_PASSIVE_H
#define FARSIDE_PASSIVE_H

#include "lib/net/message.h"

/* At shutdown: before the transports close, and after that. */
void passive_detach(void);
void passive_close(void);

/* Registers the message handlers. */
void passive_open(void);

#endif
