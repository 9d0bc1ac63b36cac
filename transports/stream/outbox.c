#include "transports/stream/outbox.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "common/common.h"
#include "common/fd.h"
#include "common/launch/fd_passing.h"
#include "lib/util/remote_access.h"

enum { SMALLEST_PIECE = 256, LARGEST_PIECE = 64 << 10, VECTORS = 64, SEND_LIMIT = 4 << 20 };

struct piece {
    struct list_node node;
    const char *bytes; /* NULL for zeros */
    size_t size, sent;
    const void *source;
    struct completion *completion;
    struct producer *producer;
    size_t produced_start, produced_end; /* which of its bytes the outbox's `produced` holds */
    bool is_reply;
    int file;        /* goes out with the first byte; -1 for none */
    size_t capacity; /* 0 for a reference */
    char copy[];
};

static struct piece *piece_of(struct list_node *node)
{
    return LIST_ITEM(node, struct piece, node);
}

static struct piece *append(struct outbox *outbox, size_t capacity)
{
    struct piece *piece = malloc(sizeof *piece + capacity);
    if (!piece)
        return NULL;
    *piece = (struct piece){.bytes = piece->copy, .capacity = capacity, .file = -1};
    list_append(&outbox->pieces, &piece->node);
    return piece;
}

/* Relaxed: others compare the counters, and reach no bytes through `added`. */
static void count_added(struct outbox *outbox, size_t size)
{
    uint64_t added = atomic_load_explicit(&outbox->added, memory_order_relaxed);
    atomic_store_explicit(&outbox->added, added + size, memory_order_relaxed);
}

char *outbox_extend(struct outbox *outbox, size_t size)
{
    struct piece *piece = piece_of(list_last(&outbox->pieces));
    if (!piece || piece->size + size > piece->capacity) {
        size_t usual = smaller(4 * (piece ? piece->capacity : 0), LARGEST_PIECE);
        if (!(piece = append(outbox, larger(size, larger(usual, SMALLEST_PIECE)))))
            return NULL;
    }
    piece->size += size;
    count_added(outbox, size);
    return piece->copy + piece->size - size;
}

bool outbox_copy(struct outbox *outbox, const void *bytes, size_t size)
{
    char *room = outbox_extend(outbox, size);
    if (room)
        memcpy(room, bytes, size);
    return room != NULL;
}

char *outbox_add_apart(struct outbox *outbox, size_t size, int file, struct completion *completion)
{
    struct piece *piece = append(outbox, size);
    if (!piece)
        return NULL;
    piece->size = size;
    piece->file = file;
    piece->completion = completion;
    if (completion)
        completion_hold(completion);
    count_added(outbox, size);
    return piece->copy;
}

bool outbox_borrow(struct outbox *outbox, const void *bytes, size_t size,
                   struct completion *completion)
{
    if (!outbox_add_apart(outbox, size, -1, completion))
        return false;
    piece_of(list_last(&outbox->pieces))->bytes = bytes;
    return true;
}

void outbox_end_borrowing(struct outbox *outbox)
{
    struct piece *piece = piece_of(list_last(&outbox->pieces));
    if (!piece)
        return;
    memcpy(piece->copy + piece->sent, piece->bytes + piece->sent, piece->size - piece->sent);
    piece->bytes = piece->copy;
}

bool outbox_refer(struct outbox *outbox, const void *bytes, size_t size, const void *source,
                  bool is_reply)
{
    struct piece *piece = append(outbox, 0);
    if (!piece)
        return false;
    piece->bytes = bytes;
    piece->size = size;
    piece->source = source;
    piece->is_reply = is_reply;
    count_added(outbox, size);
    return true;
}

static void free_unused_room(struct outbox *outbox)
{
    if (outbox->producer_count)
        return;
    free(outbox->produced);
    outbox->produced = NULL;
}

bool outbox_defer(struct outbox *outbox, struct producer *producer, size_t size, const void *source)
{
    if (!outbox->produced)
        outbox->produced = malloc(PRODUCED_MAX);
    if (!outbox->produced || !outbox_refer(outbox, NULL, size, source, false)) {
        free_unused_room(outbox);
        return false;
    }
    piece_of(list_last(&outbox->pieces))->producer = producer;
    outbox->producer_count++;
    return true;
}

struct outbox_mark outbox_mark(const struct outbox *outbox)
{
    struct list_node *last = list_last(&outbox->pieces);
    return (struct outbox_mark){last, last ? piece_of(last)->size : 0, outbox->added};
}

static void free_piece(struct outbox *outbox, struct piece *piece)
{
    if (piece->producer) {
        piece->producer->destroy(piece->producer);
        outbox->producer_count--;
        free_unused_room(outbox);
    }
    if (piece->file >= 0)
        fd_close(&piece->file);
    if (piece->completion)
        completion_release(piece->completion, GASPI_SUCCESS);
    free(piece);
}

void outbox_revert(struct outbox *outbox, const struct outbox_mark *mark)
{
    for (struct list_node *node; (node = list_take_after(&outbox->pieces, mark->last));)
        free_piece(outbox, piece_of(node));
    if (mark->last)
        piece_of(mark->last)->size = mark->last_size;
    outbox->added = mark->added;
}

void outbox_clear(struct outbox *outbox)
{
    while (outbox->pieces.first)
        free_piece(outbox, piece_of(list_take(&outbox->pieces)));
    outbox->sent = outbox->added;
}

bool outbox_needs(const struct outbox *outbox, const void *source)
{
    LIST_FOR_EACH (piece, &outbox->pieces, struct piece, node)
        if (piece->source == source && !piece->is_reply)
            return true;
    return false;
}

void outbox_drop_source(struct outbox *outbox, const void *source)
{
    LIST_FOR_EACH (piece, &outbox->pieces, struct piece, node)
        if (piece->source == source)
            piece->bytes = NULL;
}

/* Only one producer at a time has bytes: the first. */
static struct iovec produce(struct outbox *outbox, struct piece *piece)
{
    if (piece->sent == piece->produced_end) {
        piece->produced_start = piece->sent;
        piece->produced_end += piece->producer->produce(piece->producer, outbox->produced);
    }
    return (struct iovec){outbox->produced + (piece->sent - piece->produced_start),
                          piece->produced_end - piece->sent};
}

/* Returns the number of vectors. */
static size_t gather(struct outbox *outbox, struct iovec *vectors, size_t limit, size_t *total)
{
    static char zeros[LARGEST_PIECE];
    size_t count = 0;
    *total = 0;
    LIST_FOR_EACH (piece, &outbox->pieces, struct piece, node) {
        /* A producer waits until all before it is sent: see link_serve_command. */
        if (count && (piece->file >= 0 || piece->producer))
            break;
        if (piece->producer) {
            *vectors = produce(outbox, piece);
            *total = vectors->iov_len;
            return 1;
        }
        size_t left = piece->size - piece->sent;
        size_t size = smaller(left, piece->bytes ? limit - *total : sizeof zeros);
        vectors[count++] = (struct iovec){
            .iov_base = piece->bytes ? (char *)piece->bytes + piece->sent : zeros, .iov_len = size};
        *total += size;
        if (size < left || *total >= limit || count == VECTORS)
            break;
    }
    return count;
}

static void consume(struct outbox *outbox, size_t size)
{
    /* Pairs with the load in link_has_reached, after which a waiter may reuse the sources. */
    atomic_store_explicit(&outbox->sent, outbox->sent + size, memory_order_release);
    for (struct piece *piece; size && (piece = piece_of(outbox->pieces.first));) {
        size_t part = smaller(size, piece->size - piece->sent);
        size -= part;
        piece->sent += part;
        if (piece->sent == piece->size)
            free_piece(outbox, piece_of(list_take(&outbox->pieces)));
    }
}

static ssize_t send_with_file(struct piece *piece, int socket)
{
    ssize_t taken = send_with_fds(socket, piece->bytes, piece->size, &piece->file, 1);
    if (taken < 0 && errno == EAGAIN)
        return taken;
    fd_close(&piece->file);
    /* At the kernel's limit on descriptors in flight, the next try sends the bytes alone. */
    if (taken < 0)
        errno = EAGAIN;
    return taken;
}

bool outbox_send(struct outbox *outbox, int socket)
{
    for (size_t done = 0; outbox->pieces.first && done < SEND_LIMIT;) {
        struct piece *first = piece_of(outbox->pieces.first);
        struct iovec vectors[VECTORS];
        size_t offered;
        struct msghdr message = {
            .msg_iov = vectors, .msg_iovlen = gather(outbox, vectors, SEND_LIMIT - done, &offered)};
        remote_access_begin();
        memcheck_ignore_begin();
        ssize_t taken = UNLIKELY(first->file >= 0) ? send_with_file(first, socket)
                        : message.msg_iovlen == 1
                            ? send(socket, vectors[0].iov_base, offered, MSG_NOSIGNAL)
                            : sendmsg(socket, &message, MSG_NOSIGNAL);
        memcheck_ignore_end();
        remote_access_end();
        if (taken < 0)
            return errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ENOMEM;
        consume(outbox, (size_t)taken);
        if ((size_t)taken < offered)
            break;
        done += offered;
    }
    return true;
}
