#include "launcher/net/remote_shell.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/common.h"
#include "common/fd.h"
#include "launcher/plan/slingshot.h"
#include "launcher/util/argv.h"
#include "launcher/util/fatal.h"
#include "launcher/util/rlimits.h"

/* As one word for any Unix shell. */
static void add_quoted(struct buffer *line, const char *word)
{
    must_add(line, " '", 2);
    for (; *word; word++) {
        if (*word == '\'' || *word == '!')
            must_add(line, (char[]){'\'', '\\', *word, '\''}, 4);
        else
            must_add(line, word, 1);
    }
    must_add(line, "'", 1);
}

/* Other variables travel in the plan, but gaspi_run may need LD_LIBRARY_PATH to start at all. */
static char *agent_command(const struct plan *plan, const char *option)
{
    const char *libraries = getenv("LD_LIBRARY_PATH");
    struct buffer line = {0};
    must_add(&line, "exec", strlen("exec"));
    if (libraries) {
        add_quoted(&line, "/bin/sh");
        add_quoted(&line, "-c");
        add_quoted(&line, "export LD_LIBRARY_PATH=\"$0\"; exec \"$@\"");
        add_quoted(&line, libraries);
    }
    add_quoted(&line, plan->launcher);
    add_quoted(&line, option);
    must_add(&line, "", 1);
    return line.memory;
}

/* A job step for each host, so that Slurm does not end the others when one is lost. The options
 * also undo those that srun would take from the environment. */
static void add_srun(char ***words)
{
    static const char *const fixed[] = {
        "srun",        "--nodes=1",    "--ntasks=1",      "--ntasks-per-node=1",
        "--overlap",   "--mpi=none",   "--cpu-bind=none", "--export=ALL",
        "--input=all", "--output=all", "--error=all",     "--job-name=gaspi_run",
        "--quiet"};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        argv_add(words, fixed[i]);
}

/* Drops the variables that make srun alter the agent's output, give it only one task's CPUs or
 * GPUs, or refuse our options, and those that name another step's Slingshot service. */
static char **shell_environment(const struct plan *plan)
{
    static const char *const harmful[] = {"SLURM_LABELIO=",        "SLURM_UNBUFFEREDIO=",
                                          "SLURM_EXACT=",          "SLURM_CPUS_PER_TASK=",
                                          "SRUN_CPUS_PER_TASK=",   "SLURM_TRES_PER_TASK=",
                                          "SLURM_NTASKS_PER_GPU=", "SLURM_NTASKS_PER_TRES=",
                                          "SLURM_CPUS_PER_GPU=",   "SLURM_GPUS=",
                                          "SLURM_GPUS_PER_TASK=",  "SLURM_GPUS_PER_SOCKET=",
                                          "SLURM_GPU_BIND=",       "SLURM_TRES_BIND=",
                                          "SLURM_DEBUG=",          "SLINGSHOT_VNIS=",
                                          "SLINGSHOT_SVC_IDS=",    "SLINGSHOT_DEVICES=",
                                          "SLINGSHOT_TCS=",        NULL};
    char **variables = argv_new();
    size_t count = 0;
    for (char **variable = environ; *variable; variable++)
        if (!argv_has_prefix_of(harmful, *variable))
            argv_append(&variables, &count, *variable);
    if (*plan->remote_shell)
        return variables;
    argv_append(&variables, &count, SRUN_KEEPS_STEP "=0");
    if (plan->vni == VNI_NONE)
        argv_append(&variables, &count, SRUN_TAKES_NODE "=1");
    return variables;
}

/* The parent may have threads, so this must not allocate. */
static _Noreturn void become_shell(char **words, char **variables, const int streams[3])
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        fcntl(dup2(streams[fd], fd), F_SETFD, 0); /* dup2 keeps the flag if both are the same */
    setsid();
    rlimits_restore(); /* srun passes them on to the other host's ranks */
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(*words, words, variables);
    fatal(STATUS_FAILURE,
          "cannot run %s to reach other hosts: %m; install it, or set GASPI_REMOTE_SHELL", *words);
}

static pid_t run(char **words, const struct plan *plan, int streams[3])
{
    int theirs[3];
    bool has_pipes = true;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int ends[2] = {-1, -1};
        has_pipes = has_pipes && pipe2(ends, O_CLOEXEC) == 0;
        theirs[fd] = ends[fd == STDIN_FILENO ? 0 : 1];
        streams[fd] = ends[fd == STDIN_FILENO ? 1 : 0];
    }
    pid_t process = -1;
    if (has_pipes) {
        char **variables = shell_environment(plan);
        process = fork();
        if (process == 0)
            become_shell(words, variables, theirs);
        free(variables);
    }
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        fd_close(&theirs[fd]);
        if (process < 0)
            fd_close(&streams[fd]);
    }
    return process;
}

pid_t remote_shell_start(const struct plan *plan, unsigned host, const char *option, int streams[3])
{
    char **words = argv_new();
    char *command = NULL;
    char *network = slingshot_srun_option(plan);
    char gpus[32];
    if (*plan->remote_shell) {
        for (char **word = plan->remote_shell; *word; word++)
            argv_add(&words, *word);
        command = agent_command(plan, option);
        argv_add(&words, plan->hosts[host]);
        argv_add(&words, command);
    } else {
        add_srun(&words);
        (void)snprintf(gpus, sizeof gpus, "--gpus=%u", plan->gpu_counts[host]);
        if (plan->gpu_counts[host] > 0)
            argv_add(&words, gpus);
        if (network)
            argv_add(&words, network);
        argv_add(&words, "--nodelist");
        argv_add(&words, plan->hosts[host]);
        argv_add(&words, plan->launcher);
        argv_add(&words, option);
    }
    pid_t process = run(words, plan, streams);
    free(network);
    free(command);
    free(words);
    return process;
}
