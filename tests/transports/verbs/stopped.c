/* What a stopped rank holds up, and what it does not. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/memory/region.h"
#include "lib/net/route.h"
#include "lib/util/rcu.h"
#include "tests/transports/verbs/scenarios.h"
#include "transports/verbs/control/verbs_peer.h"
#include "transports/verbs/rma/lane.h"

enum { SCRATCH = 8192, UNUSED_QUEUE = 2 };

static bool is_stopped(pid_t pid)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    EXPECT(file && fscanf(file, "%*s %*s %c", &state) == 1);
    fclose(file);
    return state == 'T';
}

/* Both ranks call it. Rank 1 stops itself, and rank 0 gets its process id once it has. */
static pid_t stop_rank_1(void)
{
    int own = me == 1 ? getpid() : 0, pid;
    OK(gaspi_allreduce(&own, &pid, 1, GASPI_OP_MAX, GASPI_TYPE_INT, GASPI_GROUP_ALL, PATIENCE_MS));
    gaspi_notification_id_t id;
    if (me == 1) {
        OK(gaspi_notify_waitsome(0, 5000, 1, &id, PATIENCE_MS));
        raise(SIGSTOP);
    } else {
        OK(gaspi_notify(0, 1, 5000, 1, 0, PATIENCE_MS));
        OK(gaspi_wait(0, PATIENCE_MS));
        EVENTUALLY(is_stopped(pid));
    }
    return pid;
}

static bool is_needed(gaspi_segment_id_t segment)
{
    return verbs_lanes_need_region(region_find(segment));
}

/* More notifications than the target has receives for. None is lost, the stopped rank is not given
 * up, and they hold on to no segment. */
void flood_of_stopped(void)
{
    enum { READ_INTO = 1, FIRST = 6000, COUNT = 5000 };
    gaspi_config_t config;
    OK(gaspi_config_get(&config));
    config.queue_size_max = 4096;
    OK(gaspi_config_set(config));
    start();
    OK(gaspi_segment_alloc(READ_INTO, SEGMENT_SIZE, GASPI_MEM_INITIALIZED));
    exchange(!me);
    pid_t pid = stop_rank_1();
    if (me == 0) {
        OK(gaspi_read(READ_INTO, 0, 1, 0, SCRATCH, 8, 0, PATIENCE_MS));
        for (unsigned i = 0; i < COUNT; i++) {
            if (i == COUNT / 2)
                OK(gaspi_wait(0, PATIENCE_MS));
            OK(gaspi_notify(0, 1, FIRST + i, i + 1, 0, PATIENCE_MS));
        }
        /* Longer than the queue pair would bear silence. */
        EXPECT(gaspi_wait(0, 3000) == GASPI_TIMEOUT);
        EXPECT(!is_needed(READ_INTO));
        EXPECT(kill(pid, SIGCONT) == 0);
        OK(gaspi_wait(0, PATIENCE_MS));
    }
    OK(gaspi_barrier(GASPI_GROUP_ALL, PATIENCE_MS));
    for (unsigned i = 0; me == 1 && i < COUNT; i++) {
        gaspi_notification_t value;
        OK(gaspi_notify_reset(0, FIRST + i, &value));
        EXPECT(value == i + 1);
    }
    EXPECT(corrupt_ranks() == 0);
}

/* Rank 1 ends as from a signal handler that has interrupted a call, which frees nothing. Rank 0 has
 * not read its goodbye when it writes. */
void write_after_interrupted_term(void)
{
    start();
    exchange(!me);
    int own = me == 1 ? getpid() : 0, pid;
    OK(gaspi_allreduce(&own, &pid, 1, GASPI_OP_MAX, GASPI_TYPE_INT, GASPI_GROUP_ALL, PATIENCE_MS));
    volatile char *byte = region_find(0)->data + SCRATCH;
    *byte = (char)!me;
    if (me == 1) {
        gaspi_notification_id_t id;
        OK(gaspi_notify_waitsome(0, 5000, 1, &id, PATIENCE_MS));
        this_thread.calls++;
        OK(gaspi_proc_term(PATIENCE_MS));
        raise(SIGSTOP);
        EXPECT(*byte == 0);
        _exit(EXIT_SUCCESS);
    }
    pthread_mutex_lock(&verbs_peers.progress);
    OK(gaspi_notify(0, 1, 5000, 1, 0, PATIENCE_MS));
    EVENTUALLY(is_stopped(pid));
    OK(gaspi_write(0, SCRATCH, 1, 0, SCRATCH, 1, 0, PATIENCE_MS));
    EXPECT(gaspi_wait(0, 300) == GASPI_TIMEOUT);
    EXPECT(kill(pid, SIGCONT) == 0);
    pthread_mutex_unlock(&verbs_peers.progress);
    OK(gaspi_wait(0, PATIENCE_MS));
}

/* A segment is needed by the requests that use it, and by no others. */
void regions_beside_stopped(void)
{
    enum { UNUSED = 1, WAITING, SERVED };
    start();
    exchange(!me);
    for (int segment = UNUSED; segment <= SERVED; segment++)
        OK(gaspi_segment_alloc((gaspi_segment_id_t)segment, SEGMENT_SIZE, GASPI_MEM_INITIALIZED));
    pid_t pid = stop_rank_1();
    if (me == 0) {
        /* This queue has no link yet, and gets none from a stopped rank. */
        OK(gaspi_read(WAITING, 0, 1, 0, SCRATCH, 8, UNUSED_QUEUE, PATIENCE_MS));
        /* The peer's card serves these. Only the first is signalled. */
        volatile char *bytes = region_find(SERVED)->data;
        for (unsigned i = 0; i < 3; i++) {
            bytes[i] = 1;
            OK(gaspi_read(SERVED, i, 1, 0, SCRATCH, 1, 0, PATIENCE_MS));
        }
        EVENTUALLY(!is_needed(SERVED));
        EXPECT(!bytes[0] && !bytes[1] && !bytes[2]);
        EXPECT(is_needed(WAITING) && !is_needed(UNUSED));
        EXPECT(kill(pid, SIGCONT) == 0);
        EVENTUALLY(!is_needed(WAITING));
        OK(gaspi_wait(UNUSED_QUEUE, PATIENCE_MS));
    }
    exchange(!me);
}

static gaspi_atomic_value_t count_at(gaspi_segment_id_t segment, gaspi_rank_t rank)
{
    gaspi_atomic_value_t old;
    OK(gaspi_atomic_fetch_add(segment, 0, rank, 1, &old, PATIENCE_MS));
    return old;
}

/* Ranks 0 and 1 share a host, and rank 2 has another. A neighbour's atomics need nothing of their
 * owner but its card, and a dead neighbour's key holds up no deletion. */
void atomics_of_neighbours(void)
{
    enum { BOUND = 1 };
    static uint64_t word;
    start();
    OK(gaspi_segment_use(BOUND, &word, sizeof word, GASPI_GROUP_ALL, PATIENCE_MS, 0));
    gaspi_atomic_value_t count = 0;
    if (me < 2) {
        gaspi_segment_id_t segment = me == 0 ? 0 : BOUND;
        EXPECT(route_to(!me)->is_local);
        EXPECT(count_at(segment, !me) == count++);
        EVENTUALLY(verbs_peer_find(!me) && verbs_peer_find(!me)->state == PEER_CONNECTED);
        EXPECT(count_at(segment, !me) == count++); /* which fetches the key */
    }
    int own = me == 1 ? getpid() : 0, pid;
    OK(gaspi_allreduce(&own, &pid, 1, GASPI_OP_MAX, GASPI_TYPE_INT, GASPI_GROUP_ALL, PATIENCE_MS));
    if (me == 1)
        raise(SIGSTOP);
    if (me != 0)
        return;
    EVENTUALLY(is_stopped(pid));
    EXPECT(count_at(0, 1) == count);
    EXPECT(kill(pid, SIGKILL) == 0);
    OK(gaspi_segment_delete(BOUND));
    puts("the neighbour's card has answered");
}
