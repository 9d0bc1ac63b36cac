/* The places in the program that the checker names, and its reports. */
#ifndef FARSIDE_CHECK_REPORT_H
#define FARSIDE_CHECK_REPORT_H

#include <stdbool.h>

#include "lib/state/call_site.h"
#include "lib/util/source_line.h"

/* A call in the program, in a form that other ranks can read. Its unused bytes are zero. */
struct site {
    char function[32];
    struct code_address caller;
};

struct known_site {
    struct site site;
    _Atomic bool is_used; /* by an earlier post of this rank */
    _Atomic bool is_warned_of;
};

/* These two give the same one for the same site, until `sites_close`. NULL without memory. */
struct known_site *site_of_call(struct call_site call);
struct known_site *site_keep(const struct site *site);
void sites_close(void);

enum { SITE_TEXT_MAX = 300 };

/* As "gaspi_write at heat.c:12". It may take a while. Returns `text`. */
const char *site_describe(const struct site *site, char text[SITE_TEXT_MAX]);

/* Comes before the work on a report that `check_fail` will print, so that the process does not end
 * in good order meanwhile. Only the first thread returns. */
void check_begin_failure(void);
/* Prints the line, and ends the job. */
_Noreturn void check_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The same for a collective that this thread is in. The text follows the call's description. */
_Noreturn void check_fail_call(const char *text);

#endif
