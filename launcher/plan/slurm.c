#include "launcher/plan/slurm.h"

#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/buffer.h"
#include "launcher/util/argv.h"
#include "launcher/util/fatal.h"

bool slurm_is_present(void)
{
    const char *list = getenv("SLURM_JOB_NODELIST");
    return list && *list;
}

const char *slurm_batch_node(void)
{
    return slurm_is_present() && !getenv("SLURM_STEP_ID") ? getenv("SLURMD_NODENAME") : NULL;
}

/* The lines that it prints, for free. */
static char **run_scontrol(char *const command[], int *status)
{
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "make a pipe");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    pid_t process;
    errno = posix_spawnp(&process, *command, &actions, NULL, command, environ);
    if (errno != 0)
        fatal(STATUS_FAILURE, "cannot run scontrol for the hosts of the Slurm allocation: %m; add "
                              "it to PATH, or unset SLURM_JOB_NODELIST");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);

    struct buffer text = {0};
    char bytes[4096];
    for (ssize_t size; (size = read(ends[0], bytes, sizeof bytes)) > 0;)
        must_add(&text, bytes, (size_t)size);
    must_add(&text, "", 1);
    close(ends[0]);
    waitpid(process, status, 0);
    char **lines = argv_split(text.bytes, "\n");
    buffer_free(&text);
    return lines;
}

static char **ask_scontrol(char *const command[])
{
    int status = 0;
    char **lines = run_scontrol(command, &status);
    if (status != 0 || !*lines)
        fatal(STATUS_FAILURE, "`scontrol show %s` cannot describe the Slurm allocation",
              command[2]);
    return lines;
}

/* Slurm expands its own lists, such as "n[01-04,7]". */
static char **allocated_hosts(void)
{
    static char **hosts;
    if (!hosts)
        hosts = ask_scontrol((char *[]){"scontrol", "show", "hostnames", NULL});
    return hosts;
}

/* Reads "2(x3),1" as three hosts with two tasks, and then one with one. */
static bool take_counts(const char **text, unsigned long *tasks, unsigned long *hosts)
{
    char *end;
    *tasks = strtoul(*text, &end, 10);
    *hosts = 1;
    if (strncmp(end, "(x", 2) == 0) {
        *hosts = strtoul(end + 2, &end, 10);
        if (*end++ != ')')
            return false;
    }
    *text = *end == ',' ? end + 1 : end;
    return *tasks > 0 && *hosts > 0;
}

void slurm_list_machines(struct machinefile *file)
{
    const char *setting = getenv("SLURM_TASKS_PER_NODE");
    const char *counts = setting;
    unsigned long tasks = 1;
    unsigned long repeats = 0;
    struct buffer text = {0};
    for (char **host = allocated_hosts(); *host; host++, repeats--) {
        if (counts && repeats == 0 && !take_counts(&counts, &tasks, &repeats))
            fatal(STATUS_USAGE,
                  "SLURM_TASKS_PER_NODE is \"%s\", with no count for %s; give -m FILE", setting,
                  *host);
        char *line = must_format("%s:%lu\n", *host, tasks);
        must_add(&text, line, strlen(line));
        free(line);
    }
    struct machinefile_error error;
    if (!machinefile_parse(text.bytes, text.size, file, &error))
        fatal(STATUS_USAGE, "in the Slurm allocation: %s", error.cause);
    buffer_free(&text);
}

static int compare_names(const void *a, const void *b)
{
    return strcasecmp(*(char *const *)a, *(char *const *)b);
}

bool slurm_claim_hosts(char **hosts)
{
    size_t count = argv_count(allocated_hosts());
    char **sorted = must_have(calloc(count + 1, sizeof *sorted));
    memcpy(sorted, allocated_hosts(), count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare_names);
    bool has_all = true;
    for (; *hosts; hosts++) {
        char **found = bsearch(hosts, sorted, count, sizeof *sorted, compare_names);
        if (found)
            memcpy(*hosts, *found, strlen(*hosts));
        else
            has_all = false;
    }
    free(sorted);
    return has_all;
}

/* Adds up the GPUs in a text such as "gpu:a100:2(IDX:0,3),nic:1(CNT:1)". */
static unsigned count_gpus(const char *resources)
{
    unsigned count = 0;
    for (const char *at = resources; (at = strstr(at, "gpu:")); at++) {
        const char *colon = memrchr(at, ':', strcspn(at, "(, "));
        if (at == resources || at[-1] == ',')
            count += (unsigned)strtoul(colon + 1, NULL, 10);
    }
    return count;
}

/* Takes a line such as "Nodes=n[1-2] CPU_IDs=0-3 Mem=1 GRES=gpu:4(IDX:0-3)", and skips others. */
static void note_gpus(char *line, struct hsearch_data *hosts)
{
    line += strspn(line, " ");
    const char *resources = strstr(line, " GRES=");
    if (strncmp(line, "Nodes=", strlen("Nodes=")) != 0 || !resources)
        return;
    unsigned count = count_gpus(resources + strlen(" GRES="));
    line[strcspn(line, " ")] = '\0';
    char **names =
        ask_scontrol((char *[]){"scontrol", "show", "hostnames", line + strlen("Nodes="), NULL});
    ENTRY *entry;
    for (char **name = names; *name; name++)
        if (hsearch_r((ENTRY){.key = *name}, FIND, &entry, hosts))
            *(unsigned *)entry->data = count;
    free(names);
}

void slurm_count_gpus(char **hosts, unsigned *counts)
{
    char *job = getenv("SLURM_JOB_ID");
    if (!job || !(getenv("SLURM_GPUS") || getenv("SLURM_GPUS_PER_TASK") ||
                  getenv("SLURM_GPUS_PER_SOCKET") || getenv("SLURM_NTASKS_PER_GPU")))
        return;
    struct hsearch_data table = {0};
    must(hcreate_r(2 * argv_count(hosts), &table) ? 0 : -1, "make a table");
    for (ENTRY *entry; *hosts; hosts++)
        hsearch_r((ENTRY){.key = *hosts, .data = counts++}, ENTER, &entry, &table);
    char **lines = ask_scontrol((char *[]){"scontrol", "show", "job", job, "--details", NULL});
    for (char **line = lines; *line; line++)
        note_gpus(*line, &table);
    free(lines);
    hdestroy_r(&table);
}

/* From lines such as "SwitchType    = switch/none"; "" if none has the name. */
static const char *config_value(char **lines, const char *name)
{
    size_t length = strlen(name);
    for (; *lines; lines++)
        if (strcspn(*lines, " =") == length && strncmp(*lines, name, length) == 0)
            return *lines + length + strspn(*lines + length, " =");
    return "";
}

char *slurm_slingshot_parameters(void)
{
    char **lines = run_scontrol((char *[]){"scontrol", "show", "config", NULL}, NULL);
    char *parameters = NULL;
    if (strstr(config_value(lines, "SwitchType"), "hpe_slingshot"))
        parameters = must_have(strdup(config_value(lines, "SwitchParameters")));
    free(lines);
    return parameters;
}
