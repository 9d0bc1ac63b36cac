/* The ways that connections take, on the fabrics that the checker pretends. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/net/route.h"
#include "tests/transports/verbs/scenarios.h"
#include "transports/verbs/connect/datagram.h"
#include "transports/verbs/connect/handshake.h"

enum { NEW_LINKS = 3 };

static __typeof__(&ibv_modify_qp) real_modify_qp;
static struct ibv_ah_attr seen_routes[NEW_LINKS];
static _Atomic unsigned route_count, pkey_index;

static int watched_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *change, int mask)
{
    if (mask & IBV_QP_PKEY_INDEX)
        pkey_index = change->pkey_index;
    if ((mask & IBV_QP_AV) && route_count < NEW_LINKS) {
        seen_routes[route_count] = change->ah_attr;
        route_count++;
    }
    return real_modify_qp(qp, change, mask);
}

/* Both ends of rank 0's new links have the P_Key index, service level and traffic class in
 * $EXPECTED, and a flow label for each link. */
void path_attributes(void)
{
    start();
    exchange(!me);
    pthread_mutex_lock(&verbs_peers.progress);
    real_modify_qp = ibverbs.modify_qp;
    ibverbs.modify_qp = watched_modify_qp;
    pthread_mutex_unlock(&verbs_peers.progress);
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
    for (gaspi_queue_id_t queue = 1; me == 0 && queue <= NEW_LINKS; queue++) {
        OK(gaspi_notify(0, 1, 5000U + queue, 1, queue, PATIENCE_MS));
        OK(gaspi_wait(queue, PATIENCE_MS));
    }
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
    EXPECT(route_count == NEW_LINKS);
    const char *expected = getenv("EXPECTED");
    for (size_t i = 0; i < NEW_LINKS; i++) {
        const struct ibv_ah_attr *route = &seen_routes[i];
        char found[32];
        snprintf(found, sizeof found, "%u,%u,%u", pkey_index, route->sl, route->grh.traffic_class);
        EXPECT(expected && strcmp(found, expected) == 0);
        EXPECT(route->grh.flow_label != seen_routes[(i + 1) % NEW_LINKS].grh.flow_label);
    }
}

void first_contact(void)
{
    join_alone();
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
    EXPECT(corrupt_ranks() == 0);
}

void separate_partitions(void)
{
    const char *rank = getenv("GASPI_RANK");
    setenv("GASPI_VERBS_PKEY", rank && *rank == '0' ? "0x8012" : "0x8034", 1);
    start();
    exchange(!me);
    EXPECT(strcmp(route_to(!me)->name, "tcp") == 0);
}

static _Atomic unsigned datagram_count;

static void count_datagram(const struct verbs_handshake *message)
{
    (void)message;
    datagram_count++;
}

/* Rank 0 of four is told that the job has hundreds of ranks. It then calls a rank that it does not
 * watch by datagram, on the site's route, and has room for a call from each of those ranks. */
void large_job(void)
{
    enum { RANKS = 400, CALLED = 2 };
    static struct transport_host pretended;
    join_alone();
    if (me == 0) {
        OK(gaspi_proc_ping(1, PATIENCE_MS));
        pthread_mutex_lock(&verbs_peers.progress);
        pretended = *verbs_nic.host;
        pretended.rank_count = RANKS;
        verbs_nic.host = &pretended;
        pthread_mutex_unlock(&verbs_peers.progress);
        OK(gaspi_proc_ping(CALLED, PATIENCE_MS));
        const struct verbs_peer *called = verbs_peer_find(CALLED);
        EXPECT(!called->id || called->attempt > 1); /* a stalled host may outlast the first turn */
        EXPECT(called->path.route.sl == 3 && called->path.route.grh.traffic_class == 96);
        OK(gaspi_segment_alloc(0, SEGMENT_SIZE, GASPI_MEM_INITIALIZED));
        for (gaspi_rank_t rank = 1; rank < ranks; rank++)
            OK(gaspi_passive_send(0, 0, rank, 1, PATIENCE_MS));
    } else {
        gaspi_rank_t sender;
        OK(gaspi_segment_alloc(0, SEGMENT_SIZE, GASPI_MEM_INITIALIZED));
        OK(gaspi_passive_receive(0, 0, &sender, 1, PATIENCE_MS));
    }
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
    if (me != 0)
        return;
    pthread_mutex_lock(&verbs_peers.progress);
    datagram_close();
    EXPECT(datagram_open(count_datagram));
    for (unsigned caller = 0; caller < RANKS; caller++)
        EXPECT(datagram_send(&verbs_nic.address, &(struct verbs_handshake){0}));
    pthread_mutex_unlock(&verbs_peers.progress);
    EVENTUALLY(datagram_count >= RANKS);
}
