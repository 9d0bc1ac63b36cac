/* The checker at a request's origin: it watches the source until the wait, poisons the destination
 * of a read, and tells the target of the access. */
#ifndef FARSIDE_REQUEST_NOTE_H
#define FARSIDE_REQUEST_NOTE_H

#include "transports/delay/delay_options.h"

extern const struct delay_observer request_observer;

/* False without memory. */
bool request_notes_open(void);
void request_notes_close(void);

#endif
