/* gaspi_perf: runs the chosen tests, a row for each size and number of threads. */
#include <GASPI_Ext.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/common.h"
#include "config.h"
#include "tools/perf/mirror.h"
#include "tools/perf/options.h"
#include "tools/perf/report.h"
#include "tools/perf/site.h"
#include "tools/perf/thread_pool.h"
#include "tools/perf/verify.h"
#include "tools/perf/world.h"

enum { EXIT_USAGE = 2, DEFAULT_BLOCKS_MAX = 64 << 20 };

static struct options options;

/* Works before gaspi_proc_init, so that a job prints its help or usage error only once. */
static bool is_rank_0(void)
{
    const char *rank = getenv("PMIX_RANK");
    if (!rank)
        rank = getenv("GASPI_RANK");
    return !rank || strcmp(rank, "0") == 0;
}

static int print_help_or_error(bool is_valid)
{
    if (!is_rank_0())
        return EXIT_SUCCESS;
    if (!is_valid) {
        fprintf(stderr, "gaspi_perf: %s; see gaspi_perf --help\n", options.error);
        return EXIT_USAGE;
    }
    fputs(options.help ? options_help : "gaspi_perf (" PACKAGE_NAME ") " PACKAGE_VERSION "\n",
          stdout);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* If gaspi_proc_init fails, the library has printed the cause. */
static bool join(void)
{
    gaspi_config_t config;
    MUST(gaspi_config_get, &config);
    config.queue_num = (gaspi_number_t)larger(config.queue_num, options.threads.largest);
    config.allreduce_elem_max =
        (gaspi_number_t)larger(config.allreduce_elem_max, options.sizes.largest / sizeof(double));
    MUST(gaspi_config_set, config);
    if ((options.verify ? site_init() : gaspi_proc_init(GASPI_BLOCK)) != GASPI_SUCCESS)
        return false;
    MUST(gaspi_proc_rank, &world.rank);
    MUST(gaspi_proc_num, &world.rank_count);
    return true;
}

/* Why the test has no row of that size, or NULL. */
static const char *reason_to_skip(const struct test *test, size_t size)
{
    gaspi_size_t passive_max;
    MUST(gaspi_passive_transfer_size_max, &passive_max);
    if (test_has(test, IS_PASSIVE) && world.peer == 0)
        return "it needs a peer other than rank 0";
    if (test_has(test, IS_PASSIVE) && size > passive_max)
        return "it needs a size below 64K";
    if (test_has(test, IS_REDUCTION) && size % sizeof(double) != 0)
        return "it needs a size that is a multiple of 8";
    if (test_has(test, HAS_BLOCK_PER_RANK) && options.has_default_sizes &&
        size * world.rank_count > DEFAULT_BLOCKS_MAX)
        return "it needs --sizes with so many ranks";
    return NULL;
}

/* Returns the number of rows with wrong data. */
static unsigned run_test(const struct test *test)
{
    static const struct number_list no_bytes = {.count = 1},
                                    one_thread = {.values = {1}, .count = 1},
                                    one_word = {.values = {sizeof(gaspi_atomic_value_t)},
                                                .count = 1};
    const struct number_list *sizes = test_has(test, IS_SIZED)    ? &options.sizes
                                      : test_has(test, IS_ATOMIC) ? &one_word
                                                                  : &no_bytes;
    const struct number_list *threads =
        test_has(test, IS_THREADED) ? &options.threads : &one_thread;
    const char *skip_reason = NULL;
    unsigned row_count = 0, wrong_count = 0;
    for (unsigned t = 0; t < threads->count; t++)
        for (unsigned s = 0; s < sizes->count; s++) {
            skip_reason = reason_to_skip(test, sizes->values[s]);
            if (skip_reason)
                continue;
            struct measurement row =
                measure(test, sizes->values[s], (unsigned)threads->values[t], options.seconds);
            row_count++;
            wrong_count += row.is_wrong;
            if (world.rank == 0)
                report_row(&row);
        }
    if (row_count == 0 && skip_reason && world.rank == 0)
        fprintf(stderr, "gaspi_perf: left out %s: %s\n", test->name, skip_reason);
    return wrong_count;
}

static int run_tests(void)
{
    if (options.on_gpu)
        mirror_open_gpu();
    world_form_pair((gaspi_rank_t)options.peer);
    bool is_in_pair = world.is_origin || world.is_target;
    if (is_in_pair) {
        pairs_open(options.sizes.largest, (unsigned)options.threads.largest);
        thread_pool_open((unsigned)options.threads.largest);
    }
    if (world.rank == 0)
        report_begin(options.csv);
    unsigned wrong_count = 0;
    for (unsigned i = 0; i < options.test_count; i++)
        if (is_in_pair || test_has(options.tests[i], IS_COLLECTIVE))
            wrong_count += run_test(options.tests[i]);
    thread_pool_close();
    pairs_close();
    collectives_close();
    mirror_close_gpu();
    if (wrong_count == 0 || world.rank != 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "gaspi_perf: wrong data arrived in %u of the rows\n", wrong_count);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    bool is_valid = options_parse(argc, argv, &options);
    if (!is_valid || options.help || options.version)
        return print_help_or_error(is_valid);
    if (options.on_gpu && !mirror_choose_gpu()) {
        fputs("gaspi_perf: --memory gpu needs a GPU; see what gaspi_info lists\n", stderr);
        return EXIT_FAILURE;
    }
    if (!join())
        return EXIT_FAILURE;
    if (options.peer == PEER_LAST)
        options.peer = world.rank_count - 1;
    int status = EXIT_SUCCESS;
    if (options.verify) {
        status = verify(options.seconds);
    } else if (options.peer < world.rank_count) {
        status = run_tests();
    } else if (world.rank == 0) {
        fprintf(stderr, "gaspi_perf: --peer takes a rank of this job, from 0 to %d, not %ld\n",
                world.rank_count - 1, options.peer);
        status = EXIT_USAGE;
    }
    MUST(gaspi_barrier, GASPI_GROUP_ALL, GASPI_BLOCK);
    MUST(gaspi_proc_term, GASPI_BLOCK);
    return status;
}
