/* gaspi_run starts a GASPI job. */
#include "config.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/io/output_files.h"
#include "launcher/job/head_node.h"
#include "launcher/net/remote_shell.h"
#include "launcher/node/cpu_masks.h"
#include "launcher/node/program.h"
#include "launcher/node/remote_daemon.h"
#include "launcher/plan/cmd_line.h"
#include "launcher/plan/job_tag.h"
#include "launcher/plan/plan_make.h"
#include "launcher/util/fatal.h"
#include "launcher/util/reaper.h"
#include "launcher/util/rlimits.h"
#include "launcher/util/signal_names.h"

static struct plan plan;

static int run_plan(const char *directory)
{
    job_tag_write(&plan, directory);
    return plan.self == HEAD_NODE ? head_node_run(directory) : remote_daemon_run(directory);
}

static void launch(void)
{
    program_find_all();
    cpu_masks_choose();
    if (plan.output_directory)
        output_files_create();
    bool takes_batch_signals = plan.self != HEAD_NODE && plan.is_in_allocation;
    reaper_run(run_plan, plan_child_count(&plan) > 0,
               takes_batch_signals ? signals_forwardable() : plan.forwarded_signals);
}

int main(int argc, char **argv)
{
    /* Closed standard streams become /dev/null. Rank 0 inherits standard input. */
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", stream == STDIN_FILENO ? O_RDWR : O_RDWR | O_CLOEXEC);

    if (argc == 2 && strncmp(argv[1], ATTACH_OPTION, strlen(ATTACH_OPTION)) == 0)
        return remote_daemon_attach((unsigned)strtoul(argv[1] + strlen(ATTACH_OPTION), NULL, 10));

    static struct cmd_line options;
    if (argc == 2 && strcmp(argv[1], AGENT_OPTION) == 0)
        remote_daemon_connect(&plan);
    else if (!cmd_line_parse(argc, argv, &options))
        fatal(STATUS_USAGE, "%s; see gaspi_run --help", options.error);
    else if (options.help)
        return fputs(cmd_line_help, stdout) < 0 ? STATUS_FAILURE : 0;
    else if (options.version)
        return puts("gaspi_run (" PACKAGE_NAME ") " PACKAGE_VERSION) < 0 ? STATUS_FAILURE : 0;
    else
        plan_make(&options, &plan);
    plan.time_limit = options.time_limit;
    plan.has_profile = plan_read_setting(&plan, SETTING_PROFILE) != 0;
    job_plan = &plan;
    rlimits_call(launch);
}
