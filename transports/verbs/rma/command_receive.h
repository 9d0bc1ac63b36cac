/* The messages of command_send.h, as they arrive. Called under `progress`. */
#ifndef FARSIDE_VERBS_COMMAND_RECEIVE_H
#define FARSIDE_VERBS_COMMAND_RECEIVE_H

#include "transports/verbs/control/verbs_peer.h"

void commands_handle_batch(struct verbs_peer *peer, const char *message, size_t size);
void commands_handle_replies(struct verbs_peer *peer, const char *message, size_t size);
void commands_close(void);

/* For any thread. True if no command is using a region that `find_region` has stopped finding. */
bool commands_try_synchronize(void);

#endif
