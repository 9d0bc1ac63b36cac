#include "launcher/node/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/plan/plan.h"
#include "launcher/util/argv.h"
#include "launcher/util/fatal.h"

static struct program *programs; /* by app; only those of this host's ranks are filled in */
static struct program debugger;
static int directory = AT_FDCWD; /* the ranks' working directory, while programs are looked up */

/* 0, or the errno that exec would give. */
static int check(const char *path)
{
    struct stat status;
    if (fstatat(directory, path, &status, 0) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return faccessat(directory, path, X_OK, 0) == 0 ? 0 : errno;
}

/* The result has a slash. The working directory comes after PATH. */
static char *find(const char *name)
{
    if (!strchr(name, '/')) {
        const char *directories = plan_variable(job_plan, "PATH");
        for (const char *at = directories ? directories : "/usr/bin:/bin"; *at;) {
            int length = (int)strcspn(at, ":");
            char *path =
                must_format("%.*s/%s", length > 0 ? length : 1, length > 0 ? at : ".", name);
            if (check(path) == 0)
                return path;
            free(path);
            at += at[length] ? length + 1 : length;
        }
        if (faccessat(directory, name, F_OK, 0) != 0)
            fatal(STATUS_NOT_FOUND, "cannot find '%s' in PATH or the working directory", name);
    }
    char *path = must_format("%s%s", strchr(name, '/') ? "" : "./", name);
    errno = check(path);
    if (errno != 0)
        fatal(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, "cannot run %s: %m", path);
    return path;
}

static void wrap_in_debugger(const struct program *program)
{
    size_t count = argv_count(program->arguments);
    debugger = (struct program){find("gdb"), must_have(calloc(count + 3, sizeof(char *)))};
    memcpy(debugger.arguments + 2, program->arguments, count * sizeof(char *));
    memcpy(debugger.arguments, (char *[]){"gdb", "--args", program->path}, 3 * sizeof(char *));
}

void program_find_all(void)
{
    if (job_plan->changes_directory && job_plan->local_count > 0) {
        directory = open(job_plan->working_directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (directory < 0 || faccessat(directory, ".", X_OK, 0) != 0)
            fatal(STATUS_USAGE, "cannot enter the working directory %s: %m",
                  job_plan->working_directory);
    }
    programs = must_have(calloc(job_plan->app_count, sizeof *programs));
    for (unsigned rank = 0; rank < job_plan->rank_count; rank++) {
        if (job_plan->host_of[rank] != job_plan->self)
            continue;
        unsigned app = plan_app_of(job_plan, rank);
        char **command = job_plan->apps[app].command;
        if (!programs[app].path)
            programs[app] = (struct program){find(*command), command};
        if (plan_is_debugged(job_plan, rank))
            wrap_in_debugger(&programs[app]);
    }
    if (directory >= 0)
        close(directory);
}

const struct program *program_of(unsigned rank)
{
    if (plan_is_debugged(job_plan, rank))
        return &debugger;
    return &programs[plan_app_of(job_plan, rank)];
}
