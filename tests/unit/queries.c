/* Time, error texts, statistics and affinity. */
#include <GASPI_Ext.h>
#include <GASPI_Threads.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/clock.h"
#include "tests/unit/unit.h"

START_TEST(ticks_and_time_keep_pace_with_the_clock)
{
    float megahertz;
    gaspi_cycles_t ticks[2];
    gaspi_time_t times[2];
    ck_assert_int_eq(gaspi_cpu_frequency(&megahertz), GASPI_SUCCESS);
    uint64_t start = clock_now();
    for (int i = 0; i < 2; i++) {
        ck_assert_int_eq(gaspi_time_ticks(&ticks[i]), GASPI_SUCCESS);
        ck_assert_int_eq(gaspi_time_get(&times[i]), GASPI_SUCCESS);
        usleep(20000);
    }
    double most = (double)(clock_now() - start) / MILLISECOND;
    double by_ticks = (double)(ticks[1] - ticks[0]) / megahertz / 1000;
    ck_assert(by_ticks >= 20 && by_ticks <= most);
    ck_assert(times[1] - times[0] >= 19 && times[1] - times[0] <= most);
    ck_assert_msg(times[0] >= 0 && times[0] < (double)start / MILLISECOND - 1000,
                  "the origin is not the start of the process");
}

START_TEST(every_code_has_its_own_text)
{
    const char *unknown = gaspi_error_str((gaspi_return_t)29);
    ck_assert_str_eq(gaspi_error_str((gaspi_return_t)-2), unknown);
    for (gaspi_return_t code = GASPI_ERROR; code <= GASPI_ERR_MEMALLOC; code++) {
        ck_assert_str_ne(gaspi_error_str(code), unknown);
        for (gaspi_return_t other = GASPI_ERROR; other < code; other++)
            ck_assert_str_ne(gaspi_error_str(code), gaspi_error_str(other));
        char *text;
        ck_assert_int_eq(gaspi_error_message(code, &text), GASPI_SUCCESS);
        ck_assert_str_eq(text, gaspi_error_str(code));
        free(text);
    }
}

START_TEST(counters_are_listed_and_read_zero)
{
    gaspi_number_t count;
    gaspi_number_t level;
    gaspi_statistic_argument_t argument;
    char *name;
    char *text;
    unsigned long value = 1;
    float milliseconds = 1;
    ck_assert_int_eq(gaspi_statistic_counter_max(&count), GASPI_SUCCESS);
    ck_assert_uint_eq(count, 103);
    ck_assert_int_eq(gaspi_statistic_counter_info(17, &argument, &name, &text, &level),
                     GASPI_SUCCESS);
    ck_assert_str_eq(name, "TimeWaitingInGaspi");
    ck_assert(argument == GASPI_STATISTIC_ARGUMENT_NONE && level == 1 && *text);
    ck_assert_int_eq(gaspi_statistic_counter_get(0, 99, &value), GASPI_SUCCESS);
    ck_assert_int_eq(gaspi_statistic_counter_get_f(17, 0, &milliseconds), GASPI_SUCCESS);
    ck_assert(value == 0 && milliseconds == 0);
    ck_assert_int_eq(gaspi_statistic_counter_reset(17), GASPI_SUCCESS);
}

START_TEST(numa_socket_needs_the_launchers_word)
{
    gaspi_uchar node = 0;
    setenv("GASPI_SET_NUMA_SOCKET", "1", 1);
    ck_assert_int_eq(gaspi_numa_socket(&node), GASPI_ERR_NOINIT);
    fake_job.is_initialised = true;
    ck_assert_int_eq(gaspi_numa_socket(&node), GASPI_SUCCESS);
    ck_assert_int_eq(node, 1);
    setenv("GASPI_SET_NUMA_SOCKET", "0", 1);
    ck_assert_int_eq(gaspi_numa_socket(&node), GASPI_ERR_ENV);
    unsetenv("GASPI_SET_NUMA_SOCKET");
    ck_assert_int_eq(gaspi_numa_socket(&node), GASPI_ERR_ENV);
}

static int core_count(void)
{
    int count;
    ck_assert_int_eq(gaspi_threads_get_num_cores(&count), GASPI_SUCCESS);
    return count;
}

/* Returns the CPU. */
static unsigned pin_to_one_cpu(void)
{
    unsigned cpu = (unsigned)sched_getcpu();
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(cpu, &mask);
    ck_assert_int_eq(sched_setaffinity(0, sizeof mask, &mask), 0);
    return cpu;
}

START_TEST(affinity_mask_is_counted_and_printed)
{
    unsigned cpu = pin_to_one_cpu();
    ck_assert_int_eq(core_count(), 1);

    FILE *out = capture(STDOUT_FILENO);
    gaspi_print_affinity_mask();
    const char *mask = strstr(captured(out), " 0x");
    ck_assert_ptr_nonnull(mask);
    ck_assert_int_eq(mask[3], '0' + (1 << cpu % 4));
    ck_assert_uint_eq(strspn(mask + 4, "0"), cpu / 4);
}

/* Two invented nodes of one CPU each, since the host may have only one. */
START_TEST(socket_affinity_pins_to_the_node)
{
    cpu_set_t allowed;
    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    int cpu = sched_getcpu();
    char machine[64];
    (void)snprintf(machine, sizeof machine, "pack:2 [numa] pu:1(indexes=%d,%d)", cpu, cpu + 1);
    setenv("HWLOC_SYNTHETIC", machine, 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);

    ck_assert_int_eq(gaspi_set_socket_affinity(2), GASPI_ERROR);
    ck_assert_int_eq(gaspi_set_socket_affinity(16), GASPI_ERROR);
    ck_assert_int_eq(core_count(), CPU_COUNT(&allowed));
    ck_assert_int_eq(gaspi_set_socket_affinity(0), GASPI_SUCCESS);
    ck_assert_int_eq(core_count(), 1);
    ck_assert_int_eq(sched_getcpu(), cpu);
}

void add_query_tests(TCase *tests)
{
    tcase_add_test(tests, ticks_and_time_keep_pace_with_the_clock);
    tcase_add_test(tests, every_code_has_its_own_text);
    tcase_add_test(tests, counters_are_listed_and_read_zero);
    tcase_add_test(tests, numa_socket_needs_the_launchers_word);
    tcase_add_test(tests, affinity_mask_is_counted_and_printed);
    tcase_add_test(tests, socket_affinity_pins_to_the_node);
}
