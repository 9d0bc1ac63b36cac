/* The parts of gaspi_info's report. */
#ifndef FARSIDE_INFO_H
#define FARSIDE_INFO_H

#include <GASPI_types.h>
#include <stdbool.h>

/* The result of an attempt to use the library, and what the library printed meanwhile. */
struct trial {
    gaspi_return_t status;
    char stderr_text[2048];
    const char *transport; /* these three: for trial_describe_transport */
    char *listing;
    bool is_wanted; /* on this host, without GASPI_TRANSPORT */
};

/* Calls the function, and captures what it writes to stderr. */
void trial_run(struct trial *trial, gaspi_return_t (*attempt)(struct trial *trial));
gaspi_return_t trial_describe_transport(struct trial *trial);
/* Prints the captured lines, indented. */
void trial_print(const struct trial *trial, int indent);

/* Loads the drivers. The transports' trials follow it, as they ask for more in a process with one.
 */
gaspi_return_t info_gpus_find(struct trial *trial);
/* `network` is the transport to other hosts, or NULL. */
void info_gpus_print(const struct trial *network, bool has_shm);

/* False if a setting has a bad value. That setting then has its default. */
bool info_settings_load(void);
void info_settings_print_values(void);
void info_settings_print_table(void);

#endif
