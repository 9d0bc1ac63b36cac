/* What travels on a connection: frames, each followed by `size` bytes unless it is a read. All
 * ranks of a job have the same byte order. */
#ifndef FARSIDE_FRAME_H
#define FARSIDE_FRAME_H

#include "lib/seam/request.h"

enum frame_type {
    FRAME_WRITE = 1, /* also a notification alone, with no bytes */
    /* One of no bytes is a remote flush. If its `offset` is not 0, it gets no reply once a message
     * has confirmed that many bytes. */
    FRAME_READ,
    /* To the oldest unanswered read, and empty if the segment is gone; or to a command's part. */
    FRAME_REPLY,
    FRAME_MESSAGE, /* its `offset` *confirms* how many of the receiver's bytes have taken effect */
    FRAME_GOODBYE,
    FRAME_FILE,    /* a message whose first byte carries a descriptor */
    FRAME_PARK,    /* the sender is short of descriptors: close, and dial again when need be */
    FRAME_COMMAND, /* one part */
};

/* The limit of a command's parts. The target unpacks one while the origin packs the next. */
enum { PART_LIMIT = 64 << 10 };

struct frame {
    uint8_t type;
    uint8_t segment, notified_segment;
    union {
        uint8_t is_for_transport; /* a message that the core does not get */
        uint8_t adds;             /* a write's notification */
    };
    uint32_t size;
    uint64_t offset;
    uint32_t generation, notified_generation;
    uint32_t id, value; /* of the notification that follows a write, unless the value is 0 */
};

static inline struct frame frame_for(enum frame_type type, const struct transfer *transfer)
{
    return (struct frame){.type = (uint8_t)type,
                          .segment = transfer->remote->descriptor.id,
                          .generation = transfer->remote->descriptor.generation,
                          .offset = transfer->remote_offset,
                          .size = (uint32_t)transfer->size};
}

/* For one transfer of a write, if it has any. The notification travels in the last frame. */
static inline struct frame frame_for_write(const struct request *request, unsigned index)
{
    struct frame frame = request->count ? frame_for(FRAME_WRITE, &request->transfers[index])
                                        : (struct frame){.type = FRAME_WRITE};
    if (request->notified_remote && index + 1 >= request->count) {
        frame.notified_segment = request->notified_remote->descriptor.id;
        frame.notified_generation = request->notified_remote->descriptor.generation;
        frame.adds = request->adds;
        frame.id = request->id;
        frame.value = request->value;
    }
    return frame;
}

/* For the receiver of a write or a read. `region` is NULL if the segment has been deleted. */
static inline bool frame_fits(const struct frame *frame, const struct region *region,
                              const gaspi_config_t *limits)
{
    return (!region || (frame->offset < region->host_size &&
                        frame->size <= region->host_size - frame->offset)) &&
           (frame->type == FRAME_READ || !frame->value || frame->id < limits->notification_num);
}

#endif
