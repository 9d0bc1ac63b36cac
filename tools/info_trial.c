/* The library explains a failure once, on stderr. gaspi_info captures that line for its report. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/settings.h"
#include "launcher/util/fatal.h"
#include "lib/progress/progress_thread.h"
#include "tools/escape.h"
#include "tools/info.h"
#include "transports/transports.h"

void trial_run(struct trial *trial, gaspi_return_t (*attempt)(struct trial *trial))
{
    int original = fd_above_stdio(dup(STDERR_FILENO));
    int notes = fd_above_stdio(memfd_create("notes", 0));
    if (notes < 0)
        errx(STATUS_FAILURE, "cannot make a file in memory: %m; %s", resource_remedy(errno));
    dup2(notes, STDERR_FILENO);
    trial->status = attempt(trial);
    dup2(original, STDERR_FILENO);
    if (pread(notes, trial->stderr_text, sizeof trial->stderr_text - 1, 0) < 0)
        err(STATUS_FAILURE, "cannot read a file in memory");
    fd_close(&notes);
    fd_close(&original);
}

void trial_print(const struct trial *trial, int indent)
{
    static const char lead[] = "farside: ";
    for (const char *line = trial->stderr_text; *line; line += *line == '\n') {
        if (strncmp(line, lead, strlen(lead)) == 0)
            line += strlen(lead);
        size_t length = strcspn(line, "\n");
        printf("%*s", indent, "");
        escape_print(stdout, line, length, "");
        putchar('\n');
        line += length;
    }
}

/* The progress thread never starts, so the transport calls nothing of its host. */
static gaspi_return_t describe(struct trial *trial, FILE *report)
{
    const char *name = trial->transport;
    const struct transport *const *original = transports;
    while (*original && strcmp((*original)->name, name) != 0)
        original++;
    if (!*original) {
        log_line("cannot use %s: it was not built in; install the headers of %s, and configure "
                 "--with-%s",
                 name, strcmp(name, "ofi") == 0 ? "libfabric" : "libibverbs and librdmacm", name);
        (void)fprintf(report, "  unknown, since %s was not built in\n", name);
        return GASPI_ERR_DEVICE;
    }
    if (!progress_thread_open()) {
        log_line("cannot try %s: %m; %s", name, resource_remedy(errno));
        return GASPI_ERR_DEVICE;
    }
    trial->is_wanted = !(*original)->is_wanted || (*original)->is_wanted(&config);
    config.net_info = 1;
    const struct transport_host host = {.rank_count = 1,
                                        .local_count = 1,
                                        .config = &config,
                                        .required =
                                            strcasecmp(setting_text(SETTING_TRANSPORT), name) == 0};
    struct transport transport;
    transport_instantiate(&transport, *original, &host);
    gaspi_return_t status = transport.describe(&transport, report);
    progress_thread_close();
    return status;
}

gaspi_return_t trial_describe_transport(struct trial *trial)
{
    size_t size;
    FILE *report = open_memstream(&trial->listing, &size);
    if (!report)
        err(STATUS_FAILURE, "cannot make a report");
    gaspi_return_t status = describe(trial, report);
    (void)fclose(report);
    return status;
}
