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
#include "transports/verbs/nic/pinning.h"

struct port_search {
    const char *wanted; /* "", "NIC" or "NIC:port" */
    hwloc_topology_t topology;
    struct port best;
    uint64_t best_score;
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

/* How many of the CPUs that this rank may use are local to the NIC. */
static unsigned near_cpus(hwloc_topology_t topology, const char *name)
{
    hwloc_obj_t object = topology ? hwloc_get_next_osdev(topology, NULL) : NULL;
    while (object && strcmp(object->name, name) != 0)
        object = hwloc_get_next_osdev(topology, object);
    hwloc_bitmap_t cpus = object ? hwloc_bitmap_alloc() : NULL;
    int count = 0;
    if (cpus && hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD) == 0) {
        hwloc_bitmap_and(cpus, cpus, hwloc_get_non_io_ancestor_obj(topology, object)->cpuset);
        count = hwloc_bitmap_weight(cpus);
    }
    hwloc_bitmap_free(cpus);
    return count > 0 ? (unsigned)count : 0;
}

/* Link layer and rate come before locality. That keeps all ranks on the fabric that is meant for
 * jobs, where a host also has a management NIC that speaks RoCE. */
static uint64_t port_score(const struct port_search *search, const struct port *port)
{
    return (uint64_t)(port_is_roce(port) ? 1 : 2) << 48 |
           (uint64_t)port_rate(&port->attributes) << 32 |
           near_cpus(search->topology, port->context->device->name);
}

static bool names_device(const char *wanted, const char *name)
{
    return !*wanted ||
           (strcspn(wanted, ":") == strlen(name) && strncmp(wanted, name, strlen(name)) == 0);
}

static bool names_port(const char *wanted, unsigned number)
{
    char suffix[8];
    (void)snprintf(suffix, sizeof suffix, ":%u", number);
    const char *colon = strchr(wanted, ':');
    return !colon || strcmp(colon, suffix) == 0;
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
    return true;
}

static void report(const struct port_search *search, const struct port *port, const char *obstacle)
{
    if (search->observe)
        search->observe(port, obstacle);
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
    struct ibv_context *previous = search->best.context;
    for (unsigned number = 1; number <= limits.phys_port_cnt; number++) {
        struct port port = {.context = context, .number = (uint8_t)number};
        if (!names_port(search->wanted, number))
            continue;
        bool may_serve = is_usable(search, &port);
        report(search, &port, may_serve ? NULL : search->obstacle);
        if (!may_serve)
            continue;
        uint64_t score = port_score(search, &port);
        if (score > search->best_score) {
            search->best = port;
            search->best_score = score;
        }
    }
    struct ibv_context *beaten = search->best.context == context ? previous : context;
    if (beaten)
        ibverbs.close_device(beaten);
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
    if (search.best.context)
        ibverbs.close_device(search.best.context);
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
    if (count > 1 && position < 0 && !*search.wanted)
        search.topology = topology_load(true);
    for (int i = 0; i < count; i++)
        if ((position < 0 || position == i) && names_device(search.wanted, devices[i]->name))
            consider(&search, devices[i]);
    if (search.topology)
        hwloc_topology_destroy(search.topology);
    if (devices)
        ibverbs.free_device_list(devices);

    *port = search.best;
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
