#include "common/settings.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/log.h"

enum { VALUE_MAX = 255 };

const struct setting_definition setting_definitions[SETTING_COUNT] = {
    [SETTING_TRANSPORT] = {.name = "GASPI_TRANSPORT",
                           .kind = SETTING_IS_CHOICE,
                           .fallback = "auto",
                           .choices = "auto|shm|verbs|ofi|tcp",
                           .help = "the transport for all peers, or the best for each"},
    [SETTING_WAIT] = {.name = "GASPI_WAIT",
                      .kind = SETTING_IS_CHOICE,
                      .fallback = "auto",
                      .choices = "auto|poll|sleep",
                      .help = "whether blocked calls poll for a while, for good, or not at all"},
    [SETTING_SHM_CROSS_COPY] = {.name = "GASPI_SHM_CROSS_COPY",
                                .kind = SETTING_IS_CHOICE,
                                .fallback = "on",
                                .choices = "off|on",
                                .help = "whether neighbours reach bound memory through the kernel"},
    [SETTING_HUGE_PAGES] = {.name = "GASPI_HUGE_PAGES",
                            .kind = SETTING_IS_CHOICE,
                            .fallback = "on",
                            .choices = "off|on",
                            .help = "whether the pages of segments are merged into huge pages"},
    [SETTING_TCP_INTERFACE] = {.name = "GASPI_TCP_INTERFACE",
                               .kind = SETTING_IS_TEXT,
                               .fallback = "",
                               .help = "the interfaces or subnets for tcp, the preferred first"},
    [SETTING_GPU_AFFINITY] = {.name = "GASPI_GPU_AFFINITY",
                              .kind = SETTING_IS_TEXT,
                              .fallback = "",
                              .help =
                                  "the GPU of each of a host's ranks, as numbers between commas"},
    [SETTING_VERBS_DEVICE] = {.name = "GASPI_VERBS_DEVICE",
                              .kind = SETTING_IS_TEXT,
                              .fallback = "",
                              .help = "the RDMA ports, as DEVICE or DEVICE:PORT between commas"},
    [SETTING_VERBS_GID_INDEX] = {.name = "GASPI_VERBS_GID_INDEX",
                                 .kind = SETTING_IS_NUMBER,
                                 .fallback = "-1",
                                 .least = -1,
                                 .most = 255,
                                 .help = "the port's source address, or -1 to choose one"},
    [SETTING_VERBS_PKEY] = {.name = "GASPI_VERBS_PKEY",
                            .kind = SETTING_IS_NUMBER,
                            .fallback = "0",
                            .least = 0,
                            .most = 0xffff,
                            .help = "the partition's key, or 0 for the first with full membership"},
    [SETTING_VERBS_SL] = {.name = "GASPI_VERBS_SL",
                          .kind = SETTING_IS_NUMBER,
                          .fallback = "-1",
                          .least = -1,
                          .most = 15,
                          .help = "the service level, or -1 to choose one"},
    [SETTING_VERBS_TRAFFIC_CLASS] = {.name = "GASPI_VERBS_TRAFFIC_CLASS",
                                     .kind = SETTING_IS_NUMBER,
                                     .fallback = "-1",
                                     .least = -1,
                                     .most = 255,
                                     .help = "the traffic class, or -1 to choose one"},
    [SETTING_VERBS_CONNECT] = {.name = "GASPI_VERBS_CONNECT",
                               .kind = SETTING_IS_CHOICE,
                               .fallback = "auto",
                               .choices = "auto|datagram|rdmacm",
                               .help = "whether to connect through librdmacm"},
    [SETTING_VERBS_TIMEOUT] = {.name = "GASPI_VERBS_TIMEOUT",
                               .kind = SETTING_IS_NUMBER,
                               .fallback = "0",
                               .least = 0,
                               .most = 31,
                               .help = "packets are repeated after 4.096 us * 2^n; 0 chooses n"},
    [SETTING_VERBS_ORDER] = {.name = "GASPI_VERBS_ORDER",
                             .kind = SETTING_IS_CHOICE,
                             .fallback = "safe",
                             .choices = "safe|strict|trust",
                             .help = "whether PCIe order is relaxed, strict, or also relied on"},
    [SETTING_VERBS_QUEUE_PAIRS] = {.name = "GASPI_VERBS_QUEUE_PAIRS",
                                   .kind = SETTING_IS_NUMBER,
                                   .fallback = "0",
                                   .least = 0,
                                   .most = 1 << 24,
                                   .help = "the most queue pairs of a rank; 0 takes its share"},
    [SETTING_CHECK] = {.name = "GASPI_CHECK",
                       .kind = SETTING_IS_CHOICE,
                       .fallback = "0",
                       .choices = "0|1|off|on",
                       .help = "whether to delay requests, and end the job at a bug in their use"},
    [SETTING_CHECK_SEED] = {.name = "GASPI_CHECK_SEED",
                            .kind = SETTING_IS_NUMBER,
                            .fallback = "0",
                            .least = 0,
                            .most = INT_MAX,
                            .help = "the seed of those delays, or 0 for another in each run"},
    [SETTING_CHECKPOINT_DIR] = {.name = "GASPI_CHECKPOINT_DIR",
                                .kind = SETTING_IS_TEXT,
                                .is_unlimited = true,
                                .fallback = "",
                                .help = "the directory, seen by all hosts, for checkpoints' files"},
    [SETTING_JOB_KEY] = {.name = "GASPI_JOB_KEY",
                         .is_secret = true,
                         .kind = SETTING_IS_TEXT,
                         .fallback = "",
                         .help = "the secret that ranks without a launcher share"},
    [SETTING_HOST_TIMEOUT] = {.name = "GASPI_HOST_TIMEOUT",
                              .kind = SETTING_IS_NUMBER,
                              .fallback = "30",
                              .least = 3,
                              .most = 86400,
                              .help = "the seconds of an outage that a job rides out"},
    [SETTING_OFFLOAD] = {.name = "GASPI_OFFLOAD",
                         .kind = SETTING_IS_CHOICE,
                         .fallback = "auto",
                         .choices = "auto|on|off",
                         .help = "whether barriers and reductions between hosts go through UCC"},
    /* Nobody could answer a prompt. A shared connection that we made would die with this job, under
     * the feet of others. */
    [SETTING_REMOTE_SHELL] =
        {.name = "GASPI_REMOTE_SHELL",
         .kind = SETTING_IS_TEXT,
         .is_unlimited = true,
         .fallback = "ssh -T -x -o BatchMode=yes -o ControlMaster=no -o LogLevel=ERROR",
         .help = "how gaspi_run reaches other hosts; unset, it uses srun within Slurm"},
    [SETTING_LAUNCH_FAN_OUT] = {.name = "GASPI_LAUNCH_FAN_OUT",
                                .kind = SETTING_IS_NUMBER,
                                .fallback = "64",
                                .least = 2,
                                .most = 256,
                                .help = "how many hosts gaspi_run starts from one host"},
    [SETTING_LAUNCH_TIMEOUT] = {.name = "GASPI_LAUNCH_TIMEOUT",
                                .kind = SETTING_IS_NUMBER,
                                .fallback = "60",
                                .least = 1,
                                .most = 86400,
                                .help = "the seconds that gaspi_run waits for a host to answer"},
    [SETTING_ON_FAILURE] = {.name = "GASPI_ON_FAILURE",
                            .kind = SETTING_IS_CHOICE,
                            .fallback = "root",
                            .choices = "root|abort|continue",
                            .help = "the default of gaspi_run's --on-failure"},
    [SETTING_PROFILE] = {.name = "GASPI_PROFILE",
                         .kind = SETTING_IS_CHOICE,
                         .fallback = "off",
                         .choices = "off|on",
                         .help = "whether gaspi_run ends with a profile, as with --profile"},
    [SETTING_EXPLAIN_REFUSALS] =
        {.name = "GASPI_EXPLAIN_REFUSALS",
         .kind = SETTING_IS_CHOICE,
         .fallback = "on",
         .choices = "off|on",
         .help = "whether the first refusal of each call and code gets a line"},
    [SETTING_BACKTRACE] = {.name = "GASPI_BACKTRACE",
                           .kind = SETTING_IS_CHOICE,
                           .fallback = "off",
                           .choices = "off|on",
                           .help = "whether a rank that crashes prints its backtrace"},
    [SETTING_TRACE] = {.name = "GASPI_TRACE",
                       .kind = SETTING_IS_TEXT,
                       .fallback = "",
                       .help = "the directory in which libGPI2-stats records a timeline"},
};

static struct {
    long number;
    char text[VALUE_MAX + 1];
} values[SETTING_COUNT];

static bool parse_choice(const struct setting_definition *definition, const char *text,
                         long *position)
{
    *position = 0;
    for (const char *choice = definition->choices; *choice; ++*position) {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncasecmp(text, choice, length) == 0)
            return true;
        choice += length + (choice[length] == '|');
    }
    log_line("%s is \"%s\"; set it to one of %s (%s)", definition->name, text, definition->choices,
             definition->help);
    return false;
}

static bool parse_number(const struct setting_definition *definition, const char *text,
                         long *number)
{
    char *end;
    errno = 0;
    *number = strtol(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!errno && !*end && *number >= definition->least && *number <= definition->most)
        return true;
    log_line("%s is \"%s\"; set it to a whole number from %ld to %ld (%s)", definition->name, text,
             definition->least, definition->most, definition->help);
    return false;
}

/* Scripts leave blanks from wc, and carriage returns from files. Returns the length without. */
static size_t trim(const char **text)
{
    static const char blanks[] = " \t\r\n";
    *text += strspn(*text, blanks);
    size_t length = strlen(*text);
    while (length && strchr(blanks, (*text)[length - 1]))
        length--;
    return length;
}

bool setting_load(enum setting setting)
{
    const struct setting_definition *definition = &setting_definitions[setting];
    if (definition->is_unlimited)
        return true;
    const char *text = getenv(definition->name);
    size_t length = text ? trim(&text) : 0;
    if (length > VALUE_MAX) {
        log_line("%s is too long; use at most %d bytes", definition->name, VALUE_MAX);
        return false;
    }
    (void)snprintf(values[setting].text, sizeof values[setting].text, "%.*s",
                   length ? (int)length : VALUE_MAX, length ? text : definition->fallback);
    text = values[setting].text;
    if (definition->kind == SETTING_IS_CHOICE)
        return parse_choice(definition, text, &values[setting].number);
    return definition->kind == SETTING_IS_TEXT ||
           parse_number(definition, text, &values[setting].number);
}

bool settings_load(void)
{
    for (enum setting setting = 0; setting < SETTING_REMOTE_SHELL; setting++)
        if (!setting_load(setting))
            return false;
    return true;
}

long setting_number(enum setting setting)
{
    return values[setting].number;
}

const char *setting_text(enum setting setting)
{
    return values[setting].text;
}
