/* Copies to and from GPU memory. A *copier* is a stream of one device with *slots*: each is an
 * event, and a pinned buffer through which host memory passes. One thread at a time uses it. */
#ifndef FARSIDE_COPIER_H
#define FARSIDE_COPIER_H

#include <GASPI_types.h>

#include "lib/gpu/gpu.h"

enum { COPIER_SLOTS = 16, COPIER_SLOT_SIZE = 128 << 10 };

/* Blocks at equal distances, which the driver takes in one call. */
struct copy_rows {
    char *to;
    const char *from;
    size_t width, count, to_pitch, from_pitch;
};

struct copier_slot {
    struct copier *copier;
    char *buffer;
    struct gpu_event event;
    struct copy_rows rows; /* not yet started */
    enum gpu_result result;
};

struct copier {
    struct copier *next;
    struct gpu_stream stream;
    unsigned taken; /* a bit for each slot */
    struct copier_slot slots[COPIER_SLOTS];
};

/* Finds the device's in that list, or adds one. NULL after a failure, which has its line. */
struct copier *copier_for(struct copier **list, const struct gpu_device *device);
/* Waits for their copies, and empties the list. */
void copiers_destroy(struct copier **list);

/* NULL if all are taken. Add copies, start them, poll until they are over, and give it back. */
struct copier_slot *copier_take(struct copier *copier);
/* The copies of one copier take effect in order. */
void copier_add(struct copier_slot *slot, char *to, const char *from, size_t size);
void copier_start(struct copier_slot *slot);
/* GPU_PENDING until the copies are over. */
enum gpu_result copier_poll(struct copier_slot *slot);
void copier_give_back(struct copier_slot *slot);

/* Any thread may call these, which block until the copy is over. ERR_DEVICE if the GPU fails. */
gaspi_return_t copy_to_gpu(const struct gpu_device *device, char *to, const void *from,
                           size_t size);
gaspi_return_t copy_from_gpu(const struct gpu_device *device, void *to, const char *from,
                             size_t size);
/* At shutdown: frees what those two have used. */
void copiers_close(void);

#endif
