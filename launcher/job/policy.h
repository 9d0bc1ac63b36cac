/* What the end of a rank means for the job: whether it goes on, and its exit status. */
#ifndef FARSIDE_LAUNCHER_POLICY_H
#define FARSIDE_LAUNCHER_POLICY_H

#include <stdbool.h>

#include "launcher/net/packet.h"

struct rank_end {
    unsigned rank;
    enum end_kind kind;
    int code;
    uint64_t time;
};

enum verdict { VERDICT_FINE, VERDICT_FAILED, VERDICT_ENDS_JOB };

struct policy {
    enum on_failure on_failure;
    bool returns_root_status;
    bool has_success, is_stopped;
    int stop_status;         /* if a cause other than a rank's end has stopped the job, else -1 */
    int first_failure;       /* its exit status, even if gaspi_proc_kill excuses it; else 0 */
    struct buffer failures;  /* of struct rank_end, in their order */
    struct buffer held;      /* likewise; not judged yet */
    bool *is_kill_called;    /* by rank */
    uint64_t kills_end_time; /* until which more calls of gaspi_proc_kill are likely */
};

void policy_init(struct policy *policy, const struct plan *plan);

/* A program that kills its ranks one by one makes the later ones fail, of the first one's end. So
 * a failure does not count if gaspi_proc_kill is called for the rank before or just after it. */
void policy_note_kill(struct policy *policy, unsigned rank, uint64_t now);
/* True if ranks are being killed, so that the end is to be judged when policy_release gives it. */
bool policy_hold(struct policy *policy, struct rank_end end);
/* False if none is due; then it lowers `deadline` to when one is. */
bool policy_release(struct policy *policy, uint64_t now, struct rank_end *end, uint64_t *deadline);

/* Once the job is stopped, ranks end because of that, so every end is VERDICT_FINE. */
enum verdict policy_judge(struct policy *policy, struct rank_end end);
/* Stops the job for a cause other than a rank's end. False if it was stopped already. */
bool policy_stop(struct policy *policy, int status);
int policy_status(const struct policy *policy);

#endif
