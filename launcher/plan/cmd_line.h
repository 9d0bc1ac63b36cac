/* The command line of gaspi_run. */
#ifndef FARSIDE_LAUNCHER_CMD_LINE_H
#define FARSIDE_LAUNCHER_CMD_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum bind_to { BIND_TO_AUTO, BIND_TO_NONE, BIND_TO_CORE, BIND_TO_NUMA };
/* As the choices of GASPI_ON_FAILURE. */
enum on_failure { ON_FAILURE_ROOT, ON_FAILURE_ABORT, ON_FAILURE_CONTINUE };

/* One of the programs of a job, which runs until the next one's first rank. */
struct app {
    unsigned first_rank;
    char **command; /* the program, its arguments and NULL */
};

struct cmd_line {
    const char *machinefile;
    unsigned rank_count; /* 0 if the machine file or the allocation decides */
    char *root_program;
    const char *output_directory;
    char **exports; /* the values of -x, as an argv; NULL without any */
    size_t export_count;
    bool numa, debug, ping, tag_output, help, version;
    double time_limit; /* in seconds, or 0 */
    double grace;      /* in seconds, if `has_grace` */
    bool has_grace, has_on_failure, returns_root_status, maps_by_node, reports_bindings;
    enum on_failure on_failure;
    enum bind_to bind_to;
    unsigned cpus_per_rank; /* 0 if not given */
    unsigned debugged_rank;
    uint64_t forwarded_signals; /* see signal_bit */
    const char *working_directory;
    struct app *apps;
    unsigned app_count;
    char error[200];
};

extern const char cmd_line_help[];

/* False, with the cause in `error`, for a bad command line. Each ":" between two programs becomes
 * NULL in `argv`. */
bool cmd_line_parse(int argc, char **argv, struct cmd_line *options);

#endif
