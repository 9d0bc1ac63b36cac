#include "tests/transports/verbs/scenarios.h"

#include <dlfcn.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/net/route.h"
#include "transports/verbs/rma/lane.h"

gaspi_rank_t me, ranks;

void expect(bool holds, const char *file, int line, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "rank %u: %s:%d: not %s\n", me, file, line, what);
    _exit(EXIT_FAILURE);
}

void nap(unsigned ms)
{
    usleep(ms * 1000);
}

void join(void)
{
    OK(gaspi_proc_init(PATIENCE_MS));
    OK(gaspi_proc_rank(&me));
    OK(gaspi_proc_num(&ranks));
}

void join_alone(void)
{
    gaspi_config_t config;
    OK(gaspi_config_get(&config));
    config.build_infrastructure = GASPI_TOPOLOGY_NONE;
    OK(gaspi_config_set(config));
    join();
}

void start(void)
{
    join();
    OK(gaspi_segment_create(0, SEGMENT_SIZE, GASPI_GROUP_ALL, PATIENCE_MS, GASPI_MEM_INITIALIZED));
}

void exchange(gaspi_rank_t partner)
{
    enum { SOURCE, RECEIVED, READ_BACK, COUNTER, WORDS };
    static uint64_t rounds[64];
    uint64_t round = ++rounds[partner];
    gaspi_pointer_t base;
    OK(gaspi_segment_ptr(0, &base));
    uint64_t *words = (uint64_t *)base + (size_t)partner * WORDS;
    size_t here = sizeof(uint64_t) * WORDS * partner;
    size_t there = sizeof(uint64_t) * WORDS * me;
    const size_t word = sizeof(uint64_t);

    words[SOURCE] = round * 100 + me;
    gaspi_notification_id_t id = (gaspi_notification_id_t)(round * ranks);
    OK(gaspi_write_notify(0, here, partner, 0, there + RECEIVED * word, word, id + me, 1, 0,
                          PATIENCE_MS));
    OK(gaspi_read(0, here + READ_BACK * word, partner, 0, there + RECEIVED * word, word, 0,
                  PATIENCE_MS));
    OK(gaspi_wait(0, PATIENCE_MS));
    gaspi_atomic_value_t old;
    OK(gaspi_atomic_fetch_add(0, there + COUNTER * word, partner, 1, &old, PATIENCE_MS));
    gaspi_notification_id_t first;
    OK(gaspi_notify_waitsome(0, id + partner, 1, &first, PATIENCE_MS));
    EXPECT(words[RECEIVED] == round * 100 + partner);
    EXPECT(words[READ_BACK] == words[SOURCE]);
    EXPECT(old == round - 1);

    /* So that the next round overwrites nothing that is still to be checked. */
    id += 1000;
    OK(gaspi_notify(0, partner, id + me, 1, 0, PATIENCE_MS));
    OK(gaspi_wait(0, PATIENCE_MS));
    OK(gaspi_notify_waitsome(0, id + partner, 1, &first, PATIENCE_MS));
}

unsigned corrupt_ranks(void)
{
    gaspi_state_t states[32];
    EXPECT(ranks <= COUNT_OF(states));
    OK(gaspi_state_vec_get(states));
    unsigned corrupt = 0;
    for (unsigned rank = 0; rank < ranks; rank++)
        corrupt |= (unsigned)(states[rank] == GASPI_STATE_CORRUPT) << rank;
    return corrupt;
}

static void exchange_with_all(void)
{
    for (gaspi_rank_t rank = 0; rank < ranks; rank++)
        if (rank != me)
            exchange(rank);
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
}

/* Rank 0 has no librdmacm, as if its port had no IP address. The others use it among themselves. */
static void mixed_routes(void)
{
    const char *rank = getenv("GASPI_RANK");
    if (rank && strcmp(rank, "0") == 0)
        setenv("GASPI_VERBS_CONNECT", "datagram", 1);
    start();
    exchange_with_all();
    EXPECT(me != 0 || !dlopen("librdmacm.so.1", RTLD_NOW | RTLD_NOLOAD));
    pthread_mutex_lock(&verbs_peers.progress);
    VERBS_PEERS_FOR_EACH (peer) {
        bool both_listen = verbs_nic.address.listener.any.sa_family != AF_UNSPEC &&
                           peer->address.listener.any.sa_family != AF_UNSPEC;
        if (peer->entry.rank != me && peer->state == PEER_CONNECTED)
            EXPECT((peer->id != NULL) == both_listen);
    }
    pthread_mutex_unlock(&verbs_peers.progress);
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
}

static bool has_queue_pair(gaspi_rank_t rank)
{
    pthread_mutex_lock(&verbs_peers.progress);
    bool has_one = verbs_lanes[0]->links[rank]->qp || verbs_peer_find(rank)->responders[0];
    pthread_mutex_unlock(&verbs_peers.progress);
    return has_one;
}

/* Disconnecting frees both ends of the links, and the next request brings them back. */
static void disconnect(void)
{
    start();
    exchange_with_all();
    OK(gaspi_disconnect(!me, PATIENCE_MS));
    for (unsigned waited = 0; has_queue_pair(!me); waited += 10) {
        EXPECT(waited < PATIENCE_MS);
        nap(10);
    }
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
    exchange_with_all();
}

/* The limit does not bind a thread that has CAP_IPC_LOCK. */
static void drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    EXPECT(syscall(SYS_capset, &header, none) == 0);
}

static void limit_locked_memory(rlim_t bytes)
{
    drop_capabilities();
    EXPECT(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){bytes, bytes}) == 0);
}

static void segment_above_limit(void)
{
    limit_locked_memory(8 << 20);
    start();
    EXPECT(gaspi_segment_alloc(1, 16 << 20, GASPI_ALLOC_DEFAULT) == GASPI_ERR_MEMALLOC);
    OK(gaspi_segment_create(1, 4096, GASPI_GROUP_ALL, PATIENCE_MS, GASPI_ALLOC_DEFAULT));
    exchange_with_all();
}

/* Starts with $LIMIT KiB, and allocates $SEGMENT KiB. */
static void given_limit(void)
{
    const char *limit = getenv("LIMIT"), *segment = getenv("SEGMENT");
    if (!limit || !segment)
        exit(EXIT_FAILURE);
    limit_locked_memory(strtoul(limit, NULL, 10) << 10);
    join();
    OK(gaspi_segment_alloc(0, strtoul(segment, NULL, 10) << 10, GASPI_ALLOC_DEFAULT));
}

/* The program's segment exceeds the soft limit, and with $HARD the hard one too. */
static void low_limit(void)
{
    rlim_t soft = 8 << 20;
    bool is_hard = getenv("HARD");
    EXPECT(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){soft, is_hard ? soft : RLIM_INFINITY}) == 0);
    drop_capabilities();
    start();
    OK(gaspi_segment_create(1, 2 * soft, GASPI_GROUP_ALL, PATIENCE_MS, GASPI_ALLOC_DEFAULT));
    exchange_with_all();
    EXPECT(strcmp(route_to(!me)->name, is_hard ? "tcp" : "verbs") == 0);
}

static void refused_init(void)
{
    EXPECT(gaspi_proc_init(PATIENCE_MS) == GASPI_ERR_DEVICE);
    exit(EXIT_SUCCESS);
}

static void init_above_limit(void)
{
    limit_locked_memory(64 << 10);
    refused_init();
}

static void absent_netdev_id(void)
{
    gaspi_config_t config;
    OK(gaspi_config_get(&config));
    config.dev_config.params.ib.netdev_id = 99;
    OK(gaspi_config_set(config));
    refused_init();
}

static void net_info(void)
{
    gaspi_config_t config;
    OK(gaspi_config_get(&config));
    config.net_info = 1;
    config.dev_config.params.ib.mtu = 1024;
    OK(gaspi_config_set(config));
    start();
    exchange_with_all();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"mixed_routes", mixed_routes},
        {"disconnect", disconnect},
        {"segment_above_limit", segment_above_limit},
        {"init_above_limit", init_above_limit},
        {"low_limit", low_limit},
        {"given_limit", given_limit},
        {"pinned_huge_pages", pinned_huge_pages},
        {"relaxed_order", relaxed_order},
        {"refused_init", refused_init},
        {"absent_netdev_id", absent_netdev_id},
        {"net_info", net_info},
        {"path_attributes", path_attributes},
        {"large_job", large_job},
        {"first_contact", first_contact},
        {"separate_partitions", separate_partitions},
        {"stranger", stranger},
        {"failed_link", failed_link},
        {"failed_control", failed_control},
        {"exited_unseen", exited_unseen},
        {"reads_before_goodbye", reads_before_goodbye},
        {"first_read_during_loss", first_read_during_loss},
        {"slow_drain", slow_drain},
        {"unannounced_death", unannounced_death},
        {"cancelled_post", cancelled_post},
        {"outage", outage},
        {"dead_path", dead_path},
        {"unresolved_link", unresolved_link},
        {"footprint", footprint},
        {"regions_beside_stopped", regions_beside_stopped},
        {"flood_of_stopped", flood_of_stopped},
        {"atomics_of_neighbours", atomics_of_neighbours},
        {"giving_back", giving_back},
        {"write_after_interrupted_term", write_after_interrupted_term},
        {"fork_on_old_kernel", fork_on_old_kernel},
        {"costs_of_calls", costs_of_calls},
        {"failed_init", failed_init},
        {"failed_resources", failed_resources},
        {"failed_request", failed_request},
        {"shortage_at_first_contact", shortage_at_first_contact},
        {"shortage_at_new_link", shortage_at_new_link},
        {"stalled_request", stalled_request},
        {"term_inside_a_post", term_inside_a_post},
        {"link_ends_beside_poller", link_ends_beside_poller},
        {"connection_in_a_flood", connection_in_a_flood},
        {"all_short", all_short},
        {"short_beside_stopped", short_beside_stopped},
        {"death_while_short", death_while_short},
        {"unheard_closing", unheard_closing},
        {"refusal_without_credits", refusal_without_credits},
        {"both_accepted", both_accepted},
        {"term_beside_closing", term_beside_closing},
        {"eight_senders", eight_senders},
    };
    for (size_t i = 0; argc == 2 && i < COUNT_OF(scenarios); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            OK(gaspi_proc_term(PATIENCE_MS));
            return EXIT_SUCCESS;
        }
    }
    fprintf(stderr, "usage: gaspi_run -n RANKS %s SCENARIO\n", argv[0]);
    return 2;
}
