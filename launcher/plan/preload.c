#include "launcher/plan/preload.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/common.h"
#include "generated/libdir.h"
#include "launcher/util/fatal.h"

#define LIBRARY "libGPI2-stats.so.0"

/* That of the installation or the build tree to which gaspi_run belongs, even if it was moved. */
static char *find_directory(void)
{
    static const char *const relative[] = {".libs", "../" LIBDIR_IN_PREFIX};
    char *own = realpath("/proc/self/exe", NULL);
    char *found = NULL;
    if (own)
        *strrchr(own, '/') = '\0';
    for (size_t i = 0; !found && i <= COUNT_OF(relative); i++) {
        char *path = own && i < COUNT_OF(relative) ? must_format("%s/%s/" LIBRARY, own, relative[i])
                                                   : must_format("%s/" LIBRARY, LIBDIR);
        if (access(path, R_OK) == 0) {
            *strrchr(path, '/') = '\0';
            found = realpath(path, NULL);
        }
        free(path);
    }
    free(own);
    if (!found)
        fatal(STATUS_FAILURE, "--profile cannot find " LIBRARY "; install it in %s", LIBDIR);
    return found;
}

/* Adds an entry to a list with colons, behind the user's own. */
static void append(struct variables *environment, const char *name, const char *entry)
{
    const char *old = variables_find(environment, name);
    free(variables_set(environment, old && old[strlen(name) + 1]
                                        ? must_format("%s:%s", old, entry)
                                        : must_format("%s=%s", name, entry)));
}

void preload_statistics(struct variables *environment)
{
    char *directory = find_directory();
    /* A blank would split an entry of LD_PRELOAD, but not one of LD_LIBRARY_PATH. */
    bool has_blank = strchr(directory, ' ') != NULL;
    char *library = has_blank ? must_format(LIBRARY) : must_format("%s/" LIBRARY, directory);
    if (has_blank)
        append(environment, "LD_LIBRARY_PATH", directory);
    /* Last, so that a preloaded profiler still gets the calls first. */
    append(environment, "LD_PRELOAD", library);
    /* gcc's AddressSanitizer refuses to start behind another library, although this one replaces
     * no function of libc. */
    append(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    free(library);
    free(directory);
}
