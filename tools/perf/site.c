#include "tools/perf/site.h"

#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/settings.h"
#include "lib/util/rdma_device.h"
#include "tools/escape.h"
#include "tools/perf/report.h"
#include "tools/perf/verify_checks.h"
#include "tools/perf/world.h"

enum { GATHER_SEGMENT = 1, TEXT_MAX = 4096, QUIET_INIT_MS = 20000 };

static char text[TEXT_MAX]; /* this rank's lines */

gaspi_return_t site_init(void)
{
    gaspi_config_t config;
    MUST(gaspi_config_get, &config);
    config.net_info = 1;
    MUST(gaspi_config_set, config);
    log_capture(text, TEXT_MAX / 4);
    gaspi_return_t status = gaspi_proc_init(QUIET_INIT_MS);
    log_capture(NULL, 0);
    if (status != GASPI_SUCCESS)
        log_captured(text);
    return status == GASPI_TIMEOUT ? gaspi_proc_init(GASPI_BLOCK) : status;
}

/* Small passive messages, since a fabric that is trusted in vain cannot spoil those. */
void *site_gather(const void *record, size_t size)
{
    gaspi_pointer_t buffer;
    MUST(gaspi_segment_alloc, GATHER_SEGMENT, size, GASPI_ALLOC_DEFAULT);
    MUST(gaspi_segment_ptr, GATHER_SEGMENT, &buffer);
    char *all = NULL;
    if (world.rank == 0) {
        all = calloc(world.rank_count, size);
        if (!all)
            world_fail("no memory for the report; start fewer ranks");
        memcpy(all, record, size);
        for (gaspi_rank_t count = 1, sender; count < world.rank_count; count++) {
            MUST(gaspi_passive_receive, GATHER_SEGMENT, 0, &sender, size, verify_patience());
            memcpy(all + sender * size, buffer, size);
        }
    } else {
        memcpy(buffer, record, size);
        MUST(gaspi_passive_send, GATHER_SEGMENT, 0, 0, size, GASPI_BLOCK);
    }
    MUST(gaspi_segment_delete, GATHER_SEGMENT);
    MUST(gaspi_barrier, GASPI_GROUP_ALL, GASPI_BLOCK);
    return all;
}

__attribute__((format(printf, 1, 2))) static void append(const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, sizeof text - used, format, arguments);
    va_end(arguments);
}

/* Adds the first line of a file in sysfs, if there is one. */
static void append_attribute(const char *lead, const char *directory, const char *name)
{
    char path[PATH_MAX], value[80];
    (void)snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(value, sizeof value, file) && *value != '\n')
        append("%s%.*s", lead, (int)strcspn(value, "\n"), value);
    (void)fclose(file);
}

static void append_cards(void)
{
    glob_t ports;
    if (glob(RDMA_DEVICES "/*/ports/*", 0, NULL, &ports) != 0) {
        append("card: none\n");
        return;
    }
    for (size_t i = 0; i < ports.gl_pathc; i++) {
        const char *port = ports.gl_pathv[i], *device = port + sizeof RDMA_DEVICES;
        append("card: %.*s:%s", (int)strcspn(device, "/"), device, strrchr(port, '/') + 1);
        append_attribute(", ", port, "../../hca_type");
        append_attribute(", board ", port, "../../board_id");
        append_attribute(", firmware ", port, "../../fw_ver");
        append_attribute(", ", port, "link_layer");
        append_attribute(", ", port, "rate");
        append_attribute(", state ", port, "state");
        append("\n");
    }
    globfree(&ports);
}

static void append_settings(void)
{
    rlim_t locked = resource_limit(RLIMIT_MEMLOCK).rlim_cur;
    if (locked == RLIM_INFINITY)
        append("ulimit -l: unlimited\n");
    else
        append("ulimit -l: %llu KiB\n", (unsigned long long)locked >> 10);
    for (enum setting setting = 0; setting < SETTING_REMOTE_SHELL; setting++) {
        const struct setting_definition *definition = &setting_definitions[setting];
        if (!definition->is_secret && strcmp(setting_text(setting), definition->fallback) != 0)
            append("setting: %s=%s\n", definition->name, setting_text(setting));
    }
}

static const char *next_line(const char *line)
{
    line += strcspn(line, "\n");
    return line + (*line == '\n');
}

static bool has_line(const char *lines, const char *line, size_t length)
{
    for (; *lines; lines = next_line(lines))
        if (strcspn(lines, "\n") == length && memcmp(lines, line, length) == 0)
            return true;
    return false;
}

/* Prints the ranks that have the line, none of which is below `first`. */
static void print_owners(char (*texts)[TEXT_MAX], unsigned first, const char *line, size_t length)
{
    unsigned count = 0;
    for (unsigned rank = first; rank < world.rank_count; rank++)
        count += has_line(texts[rank], line, length);
    if (count == world.rank_count) {
        printf("all ranks");
        return;
    }
    const char *lead = count == 1 ? "rank " : "ranks ";
    for (unsigned rank = first; rank < world.rank_count; rank++) {
        unsigned start = rank;
        while (rank < world.rank_count && has_line(texts[rank], line, length))
            rank++;
        if (rank == start)
            continue;
        printf(rank - start == 1 ? "%s%u" : "%s%u-%u", lead, start, rank - 1);
        lead = ",";
    }
}

static bool was_printed(char (*texts)[TEXT_MAX], unsigned rank, const char *line, size_t length)
{
    while (rank-- > 0)
        if (has_line(texts[rank], line, length))
            return true;
    return false;
}

/* Each line once, with the ranks that have it, so that a host that differs stands out. */
static void print_lines(char (*texts)[TEXT_MAX])
{
    for (unsigned rank = 0; rank < world.rank_count; rank++)
        for (const char *line = texts[rank]; *line; line = next_line(line)) {
            size_t length = strcspn(line, "\n");
            if (was_printed(texts, rank, line, length))
                continue;
            printf("  [");
            print_owners(texts, rank, line, length);
            printf("] ");
            escape_print(stdout, line, length, "");
            report_end_line();
        }
}

void site_report(void)
{
    char choices[TEXT_MAX], host[NI_MAXHOST];
    memcpy(choices, text, sizeof choices);
    *text = '\0';
    struct utsname system;
    report_name_host(world.rank, host);
    append("host: %s\n", host);
    if (uname(&system) == 0)
        append("kernel: %s %s\n", system.release, system.machine);
    append_settings();
    /* Each rank has another tcp port, which tells nothing. */
    for (const char *line = choices; *line; line = next_line(line))
        if (strncmp(line, "tcp: port ", strlen("tcp: port ")) != 0)
            append("%.*s", (int)(next_line(line) - line), line);
    append_cards();
    char(*texts)[TEXT_MAX] = site_gather(text, sizeof text);
    if (texts)
        print_lines(texts);
    free(texts);
}
