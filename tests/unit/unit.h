/* Tests of the parts that need no job. Check runs each in a process of its own. */
#ifndef FARSIDE_UNIT_H
#define FARSIDE_UNIT_H

#include <GASPI_types.h>
#include <check.h>
#include <stdbool.h>
#include <stdio.h>

void add_abi_tests(TCase *tests);
void add_base_tests(TCase *tests);
void add_config_tests(TCase *tests);
void add_interface_tests(TCase *tests);
void add_schedule_tests(TCase *tests);
void add_print_tests(TCase *tests);
void add_query_tests(TCase *tests);
void add_progress_tests(TCase *tests);
void add_thread_tests(TCase *tests);
void add_waiting_tests(TCase *tests);

/* Stands in for the core and the network. This is rank 5 of 8, and local rank 1. Ranks 0 to 3 are
 * on the host FAKE_OTHER_HOST. */
#define FAKE_OTHER_HOST "127.0.0.2"
extern struct fake_job {
    bool is_initialised;
    int barrier_timeouts;          /* that the barrier gives first */
    gaspi_return_t barrier_result; /* after those */
    int barriers_done;
    int datagrams; /* kept here, and never sent */
    char last_destination[32], last_datagram[2048];
} fake_job;

/* Diverts a descriptor into a file, and later gives what was written, in a static buffer. */
FILE *capture(int fd);
const char *captured(FILE *file);

#endif
