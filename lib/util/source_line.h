/* From a return address to a line of the program's source. */
#ifndef FARSIDE_SOURCE_LINE_H
#define FARSIDE_SOURCE_LINE_H

#include <stddef.h>
#include <stdint.h>

/* Valid in any process that sees the same files. */
struct code_address {
    uint64_t offset;
    char file[256]; /* the program or library; empty if it is unknown, or its path too long */
};

/* Leaves the unused bytes alone. Accepts NULL. */
void code_address_of(const void *return_address, struct code_address *address);

/* "heat.c:12", if addr2line finds that, else "/path/heat+0x1234", or nothing. It starts a process.
 */
void source_line_of(const struct code_address *address, char *text, size_t size);
/* The same behind "FUNCTION at ", if that is known. Neither allocates. */
void source_frame_of(const struct code_address *address, char *text, size_t size);

#endif
