#include "launcher/plan/cmd_line.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "common/launch/machinefile.h"
#include "launcher/util/argv.h"

const char cmd_line_help[] =
    "Usage: gaspi_run [options] program [arguments]\n"
    "Starts a GASPI job. Without -m, a Slurm or PBS allocation supplies the hosts, or else\n"
    "all ranks run on this host.\n"
    "\n"
    "  -n, --nodes N           start N ranks: the first N of the machine file or allocation\n"
    "  -m, --machinefile FILE  hosts in rank order, a line each: HOST, HOST:N or HOST slots=N\n"
    "  -b, --binary FILE       run another program as rank 0\n"
    "  -x NAME[=VALUE]         give the ranks on all hosts this variable\n"
    "      --tag-output        start each line of output with its rank\n"
    "      --output-dir DIR    write each rank's output to DIR/rank.N.out and rank.N.err\n"
    "  -N, --NUMA              pin local rank k to NUMA node k in gaspi_proc_init\n"
    "      --bind-to WHAT      bind each rank to a core or a numa node, or none (default)\n"
    "      --on-failure WHAT   end the job when rank 0 fails (root, default), when any rank\n"
    "                          fails (abort), or never (continue)\n"
    "      --timeout SECONDS   then say what each rank is waiting for, and end the job;\n"
    "                          SIGUSR1 asks for that report at any time\n"
    "  -d, --debug             run rank 0 under gdb\n"
    "  -p, --ping              start no rank until every host has answered\n"
    "  -V, --version           print the version\n"
    "  -h, --help              print this text\n";

enum {
    OPTION_BIND_TO = 256,
    OPTION_ON_FAILURE,
    OPTION_OUTPUT_DIR,
    OPTION_TAG_OUTPUT,
    OPTION_TIMEOUT
};

static const struct option long_options[] = {
    {"nodes", required_argument, NULL, 'n'},
    {"machinefile", required_argument, NULL, 'm'},
    {"binary", required_argument, NULL, 'b'},
    {"NUMA", no_argument, NULL, 'N'},
    {"bind-to", required_argument, NULL, OPTION_BIND_TO},
    {"on-failure", required_argument, NULL, OPTION_ON_FAILURE},
    {"tag-output", no_argument, NULL, OPTION_TAG_OUTPUT},
    {"output-dir", required_argument, NULL, OPTION_OUTPUT_DIR},
    {"timeout", required_argument, NULL, OPTION_TIMEOUT},
    {"debug", no_argument, NULL, 'd'},
    {"ping", no_argument, NULL, 'p'},
    {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

static const char *const bind_to_names[] = {
    [BIND_TO_NONE] = "none", [BIND_TO_CORE] = "core", [BIND_TO_NUMA] = "numa", NULL};
static const char *const on_failure_names[] = {[ON_FAILURE_ROOT] = "root",
                                               [ON_FAILURE_ABORT] = "abort",
                                               [ON_FAILURE_CONTINUE] = "continue",
                                               NULL};

static int position_of(const char *name, const char *const names[])
{
    for (int i = 0; names[i]; i++)
        if (strcmp(name, names[i]) == 0)
            return i;
    return -1;
}

static bool parse_rank_count(const char *text, struct cmd_line *options)
{
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > RANKS_MAX)
        return REFUSE(options->error, "-n takes a number of ranks from 1 to %d, not '%s'",
                      RANKS_MAX, text);
    options->rank_count = (unsigned)count;
    return true;
}

static bool parse_time_limit(const char *text, struct cmd_line *options)
{
    char *end;
    options->time_limit = strtod(text, &end);
    if (!*end && options->time_limit > 0 && options->time_limit <= 366 * 86400)
        return true;
    return REFUSE(options->error,
                  "--timeout takes a number of seconds above 0, up to a year, not '%s'", text);
}

static bool add_export(const char *text, struct cmd_line *options)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    if (length == 0 || (text[length] && text[length] != '='))
        return REFUSE(options->error, "-x takes NAME or NAME=VALUE, not '%s'", text);
    if (!options->exports)
        options->exports = argv_new();
    argv_append(&options->exports, &options->export_count, text);
    return true;
}

static bool apply(int option, const char *word, struct cmd_line *options)
{
    int choice;
    switch (option) {
    case 'n':
        return parse_rank_count(optarg, options);
    case 'm':
        options->machinefile = optarg;
        return true;
    case 'b':
        options->root_program = optarg;
        return true;
    case 'N':
        options->numa = true;
        return true;
    case 'd':
        options->debug = true;
        return true;
    case 'x':
        return add_export(optarg, options);
    case OPTION_TAG_OUTPUT:
        options->tag_output = true;
        return true;
    case OPTION_OUTPUT_DIR:
        options->output_directory = optarg;
        return *optarg || REFUSE(options->error, "--output-dir takes a directory, not ''");
    case OPTION_TIMEOUT:
        return parse_time_limit(optarg, options);
    case 'p':
        options->ping = true;
        return true;
    case 'V':
        options->version = true;
        return true;
    case 'h':
        options->help = true;
        return true;
    case OPTION_BIND_TO:
        choice = position_of(optarg, bind_to_names);
        if (choice < 0)
            return REFUSE(options->error, "--bind-to takes core, numa or none, not '%s'", optarg);
        options->bind_to = (enum bind_to)choice;
        return true;
    case OPTION_ON_FAILURE:
        choice = position_of(optarg, on_failure_names);
        if (choice < 0)
            return REFUSE(options->error, "--on-failure takes root, abort or continue, not '%s'",
                          optarg);
        options->on_failure = (enum on_failure)choice;
        return true;
    case ':':
        return REFUSE(options->error, "option '%s' needs a value", word);
    default:
        return REFUSE(options->error, "unknown option '%s'", word);
    }
}

bool cmd_line_parse(int argc, char **argv, struct cmd_line *options)
{
    *options = (struct cmd_line){0};
    optind = 0;
    while (!options->help && !options->version) {
        const char *word = argv[optind > 0 ? optind : 1];
        /* "+" leaves everything after the program to the program. */
        int option = getopt_long(argc, argv, "+:n:m:b:x:NdphV", long_options, NULL);
        if (option == -1)
            break;
        if (!apply(option, word, options))
            return false;
    }
    if (options->help || options->version)
        return true;
    if (optind >= argc)
        return REFUSE(options->error, "no program to run");
    if (options->numa && options->bind_to != BIND_TO_NONE)
        return REFUSE(options->error, "-N and --bind-to both place the ranks; give one of them");
    options->command = argv + optind;
    return true;
}
