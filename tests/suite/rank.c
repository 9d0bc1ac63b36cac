/* The life of a rank: it runs the named tests in turn, each on a tidy runtime. */
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/suite/gpu_memory.h"
#include "tests/suite/harness.h"

enum { REPORT_SIZE = 900 };

gaspi_rank_t me, ranks, next, previous, partner;

static char speaker[TEST_NAME_MAX + 64] = FAILED_MARK; /* how each report begins */
static const char *test_name;
/* Relaxed: it is only a hint, and must not hide a race from the thread sanitizer. */
static const char *_Atomic last_place = "its start";
static gaspi_config_t defaults;
static configure_function *configured_by;

void reach(const char *place)
{
    atomic_store_explicit(&last_place, place, memory_order_relaxed);
}

void fail(const char *place, const char *format, ...)
{
    char reason[REPORT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    dprintf(STDOUT_FILENO, "%s%s: %s\n", speaker, place, reason);
    _exit(EXIT_FAILURE);
}

static void report_hang(int signal_number)
{
    (void)signal_number;
    char line[REPORT_SIZE];
    char *end = stpcpy(line, speaker);
    end = stpcpy(end, atomic_load_explicit(&last_place, memory_order_relaxed));
    end = stpcpy(end, ": hung here or soon after\n");
    if (write(STDOUT_FILENO, line, (size_t)(end - line)) > 0)
        sleep(2); /* lets the other ranks report before the launcher ends them */
    _exit(EXIT_FAILURE);
}

static void name_speaker(void)
{
    if (ranks)
        snprintf(speaker, sizeof speaker, FAILED_MARK "%s on rank %u, ", test_name, me);
    else
        snprintf(speaker, sizeof speaker, FAILED_MARK "%s before init, ", test_name);
}

uint64_t test_seed(void)
{
    return options.seed;
}

unsigned scaled(size_t full)
{
    return (unsigned)((full * options.scale + FULL_SCALE - 1) / FULL_SCALE);
}

void learn_ranks(void)
{
    OK(gaspi_proc_rank(&me));
    OK(gaspi_proc_num(&ranks));
    next = (gaspi_rank_t)((me + 1) % ranks);
    previous = (gaspi_rank_t)((me + ranks - 1) % ranks);
    partner = me ^ 1;
    name_speaker();
    EQUAL(ranks, catalogue_find(test_name)->test->ranks);
}

void start(configure_function *configure)
{
    gaspi_config_t config = defaults;
    if (configure)
        configure(&config);
    configured_by = configure;
    OK(gaspi_config_set(config));
    has_gpu(); /* a stand-in has no device file, so it is loaded before the library looks */
    OK(gaspi_proc_init(BLOCK));
    learn_ranks();
}

void stop(void)
{
    OK(gaspi_proc_term(BLOCK));
}

static bool report_finish(void)
{
    return write(STDOUT_FILENO, FINISHED_MARK "\n", sizeof FINISHED_MARK) > 0;
}

void leave_job(void)
{
    _exit(report_finish() ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void provide_runtime(configure_function *configure)
{
    gaspi_number_t initialized;
    OK(gaspi_initialized(&initialized));
    if (initialized && configure == configured_by)
        return;
    if (initialized)
        stop();
    start(configure);
}

/* The last barrier also keeps every rank in this test until all have passed it. */
static void tidy_up(void)
{
    gaspi_number_t count;
    OK(gaspi_queue_num(&count));
    for (gaspi_queue_id_t queue = 0; queue != count; queue++)
        OK(gaspi_wait(queue, BLOCK));
    SYNC();

    gaspi_segment_id_t segments[UCHAR_MAX];
    OK(gaspi_segment_num(&count));
    OK(gaspi_segment_list(count, segments));
    for (gaspi_number_t i = 0; i < count; i++)
        delete_segment(segments[i]);
    for (gaspi_group_t group = UCHAR_MAX; group > ALL; group--)
        if (gaspi_group_size(group, &count) == GASPI_SUCCESS)
            OK(gaspi_group_delete(group));
    EQUAL(corrupt_ranks(), 0);
    SYNC();
}

int rank_main(char **names)
{
    signal(SIGALRM, report_hang);
    OK(gaspi_config_get(&defaults));
    bool owned = false;
    for (; *names; names++) {
        const struct entry *entry = catalogue_find(*names);
        if (!entry)
            fail(HERE, "there is no test %s", *names);
        test_name = entry->name;
        name_speaker();
        dprintf(STDOUT_FILENO, STARTED_MARK "%s\n", test_name);
        alarm((unsigned)options.patience);

        owned = entry->test->owns_job;
        if (!owned)
            provide_runtime(entry->test->configure);
        entry->test->run();
        if (!owned)
            tidy_up();
    }
    if (!owned)
        stop();
    return report_finish() ? EXIT_SUCCESS : EXIT_FAILURE;
}
