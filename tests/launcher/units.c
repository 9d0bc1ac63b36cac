#include "tests/launcher/units.h"

int main(void)
{
    Suite *suite = suite_create("launcher");
    TCase *cases[] = {binding_tests(),         exchange_tests(),
                      fd_passing_tests(),      machinefile_tests(),
                      cmd_line_tests(),        packet_tests(),
                      policy_tests(),          lines_tests(),
                      process_mapping_tests(), NULL};
    for (TCase **tests = cases; *tests; tests++) {
        tcase_set_timeout(*tests, 60);
        suite_add_tcase(suite, *tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed > 0;
}
