/* Tells ThreadSanitizer and memcheck what transfers do to this rank's segments. */
#ifndef FARSIDE_ANNOTATIONS_H
#define FARSIDE_ANNOTATIONS_H

#include "lib/seam/request.h"

void annotations_open(void);
void annotations_close(void);

/* Around the posting of one of the program's requests, in its RCU section. */
void annotations_before_post(const struct request *request);
void annotations_after_post(const struct request *request);
void annotations_before_flush(void);

/* What gaspi_wait orders. */
enum call_order annotations_order_of_wait(void);

/* From now on the program may learn of transfers without a call, so none is shown to
 * ThreadSanitizer. */
void annotations_allow_polling(void);

#endif
