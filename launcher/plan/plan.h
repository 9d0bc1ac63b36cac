/* What to start, and where. Every host has the same plan. */
#ifndef FARSIDE_LAUNCHER_PLAN_H
#define FARSIDE_LAUNCHER_PLAN_H

#include <stdbool.h>
#include <stdint.h>

#include "common/buffer.h"
#include "common/clock.h"
#include "launcher/plan/cmd_line.h"

/* The host on which the user has started gaspi_run, and where the job's decisions are made. */
enum { HEAD_NODE = 0 };

/* The three pipes of a child's remote shell, and one more while that is started. */
enum { DESCRIPTORS_PER_CHILD = 4 };

/* The Slingshot VNI that the ranks use; see slingshot.h. */
enum vni { VNI_NONE, VNI_OF_STEP, VNI_OF_JOB };

/* Lists of texts end with NULL. */
struct plan {
    /* plan_pack copies the members before `host_of` as they lie. */
    uint64_t grace;             /* from the signal that stops a job to SIGKILL */
    uint64_t forwarded_signals; /* see signal_bit */
    unsigned rank_count, host_count, app_count, fan_out, timeout_seconds, host_timeout_seconds;
    unsigned numa, debug, ping, reports_bindings; /* flags of the command line */
    unsigned has_terminal;                        /* the ranks' standard output ends up on one */
    unsigned input_rank;                          /* the debugged one, or else 0 */
    unsigned cpus_per_rank;                       /* 0 unless the command line gives it */
    unsigned is_in_allocation; /* so a signal to an agent is the batch system's to the job */
    enum bind_to bind_to;
    enum on_failure on_failure;
    enum vni vni;

    unsigned *host_of;    /* by rank */
    char **hosts;         /* the first is gaspi_run's own, even if it has no ranks */
    unsigned *gpu_counts; /* by host: what its job step asks Slurm for, unless 0 */

    struct app *apps; /* by their first ranks; one may have no rank */
    char *working_directory;
    char **variables; /* NAME=VALUE, on top of the host's own; later ones win */
    char *job_name;

    char *launcher;      /* the path of gaspi_run */
    char **remote_shell; /* empty for srun */

    /* These differ by host, and do not travel. */
    unsigned self, local_count;
    bool has_profile;  /* from `variables` */
    double time_limit; /* in seconds, or 0; only on the head node */
    bool tag_output;   /* only on the head node */
    /* Likewise. */
    bool has_grace, returns_root_status;
    bool changes_directory; /* the ranks' working directory is not gaspi_run's */
    bool has_signal_step;   /* the only other host is this one, without ranks; see plan_make.c */

    const char *output_directory; /* NULL without --output-dir, and on other hosts */
};

/* The plan of the job that this process belongs to. main sets it before anything is started. */
extern const struct plan *job_plan;

void plan_pack(const struct plan *plan, struct buffer *buffer);
/* Exits with a message if the bytes are no plan. */
void plan_unpack(const void *bytes, size_t size, unsigned self, struct plan *plan);

/* The value that ranks get from `variables`, or NULL. */
const char *plan_variable(const struct plan *plan, const char *name);

/* The index of the rank's program in `apps`. */
unsigned plan_app_of(const struct plan *plan, unsigned rank);

/* By rank, allocated: the hosts as the ranks number them, in the order of their first ranks. */
uint16_t *plan_number_hosts(const struct plan *plan);

static inline bool plan_is_debugged(const struct plan *plan, unsigned rank)
{
    return plan->debug && rank == plan->input_rank;
}

static inline uint64_t plan_host_timeout(const struct plan *plan)
{
    return plan->host_timeout_seconds * SECOND;
}

/* The tree of hosts is a k-ary heap, which has as few inner hosts as its fan-out allows. */
static inline unsigned plan_parent_of(const struct plan *plan, unsigned host)
{
    return (host - 1) / plan->fan_out;
}

/* Whether `host` is `top` or is reached through it. */
static inline bool plan_is_in_subtree(const struct plan *plan, unsigned host, unsigned top)
{
    while (host > top)
        host = plan_parent_of(plan, host);
    return host == top;
}

/* How many hosts this one starts. The first is `self * fan_out + 1`. */
static inline unsigned plan_child_count(const struct plan *plan)
{
    unsigned first = plan->self * plan->fan_out + 1;
    unsigned rest = first < plan->host_count ? plan->host_count - first : 0;
    return rest < plan->fan_out ? rest : plan->fan_out;
}

#endif
