/* The back end for gaspi_run: the rank's side of common/launch/protocol.h. A thread listens to the
 * agent for the life of the process, and needs no memory to report a death. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/launch/fd_passing.h"
#include "common/launch/profile.h"
#include "common/launch/protocol.h"
#include "common/shortage.h"
#include "lib/bootstrap/backend.h"
#include "lib/bootstrap/bootstrap.h"
#include "lib/bootstrap/exit_states.h"
#include "lib/bootstrap/launcher_pid.h"
#include "lib/util/thread.h"

#define RECORDS "the ranks' addresses"

static int agent = -1, activity_fd = -1;
static struct welcome welcome;
static bool has_profile;
static struct job own_job;
static struct table names, records; /* the entries of the records are mapped */

/* The store of SUCCESS in take_records pairs with the load in is_complete, and hands `records` from
 * the listening thread to gaspi_proc_init. */
static _Atomic gaspi_return_t outcome = GASPI_TIMEOUT;
static _Atomic bool is_agent_gone;
static struct futex_event *_Atomic outcome_wakeup;

static bool receive_all(void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t part = TEMP_FAILURE_RETRY(recv(agent, (char *)bytes + done, size - done, 0));
        if (part <= 0)
            return false;
        done += (size_t)part;
    }
    return true;
}

/* `fd` becomes the descriptor that comes with it, or -1. */
static bool receive_head(struct control_head *head, int *fd)
{
    /* Waits first, since receive_with_fds occupies closed standard streams for as long as it
     * runs. */
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = agent, .events = POLLIN}, 1, -1));
    ssize_t size = receive_with_fds(agent, head, sizeof *head, fd, 1);
    return size > 0 && receive_all((char *)head + size, sizeof *head - (size_t)size);
}

/* Signal-safe, and false under other launchers. The kernel queues a message this small whole or not
 * at all. */
static bool tell(enum control_kind kind, uint32_t value, int flags)
{
    const struct control_head head = {kind, value};
    return agent >= 0 &&
           TEMP_FAILURE_RETRY(send(agent, &head, sizeof head, MSG_NOSIGNAL | flags)) == sizeof head;
}

static void forget(void)
{
    if (records.entries.bytes)
        munmap(records.entries.bytes, records.entries.size);
    free(records.starts);
    records = (struct table){0};
}

/* From the descriptor, or else from the socket. False if the socket is then out of sync. */
static bool take_records(size_t size, int fd)
{
    void *start;
    for (unsigned pauses = 0;
         (start = fd >= 0 ? mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0)
                          : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                                 -1, 0)) == MAP_FAILED &&
         await_memory(&pauses, RECORDS);)
        continue;
    bool is_in_step = fd >= 0 || (start != MAP_FAILED && receive_all(start, size));
    fd_close(&fd);
    struct table table = {.entries = {.bytes = start, .size = size}};
    if (start != MAP_FAILED && is_in_step && table_index(&table, own_job.rank_count)) {
        records = table;
        outcome = GASPI_SUCCESS;
    } else if (start == MAP_FAILED) {
        outcome = GASPI_ERR_MEMALLOC;
    } else {
        munmap(start, size);
        outcome = is_in_step ? GASPI_ERR_MEMALLOC : GASPI_TIMEOUT;
    }
    futex_event_signal(outcome_wakeup);
    return is_in_step;
}

static bool take_message(void)
{
    struct control_head head;
    int fd;
    if (!receive_head(&head, &fd))
        return false;
    switch (head.kind) {
    case CONTROL_EXITED:
    case CONTROL_FAILED:
        exit_states_note(head.value, head.kind == CONTROL_FAILED ? RANK_FAILED : RANK_EXITED);
        return true;
    case CONTROL_SHARED_RECORDS:
        return fd >= 0 ? take_records(head.value, fd) : tell(CONTROL_COPY_WANTED, 0, 0);
    case CONTROL_COPIED_RECORDS:
        return take_records(head.value, -1);
    default:
        return false;
    }
}

static void *listen_to_agent(void *unused)
{
    pthread_setname_np(pthread_self(), "farside-agent");
    while (take_message())
        continue;
    is_agent_gone = true;
    futex_event_signal(outcome_wakeup);
    return unused;
}

static gaspi_return_t cannot(const char *action)
{
    int cause = errno;
    log_line("cannot %s: %m; %s", action, resource_remedy(cause));
    return cause == EMFILE ? GASPI_ERR_EMFILE : GASPI_ERROR;
}

static gaspi_return_t no_agent(void)
{
    log_line("cannot reach gaspi_run; start the program in a job that is still running, and in "
             "gaspi_run's network namespace");
    return GASPI_ERR_ENV;
}

static gaspi_return_t call_agent(uint32_t rank)
{
    const char *purpose = getenv(AGENT_VARIABLE);
    const struct fd_passing_address place = {getenv("PMIX_NAMESPACE"),
                                             purpose ? purpose : getenv("PMIX_SERVER_TMPDIR")};
    int ends[2];
    if (!place.job_name || !place.purpose)
        return no_agent();
    stdio_plug();
    bool has_pair = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
    for (int i = 0; has_pair && i < 2; i++)
        ends[i] = fd_above_stdio(ends[i]);
    stdio_unplug();
    if (!has_pair)
        return cannot("call gaspi_run");
    agent = ends[0];
    bool is_given = fd_passing_send(place, rank, &ends[1], 1);
    fd_close(&ends[1]);
    if (is_given)
        return GASPI_SUCCESS;
    return errno == ECONNREFUSED ? no_agent() : cannot("call gaspi_run");
}

static gaspi_return_t receive_welcome(uint32_t rank)
{
    struct control_head head;
    if (!receive_head(&head, &activity_fd))
        return no_agent();
    if (head.kind == CONTROL_TAKEN) {
        log_line("another process is rank %u of this job; start this program with a gaspi_run of "
                 "its own",
                 rank);
        return GASPI_ERR_ENV;
    }
    has_profile = head.value != 0;
    if (!receive_all(&welcome, sizeof welcome))
        return no_agent();
    own_job = (struct job){.rank = (gaspi_rank_t)rank,
                           .rank_count = (gaspi_rank_t)welcome.rank_count,
                           .host_count = (gaspi_rank_t)welcome.host_count,
                           .launcher = LAUNCHER_GASPI_RUN,
                           .outlives_ranks = welcome.outlives_ranks != 0,
                           .launcher_pid = launcher_pid_find("PMIX_NAMESPACE")};
    gaspi_rank_t *host_of = calloc(own_job.rank_count, sizeof *host_of);
    own_job.host_of = host_of;
    if (!host_of || !buffer_extend(&names.entries, welcome.names_size, STARTUP_MEMORY) ||
        !exit_states_open(own_job.rank_count))
        return out_of_memory("the table of hosts");
    if (!receive_all(host_of, own_job.rank_count * sizeof *host_of) ||
        !receive_all(names.entries.bytes, names.entries.size))
        return no_agent();
    job_place(&own_job, host_of);
    return table_index(&names, own_job.host_count) ? GASPI_SUCCESS
                                                   : out_of_memory("the table of hosts");
}

static gaspi_return_t join(const gaspi_config_t *config, struct futex_event *wakeup,
                           const struct job **job)
{
    (void)config;
    *job = &own_job;
    if (agent >= 0)
        return GASPI_SUCCESS;
    const char *text = getenv("PMIX_RANK");
    uint32_t rank = text ? (uint32_t)strtoul(text, NULL, 10) : UINT32_MAX;
    outcome_wakeup = wakeup;
    gaspi_return_t status = call_agent(rank);
    if (status == GASPI_SUCCESS)
        status = receive_welcome(rank);
    if (status == GASPI_SUCCESS && !thread_start(NULL, listen_to_agent, NULL))
        status = cannot("start the thread that listens to gaspi_run");
    if (status != GASPI_SUCCESS) {
        fd_close(&agent);
        fd_close(&activity_fd);
        table_free(&names);
        free((void *)own_job.host_of);
        own_job.host_of = NULL;
    }
    return status;
}

static gaspi_return_t publish(const void *record, size_t size, struct futex_event *wakeup)
{
    struct {
        struct control_head head;
        unsigned char record[RECORD_MAX];
    } message = {.head = {CONTROL_PUBLISH, (uint32_t)size}};
    memcpy(message.record, record, size);
    forget();
    outcome_wakeup = wakeup;
    outcome = GASPI_TIMEOUT;
    if (TEMP_FAILURE_RETRY(send(agent, &message, sizeof message.head + size, MSG_NOSIGNAL)) >= 0)
        return GASPI_SUCCESS;
    return is_shortage(errno) ? cannot("write to gaspi_run") : no_agent();
}

static gaspi_return_t is_complete(void)
{
    bool is_over = is_agent_gone;
    gaspi_return_t status = outcome;
    if (status == GASPI_ERR_MEMALLOC)
        return out_of_memory(RECORDS);
    return status == GASPI_TIMEOUT && is_over ? no_agent() : status;
}

static const char *host_name(gaspi_rank_t host)
{
    return table_record(&names, host).bytes;
}

/* The agent reads this before it decides whether the exit is a failure. */
void bootstrap_announce_kill(void)
{
    tell(CONTROL_EXITING_FOR_KILL, 0, MSG_DONTWAIT);
}

/* A socket is writable while three quarters of its buffer are free, so even with a stopped agent
 * there is room for the two messages about a kill. */
static void tell_if_room(enum control_kind kind, uint32_t value, int patience_ms)
{
    if (agent >= 0 && poll(&(struct pollfd){.fd = agent, .events = POLLOUT}, 1, patience_ms) == 1)
        tell(kind, value, MSG_DONTWAIT);
}

void bootstrap_excuse(gaspi_rank_t rank)
{
    tell_if_room(CONTROL_KILL_CALLED, rank, 10);
}

/* May be dropped, as the caller repeats it. */
void bootstrap_resume(gaspi_rank_t rank)
{
    tell_if_room(CONTROL_CONTINUE, rank, 0);
}

bool bootstrap_kill(gaspi_rank_t rank)
{
    return tell(CONTROL_KILL, rank, MSG_DONTWAIT);
}

static size_t profile_at(unsigned local_rank)
{
    return profile_offset(own_job.rank_count, own_job.local_count, local_rank);
}

/* Both ends are multiples of the page size, or the memory's own. */
static void *map_between(size_t start, size_t end, size_t size)
{
    char *memory = activity_fd < 0
                       ? shared_attach(&welcome.activity, size)
                       : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, activity_fd, 0);
    if (!memory || memory == MAP_FAILED)
        return NULL;
    if (start > 0)
        munmap(memory, start);
    if (end < size)
        munmap(memory + end, size - end);
    return memory + start;
}

void *bootstrap_map_activity(size_t size)
{
    if (agent < 0)
        return NULL;
    return has_profile ? map_between(0, round_up(size, (size_t)getpagesize()),
                                     profile_at(own_job.local_count))
                       : map_between(0, size, size);
}

void *bootstrap_map_profile(void)
{
    if (agent < 0 || !has_profile)
        return NULL;
    return map_between(profile_at(own_job.local_rank), profile_at(own_job.local_rank + 1U),
                       profile_at(own_job.local_count));
}

/* The agent reads this before it reports the exit. */
static bool abort_job(int status)
{
    static struct futex_event unwatched;
    const struct job *job;
    return join(NULL, &unwatched, &job) == GASPI_SUCCESS &&
           tell(CONTROL_ABORT, (uint32_t)status, 0);
}

const struct backend launcher_backend = {
    .join = join,
    .publish = publish,
    .is_complete = is_complete,
    .records = &records,
    .forget = forget,
    .host_name = host_name,
    .report_ends = exit_states_report,
    .abort_job = abort_job,
};
