/* A way of starting up. The members do what their namesakes in bootstrap.h promise. */
#ifndef FARSIDE_BOOTSTRAP_BACKEND_H
#define FARSIDE_BOOTSTRAP_BACKEND_H

#include "common/launch/protocol.h"
#include "common/launch/table.h"
#include "common/secret.h"
#include "lib/state/job_info.h"
#include "lib/util/futex_event.h"

struct backend {
    gaspi_return_t (*join)(const gaspi_config_t *config, struct futex_event *wakeup,
                           const struct job **job);
    gaspi_return_t (*publish)(const void *record, size_t size, struct futex_event *wakeup);
    gaspi_return_t (*is_complete)(void);
    const struct table *records; /* filled from a complete exchange until `forget` */
    void (*forget)(void);
    const char *(*host_name)(gaspi_rank_t host);
    void (*report_ends)(void (*ended)(gaspi_rank_t rank, enum exit_state state));
    bool (*leave)(void);           /* NULL where the launcher reports this rank's end */
    void (*finish)(void);          /* or NULL */
    bool (*abort_job)(int status); /* NULL without a launcher; may come before `join` */
    const struct secret *key;      /* NULL where a launcher keeps the records private */
};

/* Sets `host_of`, and counts the ranks on this rank's host. */
static inline void job_place(struct job *job, const gaspi_rank_t *host_of)
{
    job->host_of = host_of;
    job->local_count = 0;
    for (gaspi_rank_t rank = 0; rank < job->rank_count; rank++) {
        if (rank == job->rank)
            job->local_rank = job->local_count;
        if (host_of[rank] == host_of[job->rank])
            job->local_count++;
    }
}

extern const struct backend launcher_backend, pmix_backend, pmi_backend, singleton_backend,
    standalone_backend;

#endif
