/* When a waiter goes to sleep, and the control groups' limits that decide it. */
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/common.h"
#include "lib/progress/waiter.h"
#include "lib/util/control_group.h"
#include "tests/unit/unit.h"

static unsigned sleeps;

static bool count_sleep(void)
{
    sleeps++;
    return false;
}

static void wait_in_vain(gaspi_timeout_t timeout, unsigned flags)
{
    static struct futex_event never;
    struct waiter waiter = waiter_start(timeout);
    while (waiter_pause(&waiter, &never, flags) == GASPI_SUCCESS)
        continue;
}

/* A thread that loses its CPU at a bad time may reach the timeout first, so the waits repeat. */
static const struct {
    enum wait_mode mode;
    enum cpu_supply supply;
    unsigned flags;
    gaspi_timeout_t timeout;
} sleepers[] = {
    {WAIT_MODE_AUTO, CPUS_SUFFICE, 0, 200},   {WAIT_MODE_AUTO, CPUS_SUFFICE, WAIT_PASSIVELY, 1},
    {WAIT_MODE_AUTO, CPUS_ARE_CROWDED, 0, 5}, {WAIT_MODE_AUTO, CPUS_ARE_RATIONED, 0, 1},
    {WAIT_MODE_SLEEP, CPUS_SUFFICE, 0, 1},
};

START_TEST(a_wait_comes_to_sleep)
{
    waiters_open(&(struct wait_hooks){.hand_back = count_sleep}, sleepers[_i].mode,
                 sleepers[_i].supply);
    for (int tries = 0; !sleeps && tries < 100; tries++) {
        wait_in_vain(sleepers[_i].timeout, sleepers[_i].flags);
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    }
    ck_assert_uint_gt(sleeps, 0);
}

START_TEST(short_waits_in_a_row_come_to_sleep)
{
    waiters_open(&(struct wait_hooks){.hand_back = count_sleep}, WAIT_MODE_AUTO, CPUS_SUFFICE);
    for (int tries = 0; !sleeps && tries < 2000; tries++)
        wait_in_vain(1, 0);
    ck_assert_uint_gt(sleeps, 0);
}

START_TEST(the_setting_keeps_a_wait_awake)
{
    waiters_open(&(struct wait_hooks){.hand_back = count_sleep}, WAIT_MODE_POLL, CPUS_ARE_RATIONED);
    wait_in_vain(60, WAIT_PASSIVELY);
    ck_assert_uint_eq(sleeps, 0);
}

static bool always_receive(unsigned flags)
{
    (void)flags;
    return true;
}

/* Without checks, a collective would never notice that a member has died. */
START_TEST(a_wait_that_never_sleeps_still_checks)
{
    static struct futex_event never;
    waiters_open(&(struct wait_hooks){.receive = _i ? always_receive : NULL, .receives_always = 1},
                 _i ? WAIT_MODE_AUTO : WAIT_MODE_POLL, CPUS_SUFFICE);
    struct waiter waiter = waiter_start(60000);
    while (!waiter_should_check(&waiter) && waiter_pause(&waiter, &never, 0) == GASPI_SUCCESS)
        continue;
    ck_assert(waiter_should_check(&waiter) && !waiter.will_sleep);
}

START_TEST(traffic_keeps_no_passive_receiver_awake)
{
    waiters_open(&(struct wait_hooks){.receive = always_receive,
                                      .hand_back = count_sleep,
                                      .receives_always = 1},
                 WAIT_MODE_AUTO, CPUS_SUFFICE);
    for (int tries = 0; !sleeps && tries < 100; tries++)
        wait_in_vain(5, WAIT_PASSIVELY);
    ck_assert_uint_gt(sleeps, 0);
}

static const struct {
    const char *groups;
    const char *files[3][2]; /* below sys/fs/cgroup, with their text */
    uint64_t cpu, memory;
} hosts[] = {
    {"0::/a/b\n",
     {{"a/b/cpu.max", "max 100000\n"}, {"a/b/memory.max", "max\n"}},
     UINT64_MAX,
     UINT64_MAX},
    {"0::/a/b\n",
     {{"a/b/cpu.max", "400000 100000\n"}, {"a/cpu.max", "75000 50000\n"}, {"memory.max", "4096\n"}},
     1500,
     4096},
    {"0::/\n", {{"cpu.max", "50000 100000\n"}}, 500, UINT64_MAX},
    {"4:cpuset:/x\n3:cpuacct,cpu:/a\n2:memory:/a\n",
     {{"cpu/a/cpu.cfs_quota_us", "200000\n"},
      {"cpu/a/cpu.cfs_period_us", "100000\n"},
      {"memory/a/memory.limit_in_bytes", "8192\n"}},
     2000,
     8192},
    {"3:cpu:/a\n",
     {{"cpu/a/cpu.cfs_quota_us", "-1\n"}, {"cpu/a/cpu.cfs_period_us", "100000\n"}},
     UINT64_MAX,
     UINT64_MAX},
};

static void write_file(const char *root, const char *directory, const char *name, const char *text)
{
    char path[PATH_MAX];
    ck_assert_int_lt(snprintf(path, sizeof path, "%s/%s/%s", root, directory, name), sizeof path);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    FILE *file = fopen(path, "we");
    ck_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

START_TEST(control_groups_give_their_lowest_limit)
{
    char root[] = "groups-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    write_file(root, "proc/self", "cgroup", hosts[_i].groups);
    for (size_t i = 0; i < COUNT_OF(hosts[_i].files) && hosts[_i].files[i][0]; i++)
        write_file(root, "sys/fs/cgroup", hosts[_i].files[i][0], hosts[_i].files[i][1]);
    uint64_t cpu = control_group_limit(root, RESOURCE_CPU);
    uint64_t memory = control_group_limit(root, RESOURCE_MEMORY);
    ck_assert_int_eq(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    ck_assert_uint_eq(cpu, hosts[_i].cpu);
    ck_assert_uint_eq(memory, hosts[_i].memory);
}

void add_waiting_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_wait_comes_to_sleep, 0, COUNT_OF(sleepers));
    tcase_add_test(tests, short_waits_in_a_row_come_to_sleep);
    tcase_add_test(tests, the_setting_keeps_a_wait_awake);
    tcase_add_loop_test(tests, a_wait_that_never_sleeps_still_checks, 0, 2);
    tcase_add_test(tests, traffic_keeps_no_passive_receiver_awake);
    tcase_add_loop_test(tests, control_groups_give_their_lowest_limit, 0, COUNT_OF(hosts));
}
