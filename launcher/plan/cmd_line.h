/* The command line of gaspi_run. */
#ifndef FARSIDE_LAUNCHER_CMD_LINE_H
#define FARSIDE_LAUNCHER_CMD_LINE_H

#include <stdbool.h>
#include <stddef.h>

enum bind_to { BIND_TO_NONE, BIND_TO_CORE, BIND_TO_NUMA };
enum on_failure { ON_FAILURE_ROOT, ON_FAILURE_ABORT, ON_FAILURE_CONTINUE };

struct cmd_line {
    const char *machinefile;
    unsigned rank_count; /* 0 if the machine file or the allocation decides */
    char *root_program;
    const char *output_directory;
    char **exports; /* the values of -x, as an argv; NULL without any */
    size_t export_count;
    bool numa, debug, ping, tag_output, help, version;
    double time_limit; /* in seconds, or 0 */
    enum on_failure on_failure;
    enum bind_to bind_to;
    char **command; /* the program, its arguments and NULL */
    char error[200];
};

extern const char cmd_line_help[];

/* False, with the cause in `error`, for a bad command line. */
bool cmd_line_parse(int argc, char **argv, struct cmd_line *options);

#endif
