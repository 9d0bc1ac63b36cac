#include <stdlib.h>
#include <unistd.h>

#include "common/common.h"
#include "tests/unit/unit.h"

enum { SECONDS_PER_TEST = 120 }; /* only against hangs */

FILE *capture(int fd)
{
    FILE *file = tmpfile();
    ck_assert_ptr_nonnull(file);
    ck_assert_int_eq(fflush(NULL), 0);
    ck_assert_int_eq(dup2(fileno(file), fd), fd);
    return file;
}

const char *captured(FILE *file)
{
    static char text[4096];
    ssize_t size = pread(fileno(file), text, sizeof text - 1, 0);
    ck_assert_int_ge(size, 0);
    text[size] = 0;
    return text;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*add)(TCase *tests);
    } parts[] = {
        {"abi", add_abi_tests},           {"base", add_base_tests},
        {"config", add_config_tests},     {"interfaces", add_interface_tests},
        {"schedule", add_schedule_tests}, {"print", add_print_tests},
        {"queries", add_query_tests},     {"service", add_progress_tests},
        {"threads", add_thread_tests},    {"waiting", add_waiting_tests},
    };
    Suite *suite = suite_create("unit");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        TCase *tests = tcase_create(parts[i].name);
        tcase_set_timeout(tests, SECONDS_PER_TEST);
        parts[i].add(tests);
        suite_add_tcase(suite, tests);
    }
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_FORK);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
