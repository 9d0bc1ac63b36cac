#include "lib/coll/node/node_setup.h"

#include <errno.h>

#include "common/fd.h"
#include "common/log.h"
#include "common/shortage.h"
#include "common/topology.h"
#include "lib/coll/engine/advance.h"
#include "lib/coll/engine/network.h"
#include "lib/coll/node/node_step.h"
#include "lib/state/runtime.h"

#define LEADER_TIMEOUT SECOND
#define REQUEST_INTERVAL SECOND

static gaspi_return_t cannot_map(void)
{
    log_line("cannot map the memory for a group's collectives: %m; %s", resource_remedy(errno));
    return errno == EMFILE ? GASPI_ERR_EMFILE : GASPI_ERR_MEMALLOC;
}

/* Sets `mapped_area`, or asks the leader for the file. False without memory or descriptors. */
static bool try_to_attach(struct team *team, gaspi_rank_t leader)
{
    struct unexpected_queue *unexpected = team->unexpected;
    bool has_answer = unexpected->has_area_answer;
    if (has_answer && unexpected->area_file >= 0) {
        team->area_handle.pid = 0;
        team->area_handle.fd = unexpected->area_file;
    }
    if ((team->mapped_area = node_area_map(team))) {
        if (has_answer)
            fd_close(&unexpected->area_file);
        return true;
    }
    if (is_shortage(errno))
        return false;
    if (!has_answer && clock_now() >= team->next_area_request) {
        team->next_area_request = clock_now() + REQUEST_INTERVAL;
        coll_request_area_file(unexpected, leader, &team->area_handle);
    }
    return true;
}

static gaspi_return_t nap(struct collective *collective, gaspi_rank_t awaited)
{
    collective->obstacle = (struct obstacle){
        &runtime.wakeup, WAIT_FOR_MESSAGE | WAIT_FOR_COMPLETION | WAIT_UNSIGNALLED, awaited, NEVER};
    return COLL_AGAIN;
}

/* Attaching also fails once the leader has died, which takes a moment to become known. */
static gaspi_return_t attach(struct collective *setup, struct coll_step *step)
{
    (void)step;
    struct team *team = setup->team;
    gaspi_rank_t leader = team_locals(team)[0];
    bool has_answer = team->unexpected->has_area_answer;
    if (!try_to_attach(team, leader))
        return cannot_map();
    if (team->mapped_area)
        return GASPI_SUCCESS;
    if (has_answer && !team->area_deadline)
        team->area_deadline = clock_now() + LEADER_TIMEOUT;
    if (!has_answer || clock_now() < team->area_deadline)
        return nap(setup, leader);
    log_line("cannot map rank %u's memory for a group; unless it has deleted the group, "
             "raise its `ulimit -f` and `ulimit -n`, or let the ranks share an IPC namespace",
             leader);
    return GASPI_ERROR;
}

/* The leader creates the area, and broadcasts its handle by messages. */
static gaspi_return_t announce(struct collective *setup)
{
    struct team *team = setup->team;
    if (team->local_index == 0 && !(team->mapped_area = node_area_map(team)))
        return cannot_map();
    struct schedule schedule;
    schedule_broadcast(&schedule, team->local_index, team->local_count, 0, 1);
    for (const struct step *step = schedule.steps; step < schedule.steps + schedule.length; step++)
        network_add(setup, step->action, team_locals(team)[step->peer], &team->area_handle,
                    &team->area_handle, sizeof team->area_handle);
    return GASPI_SUCCESS;
}

static gaspi_return_t map(struct collective *setup)
{
    if (setup->team->local_index != 0)
        collective_add(setup, (struct coll_step){.run = attach});
    return GASPI_SUCCESS;
}

/* The members tell each other their CPU packages, in a tree that ignores packages, and then build
 * the tree that follows them. */
static gaspi_return_t group_by_packages(struct collective *setup)
{
    const struct team *team = setup->team;
    struct node_area *area = team->mapped_area;
    if (team->local_count <= TREE_RADIX)
        return GASPI_SUCCESS;
    if (setup->turn == 0) {
        area->packages[team->local_index] = topology_own_package();
        collective_add(setup, (struct coll_step){.run = node_step_collect});
        return COLL_AGAIN;
    }
    return combine_tree_build(&area->tree, team->local_count, team->local_index, area->packages)
               ? GASPI_SUCCESS
               : out_of_memory("a group's collectives");
}

gaspi_return_t node_area_set_up(struct collective *collective, struct coll_step *step)
{
    static coll_phase *const phases[] = {announce, map, group_by_packages, NULL};
    (void)step;
    struct team *team = collective->team;
    struct collective *setup = &team->area_setup;
    if (!spinlock_try(&team->area_lock))
        return nap(collective, runtime.job.rank);
    gaspi_return_t status = GASPI_SUCCESS;
    if (!setup->serial &&
        (status = collective_reset(setup, (struct signature){.kind = GASPIX_COLL_BROADCAST},
                                   phases)) == GASPI_SUCCESS)
        setup->serial = 1;
    if (status == GASPI_SUCCESS && !team->area &&
        (status = collective_advance_inner(collective, setup)) == GASPI_SUCCESS) {
        team->area = team->mapped_area;
        futex_event_signal(&runtime.wakeup); /* another channel may wait for a message taken here */
    }
    spinlock_unlock(&team->area_lock);
    return status;
}
