#ifndef FARSIDE_TESTS_LAUNCHER_UNITS_H
#define FARSIDE_TESTS_LAUNCHER_UNITS_H

#include <check.h>

TCase *binding_tests(void);
TCase *exchange_tests(void);
TCase *fd_passing_tests(void);
TCase *lines_tests(void);
TCase *machinefile_tests(void);
TCase *cmd_line_tests(void);
TCase *packet_tests(void);
TCase *policy_tests(void);
TCase *process_mapping_tests(void);

#endif
