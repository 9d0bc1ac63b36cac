/* Buffered, non-blocking I/O on a socket, or on the standard streams of a remote shell. */
#ifndef FARSIDE_LAUNCHER_BUFIO_H
#define FARSIDE_LAUNCHER_BUFIO_H

#include <stdbool.h>

#include "common/buffer.h"

/* A remote daemon prints this first, after whatever a login script prints. The number is the
 * protocol's version. */
#define BANNER_START "\ngaspi_run agent "
#define BANNER BANNER_START "5\n"

struct bufio {
    int in, out;    /* -1 once closed */
    bool is_socket; /* `in` and `out` are one socket, which the caller closes */
    struct buffer received, unsent;
};

void bufio_open(struct bufio *io, int in, int out);
void bufio_close(struct bufio *io);
/* One read. False if there was nothing. */
bool bufio_read(struct bufio *io);
void bufio_write(struct bufio *io);

#endif
