#include "launcher/plan/placement.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/launch/machinefile.h"
#include "launcher/plan/slurm.h"
#include "launcher/util/fatal.h"

static bool is_same_address(const struct sockaddr *a, const struct sockaddr *b)
{
    if (!b || a->sa_family != b->sa_family)
        return false;
    if (a->sa_family == AF_INET6)
        return IN6_ARE_ADDR_EQUAL(&((const struct sockaddr_in6 *)a)->sin6_addr,
                                  &((const struct sockaddr_in6 *)b)->sin6_addr);
    in_addr_t address = ((const struct sockaddr_in *)a)->sin_addr.s_addr;
    return ntohl(address) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET ||
           address == ((const struct sockaddr_in *)b)->sin_addr.s_addr;
}

static bool has_own_address(const char *host, int flags)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = flags};
    struct addrinfo *addresses;
    if (getaddrinfo(host, NULL, &hints, &addresses) != 0)
        return false;
    struct ifaddrs *interfaces;
    must(getifaddrs(&interfaces), "list this host's addresses");
    bool found = false;
    for (const struct addrinfo *address = addresses; address; address = address->ai_next)
        for (const struct ifaddrs *own = interfaces; own; own = own->ifa_next)
            found = found || is_same_address(address->ai_addr, own->ifa_addr);
    freeifaddrs(interfaces);
    freeaddrinfo(addresses);
    return found;
}

static bool is_own_name(const char *host, const char *own_name)
{
    size_t short_length = strcspn(own_name, ".");
    return strcasecmp(host, "localhost") == 0 || strcasecmp(host, own_name) == 0 ||
           (strlen(host) == short_length && strncasecmp(host, own_name, short_length) == 0);
}

/* The name that the file gives this host, if that is not its own name; else "". Only the first host
 * is looked up, as asking the name service about each would take linear time. Under an alias that
 * we miss, this host is reached like any other. */
static const char *find_alias(const struct machinefile *file, const char *own_name)
{
    for (size_t i = 0; i < file->count; i++)
        if (is_own_name(file->machines[i].host, own_name))
            return "";
    return has_own_address(file->machines[0].host, 0) ? file->machines[0].host : "";
}

static void read_machinefile(const char *path, struct machinefile *file)
{
    char *text = must_have(malloc(MACHINEFILE_SIZE_MAX + 1));
    FILE *stream = fopen(path, "re");
    size_t size = stream ? fread(text, 1, MACHINEFILE_SIZE_MAX + 1, stream) : 0;
    if (!stream || ferror(stream))
        fatal(STATUS_USAGE, "cannot read the machine file %s: %m", path);
    (void)fclose(stream);

    struct machinefile_error error;
    if (!machinefile_parse(text, size, file, &error)) {
        if (error.line == 0)
            fatal(STATUS_USAGE, "%s: %s", path, error.cause);
        fatal(STATUS_USAGE, "%s:%u: %s", path, error.line, error.cause);
    }
    free(text);
}

/* Scales the slots up to `rank_count`. An allocation counts tasks, and a host may run more
 * ranks. */
static void stretch(struct machinefile *file, unsigned rank_count)
{
    size_t slots = 0;
    unsigned placed = 0;
    for (struct machine *machine = file->machines; machine < file->machines + file->count;
         machine++) {
        slots += machine->slots;
        machine->slots = (unsigned)(slots * rank_count / file->rank_count) - placed;
        placed += machine->slots;
    }
    file->rank_count = rank_count;
}

static void list_machines(const struct cmd_line *options, struct machinefile *file)
{
    if (options->machinefile) {
        read_machinefile(options->machinefile, file);
        if (options->rank_count > file->rank_count)
            fatal(STATUS_USAGE, "-n asks for %u ranks, but %s has room for %u", options->rank_count,
                  options->machinefile, file->rank_count);
        return;
    }
    const char *pbs_file = getenv("PBS_NODEFILE");
    struct machinefile_error error;
    if (slurm_is_present())
        slurm_list_machines(file);
    else if (pbs_file && *pbs_file)
        read_machinefile(pbs_file, file);
    else if (options->rank_count == 0)
        fatal(STATUS_USAGE, "give -n N or -m FILE before the program; see gaspi_run --help");
    else if (!machinefile_parse("localhost", strlen("localhost"), file, &error))
        fatal(STATUS_FAILURE, "%s", error.cause);
    if (options->rank_count > file->rank_count)
        stretch(file, options->rank_count);
}

static unsigned number_host(struct plan *plan, struct hsearch_data *known, char *host,
                            const char *alias)
{
    ENTRY *entry;
    if (hsearch_r((ENTRY){.key = host}, FIND, &entry, known))
        return (unsigned)(uintptr_t)entry->data;
    unsigned number = HEAD_NODE;
    if (!is_own_name(host, plan->hosts[HEAD_NODE]) && strcmp(host, alias) != 0 &&
        !has_own_address(host, AI_NUMERICHOST)) {
        number = plan->host_count++;
        plan->hosts[number] = must_have(strdup(host));
    }
    hsearch_r((ENTRY){.key = host, .data = (void *)(uintptr_t)number}, ENTER, &entry, known);
    return number;
}

static void fill_hosts(struct plan *plan, const struct machinefile *file,
                       struct hsearch_data *known, const char *alias)
{
    unsigned rank = 0;
    for (const struct machine *machine = file->machines; rank < plan->rank_count; machine++) {
        unsigned host = number_host(plan, known, machine->host, alias);
        for (unsigned i = 0; i < machine->slots && rank < plan->rank_count; i++)
            plan->host_of[rank++] = host;
    }
}

/* In the order of their first lines. A host drops out once its slots are used up. */
static void go_round_hosts(struct plan *plan, const struct machinefile *file,
                           struct hsearch_data *known, const char *alias)
{
    unsigned *slots = must_have(calloc(file->count + 1, sizeof *slots));
    unsigned *round = must_have(calloc(file->count + 1, sizeof *round));
    unsigned count = 0;
    for (size_t i = 0; i < file->count && count < plan->rank_count; i++) {
        unsigned host = number_host(plan, known, file->machines[i].host, alias);
        if (slots[host] == 0)
            round[count++] = host;
        slots[host] += file->machines[i].slots;
    }
    for (unsigned rank = 0, left; rank < plan->rank_count; count = left) {
        left = 0;
        for (unsigned i = 0; i < count && rank < plan->rank_count; i++) {
            plan->host_of[rank++] = round[i];
            if (--slots[round[i]] > 0)
                round[left++] = round[i];
        }
    }
    free(round);
    free(slots);
}

bool placement_choose(const struct cmd_line *options, struct plan *plan)
{
    char own_name[HOST_NAME_MAX + 1];
    must(gethostname(own_name, sizeof own_name), "get this host's name");
    struct machinefile file;
    list_machines(options, &file);
    const char *alias = find_alias(&file, own_name);

    plan->rank_count = options->rank_count > 0 ? options->rank_count : file.rank_count;
    plan->host_of = must_have(calloc(plan->rank_count, sizeof *plan->host_of));
    plan->hosts = must_have(calloc(file.count + 2, sizeof *plan->hosts));
    plan->hosts[plan->host_count++] = must_have(strdup(own_name));
    struct hsearch_data known = {0};
    must(hcreate_r(2 * file.count, &known) ? 0 : -1, "make a table");
    (options->maps_by_node ? go_round_hosts : fill_hosts)(plan, &file, &known, alias);
    for (unsigned rank = 0; rank < plan->rank_count; rank++)
        plan->local_count += plan->host_of[rank] == HEAD_NODE;
    hdestroy_r(&known);
    machinefile_free(&file);
    return plan->host_count > 1 && slurm_is_present() && slurm_claim_hosts(plan->hosts + 1);
}
