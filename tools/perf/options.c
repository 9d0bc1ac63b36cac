#include "tools/perf/options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/common.h"
#include "common/launch/machinefile.h"
#include "tools/perf/thread_pool.h"

const char options_help[] =
    "Usage: gaspi_perf [options]\n"
    "Measures latency, bandwidth, message rate and overlap with computing, names the route in\n"
    "use and checks the data. Start it as a job, as in: gaspi_run -n 2 gaspi_perf. Without\n"
    "options it gives an overview in about ten seconds.\n"
    "\n"
    "  -t, --tests LIST    run these tests, or pair, collectives or all (default)\n"
    "  -s, --sizes LIST    bytes, from 1 to 1G; K, M and G are powers of 1024\n"
    "                      (default 8,4K,32K,1M)\n"
    "  -j, --threads LIST  threads on each rank of the pair, from 1 (default) to 16\n"
    "  -p, --peer RANK     the rank that forms the pair with rank 0 (default: the last)\n"
    "  -T, --time SECONDS  measure each row for about this long (default 0.12)\n"
    "      --memory KIND   where segments and buffers lie: host (default) or gpu\n"
    "      --csv           print comma-separated values instead of a table\n"
    "      --verify        check the network instead, as described below\n"
    "  -h, --help          print this text\n"
    "      --version       print the version\n"
    "\n"
    "A LIST has commas between its items. Among numbers, FROM:TO doubles from the one up to the\n"
    "other, as in --sizes 8:4M.\n"
    "\n"
    "The tests of the pair are write, read, notify, write_notify, read_notify, write_list,\n"
    "read_list, write_list_notify, read_list_notify, fetch_add, compare_swap and passive. Other\n"
    "ranks sleep meanwhile, and a single rank is its own peer. Each thread has its own queue and\n"
    "memory. A list moves its bytes in 8 pieces. The test passive uses one thread, needs two\n"
    "ranks, and leaves out sizes from 64K up.\n"
    "\n"
    "The collectives are barrier, allreduce, allreduce_user, broadcast, allgather, allgatherv,\n"
    "alltoall and alltoallv. One thread of every rank takes part. Reductions sum doubles, and\n"
    "leave out sizes that are no multiple of 8. The root of a broadcast moves on with each call.\n"
    "Without --sizes, rows whose blocks add up to more than 64M on a rank are left out.\n"
    "\n"
    "With --memory gpu, a rank takes its first GPU, or the one that GASPI_GPU_AFFINITY names.\n"
    "\n"
    "A figure is the median of up to five timed batches. The columns are:\n"
    "\n"
    "  test        the operation\n"
    "  bytes       the size of one operation; for a collective, of one rank's block\n"
    "  threads     the threads that work at once on each rank\n"
    "  latency_us  microseconds for one operation at a time. For writes, notify and passive it\n"
    "              is half a ping-pong, in which gaspi_notify follows a plain write. For reads\n"
    "              and atomics it lasts until the result is here, and for collectives it is\n"
    "              the slowest rank's time for each call\n"
    "  MB/s        millions of bytes per second: bytes times Mops/s\n"
    "  Mops/s      millions of operations per second, of all threads together, until all have\n"
    "              arrived. Each thread posts a window of 64, or as many as fit in 4M, and\n"
    "              calls gaspi_wait. Other calls block, and follow each other\n"
    "  overlap_%   the share of a window's time that is hidden when rank 0 computes for as long\n"
    "              between posting and waiting; for writes and reads from 4K up. It is near 0\n"
    "              where the posting thread copies the data itself\n"
    "  data        ok, or WRONG if after any batch a byte, notification or atomic value was not\n"
    "              what was sent\n"
    "\n"
    "The route is shm, verbs or tcp, or self within one rank. For collectives it names all that\n"
    "rank 0 has to the others, joined by +. The table gives routes and hosts in its first lines.\n"
    "CSV has the columns test, bytes, threads, latency_us, MB_per_s, Mops_per_s,\n"
    "overlap_percent, data, ranks, route, host and peer_host, empty where they do not apply.\n"
    "\n"
    "With --verify, it checks order, atomics and the path between every two ranks, under load,\n"
    "for 50 seconds or --time, and takes no other option. It prints the hosts, cards, settings\n"
    "and results, in a report that is fit to be sent with a question.\n"
    "\n"
    "The exit status is 0 on success, 1 after wrong data or a failure, and 2 for a bad option.\n";

enum {
    OPTION_CSV = 256,
    OPTION_MEMORY,
    OPTION_VERIFY,
    OPTION_VERSION,
    SIZE_LIMIT = 1 << 30,
    SECONDS_MAX = 3600
};

static const struct option long_options[] = {
    {"tests", required_argument, NULL, 't'},
    {"sizes", required_argument, NULL, 's'},
    {"threads", required_argument, NULL, 'j'},
    {"peer", required_argument, NULL, 'p'},
    {"time", required_argument, NULL, 'T'},
    {"csv", no_argument, NULL, OPTION_CSV},
    {"verify", no_argument, NULL, OPTION_VERIFY},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {"memory", required_argument, NULL, OPTION_MEMORY},
    {0},
};

/* Reads "4096", "4K" or "4KiB", and moves past it. 0 if it is not from 1 to `most`. */
static size_t read_number(const char **text, size_t most)
{
    static const char units[] = "KMG";
    if (!isdigit((unsigned char)**text))
        return 0;
    char *end;
    unsigned long long number = strtoull(*text, &end, 10);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    long shift = unit ? 10 * (unit - units + 1) : 0;
    if (unit)
        end += strncmp(end + 1, "iB", 2) == 0 ? 3 : 1;
    *text = end;
    return number <= most >> shift ? (size_t)number << shift : 0;
}

static bool parse_numbers(const char *text, size_t most, struct number_list *number_list)
{
    *number_list = (struct number_list){0};
    do {
        size_t from = read_number(&text, most), to = from;
        if (*text == ':') {
            text++;
            to = read_number(&text, most);
        }
        if (from == 0 || to < from || (*text && *text != ','))
            return false;
        for (; from <= to; from *= 2) {
            if (number_list->count == LIST_MAX)
                return false;
            number_list->values[number_list->count++] = from;
            number_list->largest = larger(number_list->largest, from);
        }
    } while (*text++);
    return true;
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncmp(text, word, length) == 0;
}

/* Chooses each test once, however often it is named. False if none has that name. */
static bool choose_tests(const char *name, size_t length, const struct test *family,
                         const char *family_name, struct options *options)
{
    bool wants_all = is_word(name, length, "all") || is_word(name, length, family_name);
    bool is_known = false;
    for (const struct test *test = family; test->name; test++) {
        if (!wants_all && !is_word(name, length, test->name))
            continue;
        is_known = true;
        unsigned place = 0;
        while (place < options->test_count && options->tests[place] != test)
            place++;
        if (place == options->test_count)
            options->tests[options->test_count++] = test;
    }
    return is_known;
}

static bool parse_tests(const char *text, struct options *options)
{
    do {
        size_t length = strcspn(text, ",");
        bool is_known = choose_tests(text, length, pair_tests, "pair", options);
        is_known |= choose_tests(text, length, collective_tests, "collectives", options);
        if (!is_known)
            return REFUSE(options->error, "no test is named '%.*s'", (int)length, text);
        text += length;
    } while (*text++);
    return true;
}

static bool apply(int option, const char *word, struct options *options)
{
    char *end;
    switch (option) {
    case 't':
        return parse_tests(optarg, options);
    case 's':
        options->has_default_sizes = false;
        return parse_numbers(optarg, SIZE_LIMIT, &options->sizes) ||
               REFUSE(options->error,
                      "--sizes takes up to %d sizes from 1 to 1G, as in 8,4K:1M, not '%s'",
                      LIST_MAX, optarg);
    case 'j':
        return parse_numbers(optarg, THREADS_MAX, &options->threads) ||
               REFUSE(options->error, "--threads takes numbers from 1 to %d, as in 1,4, not '%s'",
                      THREADS_MAX, optarg);
    case 'p':
        options->peer = strtol(optarg, &end, 10);
        return (isdigit((unsigned char)*optarg) && !*end && options->peer < RANKS_MAX) ||
               REFUSE(options->error, "--peer takes a rank, not '%s'", optarg);
    case 'T':
        options->seconds = strtod(optarg, &end);
        return (!*end && options->seconds > 0 && options->seconds <= SECONDS_MAX) ||
               REFUSE(options->error, "--time takes seconds, above 0 and up to %d, not '%s'",
                      SECONDS_MAX, optarg);
    case OPTION_MEMORY:
        options->on_gpu = strcmp(optarg, "gpu") == 0;
        return options->on_gpu || strcmp(optarg, "host") == 0 ||
               REFUSE(options->error, "--memory takes host or gpu, not '%s'", optarg);
    case OPTION_CSV:
        options->csv = true;
        return true;
    case OPTION_VERIFY:
        options->verify = true;
        return true;
    case 'h':
        options->help = true;
        return true;
    case OPTION_VERSION:
        options->version = true;
        return true;
    case ':':
        return REFUSE(options->error, "option '%s' needs a value", word);
    default:
        return REFUSE(options->error, "unknown option '%s'", word);
    }
}

bool options_parse(int argc, char **argv, struct options *options)
{
    *options = (struct options){.has_default_sizes = true, .peer = PEER_LAST};
    parse_numbers("8,4K,32K,1M", SIZE_LIMIT, &options->sizes);
    parse_numbers("1", THREADS_MAX, &options->threads);
    const char *for_measuring = NULL;
    while (!options->help && !options->version) {
        const char *word = argv[optind];
        int option = getopt_long(argc, argv, "+:t:s:j:p:T:h", long_options, NULL);
        if (option == -1 && optind < argc)
            return REFUSE(options->error, "unexpected argument '%s'", argv[optind]);
        if (option == -1)
            break;
        if (!apply(option, word, options))
            return false;
        if (option == OPTION_CSV || option == OPTION_MEMORY ||
            (option < OPTION_CSV && strchr("tsjp", option)))
            for_measuring = word;
    }
    if (options->verify && for_measuring)
        return REFUSE(options->error, "--verify does not go with '%s'", for_measuring);
    if (options->seconds == 0)
        options->seconds = options->verify ? 50 : 0.12;
    return options->test_count > 0 || parse_tests("all", options);
}
