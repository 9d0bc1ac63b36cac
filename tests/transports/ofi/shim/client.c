// usage: client SCENARIO
// Two endpoints in one process use the shim. Most scenarios break one rule.
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))
#define ALL_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE)

enum { DATA = 50000, NOTE = 8, SIZE = DATA + NOTE, ROUNDS = 60 };

static struct side {
    struct fid_domain *domain;
    struct fid_cq *cq;
    struct fid_av *av;
    struct fid_ep *ep;
    struct fid_mr *mr;
    void *descriptor;
    fi_addr_t peer;
    int fd, completed, failed;
    char memory[SIZE];
} a, b;
static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fi_context2 contexts[3];
static struct fi_rma_iov remote;
static const char *scenario;

static _Noreturn void fail(const char *text)
{
    printf("failed: %s\n", text);
    exit(1);
}

static bool is(const char *name)
{
    return !strcmp(scenario, name);
}

static void open_side(struct side *side)
{
    struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    CHECK(!fi_domain(fabric, info, &side->domain, NULL));
    side->fd = -1;
    if (!fi_cq_open(side->domain, &cq, &side->cq, NULL)) {
        CHECK(!fi_control(&side->cq->fid, FI_GETWAIT, &side->fd));
    } else {
        cq.wait_obj = FI_WAIT_NONE;
        CHECK(!fi_cq_open(side->domain, &cq, &side->cq, NULL));
    }
    CHECK(!fi_av_open(side->domain, &(struct fi_av_attr){.type = FI_AV_TABLE}, &side->av, NULL));
    CHECK(!fi_endpoint(side->domain, info, &side->ep, NULL));
    CHECK(!fi_ep_bind(side->ep, &side->cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK(!fi_ep_bind(side->ep, &side->av->fid, 0));
    CHECK(!fi_enable(side->ep));
    uint64_t access = ALL_ACCESS & ~(is("local-right") ? FI_WRITE : 0) &
                      ~(is("remote-right") ? FI_REMOTE_WRITE : 0);
    CHECK(!fi_mr_reg(side->domain, side->memory, SIZE, access, 0, 7, 0, &side->mr, NULL));
    if (info->domain_attr->mr_mode & FI_MR_ENDPOINT) {
        CHECK(is("unbound") || !fi_mr_bind(side->mr, &side->ep->fid, 0));
        CHECK(is("disabled") || !fi_mr_enable(side->mr));
    }
    side->descriptor = is("no-descriptor") ? NULL : fi_mr_desc(side->mr);
}

static void close_side(struct side *side)
{
    CHECK(is("endpoint-first") || !fi_close(&side->mr->fid));
    CHECK(!fi_close(&side->ep->fid) && !fi_close(&side->av->fid) && !fi_close(&side->cq->fid));
    CHECK(!fi_close(&side->domain->fid));
    side->cq = NULL;
}

static void introduce(struct side *side, struct side *other)
{
    char name[64] = {0};
    size_t size = sizeof name;
    CHECK(!fi_getname(&other->ep->fid, name, &size));
    if (is("short-name"))
        name[size - 5] ^= 1;
    CHECK(fi_av_insert(side->av, name, 1, &side->peer, 0, NULL) == 1);
}

static void read_cq(struct side *side)
{
    struct fi_cq_msg_entry entry;
    ssize_t result = side->cq ? fi_cq_read(side->cq, &entry, 1) : 0;
    side->completed += result == 1;
    if (result == -FI_EAVAIL)
        side->failed += fi_cq_readerr(side->cq, &(struct fi_cq_err_entry){0}, 0) == 1;
}

static bool may_sleep(struct side *side)
{
    struct fid *cq = &side->cq->fid;
    return side->fd >= 0 && !fi_trywait(fabric, &cq, 1);
}

// Sleeps wherever it may, so that a missing wake-up fails.
static void await(struct side *side, int completions)
{
    while (side->completed < completions) {
        if (may_sleep(&a) && may_sleep(&b))
            CHECK(poll((struct pollfd[]){{a.fd, POLLIN, 0}, {b.fd, POLLIN, 0}}, 2, 20000) > 0);
        read_cq(&a);
        read_cq(&b);
    }
}

static void transfer(bool write, char *buffer, uint64_t flags)
{
    struct fi_msg_rma message = {&(struct iovec){buffer, remote.len},
                                 &a.descriptor,
                                 1,
                                 a.peer,
                                 &remote,
                                 1,
                                 is("no-context") ? NULL : &contexts[0],
                                 0};
    ssize_t result;
    while ((result = (write ? fi_writemsg : fi_readmsg)(a.ep, &message, flags)) == -FI_EAGAIN)
        read_cq(&a);
    CHECK(!result);
}

static void notify(size_t size)
{
    CHECK(!fi_recv(b.ep, b.memory + DATA, NOTE, b.descriptor, FI_ADDR_UNSPEC, &contexts[2]));
    struct fi_msg message = {
        &(struct iovec){a.memory, size}, &a.descriptor, 1, a.peer, &contexts[1], 0};
    ssize_t result;
    while ((result = fi_sendmsg(a.ep, &message, FI_COMPLETION | FI_INJECT_COMPLETE)) == -FI_EAGAIN)
        read_cq(&a);
    CHECK(!result);
}

// Returns whether the data was there, at the notification or at the write's completion.
static bool round_trip(int round)
{
    a.completed = b.completed = 0;
    memset(a.memory, round, DATA);
    transfer(true, a.memory + (is("local-bounds") ? NOTE + 1 : 0),
             FI_COMPLETION | FI_DELIVERY_COMPLETE | (is("flags") ? FI_FENCE : 0));
    if (is("context"))
        memset(&contexts[0], 0, sizeof contexts[0]);
    if (is("closed-source") || is("closed-target"))
        fi_close(is("closed-source") ? &a.mr->fid : &b.mr->fid);
    if (!(info->tx_attr->msg_order & FI_ORDER_SAW || is("eager")) || is("trusting"))
        await(&a, 1);
    bool at_completion = !memcmp(a.memory, b.memory, DATA);
    notify(is("long-send") ? 9000 : NOTE);
    await(&b, 1);
    bool at_notification = !memcmp(a.memory, b.memory, DATA);
    await(&a, 2);

    memset(a.memory, 0, DATA);
    transfer(false, a.memory, FI_COMPLETION);
    await(&a, 3);
    CHECK(!memcmp(a.memory, b.memory, DATA));
    return is("trusting") ? at_completion : at_notification;
}

static void *read_for_ever(void *side)
{
    for (;;)
        fi_cq_read(((struct side *)side)->cq, &(struct fi_cq_msg_entry){0}, 1);
    return NULL;
}

static void write_to_dead_peer(void)
{
    close_side(&b);
    a.completed = 0;
    transfer(true, a.memory, FI_COMPLETION | FI_DELIVERY_COMPLETE);
    for (int i = 0; i < 200 && !a.failed; i++) {
        read_cq(&a);
        poll(NULL, 0, 1);
    }
    CHECK(!a.completed);
    puts(a.failed ? "error" : "silence");
}

static void run(void)
{
    open_side(&a);
    open_side(&b);
    printf("%s in %s, %s\n", info->fabric_attr->prov_name, info->fabric_attr->name,
           a.fd < 0 ? "polling" : "sleeping");
    introduce(&a, &b);
    if (!is("stranger"))
        introduce(&b, &a);
    bool virtual = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
    remote = (struct fi_rma_iov){virtual != is("addressing") ? (uintptr_t)b.memory : 0, DATA,
                                 fi_mr_key(b.mr)};
    remote.addr += is("remote-bounds") ? NOTE + 1 : 0;
    a.peer += is("address");
    if (is("inject"))
        fi_inject(a.ep, a.memory, 1, a.peer);
    if (is("threads")) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, read_for_ever, &a));
        read_for_ever(&a);
    }
    int late = 0;
    for (int round = 1; round <= ROUNDS; round++)
        late += !round_trip(round);
    puts(late ? "late data" : "timely data");
    if (is("dead"))
        write_to_dead_peer();
    else
        close_side(&b);
    close_side(&a);
}

static void find(void *library, void *function, const char *name, const char *version)
{
    void *symbol = dlvsym(library, name, version);
    CHECK(symbol);
    memcpy(function, &symbol, sizeof symbol);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    scenario = argv[1];
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *open_fabric;
    void *library = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    CHECK(library);
    find(library, &getinfo, "fi_getinfo", "FABRIC_1.3");
    find(library, &dupinfo, "fi_dupinfo", "FABRIC_1.3");
    find(library, &freeinfo, "fi_freeinfo", "FABRIC_1.3");
    find(library, &open_fabric, "fi_fabric", "FABRIC_1.1");

    struct fi_info *hints = dupinfo(NULL);
    hints->caps = FI_MSG | FI_RMA;
    hints->mode = is("no-modes") ? 0 : FI_CONTEXT | FI_CONTEXT2 | FI_ASYNC_IOV;
    if (!is("no-mr-modes"))
        hints->domain_attr->mr_mode =
            FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    int error = getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info);
    freeinfo(hints);
    if (error)
        return puts("no provider") < 0;
    if (is("vni")) {
        info->domain_attr->auth_key = calloc(1, info->domain_attr->auth_key_size = 8);
        CHECK(info->domain_attr->auth_key);
        memcpy(info->domain_attr->auth_key + sizeof(uint32_t), &(uint16_t){42}, sizeof(uint16_t));
    }
    CHECK(!open_fabric(info->fabric_attr, &fabric, NULL));
    run();
    if (is("twice"))
        run();
    CHECK(!fi_close(&fabric->fid));
    freeinfo(info);
    return 0;
}
