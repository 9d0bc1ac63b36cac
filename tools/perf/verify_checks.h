/* The checks of `gaspi_perf --verify`. All ranks make each at once: a rank writes to the one that
 * is some steps ahead of it, and checks what comes from the one as far behind. */
#ifndef PERF_VERIFY_CHECKS_H
#define PERF_VERIFY_CHECKS_H

#include <GASPI.h>
#include <stdbool.h>
#include <stdint.h>

struct verify_pass {
    gaspi_rank_t ahead, behind;
    uint32_t stamp; /* counts the passes, from 1 */
    /* Results, on the way to `ahead`. */
    double bandwidth;  /* bytes per second */
    double round_trip; /* seconds */
};

struct verify_check {
    const char *name, *promise;
    bool (*holds)(struct verify_pass *pass);
};

enum { VERIFY_CHECKS = 8 };
extern const struct verify_check verify_checks[VERIFY_CHECKS];

/* The milliseconds after which a call counts as hung. */
gaspi_timeout_t verify_patience(void);

void verify_checks_open(void);
/* A collective must follow it, before the next pass begins. */
void verify_checks_run(struct verify_pass *pass, bool is_wrong[VERIFY_CHECKS]);

#endif
