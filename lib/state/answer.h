/* For the calls that only answer a question. */
#ifndef FARSIDE_ANSWER_H
#define FARSIDE_ANSWER_H

#include <GASPI_types.h>

#include "lib/state/refusal.h"

/* In the exported function itself: stores the value, and gives the call's return code. The value is
 * not evaluated for NULL. */
#define ANSWER(pointer, value)                                                                     \
    ((pointer) ? (*(pointer) = (value), GASPI_SUCCESS) : (NOTE_CALL(), refuse_null("the result")))

#endif
