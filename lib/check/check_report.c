#include "lib/check/check_report.h"

#include <GASPIX_Recovery.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/log.h"
#include "lib/state/runtime.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *sites;
static unsigned closings;
static _Atomic bool is_failing;

static int compare(const void *one, const void *other)
{
    const struct site *pair[] = {one, other};
    int order = strcmp(pair[0]->function, pair[1]->function);
    if (!order && pair[0]->caller.offset != pair[1]->caller.offset)
        order = pair[0]->caller.offset < pair[1]->caller.offset ? -1 : 1;
    return order ? order : strcmp(pair[0]->caller.file, pair[1]->caller.file);
}

struct known_site *site_keep(const struct site *site)
{
    pthread_mutex_lock(&lock);
    struct known_site **found = tfind(site, &sites, compare);
    struct known_site *kept = found ? *found : calloc(1, sizeof *kept);
    if (kept && !found) {
        kept->site = *site;
        if (!tsearch(kept, &sites, compare)) {
            free(kept);
            kept = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return kept;
}

static struct site locate(struct call_site call)
{
    struct site site;
    memset(&site, 0, sizeof site);
    (void)snprintf(site.function, sizeof site.function, "%s", call_name(call));
    code_address_of(call.caller, &site.caller);
    return site;
}

struct known_site *site_of_call(struct call_site call)
{
    /* Locating takes a system call, which a loop of posts should not pay for. */
    static THREAD_LOCAL struct {
        struct call_site call;
        struct known_site *known;
        unsigned closings;
    } last;
    if (!last.known || last.closings != closings || last.call.caller != call.caller ||
        last.call.function != call.function) {
        struct site site = locate(call);
        last.known = site_keep(&site);
        last.call = call;
        last.closings = closings;
    }
    return last.known;
}

void sites_close(void)
{
    tdestroy(sites, free);
    sites = NULL;
    closings++;
}

const char *site_describe(const struct site *site, char text[SITE_TEXT_MAX])
{
    char line[SITE_TEXT_MAX - sizeof site->function - sizeof " at "];
    source_line_of(&site->caller, line, sizeof line);
    (void)snprintf(text, SITE_TEXT_MAX, "%s%s%s", site->function, *line ? " at " : "", line);
    return text;
}

static _Noreturn void await_end(void)
{
    for (;;)
        sleep_uncancelled(SECOND);
}

void check_begin_failure(void)
{
    cancel_disable();
    if (atomic_exchange(&is_failing, true))
        await_end();
}

__attribute__((destructor)) static void hold_exit(void)
{
    if (is_failing && runtime.pid == getpid())
        await_end();
}

void check_fail(const char *format, ...)
{
    char text[1000];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log_line("check: error: %s", text);
    /* Without a launcher, an abort needs the progress thread, which this may be. */
    if (runtime.job.launcher != LAUNCHER_NONE)
        gaspix_abort(EXIT_FAILURE);
    (void)fflush(stdout);
    _exit(EXIT_FAILURE);
}

void check_fail_call(const char *text)
{
    check_begin_failure();
    struct site site = locate(this_call);
    check_fail("%s %s", site_describe(&site, (char[SITE_TEXT_MAX]){0}), text);
}
