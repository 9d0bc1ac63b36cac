/* Jobs of eight ranks on two hosts, whose link outage.test cuts. Each rank of the first host has a
 * part to play with its partner on the second. Files in $SIGNALS tell how far things are. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/transports/verbs/scenarios.h"
#include "transports/verbs/control/verbs_peer.h"

enum part { TRAFFIC, CONTACT_BY_RDMACM, CONTACT_BY_DATAGRAM, GOODBYE, PARTS };
enum { SCRATCH = 8192, SIZE = 16 << 10, WRITES = 200, NEW_QUEUE = 1 };

static enum part part;
static gaspi_rank_t partner;

static const char *path_of(const char *signal)
{
    static char path[512];
    snprintf(path, sizeof path, "%s/%s", getenv("SIGNALS"), signal);
    return path;
}

static bool is_signalled(const char *signal)
{
    return access(path_of(signal), F_OK) == 0;
}

static void give_signal(const char *kind)
{
    char signal[32];
    snprintf(signal, sizeof signal, "%s.%u", kind, me);
    int fd = creat(path_of(signal), 0600);
    EXPECT(fd >= 0 && close(fd) == 0);
}

static struct ibverbs real;
static _Atomic bool feigns_silence;
static _Atomic unsigned timeouts;

/* The kernel has waited a second for an address, which only the worker thread may do. */
static int note_timeout(void)
{
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    EXPECT(strcmp(name, "farside-worker") == 0);
    timeouts++;
    return ETIMEDOUT;
}

static struct ibv_ah *watched_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *route)
{
    errno = ETIMEDOUT;
    struct ibv_ah *handle = feigns_silence ? NULL : real.create_ah(pd, route);
    if (!handle && errno == ETIMEDOUT)
        errno = note_timeout();
    return handle;
}

static int watched_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *change, int mask)
{
    return feigns_silence && (mask & IBV_QP_AV) ? note_timeout() : real.modify_qp(qp, change, mask);
}

/* Returns when no address counts as resolved any more. */
static void watch_resolutions(void)
{
    real = ibverbs;
    ibverbs.create_ah = watched_create_ah;
    ibverbs.modify_qp = watched_modify_qp;
    nap(1200);
}

/* Two ranks, each on a device of its own. Rank 0 cannot resolve the other's address while it opens
 * a link, and while the other does. */
void unresolved_link(void)
{
    const char *rank = getenv("GASPI_RANK");
    setenv("GASPI_VERBS_DEVICE", rank && *rank == '0' ? "rxe1" : "rxe1b", 1);
    start();
    exchange(!me);
    watch_resolutions();
    for (gaspi_queue_id_t queue = 1; queue <= 2; queue++) {
        gaspi_notification_id_t id;
        feigns_silence = me == 0;
        timeouts = 0;
        OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
        if (me == queue % 2)
            OK(gaspi_notify(0, !me, 5000U + queue, 1, queue, PATIENCE_MS));
        EVENTUALLY(me == 1 || timeouts);
        exchange(!me);
        feigns_silence = false;
        if (me != queue % 2)
            OK(gaspi_notify_waitsome(0, 5000U + queue, 1, &id, PATIENCE_MS));
        OK(gaspi_wait(queue, PATIENCE_MS));
        nap(1200);
    }
    EXPECT(corrupt_ranks() == 0);
}

static void prepare_and_await_cut(void)
{
    const char *rank = getenv("GASPI_RANK");
    part = (enum part)(rank ? strtol(rank, NULL, 10) % PARTS : 0);
    if (part == TRAFFIC || part == CONTACT_BY_DATAGRAM)
        setenv("GASPI_VERBS_CONNECT", "datagram", 1);
    join_alone();
    EXPECT(ranks == 2 * PARTS);
    partner = (gaspi_rank_t)((me + PARTS) % ranks);
    OK(gaspi_segment_alloc(0, SEGMENT_SIZE, GASPI_MEM_INITIALIZED));
    OK(gaspi_proc_ping((gaspi_rank_t)((me + 1) % ranks), PATIENCE_MS));
    if (part == TRAFFIC || part == GOODBYE) {
        gaspi_size_t size;
        OK(gaspi_segment_register(0, partner, PATIENCE_MS));
        EVENTUALLY(gaspi_segment_size(0, partner, &size) == GASPI_SUCCESS);
        exchange(partner);
    } else {
        EXPECT(!verbs_peer_find(partner));
    }
    watch_resolutions();
    give_signal("ready");
    EVENTUALLY(is_signalled("cut"));
}

/* More than a send queue holds, a request that needs a new link, and an atomic. */
static gaspi_return_t send_traffic(void)
{
    gaspi_pointer_t base;
    OK(gaspi_segment_ptr(0, &base));
    memset((char *)base + SCRATCH, me + 1, SIZE);
    for (size_t i = 0, size = SIZE / WRITES; i < WRITES; i++)
        OK(gaspi_write(0, SCRATCH + i * size, partner, 0, SCRATCH + SIZE + i * size, size, 0,
                       PATIENCE_MS));
    OK(gaspi_notify(0, partner, 5000, 1, 0, PATIENCE_MS));
    OK(gaspi_notify(0, partner, 5001, 1, NEW_QUEUE, PATIENCE_MS));
    gaspi_atomic_value_t old = 1;
    gaspi_return_t status = gaspi_atomic_fetch_add(0, SCRATCH - 8, partner, 1, &old, PATIENCE_MS);
    EXPECT(status != GASPI_SUCCESS || old == 0);
    EXPECT(gaspi_wait(0, PATIENCE_MS) == status && gaspi_wait(NEW_QUEUE, PATIENCE_MS) == status);
    return status;
}

static void check_traffic(void)
{
    gaspi_pointer_t base;
    gaspi_notification_id_t id;
    OK(gaspi_segment_ptr(0, &base));
    OK(gaspi_notify_waitsome(0, 5000, 1, &id, PATIENCE_MS));
    OK(gaspi_notify_waitsome(0, 5001, 1, &id, PATIENCE_MS));
    for (size_t i = 0; i < (size_t)SIZE / WRITES * WRITES; i++)
        EXPECT(((const char *)base)[SCRATCH + SIZE + i] == partner + 1);
    exchange(partner);
    EXPECT(((const uint64_t *)base)[SCRATCH / 8 - 1] == 1);
}

void outage(void)
{
    prepare_and_await_cut();
    if (part == GOODBYE && me < partner) {
        OK(gaspi_proc_term(PATIENCE_MS));
        EXPECT(is_signalled("mended"));
        give_signal("done");
        exit(EXIT_SUCCESS);
    }
    if (part == TRAFFIC) {
        OK(send_traffic());
        check_traffic();
    } else if (part == GOODBYE) {
        EVENTUALLY(verbs_peer_find(partner)->state == PEER_LOST);
    } else {
        OK(gaspi_proc_ping(partner, PATIENCE_MS));
        EXPECT((verbs_peer_find(partner)->id != NULL) == (part == CONTACT_BY_RDMACM));
    }
    EXPECT(is_signalled("mended"));
    give_signal("done");
    EVENTUALLY(is_signalled("over"));
    EXPECT(corrupt_ranks() == 0);
}

/* Every call comes to an end, and marks nobody on the caller's own host. */
void dead_path(void)
{
    prepare_and_await_cut();
    if (part == TRAFFIC)
        EXPECT(send_traffic() == GASPI_ERROR);
    else if (part != GOODBYE)
        EXPECT(gaspi_proc_ping(partner, PATIENCE_MS) == GASPI_ERROR);
    unsigned corrupt = corrupt_ranks();
    EXPECT(part == GOODBYE || corrupt >> partner & 1);
    EXPECT((corrupt >> (me - me % PARTS) & ((1U << PARTS) - 1)) == 0);
    give_signal("done");
}
