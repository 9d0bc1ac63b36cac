#include <stdio.h>
#include <string.h>

#include "common/common.h"
#include "launcher/plan/cmd_line.h"
#include "tests/launcher/units.h"

static struct cmd_line options;

static bool parse(const char *line)
{
    static char text[200];
    static char *words[20];
    (void)snprintf(text, sizeof text, "gaspi_run %s", line);
    int count = 0;
    for (char *rest = text; rest;)
        words[count++] = strsep(&rest, " ");
    words[count] = NULL;
    return cmd_line_parse(count, words, &options);
}

START_TEST(has_defaults_and_stops_at_the_program)
{
    ck_assert(parse("-n 65535 program -h -n 2"));
    ck_assert_uint_eq(options.rank_count, 65535);
    ck_assert(!options.help && !options.debug && !options.numa && !options.machinefile);
    ck_assert(options.on_failure == ON_FAILURE_ROOT && options.bind_to == BIND_TO_AUTO);
    ck_assert_str_eq(options.apps->command[0], "program");
    ck_assert_str_eq(options.apps->command[1], "-h");
}

START_TEST(takes_short_and_long_forms)
{
    ck_assert(parse(_i == 0
                        ? "-n3 -m hosts -b root -Ndp x"
                        : "--nodes 3 --machinefile=hosts --binary root --NUMA --debug --ping x"));
    ck_assert(options.rank_count == 3 && options.numa && options.debug);
    ck_assert_str_eq(options.machinefile, "hosts");
    ck_assert_str_eq(options.root_program, "root");
}

START_TEST(takes_choices)
{
    ck_assert(parse("-m hosts --bind-to numa --on-failure=continue -- -x"));
    ck_assert(options.bind_to == BIND_TO_NUMA && options.on_failure == ON_FAILURE_CONTINUE);
    ck_assert_str_eq(options.apps->command[0], "-x");
}

static const char *const jobs[][2] = {
    {"-np 3 a", "0 a 3"},
    {"-hostfile h --np=3 -map-by node -wdir d a b", "0 a b 3"},
    {"-n 1 a x : -np 3 b : --nodes=2 c y", "0 a x 1 b 4 c y 6"},
    {"-n 2 cut -d : -f 1 :", "0 cut -d : -f 1 : 2"},
    {"-n 2 -- sort -t : -n 1 b", "0 sort -t : -n 1 b 2"},
    {"-n 2 sort -t : -n file", "0 sort -t : -n file 2"},
    {"-n 1 tr : x : -n 1 b", "0 tr : x 1 b 2"},
};

START_TEST(splits_programs_at_a_colon_that_leads_to_a_count)
{
    ck_assert_msg(parse(jobs[_i][0]), "%s", options.error);
    char text[200];
    char *end = text;
    for (const struct app *app = options.apps; app < options.apps + options.app_count; app++) {
        end += snprintf(end, 10, "%u ", app->first_rank);
        for (char **word = app->command; *word; word++)
            end += snprintf(end, 10, "%s ", *word);
    }
    (void)snprintf(end, 10, "%u", options.rank_count);
    ck_assert_str_eq(text, jobs[_i][1]);
}

static const char *const bad[][2] = {
    {"-n 2", "no program"},
    {"-n 2 -x =1 x", "NAME=VALUE, not '=1'"},
    {"-n 2 -x A,B x", "NAME=VALUE, not 'A,B'"},
    {"-n", "'-n' needs a value"},
    {"-n 0 x", "not '0'"},
    {"-n -1 x", "not '-1'"},
    {"-n 65536 x", "not '65536'"},
    {"-n 2x x", "not '2x'"},
    {"-n 2 -qd x", "unknown option '-qd'"},
    {"-n 2 --bind-to socket x", "core, numa or none"},
    {"-n 2 --on-failure= x", "root, abort or continue"},
    {"-n 2 -N --bind-to core x", "one of them"},
    {"-n 2 --cpus-per-rank 1 --bind-to none x", "one of them"},
    {"-n 2 --cpus-per-rank 0 x", "not '0'"},
    {"-n 2 --map-by socket x", "slot or node, not 'socket'"},
    {"-n 2 --exit-status 1 x", "first or root"},
    {"-n 2 --grace -1 x", "not '-1'"},
    {"-n 2 --debug= x", "--debug takes a rank"},
    {"-n 2 --forward-signals USR1,KILL x", "not 'KILL'"},
    {"-n 2 --forward-signals USR1, x", "not ''"},
    {"-n 1 a : -env X 1 -n 2 b", "unknown option '-env'"},
    {"-v -n 1 a", "unknown option '-v'"},
    {"-n 1 a : -n 0 b", "not '0'"},
    {"-n 1 a : -n 1", "no program"},
    {"-m hosts a : -n 1 b", "its own -n"},
    {"-n 1 a : -x A -n 1 b", "'-x' is for the whole job"},
    {"-n 65535 a : -n 1 b", "more than 65535"},
};

START_TEST(refuses_with_the_cause)
{
    ck_assert(!parse(bad[_i][0]));
    ck_assert_msg(strstr(options.error, bad[_i][1]), "%s", options.error);
}

TCase *cmd_line_tests(void)
{
    TCase *tests = tcase_create("cmd_line");
    tcase_add_test(tests, has_defaults_and_stops_at_the_program);
    tcase_add_loop_test(tests, takes_short_and_long_forms, 0, 2);
    tcase_add_test(tests, takes_choices);
    tcase_add_loop_test(tests, splits_programs_at_a_colon_that_leads_to_a_count, 0, COUNT_OF(jobs));
    tcase_add_loop_test(tests, refuses_with_the_cause, 0, COUNT_OF(bad));
    return tests;
}
