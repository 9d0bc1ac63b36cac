#include "transports/verbs/nic/port.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "common/common.h"
#include "common/log.h"
#include "common/settings.h"
#include "common/topology.h"
#include "lib/util/rdma_device.h"
#include "transports/common/gpu_affinity.h"
#include "transports/verbs/nic/pinning.h"
#include "transports/verbs/nic/rail.h"

enum { PORTS_MAX = 32 };

struct port_search {
    const char *wanted;           /* "", or "NIC" and "NIC:port" between commas */
    struct port ports[PORTS_MAX]; /* the usable ones with the best score, all open */
    size_t count;
    char obstacle[256];     /* why the last port that was wanted cannot serve */
    port_observer *observe; /* may be NULL */
};

/* RoCE v2 crosses routers, and sites configure its IPv4 addresses first. */
static int gid_score(const struct ibv_gid_entry *entry)
{
    struct in6_addr address;
    memcpy(&address, &entry->gid, sizeof address);
    int score = IN6_IS_ADDR_V4MAPPED(&address) ? 3 : IN6_IS_ADDR_LINKLOCAL(&address) ? 1 : 2;
    return 2 * score + (entry->gid_type == IBV_GID_TYPE_ROCE_V2);
}

static bool choose_gid(struct port *port)
{
    long wanted = setting_number(SETTING_VERBS_GID_INDEX);
    int count = port_is_roce(port) ? port->attributes.gid_tbl_len : 1;
    long first = wanted < 0 ? 0 : wanted;
    long end = wanted < 0 ? (long)smaller((size_t)count, UINT8_MAX + 1) : wanted + 1;
    int best = 0;
    for (long index = first; index < end; index++) {
        struct ibv_gid_entry entry;
        if (ibverbs.query_gid(port->context, port->number, (uint32_t)index, &entry, 0,
                              sizeof entry) == 0 &&
            gid_score(&entry) > best) {
            best = gid_score(&entry);
            port->gid = entry;
        }
    }
    return best > 0;
}

/* Both attributes are a single bit, which ibv_devinfo decodes alike. */
unsigned port_rate(const struct ibv_port_attr *attributes)
{
    static const unsigned lanes[] = {0, 1, 4, 8, 12, 2, 0, 0, 0};
    static const unsigned lane_rates[] = {0, 5, 10, 20, 20, 28, 50, 100, 200};
    return lanes[ffs(attributes->active_width)] * lane_rates[ffs(attributes->active_speed)];
}

/* Two limited members cannot talk, and a rank must reach even itself. */
static bool choose_partition(struct port *port)
{
    long wanted = setting_number(SETTING_VERBS_PKEY);
    for (uint16_t index = 0; index < port->attributes.pkey_tbl_len; index++) {
        __be16 entry;
        if (ibverbs.query_pkey(port->context, port->number, index, &entry) != 0)
            continue;
        port->pkey_index = index;
        port->partition = ntohs(entry) & PARTITION_MASK;
        if (port->partition && (ntohs(entry) & FULL_MEMBER) &&
            (!wanted || port->partition == (wanted & PARTITION_MASK)))
            return true;
    }
    return false;
}

/* The NIC's nearness to the GPU, which may be NULL, counts most. Below that come the CPUs of this
 * rank that are local to the NIC, and then those in its package. */
static uint64_t nearness(hwloc_topology_t topology, const char *name, const char *gpu)
{
    hwloc_obj_t object = topology ? hwloc_get_next_osdev(topology, NULL) : NULL;
    while (object && strcmp(object->name, name) != 0)
        object = hwloc_get_next_osdev(topology, object);
    hwloc_bitmap_t cpus = object ? hwloc_bitmap_alloc() : NULL;
    uint64_t result = 0;
    if (cpus && hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD) == 0) {
        hwloc_obj_t local = hwloc_get_non_io_ancestor_obj(topology, object);
        hwloc_obj_t package = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, local);
        hwloc_bitmap_and(cpus, cpus, (package ? package : local)->cpuset);
        result = (uint64_t)hwloc_bitmap_weight(cpus);
        hwloc_bitmap_and(cpus, cpus, local->cpuset);
        result |= (uint64_t)hwloc_bitmap_weight(cpus) << 24;
    }
    hwloc_bitmap_free(cpus);
    if (gpu)
        result |= (uint64_t)gpu_affinity_nearness(topology, gpu, object) << 48;
    return result;
}

/* Link layer and rate come before locality. That keeps all ranks on the fabric that is meant for
 * jobs, where a host also has a management NIC that speaks RoCE. */
static uint64_t port_score(const struct port *port)
{
    return (uint64_t)!port_is_roce(port) << 32 | port_rate(&port->attributes);
}

/* With a number of 0, any port of the device will do. */
static bool is_wanted(const char *list, const char *device, unsigned number)
{
    char suffix[8];
    size_t name_length = strlen(device);
    size_t suffix_length = (size_t)snprintf(suffix, sizeof suffix, ":%u", number);
    if (!*list)
        return true;
    for (size_t length; *list; list += length + (list[length] == ',')) {
        length = strcspn(list, ",");
        if (strcspn(list, ",:") == name_length && strncmp(list, device, name_length) == 0 &&
            (!number || length == name_length ||
             (length == name_length + suffix_length &&
              strncmp(list + name_length, suffix, suffix_length) == 0)))
            return true;
    }
    return false;
}

static void note_obstacle(struct port_search *search, const struct port *port, const char *what)
{
    (void)snprintf(search->obstacle, sizeof search->obstacle, "port %u of %s %s", port->number,
                   port->context->device->name, what);
}

static bool is_usable(struct port_search *search, struct port *port)
{
    if (ibverbs.query_port(port->context, port->number, (void *)&port->attributes) != 0 ||
        port->attributes.state != IBV_PORT_ACTIVE) {
        note_obstacle(search, port,
                      "is not active; check the cable, the interface and the subnet manager");
        return false;
    }
    if (!choose_gid(port)) {
        note_obstacle(search, port,
                      "has no such GID; give its interface an address, or correct "
                      "GASPI_VERBS_GID_INDEX");
        return false;
    }
    if (!choose_partition(port)) {
        note_obstacle(search, port,
                      "is a full member of no such partition; correct GASPI_VERBS_PKEY, or the "
                      "subnet manager's partitions");
        return false;
    }
    return true;
}

static void report(const struct port_search *search, const struct port *port, const char *obstacle)
{
    if (search->observe)
        search->observe(port, obstacle);
}

/* Closes each of their NICs once, but for the one to keep. A NIC's ports follow each other. */
static void drop_ports(struct port_search *search, const struct ibv_context *kept)
{
    for (size_t i = 0; i < search->count; i++) {
        struct ibv_context *context = search->ports[i].context;
        if (context != kept && (i + 1 == search->count || context != search->ports[i + 1].context))
            ibverbs.close_device(context);
    }
    search->count = 0;
}

static void consider(struct port_search *search, struct ibv_device *device)
{
    if (device->transport_type != IBV_TRANSPORT_IB) {
        (void)snprintf(search->obstacle, sizeof search->obstacle,
                       "%s is neither InfiniBand nor RoCE; use another transport", device->name);
        report(search, NULL, search->obstacle);
        return;
    }
    struct ibv_context *context = ibverbs.open_device(device);
    struct ibv_device_attr limits;
    if (!context || ibverbs.query_device(context, &limits) != 0) {
        (void)snprintf(search->obstacle, sizeof search->obstacle,
                       "%s cannot be opened: %m; check the permissions of /dev/infiniband and "
                       "`ulimit -l`",
                       device->name);
        report(search, NULL, search->obstacle);
        limits.phys_port_cnt = 0;
    }
    for (unsigned number = 1; number <= limits.phys_port_cnt; number++) {
        struct port port = {.context = context, .number = (uint8_t)number};
        if (!is_wanted(search->wanted, device->name, number))
            continue;
        bool may_serve = is_usable(search, &port);
        report(search, &port, may_serve ? NULL : search->obstacle);
        if (!may_serve)
            continue;
        if (search->count && port_score(&port) > port_score(search->ports))
            drop_ports(search, context);
        if (!search->count ||
            (port_score(&port) == port_score(search->ports) && search->count < PORTS_MAX))
            search->ports[search->count++] = port;
    }
    if (context && (!search->count || search->ports[search->count - 1].context != context))
        ibverbs.close_device(context);
}

/* The ranks of a host take turns on the ports that are nearest to them. */
static const struct port *nearest_port(const struct port_search *search, size_t local_rank)
{
    const struct port *nearest[PORTS_MAX] = {search->ports};
    size_t count = 0;
    uint64_t best = 0;
    char bus_id[GPU_BUS_ID_SIZE];
    const char *gpu = gpu_affinity_bus_id((unsigned)local_rank, bus_id) ? bus_id : NULL;
    hwloc_topology_t topology = topology_load(true);
    for (const struct port *port = search->ports; port < search->ports + search->count; port++) {
        uint64_t score = nearness(topology, port->context->device->name, gpu);
        if (score > best) {
            best = score;
            count = 0;
        }
        if (score == best)
            nearest[count++] = port;
    }
    if (topology)
        hwloc_topology_destroy(topology);
    if (count < 2)
        return nearest[0];
    /* Each round starts one port later. Else ranks that alternate between two packages would use
     * only every other port of theirs. */
    size_t round = count % 2 == 0 ? local_rank / count : 0;
    return nearest[(local_rank + round) % count];
}

/* A rank has one port, which must reach those of all others. The hosts' first ports are taken to be
 * on one fabric, so another may serve only if it reaches the first, or if the user has listed it.
 */
static const struct port *pick(const struct port_search *search, const struct transport_host *host)
{
    const struct port *first = search->ports;
    const struct port *own = search->count > 1 ? nearest_port(search, host->local_rank) : first;
    /* One rank speaks for the job, and so tries another port even if it does not want it. */
    bool speaks = host->rank == 0;
    const struct port *tried =
        own == first && speaks && host->local_count > 1 ? first + search->count - 1 : own;
    if (tried == first || strchr(search->wanted, ',') || rails_are_joined(tried, first))
        return own;
    if (speaks)
        log_line("verbs does not use port %u of %s, which does not reach port %u of %s; set "
                 "GASPI_VERBS_DEVICE to one port, or to a list of ports that are on one fabric",
                 tried->number, tried->context->device->name, first->number,
                 first->context->device->name);
    return first;
}

void port_survey(port_observer *observe)
{
    struct port_search search = {.wanted = "", .observe = observe};
    int count = 0;
    struct ibv_device **devices = ibverbs_load() ? NULL : ibverbs.get_device_list(&count);
    if (!devices)
        return;
    for (int i = 0; i < count; i++)
        consider(&search, devices[i]);
    drop_ports(&search, NULL);
    ibverbs.free_device_list(devices);
}

bool port_choose(const struct transport_host *host, struct port *port)
{
    struct port_search search = {.wanted = setting_text(SETTING_VERBS_DEVICE)};
    int position = *search.wanted ? -1 : host->config->dev_config.params.ib.netdev_id;
    bool is_asked_for = host->required || host->config->net_info || *search.wanted;

    const char *problem = ibverbs_load();
    if (problem) {
        if (is_asked_for || rdma_device_exists())
            log_line("cannot use verbs: %s; install rdma-core 32 or later", problem);
        return false;
    }
    int count = 0;
    struct ibv_device **devices = ibverbs.get_device_list(&count);
    if (!devices)
        count = 0;
    if (count > 0)
        pinning_guard_forks();
    for (int i = 0; i < count; i++)
        if ((position < 0 || position == i) && is_wanted(search.wanted, devices[i]->name, 0))
            consider(&search, devices[i]);
    if (devices)
        ibverbs.free_device_list(devices);

    *port = search.count ? *pick(&search, host) : (struct port){0};
    drop_ports(&search, port->context);
    if (port->context)
        return true;
    if (*search.obstacle)
        log_line("cannot use verbs: %s", search.obstacle);
    else if (count > 0 && position >= 0)
        log_line("cannot use verbs: netdev_id is %d; set it below %d, the number of RDMA devices",
                 position, count);
    else if (count > 0)
        log_line("cannot use verbs: GASPI_VERBS_DEVICE is \"%s\"; set it to a DEVICE or "
                 "DEVICE:PORT that ibv_devinfo lists",
                 search.wanted);
    else if (rdma_device_exists())
        log_line("cannot use verbs: libibverbs finds none of the devices in " RDMA_DEVICES "; "
                 "install their provider, load ib_uverbs, and give a container /dev/infiniband");
    else if (is_asked_for)
        log_line("cannot use verbs: this host has no RDMA device; load its driver and install its "
                 "provider, until ibv_devinfo lists it");
    return false;
}
