#include "launcher/plan/cmd_line.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "common/launch/machinefile.h"
#include "launcher/util/argv.h"
#include "launcher/util/fatal.h"
#include "launcher/util/signal_names.h"

const char cmd_line_help[] =
    "Usage: gaspi_run [options] program [arguments] [: -n N program [arguments]]...\n"
    "Starts a GASPI job. Without -m, a Slurm or PBS allocation supplies the hosts, or else\n"
    "all ranks run on this host.\n"
    "\n"
    "  -n, -np, --nodes N      start N ranks: the first N of the machine file or allocation\n"
    "  -m, --machinefile FILE  hosts in rank order, a line each: HOST, HOST:N or HOST slots=N\n"
    "      --map-by WHAT       fill one host after the other (slot, default), or go round (node)\n"
    "      --wdir DIR          start the ranks in this directory\n"
    "  -b, --binary FILE       run another program as rank 0\n"
    "  -x NAME[=VALUE]         give the ranks on all hosts this variable\n"
    "      --tag-output        start each line of output with its rank\n"
    "      --output-dir DIR    write each rank's output to DIR/rank.N.out and rank.N.err\n"
    "  -N, --NUMA              pin local rank k to NUMA node k in gaspi_proc_init\n"
    "      --bind-to WHAT      bind each rank to a core or a numa node, or none at all\n"
    "      --cpus-per-rank N   bind each rank to N CPUs of its own (default: Slurm's -c)\n"
    "      --report-bindings   say which CPUs each rank may use\n"
    "      --on-failure WHAT   end the job when rank 0 fails (root, default), when any rank\n"
    "                          fails (abort), or never (continue)\n"
    "      --exit-status WHOSE of the first rank to fail (first, default) or rank 0 (root)\n"
    "      --forward-signals LIST\n"
    "                          pass these on to the ranks, like USR2, and go on\n"
    "      --grace SECONDS     the time from SIGTERM to SIGKILL (default 2)\n"
    "      --timeout SECONDS   then say what each rank is waiting for, and end the job;\n"
    "                          SIGUSR1 asks for that report at any time\n"
    "      --check             delay requests, and end the job at a race or another misuse\n"
    "      --profile           end with a table of time by call, bytes by peer and imbalance\n"
    "      --backtrace         have a rank that crashes print its backtrace\n"
    "  -d, --debug[=RANK]      run rank 0, or that rank, under gdb\n"
    "  -p, --ping              start no rank until every host has answered\n"
    "  -V, --version           print the version\n"
    "  -h, --help              print this text\n";

enum {
    OPTION_BACKTRACE = 256,
    OPTION_BIND_TO,
    OPTION_CHECK,
    OPTION_CPUS_PER_RANK,
    OPTION_EXIT_STATUS,
    OPTION_FORWARD_SIGNALS,
    OPTION_GRACE,
    OPTION_MAP_BY,
    OPTION_ON_FAILURE,
    OPTION_OUTPUT_DIR,
    OPTION_PROFILE,
    OPTION_REPORT_BINDINGS,
    OPTION_TAG_OUTPUT,
    OPTION_TIMEOUT,
    OPTION_WDIR,
};
enum { CPUS_PER_RANK_MAX = 8192, YEAR_SECONDS = 366 * 86400 };

static const struct option long_options[] = {
    {"nodes", required_argument, NULL, 'n'},
    {"np", required_argument, NULL, 'n'},
    {"machinefile", required_argument, NULL, 'm'},
    {"hostfile", required_argument, NULL, 'm'},
    {"map-by", required_argument, NULL, OPTION_MAP_BY},
    {"wdir", required_argument, NULL, OPTION_WDIR},
    {"cpus-per-rank", required_argument, NULL, OPTION_CPUS_PER_RANK},
    {"report-bindings", no_argument, NULL, OPTION_REPORT_BINDINGS},
    {"exit-status", required_argument, NULL, OPTION_EXIT_STATUS},
    {"forward-signals", required_argument, NULL, OPTION_FORWARD_SIGNALS},
    {"grace", required_argument, NULL, OPTION_GRACE},
    {"binary", required_argument, NULL, 'b'},
    {"NUMA", no_argument, NULL, 'N'},
    {"bind-to", required_argument, NULL, OPTION_BIND_TO},
    {"on-failure", required_argument, NULL, OPTION_ON_FAILURE},
    {"tag-output", no_argument, NULL, OPTION_TAG_OUTPUT},
    {"output-dir", required_argument, NULL, OPTION_OUTPUT_DIR},
    {"timeout", required_argument, NULL, OPTION_TIMEOUT},
    {"check", no_argument, NULL, OPTION_CHECK},
    {"profile", no_argument, NULL, OPTION_PROFILE},
    {"backtrace", no_argument, NULL, OPTION_BACKTRACE},
    {"debug", optional_argument, NULL, 'd'},
    {"ping", no_argument, NULL, 'p'},
    {"version", no_argument, NULL, 'V'},
    {"help", no_argument, NULL, 'h'},
    {0},
};

/* Finds the option's value among two or three names. */
static bool parse_choice(const char *option, const char *const names[3], int *choice,
                         struct cmd_line *options)
{
    for (*choice = 0; *choice < 3 && names[*choice]; ++*choice)
        if (strcmp(optarg, names[*choice]) == 0)
            return true;
    return REFUSE(options->error, "%s takes %s%s%s or %s, not '%s'", option, names[0],
                  names[2] ? ", " : "", names[2] ? names[1] : "", names[names[2] ? 2 : 1], optarg);
}

static bool parse_number(const char *expectation, long least, long most, unsigned *number,
                         struct cmd_line *options)
{
    char *end;
    long value = strtol(optarg, &end, 10);
    *number = (unsigned)value;
    return (*optarg && !*end && value >= least && value <= most) ||
           REFUSE(options->error, "%s from %ld to %ld, not '%s'", expectation, least, most, optarg);
}

static bool parse_seconds(double *seconds)
{
    char *end;
    *seconds = strtod(optarg, &end);
    return *optarg && !*end && *seconds >= 0 && *seconds <= YEAR_SECONDS;
}

static bool add_signals(const char *list, struct cmd_line *options)
{
    do {
        size_t length = strcspn(list, ",");
        int signal = signal_from_name(list, length);
        if (signal == 0)
            return REFUSE(options->error,
                          "--forward-signals takes a list of " FORWARDABLE_NAMES ", not '%.*s'",
                          (int)length, list);
        options->forwarded_signals |= signal_bit(signal);
        list += length;
    } while (*list++);
    return true;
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

static bool apply_choice(int option, struct cmd_line *options)
{
    int choice;
    bool is_known;
    if (option == OPTION_BIND_TO) {
        static const enum bind_to places[] = {BIND_TO_CORE, BIND_TO_NUMA, BIND_TO_NONE};
        is_known =
            parse_choice("--bind-to", (const char *[3]){"core", "numa", "none"}, &choice, options);
        options->bind_to = is_known ? places[choice] : BIND_TO_AUTO;
    } else if (option == OPTION_ON_FAILURE) {
        is_known = parse_choice("--on-failure", (const char *[3]){"root", "abort", "continue"},
                                &choice, options);
        options->on_failure = (enum on_failure)choice;
        options->has_on_failure = true;
    } else if (option == OPTION_MAP_BY) {
        is_known = parse_choice("--map-by", (const char *[3]){"slot", "node"}, &choice, options);
        options->maps_by_node = choice == 1;
    } else {
        is_known =
            parse_choice("--exit-status", (const char *[3]){"first", "root"}, &choice, options);
        options->returns_root_status = choice == 1;
    }
    return is_known;
}

static bool apply(int option, const char *word, struct cmd_line *options)
{
    switch (option) {
    case 'n':
        return parse_number("-n takes a number of ranks", 1, RANKS_MAX, &options->rank_count,
                            options);
    case OPTION_CPUS_PER_RANK:
        return parse_number("--cpus-per-rank takes a number", 1, CPUS_PER_RANK_MAX,
                            &options->cpus_per_rank, options);
    case OPTION_REPORT_BINDINGS:
        options->reports_bindings = true;
        return true;
    case OPTION_WDIR:
        options->working_directory = optarg;
        return *optarg || REFUSE(options->error, "--wdir takes a directory, not ''");
    case OPTION_FORWARD_SIGNALS:
        return add_signals(optarg, options);
    case OPTION_GRACE:
        options->has_grace = true;
        return parse_seconds(&options->grace) ||
               REFUSE(options->error, "--grace takes a number of seconds, up to a year, not '%s'",
                      optarg);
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
        return !optarg || parse_number("--debug takes a rank", 0, RANKS_MAX - 1,
                                       &options->debugged_rank, options);
    case 'x':
        return add_export(optarg, options);
    case OPTION_CHECK:
        return add_export("GASPI_CHECK=1", options);
    case OPTION_PROFILE:
        return add_export("GASPI_PROFILE=on", options);
    case OPTION_BACKTRACE:
        return add_export("GASPI_BACKTRACE=on", options);
    case OPTION_TAG_OUTPUT:
        options->tag_output = true;
        return true;
    case OPTION_OUTPUT_DIR:
        options->output_directory = optarg;
        return *optarg || REFUSE(options->error, "--output-dir takes a directory, not ''");
    case OPTION_TIMEOUT:
        return (parse_seconds(&options->time_limit) && options->time_limit > 0) ||
               REFUSE(options->error,
                      "--timeout takes a number of seconds above 0, up to a year, not '%s'",
                      optarg);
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
    case OPTION_ON_FAILURE:
    case OPTION_MAP_BY:
    case OPTION_EXIT_STATUS:
        return apply_choice(option, options);
    case ':':
        return REFUSE(options->error, "option '%s' needs a value", word);
    default:
        return REFUSE(options->error, "unknown option '%s'", word);
    }
}

/* The words up to the next program, as getopt takes them: the first is skipped. */
struct section {
    int count;
    char **words;
};

/* Long options may have one dash, as with mpirun. They must then be whole, or its -v and -c would
 * pass for some of ours. */
static int next_option(struct section section, const char **word)
{
    *word = section.words[optind > 0 ? optind : 1];
    int index = -1;
    /* "+" leaves everything after the program to the program. */
    int option =
        getopt_long_only(section.count, section.words, "+:n:m:b:x:NdphV", long_options, &index);
    bool is_cut = index >= 0 && (*word)[1] != '-' &&
                  strcspn(*word + 1, "=") != strlen(long_options[index].name);
    return is_cut ? '?' : option;
}

/* Its value, which may be `next`; NULL if the word is no -n. */
static const char *rank_count_in(const char *word, const char *next)
{
    static const char *const names[] = {"--nodes", "-nodes", "--np", "-np", "-n"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        size_t length = strlen(names[i]);
        if (strncmp(word, names[i], length) == 0)
            return !word[length] ? next : word + length + (word[length] == '=');
    }
    return NULL;
}

/* A colon is the program's own argument, as in `cut -d : -f 1`, unless options follow, and among
 * them a number of ranks. */
static bool starts_app(char **words)
{
    if (strcmp(*words, ":") != 0 || !words[1] || *words[1] != '-')
        return false;
    for (words++; *words && strcmp(*words, ":") != 0; words++) {
        const char *count = rank_count_in(words[0], words[1]);
        if (count && isdigit((unsigned char)count[*count == '-']))
            return true;
    }
    return false;
}

static bool parse_options(struct section section, struct cmd_line *options)
{
    const char *word;
    optind = 0;
    for (int option;
         !options->help && !options->version && (option = next_option(section, &word)) != -1;) {
        if (options->app_count > 0 && option != 'n' && option != '?')
            return REFUSE(options->error,
                          "'%s' is for the whole job; put it before the first program", word);
        if (!apply(option, word, options))
            return false;
    }
    return true;
}

/* Adds the program behind the options that were just parsed, and moves on to the next section. */
static bool take_app(struct section *section, struct cmd_line *options)
{
    int program = optind;
    if (program >= section->count)
        return REFUSE(options->error, "no program to run");
    options->apps =
        must_have(reallocarray(options->apps, options->app_count + 1, sizeof *options->apps));
    options->apps[options->app_count++] = (struct app){.command = section->words + program};
    int end = program + 1;
    if (program > 1 && strcmp(section->words[program - 1], "--") == 0)
        end = section->count;
    while (section->words[end] && !starts_app(section->words + end))
        end++;
    *section = (struct section){section->count - end, section->words + end};
    return true;
}

static bool check_binding(struct cmd_line *options)
{
    if (options->numa && options->bind_to >= BIND_TO_CORE)
        return REFUSE(options->error, "-N and --bind-to both place the ranks; give one of them");
    if (options->cpus_per_rank > 0 &&
        (options->numa || options->bind_to == BIND_TO_NUMA || options->bind_to == BIND_TO_NONE))
        return REFUSE(options->error,
                      "--cpus-per-rank and %s both place the ranks; give one of them",
                      options->numa ? "-N" : "--bind-to");
    return true;
}

bool cmd_line_parse(int argc, char **argv, struct cmd_line *options)
{
    *options = (struct cmd_line){0};
    for (struct section section = {argc, argv}; section.count > 0;) {
        unsigned first_rank = options->rank_count;
        if (options->app_count > 0 && first_rank == 0)
            return REFUSE(options->error, "with several programs, each needs its own -n");
        char **separator = options->app_count > 0 ? section.words : NULL;
        if (!parse_options(section, options))
            return false;
        if (options->help || options->version)
            return true;
        if (!take_app(&section, options))
            return false;
        if (separator)
            *separator = NULL;
        options->apps[options->app_count - 1].first_rank = first_rank;
        options->rank_count += first_rank;
        if (options->rank_count > RANKS_MAX)
            return REFUSE(options->error, "the programs have more than %d ranks in all", RANKS_MAX);
    }
    return check_binding(options);
}
