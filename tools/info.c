/* gaspi_info tells what a rank on this host would use, and why. */
#include "config.h"

#include <GPI2_VERSION.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/settings.h"
#include "launcher/util/fatal.h"
#include "lib/coll/ucc/offload_team.h"
#include "lib/seam/transport.h"
#include "tools/command.h"
#include "tools/info.h"
#include "transports/transports.h"

static const char help[] =
    "Usage: gaspi_info [options]\n"
    "Tells whether ranks on this host would use the fast network, and if not, why. It also lists\n"
    "the version, the transports, the RDMA ports, the provider of libfabric, the addresses for "
    "tcp,\n"
    "the GPUs with their nearest cards and paths, the limits on locked memory and open files, and\n"
    "every setting with its value.\n"
    "\n"
    "  -s, --settings  print only the table of settings, whatever the environment holds\n"
    "  -V, --version   print the version\n"
    "  -h, --help      print this text\n"
    "\n"
    "The report holds for this host and this environment. To see what ranks get on the hosts of a\n"
    "job, start it as one: gaspi_run --tag-output -m FILE gaspi_info. The value of GASPI_JOB_KEY\n"
    "is never printed.\n"
    "\n"
    "The table has a line for each setting, with four fields between tabs: the name, the allowed\n"
    "values (A|B, LEAST..MOST or text), the default (or unset), and the meaning.\n"
    "\n"
    "The exit status is 1 if a setting has a bad value or asks for what this host lacks, and 2 "
    "for\n"
    "a bad option.\n";

static struct trial verbs = {.transport = "verbs"}, ofi = {.transport = "ofi"},
                    tcp = {.transport = "tcp"};

static bool is_forced(const char *transport)
{
    return strcasecmp(setting_text(SETTING_TRANSPORT), transport) == 0;
}

static bool prefers_ofi(void)
{
    return is_forced("ofi") ||
           (!is_forced("verbs") && ofi.is_wanted && ofi.status == GASPI_SUCCESS);
}

/* The transport to other hosts that are like this one, or NULL. */
static const struct trial *network(void)
{
    const struct trial *trial = is_forced("tcp")                                      ? &tcp
                                : prefers_ofi()                                       ? &ofi
                                : is_forced("verbs") || verbs.status == GASPI_SUCCESS ? &verbs
                                                                                      : &tcp;
    return !is_forced("shm") && trial->status == GASPI_SUCCESS ? trial : NULL;
}

/* The outcome of routes_open, for a job on several hosts. False if a setting makes it fail. */
static bool print_verdict(bool are_settings_sound)
{
    printf("Fast network: ");
    if (!are_settings_sound) {
        puts("NO. Jobs fail to start, because a setting below has a bad value.");
        return false;
    }
    if (is_forced("shm")) {
        puts("NO. GASPI_TRANSPORT=shm allows only jobs on one host.");
        return true;
    }
    if (tcp.status == GASPI_ERR_ENV && !is_forced("verbs")) {
        puts("NO. Jobs that need a network fail to start.");
        trial_print(&tcp, 2);
        return false;
    }
    if (is_forced("tcp")) {
        puts("NO. GASPI_TRANSPORT=tcp makes all ranks use tcp.");
        return true;
    }
    if (prefers_ofi()) {
        puts(ofi.status != GASPI_SUCCESS
                 ? "NO. Jobs fail to start, because GASPI_TRANSPORT=ofi demands it."
             : is_forced("ofi") ? "YES. GASPI_TRANSPORT=ofi makes all ranks use libfabric."
                                : "YES. Ranks use libfabric to other hosts that have it too, and "
                                  "shm within a host.");
        trial_print(&ofi, 2);
        return ofi.status == GASPI_SUCCESS;
    }
    if (verbs.status == GASPI_SUCCESS && is_forced("verbs"))
        puts("YES. GASPI_TRANSPORT=verbs makes all ranks use verbs.");
    else if (verbs.status == GASPI_SUCCESS)
        puts("YES. Ranks use verbs to other hosts that have it too, and shm within a host.");
    else if (is_forced("verbs"))
        puts("NO. Jobs fail to start, because GASPI_TRANSPORT=verbs demands it.");
    else if (tcp.status == GASPI_SUCCESS)
        puts("NO. Ranks use tcp to other hosts, and shm within a host.");
    else
        puts("NO. Ranks use shm within this host, which has no address for tcp either.");
    trial_print(&verbs, 2);
    return verbs.status == GASPI_SUCCESS || !is_forced("verbs");
}

static void print_build(void)
{
    printf("\nBuilt in\n  transports:");
    for (const struct transport *const *transport = transports; *transport; transport++)
        printf(" %s", (*transport)->name);
    const char *obstacle = offload_obstacle();
    if (obstacle)
        printf("\n  offload: none; %s\n", obstacle);
    else
        printf("\n  offload: UCC, %s its plug-in for SHARP\n",
               offload_may_reach_hardware() ? "with" : "without");
}

static void print_amount(rlim_t amount, unsigned unit, const char *unit_name)
{
    if (amount == RLIM_INFINITY)
        printf("unlimited");
    else
        printf("%llu%s", (unsigned long long)amount / unit, unit_name);
}

static void print_limit(const char *name, struct rlimit limit, unsigned unit, const char *unit_name)
{
    printf("  %s: ", name);
    print_amount(limit.rlim_cur, unit, unit_name);
    if (limit.rlim_max != limit.rlim_cur) {
        printf(", can be raised to ");
        print_amount(limit.rlim_max, unit, unit_name);
    }
    putchar('\n');
}

static void print_limits(void)
{
    struct rlimit locked = resource_limit(RLIMIT_MEMLOCK);
    puts("\nLimits");
    print_limit("locked memory (ulimit -l)", locked, 1024, " KiB");
    if (locked.rlim_max != RLIM_INFINITY)
        puts("      with verbs, all segments of a rank must fit into this; best make it unlimited");
    print_limit("open files (ulimit -n)", resource_limit(RLIMIT_NOFILE), 1, "");
    puts("      gaspi_run needs three for each rank on its host; a rank, one for each peer on shm "
         "or tcp");
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"settings", no_argument, NULL, 's'}, COMMON_OPTIONS};
    bool wants_table = false;
    while (command_next_option(argc, argv, COMMON_LETTERS "s", options, help) != -1)
        wants_table = true;
    if (wants_table) {
        info_settings_print_table();
        command_finish(0);
    }
    setlocale(LC_CTYPE, "");

    bool are_settings_sound = info_settings_load();
    struct trial gpus = {0};
    trial_run(&gpus, info_gpus_find);
    trial_run(&verbs, trial_describe_transport);
    trial_run(&ofi, trial_describe_transport);
    trial_run(&tcp, trial_describe_transport);

    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host);
    printf(PACKAGE_STRING ", with the interface of GPI-2 %d.%d.%d, on %s\n\n", GASPI_MAJOR_VERSION,
           GASPI_MINOR_VERSION, GASPI_REVISION, host);
    bool can_start = print_verdict(are_settings_sound);
    print_build();
    printf("\nRDMA ports\n%s\nlibfabric%s\n%s", verbs.listing,
           ofi.is_wanted || is_forced("ofi") ? "" : ", if GASPI_TRANSPORT=ofi were set",
           ofi.listing);
    if (!is_forced("ofi"))
        trial_print(&ofi, 2);
    printf("\nAddresses for tcp, the preferred first\n%s", tcp.listing);
    puts("\nGPUs");
    trial_print(&gpus, 2);
    info_gpus_print(network(), !is_forced("tcp") && !is_forced("verbs") && !is_forced("ofi"));
    print_limits();
    puts("\nSettings");
    info_settings_print_values();
    command_finish(can_start ? 0 : STATUS_FAILURE);
}
