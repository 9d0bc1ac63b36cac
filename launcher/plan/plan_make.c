#include "launcher/plan/plan_make.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/launch/protocol.h"
#include "common/secret.h"
#include "common/settings.h"
#include "launcher/plan/job_tag.h"
#include "launcher/plan/placement.h"
#include "launcher/util/argv.h"
#include "launcher/util/fatal.h"
#include "launcher/util/variables.h"

static unsigned number_setting(enum setting setting)
{
    if (!setting_load(setting))
        _exit(STATUS_USAGE);
    return (unsigned)setting_number(setting);
}

/* No more than `ulimit -n` allows, with half of it left for ranks and for later logins. */
static unsigned choose_fan_out(void)
{
    size_t most = larger(resource_limit(RLIMIT_NOFILE).rlim_max / 2 / DESCRIPTORS_PER_CHILD, 2);
    return (unsigned)smaller(number_setting(SETTING_LAUNCH_FAN_OUT), most);
}

static char **choose_remote_shell(bool is_in_slurm)
{
    const struct setting_definition *definition = &setting_definitions[SETTING_REMOTE_SHELL];
    const char *setting = getenv(definition->name);
    char **words = argv_split(setting ? setting : "", " \t");
    if (*words || is_in_slurm)
        return words;
    free(words);
    return argv_split(definition->fallback, " ");
}

static char **collect_variables(const struct cmd_line *options)
{
    static const char *const forwarded[] = {
        "GASPI_", "OMPI_MCA_", "PATH=", "LD_LIBRARY_PATH=", "FI_PROVIDER=", "SLURM_CPUS_PER_TASK=",
        NULL};
    char **variables = argv_new();
    size_t count = 0;
    struct variables own = {0};
    for (char **variable = environ; *variable; variable++) {
        if (strchr(*variable, '=') && !variables_find(&own, *variable))
            variables_set(&own, *variable);
        if (argv_has_prefix_of(forwarded, *variable))
            argv_append(&variables, &count, *variable);
    }
    for (char **option = options->exports; option && *option; option++) {
        const char *assignment = strchr(*option, '=') ? *option : variables_find(&own, *option);
        if (assignment)
            argv_append(&variables, &count, assignment);
    }
    variables_free(&own);
    argv_add(&variables, must_format(LAUNCH_TIME_VARIABLE "=%llu",
                                     (unsigned long long)clock_read(CLOCK_REALTIME)));
    return variables;
}

/* Over TCP, PMIx does not verify a client's user id. It does demand the job's name, so that is the
 * secret which keeps a host's other users out. */
static char *name_job(void)
{
    unsigned long long secret[2];
    must(random_fill(secret, sizeof secret) ? 0 : -1, "get random bytes");
    return must_format(JOB_NAME_PREFIX "%016llx%016llx", secret[0], secret[1]);
}

unsigned plan_read_host_timeout(const struct plan *plan)
{
    static const char name[] = "GASPI_HOST_TIMEOUT";
    const char *value = plan_variable(plan, name);
    if (value)
        setenv(name, value, 1);
    return number_setting(SETTING_HOST_TIMEOUT);
}

void plan_make(const struct cmd_line *options, struct plan *plan)
{
    *plan = (struct plan){
        .command = options->command,
        .root_program = options->root_program ? options->root_program : "",
        .variables = collect_variables(options),
        .job_name = name_job(),
        .numa = options->numa,
        .debug = options->debug,
        .ping = options->ping,
        .tag_output = options->tag_output,
        .output_directory = options->output_directory,
        .has_terminal = !options->output_directory && isatty(STDOUT_FILENO),
        .bind_to = options->bind_to,
        .on_failure = options->on_failure,
        .fan_out = choose_fan_out(),
        .timeout_seconds = number_setting(SETTING_LAUNCH_TIMEOUT),
    };
    plan->host_timeout_seconds = plan_read_host_timeout(plan);
    bool is_in_slurm = placement_choose(options, plan);
    if (plan->host_count == 1)
        return;
    if (plan->debug && plan->host_of[0] != HEAD_NODE)
        fatal(STATUS_USAGE, "-d needs rank 0 on this host (%s), but it is on %s",
              plan->hosts[HEAD_NODE], plan->hosts[plan->host_of[0]]);
    plan->remote_shell = choose_remote_shell(is_in_slurm);
    plan->working_directory = get_current_dir_name();
    if (!plan->working_directory)
        fatal(STATUS_FAILURE, "cannot tell the working directory: %m; change to another");
    plan->launcher = realpath("/proc/self/exe", NULL);
    if (!plan->launcher)
        fatal(STATUS_FAILURE, "cannot tell where gaspi_run is: %m; mount /proc");
}
