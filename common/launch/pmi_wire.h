/* The PMI-1 wire protocol, which MPICH and its derivatives speak on the socket in PMI_FD. A request
 * or reply is a line of NAME=VALUE fields between blanks, of which the first is `cmd`. */
#ifndef FARSIDE_PMI_WIRE_H
#define FARSIDE_PMI_WIRE_H

#include <stdbool.h>
#include <stddef.h>

/* Each with its NUL. The first three are those of MPICH's mpiexec. */
enum { PMI_NAME_MAX = 256, PMI_KEY_MAX = 64, PMI_VALUE_MAX = 1024, PMI_LINE_MAX = 4096 };

#define PMI_INIT_REPLY "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d"
#define PMI_FINALIZE_REPLY "cmd=finalize_ack rc=0"

/* Lines come without their newline. False if the field is missing or does not fit. */
bool pmi_field(const char *line, const char *name, char *value, size_t capacity);
bool pmi_field_is(const char *line, const char *name, const char *expected);

#endif
