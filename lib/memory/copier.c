#include "lib/memory/copier.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/cancel.h"
#include "common/common.h"
#include "common/shortage.h"

enum { BUFFERS_SIZE = COPIER_SLOTS * COPIER_SLOT_SIZE };

static pthread_mutex_t blocking_lock = PTHREAD_MUTEX_INITIALIZER;
static struct copier *blocking_copiers;

static void destroy(struct copier *copier)
{
    if (copier->taken)
        gpu_stream_wait(&copier->stream);
    for (size_t i = 0; i < COPIER_SLOTS; i++)
        gpu_event_destroy(&copier->slots[i].event);
    if (copier->slots->buffer)
        gpu_pinned_free(&copier->stream.device, copier->slots->buffer);
    gpu_stream_destroy(&copier->stream);
    free(copier);
}

static struct copier *create(const struct gpu_device *device)
{
    struct copier *copier = calloc(1, sizeof *copier);
    if (!copier) {
        out_of_memory("copies of GPU memory");
        return NULL;
    }
    void *buffers;
    bool is_made = gpu_stream_create(device, &copier->stream) == GPU_OK &&
                   gpu_pinned_allocate(device, BUFFERS_SIZE, &buffers) == GPU_OK;
    for (size_t i = 0; is_made && i < COPIER_SLOTS; i++) {
        struct copier_slot *slot = &copier->slots[i];
        slot->copier = copier;
        slot->buffer = (char *)buffers + i * COPIER_SLOT_SIZE;
        is_made = gpu_event_create(device, &slot->event) == GPU_OK;
    }
    if (is_made)
        return copier;
    destroy(copier);
    return NULL;
}

struct copier *copier_for(struct copier **list, const struct gpu_device *device)
{
    while (*list && !gpu_same_device(&(*list)->stream.device, device))
        list = &(*list)->next;
    return *list ? *list : (*list = create(device));
}

void copiers_destroy(struct copier **list)
{
    for (struct copier *copier; (copier = *list); destroy(copier))
        *list = copier->next;
}

struct copier_slot *copier_take(struct copier *copier)
{
    unsigned index = (unsigned)__builtin_ctz(~copier->taken);
    if (index >= COPIER_SLOTS)
        return NULL;
    copier->taken |= 1U << index;
    copier->slots[index].result = GPU_OK;
    return &copier->slots[index];
}

static void start_rows(struct copier_slot *slot)
{
    const struct copy_rows *rows = &slot->rows;
    const struct gpu_stream *stream = &slot->copier->stream;
    if (rows->count && slot->result == GPU_OK)
        slot->result = rows->count == 1 ? gpu_copy(stream, rows->to, rows->from, rows->width)
                                        : gpu_copy_2d(stream, rows->to, rows->to_pitch, rows->from,
                                                      rows->from_pitch, rows->width, rows->count);
    slot->rows.count = 0;
}

/* Rows that overlap would take effect in any order. */
static bool extend(struct copy_rows *rows, const char *to, const char *from, size_t size)
{
    if (!rows->count || size != rows->width || (uintptr_t)to < (uintptr_t)rows->to + size ||
        (uintptr_t)from < (uintptr_t)rows->from + size)
        return false;
    size_t to_distance = (uintptr_t)to - (uintptr_t)rows->to;
    size_t from_distance = (uintptr_t)from - (uintptr_t)rows->from;
    if (rows->count == 1) {
        rows->to_pitch = to_distance;
        rows->from_pitch = from_distance;
    }
    if (to_distance != rows->count * rows->to_pitch ||
        from_distance != rows->count * rows->from_pitch)
        return false;
    rows->count++;
    return true;
}

void copier_add(struct copier_slot *slot, char *to, const char *from, size_t size)
{
    if (extend(&slot->rows, to, from, size))
        return;
    start_rows(slot);
    slot->rows = (struct copy_rows){.to = to, .from = from, .width = size, .count = 1};
}

void copier_start(struct copier_slot *slot)
{
    start_rows(slot);
    if (slot->result == GPU_OK)
        slot->result = gpu_event_record(&slot->event, &slot->copier->stream);
    if (slot->result == GPU_OK)
        slot->result = GPU_PENDING;
    else /* the copies before the failure must not outlast the slot */
        gpu_stream_wait(&slot->copier->stream);
}

enum gpu_result copier_poll(struct copier_slot *slot)
{
    if (slot->result == GPU_PENDING)
        slot->result = gpu_event_query(&slot->event);
    return slot->result;
}

void copier_give_back(struct copier_slot *slot)
{
    slot->copier->taken &= ~(1U << (slot - slot->copier->slots));
}

/* The slots' buffers lie one after the other, and serve as one here. */
static bool copy_part(const struct gpu_device *device, char *to, const char *from, size_t size,
                      bool is_to_gpu)
{
    struct copier *copier = copier_for(&blocking_copiers, device);
    if (!copier)
        return false;
    char *buffer = copier->slots->buffer;
    if (is_to_gpu)
        memcpy(buffer, from, size);
    if (gpu_copy(&copier->stream, is_to_gpu ? to : buffer, is_to_gpu ? buffer : from, size) !=
            GPU_OK ||
        gpu_stream_wait(&copier->stream) != GPU_OK)
        return false;
    if (!is_to_gpu)
        memcpy(to, buffer, size);
    return true;
}

static gaspi_return_t copy_blocking(const struct gpu_device *device, char *to, const char *from,
                                    size_t size, bool is_to_gpu)
{
    int cancel_state = cancel_disable();
    bool is_copied = true;
    for (size_t done = 0; is_copied && done < size; done += BUFFERS_SIZE) {
        pthread_mutex_lock(&blocking_lock);
        is_copied = copy_part(device, to + done, from + done, smaller(size - done, BUFFERS_SIZE),
                              is_to_gpu);
        pthread_mutex_unlock(&blocking_lock);
    }
    cancel_restore(cancel_state);
    return is_copied ? GASPI_SUCCESS : GASPI_ERR_DEVICE;
}

gaspi_return_t copy_to_gpu(const struct gpu_device *device, char *to, const void *from, size_t size)
{
    return copy_blocking(device, to, from, size, true);
}

gaspi_return_t copy_from_gpu(const struct gpu_device *device, void *to, const char *from,
                             size_t size)
{
    return copy_blocking(device, to, from, size, false);
}

void copiers_close(void)
{
    copiers_destroy(&blocking_copiers);
}
