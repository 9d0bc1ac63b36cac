#include "launcher/plan/plan_make.h"

#include <inttypes.h>
#include <signal.h>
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
#include "launcher/plan/slingshot.h"
#include "launcher/plan/slurm.h"
#include "launcher/util/argv.h"
#include "launcher/util/fatal.h"
#include "launcher/util/signal_names.h"
#include "launcher/util/variables.h"

#define DEFAULT_GRACE (2 * SECOND)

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

/* "" if the user names none. */
static const char *users_remote_shell(void)
{
    const char *setting = getenv(setting_definitions[SETTING_REMOTE_SHELL].name);
    return setting ? setting + strspn(setting, " \t") : "";
}

static char **choose_remote_shell(bool is_in_slurm)
{
    if (*users_remote_shell() || is_in_slurm)
        return argv_split(users_remote_shell(), " \t");
    return argv_split(setting_definitions[SETTING_REMOTE_SHELL].fallback, " ");
}

/* libfabric's psm3 and opx providers keep jobs apart by a UUID. It is not made from the job's name,
 * which is a secret, as opx names shared memory by it. */
static void add_fabric_uuids(char ***variables, size_t *count)
{
    uint64_t bits[2];
    must(random_fill(bits, sizeof bits) ? 0 : -1, "get random bytes");
    char *digits = must_format("%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    argv_append(variables, count, must_format("FI_OPX_UUID=%s", digits));
    argv_append(variables, count,
                must_format("FI_PSM3_UUID=%.8s-%.4s-%.4s-%.4s-%s", digits, digits + 8, digits + 12,
                            digits + 16, digits + 20));
    free(digits);
}

static char **collect_variables(const struct cmd_line *options)
{
    static const char *const forwarded[] = {
        "GASPI_", "OMPI_MCA_",        "OMP_", "KMP_AFFINITY=",
        "PATH=",  "LD_LIBRARY_PATH=", "FI_",  "SLURM_CPUS_PER_TASK=",
        NULL};
    char **variables = argv_new();
    size_t count = 0;
    add_fabric_uuids(&variables, &count); /* first, so that the user's win */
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

unsigned plan_read_setting(const struct plan *plan, enum setting setting)
{
    const char *name = setting_definitions[setting].name;
    const char *value = plan_variable(plan, name);
    if (value)
        setenv(name, value, 1);
    return number_setting(setting);
}

/* -b takes rank 0 from the first program, along with its arguments. */
static void list_apps(const struct cmd_line *options, struct plan *plan)
{
    plan->apps = options->apps;
    plan->app_count = options->app_count;
    if (!options->root_program)
        return;
    size_t size = (argv_count(options->apps->command) + 1) * sizeof(char *);
    plan->apps = must_have(calloc(++plan->app_count, sizeof *plan->apps));
    memcpy(plan->apps + 1, options->apps, options->app_count * sizeof *plan->apps);
    plan->apps[0].command = memcpy(must_have(malloc(size)), options->apps->command, size);
    plan->apps[0].command[0] = options->root_program;
    plan->apps[1].first_rank = 1;
}

static void check_debugged_rank(const struct plan *plan)
{
    unsigned rank = plan->input_rank;
    if (rank >= plan->rank_count)
        fatal(STATUS_USAGE, "--debug names rank %u, but the job's last rank is %u", rank,
              plan->rank_count - 1);
    if (plan->host_of[rank] != HEAD_NODE)
        fatal(STATUS_USAGE, "-d needs rank %u on this host (%s), but it is on %s", rank,
              plan->hosts[HEAD_NODE], plan->hosts[plan->host_of[rank]]);
}

static char *name_working_directory(const char *given)
{
    if (given && *given == '/')
        return must_have(strdup(given));
    char *own = get_current_dir_name();
    if (!own)
        fatal(STATUS_FAILURE, "cannot tell the working directory: %m; change to another");
    if (!given)
        return own;
    char *path = must_format("%s/%s", own, given);
    free(own);
    return path;
}

/* `sbatch --signal` goes to a job's steps, and not to its batch script. So a job that needs no
 * other host starts an agent on its own, as a step that only reports signals. */
static bool add_signal_step(struct plan *plan)
{
    const char *node = slurm_batch_node();
    if (!node || getenv(setting_definitions[SETTING_REMOTE_SHELL].name))
        return false;
    plan->hosts[plan->host_count++] = must_have(strdup(node));
    return true;
}

void plan_make(const struct cmd_line *options, struct plan *plan)
{
    *plan = (struct plan){
        .variables = collect_variables(options),
        .job_name = name_job(),
        .numa = options->numa,
        .debug = options->debug,
        .input_rank = options->debugged_rank,
        /* Each host checks that it has those CPUs before any rank starts. */
        .ping = options->ping || options->cpus_per_rank > 0,
        .cpus_per_rank = options->cpus_per_rank,
        .reports_bindings = options->reports_bindings,
        .grace = options->has_grace ? (uint64_t)(options->grace * 1e9) : DEFAULT_GRACE,
        .has_grace = options->has_grace,
        .forwarded_signals = options->forwarded_signals | signal_bit(SIGUSR2),
        .returns_root_status = options->returns_root_status,
        .changes_directory = options->working_directory != NULL,
        .is_in_allocation = slurm_is_present() || getenv("PBS_NODEFILE"),
        .tag_output = options->tag_output,
        .output_directory = options->output_directory,
        .has_terminal = !options->output_directory && isatty(STDOUT_FILENO),
        .bind_to = options->bind_to,
        .on_failure = options->has_on_failure ? options->on_failure
                                              : (enum on_failure)number_setting(SETTING_ON_FAILURE),
        .fan_out = choose_fan_out(),
        .timeout_seconds = number_setting(SETTING_LAUNCH_TIMEOUT),
    };
    plan->host_timeout_seconds = plan_read_setting(plan, SETTING_HOST_TIMEOUT);
    list_apps(options, plan);
    bool is_in_slurm = placement_choose(options, plan);
    if (plan->debug)
        check_debugged_rank(plan);
    if ((is_in_slurm || (plan->host_count == 1 && slurm_is_present())) && plan->app_count > 0 &&
        !*users_remote_shell())
        slingshot_plan(plan);
    plan->has_signal_step = plan->host_count == 1 && plan->app_count > 0 && add_signal_step(plan);
    if (plan->host_count > 1 || plan->changes_directory)
        plan->working_directory = name_working_directory(options->working_directory);
    if (plan->changes_directory)
        argv_add(&plan->variables, must_format("PWD=%s", plan->working_directory));
    if (plan->host_count == 1)
        return;
    plan->remote_shell =
        choose_remote_shell(is_in_slurm || plan->has_signal_step || plan->vni != VNI_NONE);
    plan->gpu_counts = must_have(calloc(plan->host_count + 1, sizeof *plan->gpu_counts));
    if (!*plan->remote_shell && !plan->has_signal_step)
        slurm_count_gpus(plan->hosts + 1, plan->gpu_counts + 1);
    plan->launcher = realpath("/proc/self/exe", NULL);
    if (!plan->launcher)
        fatal(STATUS_FAILURE, "cannot tell where gaspi_run is: %m; mount /proc");
}
