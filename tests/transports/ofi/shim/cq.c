// The completion queue, its contexts and its wait object. Reading it drives all progress.
#include "shim.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

TABLE(fi_ops, cq_fid_ops)
TABLE(fi_ops_cq, cq_ops)

static size_t context_size(void)
{
    if (profile.mode & FI_CONTEXT2)
        return sizeof(struct fi_context2);
    return profile.mode & FI_CONTEXT ? sizeof(struct fi_context) : 0;
}

struct completion *completion_new(struct domain *domain, void *context, uint64_t flags)
{
    REQUIRE(context || !context_size(), "a post lacks the context that the mode demands");
    struct completion *completion = allocate(sizeof *completion);
    completion->entry.op_context = context;
    completion->entry.flags = flags;
    completion->scribble = draw(&domain->random);
    // A late receive would undo the order of sends.
    completion->due = flags & FI_RECV ? 0 : due_time(domain, false);
    for (size_t offset = 0; offset < context_size(); offset += sizeof(uint64_t))
        memcpy((char *)context + offset, &completion->scribble, sizeof(uint64_t));
    return completion;
}

static void retire(struct domain *domain, struct completion *completion)
{
    const char *context = completion->entry.op_context;
    for (size_t offset = 0; offset < context_size(); offset += sizeof(uint64_t))
        REQUIRE(!memcmp(context + offset, &completion->scribble, sizeof(uint64_t)),
                "a context was changed or posted again before its completion was read");
    TAILQ_REMOVE(&domain->completions, completion, link);
    free(completion);
}

void complete(struct domain *domain, struct request *request, int error)
{
    struct completion *completion = request->completion;
    if (!completion)
        return;
    request->completion = NULL;
    completion->entry.err = completion->entry.prov_errno = error;
    TAILQ_INSERT_TAIL(&domain->completions, completion, link);
    wake_at(domain, completion->due);
}

// Also clears an expiry that has passed.
static void set_timer(struct domain *domain, uint64_t time)
{
    struct itimerspec timer = {0};
    if (time != NEVER) {
        // A time of zero would disarm the timer.
        timer.it_value.tv_sec = (time_t)(time / (1000 * MILLISECOND));
        timer.it_value.tv_nsec = (long)(time % (1000 * MILLISECOND)) | 1;
    }
    timerfd_settime(domain->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
    domain->armed = time;
}

// Another thread may already sleep on the descriptor.
void wake_at(struct domain *domain, uint64_t time)
{
    if (domain->timer_fd >= 0 && time < domain->armed)
        set_timer(domain, time);
}

// Returns when something that is held back is next due.
static uint64_t progress(struct domain *domain)
{
    if (domain->ep_state != ENABLED)
        return NEVER;
    uint64_t next = carrier_poll(domain);
    struct peer *peer;
    LIST_FOREACH (peer, &domain->peers, link) {
        uint64_t due = initiator_advance(domain, peer);
        next = due < next ? due : next;
    }
    return next;
}

static struct completion *first_due(struct completion *completion, uint64_t time)
{
    while (completion && completion->due > time)
        completion = TAILQ_NEXT(completion, link);
    return completion;
}

static ssize_t read_cq(struct fid_cq *cq, void *buffer, size_t room)
{
    ENTER(DOMAIN_OF(cq, cq));
    REQUIRE(domain->cq_state == OPEN, "a closed completion queue is read");
    domain->refusing = false;
    wake_at(domain, progress(domain));
    struct fi_cq_msg_entry *entries = buffer;
    uint64_t time = now();
    size_t count = 0;
    struct completion *completion = first_due(TAILQ_FIRST(&domain->completions), time);
    while (completion && count < room && !completion->entry.err) {
        const struct fi_cq_err_entry *entry = &completion->entry;
        entries[count++] = (struct fi_cq_msg_entry){entry->op_context, entry->flags, entry->len};
        struct completion *next = first_due(TAILQ_NEXT(completion, link), time);
        retire(domain, completion);
        completion = next;
    }
    if (count)
        return (ssize_t)count;
    return completion && completion->entry.err ? -FI_EAVAIL : -FI_EAGAIN;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
    (void)flags;
    ENTER(DOMAIN_OF(cq, cq));
    struct completion *completion;
    TAILQ_FOREACH (completion, &domain->completions, link) {
        if (completion->entry.err) {
            // Later headers append members that the caller's structure may lack.
            memcpy(entry, &completion->entry, offsetof(struct fi_cq_err_entry, err_data));
            entry->err_data_size = 0;
            retire(domain, completion);
            return 1;
        }
    }
    return -FI_EAGAIN;
}

static const char *describe_error(struct fid_cq *cq, int error, const void *data, char *buffer,
                                  size_t size)
{
    (void)cq, (void)data;
    if (buffer && size)
        *stpncpy(buffer, real.strerror(error), size - 1) = '\0';
    return real.strerror(error);
}

int cq_trywait(struct fid_fabric *fabric, struct fid **fids, int count)
{
    (void)fabric;
    REQUIRE(count == 1 && fids[0]->fclass == FI_CLASS_CQ,
            "not played: fi_trywait on these objects");
    ENTER(DOMAIN_OF(fids[0], cq));
    REQUIRE(domain->timer_fd >= 0, "fi_trywait on a completion queue without a wait object");
    uint64_t next = domain->refusing ? 0 : progress(domain);
    struct completion *completion;
    TAILQ_FOREACH (completion, &domain->completions, link)
        next = completion->due < next ? completion->due : next;
    set_timer(domain, next);
    if (next <= now())
        return -FI_EAGAIN;
    return domain->carrier ? carrier_trywait(domain) : 0;
}

static int control(struct fid *fid, int command, void *argument)
{
    ENTER(DOMAIN_OF(fid, cq));
    REQUIRE(command == FI_GETWAIT, "not played: command %d for a completion queue", command);
    if (domain->epoll_fd < 0)
        return -FI_ENODATA;
    *(int *)argument = domain->epoll_fd;
    return 0;
}

static void close_wait_object(struct domain *domain)
{
    if (domain->epoll_fd >= 0)
        close(domain->epoll_fd);
    if (domain->timer_fd >= 0)
        close(domain->timer_fd);
    domain->epoll_fd = domain->timer_fd = -1;
}

static int open_wait_object(struct domain *domain)
{
    struct epoll_event event = {.events = EPOLLIN};
    domain->armed = NEVER;
    domain->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    domain->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (domain->epoll_fd >= 0 && domain->timer_fd >= 0 &&
        !epoll_ctl(domain->epoll_fd, EPOLL_CTL_ADD, domain->timer_fd, &event) &&
        !epoll_ctl(domain->epoll_fd, EPOLL_CTL_ADD, carrier_fd(domain), &event))
        return 0;
    close_wait_object(domain);
    return -FI_EMFILE;
}

static int close_cq(struct fid *fid)
{
    ENTER(DOMAIN_OF(fid, cq));
    REQUIRE(domain->cq_state == OPEN && !domain->cq_bound,
            "a completion queue is closed twice, or before its endpoint");
    for (struct completion *each = TAILQ_FIRST(&domain->completions), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        free(each);
    }
    TAILQ_INIT(&domain->completions);
    close_wait_object(domain);
    domain->cq_state = CLOSED;
    return 0;
}

int cq_open(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **cq, void *context)
{
    ENTER(DOMAIN_OF(fid, fid));
    REQUIRE(domain->cq_state == ABSENT && attr->format == FI_CQ_FORMAT_MSG &&
                (attr->wait_obj == FI_WAIT_FD || attr->wait_obj == FI_WAIT_NONE),
            "not played: a second completion queue, or this format or wait object");
    if (attr->wait_obj == FI_WAIT_FD) {
        int error = profile.wait_fd ? open_wait_object(domain) : -FI_ENOSYS;
        if (error)
            return error;
    }
    domain->cq = (struct fid_cq){{FI_CLASS_CQ, context, &cq_fid_ops}, &cq_ops};
    domain->cq_state = OPEN;
    *cq = &domain->cq;
    return 0;
}

__attribute__((constructor)) static void assign_operations(void)
{
    cq_fid_ops.close = close_cq;
    cq_fid_ops.control = control;
    cq_ops.read = read_cq;
    cq_ops.readerr = read_error;
    cq_ops.strerror = describe_error;
}
