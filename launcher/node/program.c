#include "launcher/node/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/plan/plan.h"
#include "launcher/util/argv.h"
#include "launcher/util/fatal.h"

static struct program root, others;

/* 0, or the errno that exec would give. */
static int check(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) == 0 ? 0 : errno;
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
        if (access(name, F_OK) != 0)
            fatal(STATUS_NOT_FOUND, "cannot find '%s' in PATH or the working directory", name);
    }
    char *path = must_format("%s%s", strchr(name, '/') ? "" : "./", name);
    errno = check(path);
    if (errno != 0)
        fatal(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN, "cannot run %s: %m", path);
    return path;
}

static void find_root(void)
{
    const char *name = *job_plan->root_program ? job_plan->root_program : job_plan->command[0];
    root = (struct program){.path = find(name), .arguments = argv_new()};
    size_t count = 0;
    if (job_plan->debug) {
        argv_append(&root.arguments, &count, "gdb");
        argv_append(&root.arguments, &count, "--args");
        name = root.path;
        root.path = find("gdb");
    }
    argv_append(&root.arguments, &count, name);
    for (char **argument = job_plan->command + 1; *argument; argument++)
        argv_append(&root.arguments, &count, *argument);
}

void program_find_all(void)
{
    bool has_root = job_plan->host_of[0] == job_plan->self;
    if (job_plan->local_count > (has_root ? 1 : 0))
        others = (struct program){find(job_plan->command[0]), job_plan->command};
    if (has_root)
        find_root();
}

const struct program *program_of(unsigned rank)
{
    return rank == 0 ? &root : &others;
}
