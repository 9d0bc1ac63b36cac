/* Plans beside the same work by hand. Run it on two ranks. Prints nanoseconds, and the median ratio
 * of adjacent trials. */
#include <GASPIX_Plans.h>
#include <stdbool.h>

#include "measure.h"

enum { FACES = 6, FACE = 4096, SPACING = 2 * FACE, HALF = 2 * FACES * SPACING };
enum { HALO = 0, HOP = 2 }; /* notifications; HALO is one for each set of buffers */

static gaspi_rank_t me, peer;
static gaspix_request_t writes[2][FACES], reply;
static gaspix_plan_t halos[2], reduction, forwarding;
static double share, total;

static void run(gaspix_plan_t plan)
{
    must(gaspix_plan_start(plan, GASPIX_EQ_NONE, 0));
    must(gaspix_plan_wait(plan, GASPI_BLOCK));
}

static void exchange(bool is_planned, int round)
{
    int set = round % 2;
    for (int face = 0; !is_planned && face < FACES; face++)
        must(gaspix_post(&writes[set][face], 0, GASPI_BLOCK));
    if (is_planned)
        run(halos[set]);
    else
        must(gaspi_wait(0, GASPI_BLOCK));
    must(gaspix_notify_take(0, (gaspi_notification_id_t)(HALO + set), FACES, GASPI_BLOCK));
}

static gaspix_collective_t a_sum(void)
{
    return (gaspix_collective_t){.pattern = GASPIX_COLL_ALLREDUCE,
                                 .send = &share,
                                 .receive = &total,
                                 .size = sizeof share,
                                 .operation = GASPIX_OP_SUM,
                                 .type = GASPI_TYPE_DOUBLE};
}

static void sum(bool is_planned, int round)
{
    gaspix_collective_t description = a_sum();
    share = round;
    if (is_planned)
        run(reduction);
    else
        must(gaspix_collective(&description, GASPI_BLOCK));
}

static void compute(double duration)
{
    for (double end = seconds(CLOCK_MONOTONIC) + duration; seconds(CLOCK_MONOTONIC) < end;)
        continue;
}

static double time_rounds(void (*work)(bool, int), bool is_planned)
{
    enum { ROUNDS = 1000 };
    must(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    double began = seconds(CLOCK_MONOTONIC);
    for (int round = 0; round < ROUNDS; round++)
        work(is_planned, round);
    return (seconds(CLOCK_MONOTONIC) - began) / ROUNDS;
}

static double time_halo(bool is_planned)
{
    return time_rounds(exchange, is_planned);
}

static double time_sum(bool is_planned)
{
    return time_rounds(sum, is_planned);
}

/* A round trip through rank 1, which computes for 5 ms. By hand it replies after that. */
static double time_hop(bool is_planned)
{
    if (me == 1 && is_planned)
        must(gaspix_plan_start(forwarding, GASPIX_EQ_NONE, 0));
    must(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    compute(me ? 5e-3 : 2e-3);
    double began = seconds(CLOCK_MONOTONIC);
    if (me == 1 && is_planned) {
        must(gaspix_plan_wait(forwarding, GASPI_BLOCK));
    } else if (me == 1) {
        must(gaspix_notify_take(0, HOP, 1, GASPI_BLOCK));
        must(gaspix_post(&reply, 0, GASPI_BLOCK));
    } else {
        must(gaspix_post(&reply, 0, GASPI_BLOCK));
        must(gaspix_notify_take(0, HOP, 1, GASPI_BLOCK));
    }
    double spent = seconds(CLOCK_MONOTONIC) - began;
    must(gaspi_wait(0, GASPI_BLOCK));
    return spent;
}

static void compare(const char *name, double (*time_of)(bool))
{
    double planned[TRIALS];
    double by_hand[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++) {
        planned[trial] = time_of(true);
        by_hand[trial] = time_of(false);
    }
    double ratio = median_ratio(planned, by_hand);
    if (me == 0)
        printf("%-36s %10.0f %10.0f %6.2f\n", name, median(planned) * 1e9, median(by_hand) * 1e9,
               ratio);
}

static void make_plans(void)
{
    for (unsigned set = 0; set < 2; set++) {
        gaspix_step_t steps[FACES];
        for (unsigned face = 0; face < FACES; face++) {
            gaspi_offset_t offset = (gaspi_offset_t)(set * FACES + face) * SPACING;
            writes[set][face] = (gaspix_request_t){.action = GASPIX_WRITE,
                                                   .rank = peer,
                                                   .local.offset = offset,
                                                   .remote.offset = HALF + offset,
                                                   .size = FACE,
                                                   .arrived = {0, HALO + set, 1}};
            steps[face] = (gaspix_step_t){.request = &writes[set][face]};
        }
        must(gaspix_plan_create(steps, FACES, &halos[set], GASPI_BLOCK));
    }
    gaspix_collective_t description = a_sum();
    must(gaspix_plan_create(&(gaspix_step_t){.collective = &description}, 1, &reduction,
                            GASPI_BLOCK));
}

int main(void)
{
    must(gaspi_proc_init(GASPI_BLOCK));
    must(gaspi_proc_rank(&me));
    peer = !me;
    must(gaspi_segment_create(0, 2UL * HALF, GASPI_GROUP_ALL, GASPI_BLOCK, GASPI_MEM_INITIALIZED));
    make_plans();
    if (me == 0)
        printf("%-36s %10s %10s %6s\n", "ns", "planned", "by hand", "ratio");
    compare("halo of 6 faces of 4 KiB", time_halo);
    compare("sum of 8 B", time_sum);
    reply = (gaspix_request_t){.action = GASPIX_WRITE,
                               .rank = peer,
                               .remote.offset = HALF,
                               .size = 8,
                               .arrived = {0, HOP, 1}};
    must(gaspix_plan_create(&(gaspix_step_t){.after = {0, HOP, 1}, .request = &reply}, 1,
                            &forwarding, GASPI_BLOCK));
    compare("hop through a rank that computes", time_hop);
    must(gaspi_barrier(GASPI_GROUP_ALL, GASPI_BLOCK));
    must(gaspi_proc_term(GASPI_BLOCK));
    return 0;
}
