// Checks each post, and turns it into a request or refuses it for now.
#include "shim.h"

#include <inttypes.h>
#include <string.h>

#define LEVELS (FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE)

// A larger write is not copied, and so does not complete early.
enum { MAX_COPY = 4 << 20 };

static const uint64_t accesses[] = {
    [SEND] = FI_SEND, [WRITE] = FI_WRITE, [READ] = FI_READ, [RECEIVE] = FI_RECV};

TABLE(fi_ops_msg, msg_ops)
TABLE(fi_ops_rma, rma_ops)

static struct request *request_new(struct domain *domain, enum kind kind, const struct iovec *iov,
                                   void *descriptor, void *context)
{
    struct request *request = allocate(sizeof *request);
    request->kind = kind;
    request->size = iov->iov_len;
    request->region = local_region(domain, iov, descriptor, accesses[kind]);
    request->buffer = local_bytes(request->region, iov->iov_base, kind);
    request->completion = completion_new(
        domain, context, accesses[kind] | (kind == WRITE || kind == READ ? FI_RMA : FI_MSG));
    return request;
}

static bool refuses(struct domain *domain, struct peer *peer)
{
    if ((profile.connects && !peer->contacted) || one_in(domain, profile.eagain))
        domain->refusing = true;
    peer->contacted = true;
    if (domain->refusing)
        wake_at(domain, 0);
    return domain->refusing || peer->request_count >= profile.queue_size;
}

static ssize_t transmit(struct fid_ep *ep, enum kind kind, const struct fi_msg_rma *message,
                        uint64_t flags)
{
    ENTER(DOMAIN_OF(ep, ep));
    REQUIRE(domain->ep_state == ENABLED, "a post needs an enabled endpoint");
    REQUIRE(!(flags & ~(FI_COMPLETION | LEVELS)), "not played: the flags %#" PRIx64, flags);
    REQUIRE(message->iov_count == 1 && message->rma_iov_count == 1, "a post exceeds iov_limit");
    size_t size = message->msg_iov->iov_len;
    REQUIRE(size <= (kind == SEND ? profile.max_send_size : profile.max_msg_size),
            "a post of %zu bytes exceeds max_msg_size or the largest send", size);
    REQUIRE(kind != SEND || size <= MAX_PAYLOAD, "not played: a send of %zu bytes", size);
    REQUIRE(kind == SEND || (!profile.lacks_rma && message->rma_iov->len == size),
            "a transfer lacks FI_RMA, or its local and remote lengths differ");
    struct peer *peer = peer_at(domain, message->addr);
    if (refuses(domain, peer))
        return -FI_EAGAIN;

    struct request *request = request_new(domain, kind, message->msg_iov,
                                          message->desc ? *message->desc : NULL, message->context);
    request->key = message->rma_iov->key;
    request->address = message->rma_iov->addr;
    request->wants_answer = kind != SEND || flags & (FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE);
    if (kind == WRITE && (profile.completes_early || !(flags & FI_DELIVERY_COMPLETE)) && size &&
        size <= MAX_COPY && !peer->dead) {
        request->buffer = request->copy = memcpy(allocate(size), request->buffer, size);
        request->region = NULL;
        complete(domain, request, 0);
    }
    initiator_start(domain, peer, request);
    return 0;
}

static ssize_t post_send(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
    struct fi_msg_rma general = {.msg_iov = message->msg_iov,
                                 .desc = message->desc,
                                 .iov_count = message->iov_count,
                                 .addr = message->addr,
                                 .rma_iov = &(struct fi_rma_iov){0},
                                 .rma_iov_count = 1,
                                 .context = message->context};
    return transmit(ep, SEND, &general, flags);
}

static ssize_t post_write(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
    return transmit(ep, WRITE, message, flags);
}

static ssize_t post_read(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
    return transmit(ep, READ, message, flags);
}

static ssize_t post_receive(struct fid_ep *ep, void *buffer, size_t size, void *descriptor,
                            fi_addr_t source, void *context)
{
    ENTER(DOMAIN_OF(ep, ep));
    REQUIRE(domain->ep_state == ENABLED, "a post needs an enabled endpoint");
    REQUIRE(source == FI_ADDR_UNSPEC, "not played: a receive from one address");
    if (domain->receive_count == RECEIVE_QUEUE_SIZE)
        return -FI_EAGAIN;
    struct request *request =
        request_new(domain, RECEIVE, &(struct iovec){buffer, size}, descriptor, context);
    TAILQ_INSERT_TAIL(&domain->receives, request, link);
    domain->receive_count++;
    target_match(domain);
    return 0;
}

void posts_attach(struct fid_ep *ep)
{
    ep->msg = &msg_ops;
    ep->rma = &rma_ops;
}

__attribute__((constructor)) static void assign_operations(void)
{
    msg_ops.recv = post_receive;
    msg_ops.sendmsg = post_send;
    rma_ops.writemsg = post_write;
    rma_ops.readmsg = post_read;
}
