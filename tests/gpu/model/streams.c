/*
 * Streams and events. A copy reads its source and writes its target only when an event behind it
 * has been queried a few times, or its stream is awaited. So streams keep no order among them.
 */
#include "tests/gpu/model/model.h"

#include <limits.h>
#include <stdlib.h>

#define MOST_EARLY_QUERIES 3

struct late_copy {
    struct late_copy *next;
    struct driver_rows rows;
    int fill;
};

struct model_stream {
    struct model_stream *next;
    int device;
    struct late_copy *first, **end;
    unsigned long posted, finished;
};

struct model_event {
    struct model_event *next;
    int device;
    struct model_stream *stream; /* NULL once it is complete. */
    unsigned long position;
    unsigned early_queries;
};

static struct model_stream *streams;
static struct model_event *events;

static struct model_stream **link_of_stream(const void *handle)
{
    struct model_stream **link = &streams;
    if (!handle)
        model_violation("the default stream waits for the program's kernels");
    while (*link && *link != handle)
        link = &(*link)->next;
    if (!*link)
        model_violation("%p is no stream", handle);
    if ((*link)->device != vendor_current_device())
        model_violation("the stream's device is not current");
    return link;
}

static struct model_event **link_of_event(const void *handle)
{
    struct model_event **link = &events;
    while (*link && *link != handle)
        link = &(*link)->next;
    if (!*link)
        model_violation("%p is no event", handle);
    if ((*link)->device != vendor_current_device())
        model_violation("the event's device is not current");
    return link;
}

static void finish(struct model_stream *stream, unsigned long position, bool carry_out)
{
    for (; stream->finished < position && stream->first; stream->finished++) {
        struct late_copy *copy = stream->first;
        const struct driver_rows *rows = &copy->rows;
        for (size_t row = 0; carry_out && row < rows->count; row++)
            model_move((char *)rows->to + row * rows->to_pitch,
                       rows->from ? (const char *)rows->from + row * rows->from_pitch : NULL,
                       rows->width, copy->fill);
        stream->first = copy->next;
        free(copy);
    }
    if (!stream->first)
        stream->end = &stream->first;
}

void model_drop_copies(void)
{
    for (struct model_stream *stream = streams; stream; stream = stream->next)
        finish(stream, stream->posted, false);
}

bool model_copy_uses(const struct allocation *allocation)
{
    for (const struct model_stream *stream = streams; stream; stream = stream->next)
        for (const struct late_copy *copy = stream->first; copy; copy = copy->next)
            if (allocation_at(copy->rows.to) == allocation ||
                allocation_at(copy->rows.from) == allocation)
                return true;
    return false;
}

unsigned model_stream_create(void **stream, unsigned flags)
{
    if (flags != DRIVER_STREAM_NON_BLOCKING)
        model_violation("a blocking stream waits for the default stream");
    struct model_stream *made = model_state == STAND_IN_FULL ? NULL : malloc(sizeof *made);
    if (!made)
        return DRIVER_OUT_OF_MEMORY;
    *made = (struct model_stream){streams, vendor_current_device(), .end = &made->first};
    *stream = streams = made;
    model_counts[STAND_IN_STREAMS]++;
    return DRIVER_SUCCESS;
}

unsigned model_stream_destroy(void *stream)
{
    struct model_stream **link = link_of_stream(stream), *ended = *link;
    /* A driver would let them run on, with nothing left to say when they are over. */
    if (ended->first)
        model_violation("the stream's copies are still under way");
    for (struct model_event *event = events; event; event = event->next)
        if (event->stream == ended)
            event->stream = NULL;
    *link = ended->next;
    free(ended);
    model_counts[STAND_IN_STREAMS]--;
    return DRIVER_SUCCESS;
}

unsigned model_stream_await(void *stream)
{
    /* The program's own work, on the default stream, is never late. */
    if (stream)
        finish(*link_of_stream(stream), ULONG_MAX, true);
    return DRIVER_SUCCESS;
}

static void check_side(const void *address, size_t pitch, const struct driver_rows *rows)
{
    const struct allocation *allocation =
        allocation_of(address, (rows->count - 1) * pitch + rows->width);
    if (!allocation)
        model_violation("%p is pageable memory, or not mapped", address);
    if (allocation->device == vendor_current_device())
        return;
    if (allocation->kind == GPU_HOST_MEMORY && !allocation->portable)
        model_violation("%p is pinned only for another device", address);
    if (allocation->opens)
        model_violation("%p was opened for another device", address);
}

static unsigned post(const struct driver_rows *rows, int fill, void *handle)
{
    struct model_stream *stream = *link_of_stream(handle);
    if (rows->width == 0 || rows->count == 0)
        return DRIVER_SUCCESS;
    check_side(rows->to, rows->to_pitch, rows);
    if (rows->from)
        check_side(rows->from, rows->from_pitch, rows);
    uintptr_t to = (uintptr_t)rows->to, from = (uintptr_t)rows->from;
    if (from && (to > from ? to - from : from - to) < rows->width)
        model_violation("the source and the target overlap");
    struct late_copy *copy = malloc(sizeof *copy);
    if (!copy)
        return DRIVER_OUT_OF_MEMORY;
    *copy = (struct late_copy){NULL, *rows, fill};
    *stream->end = copy;
    stream->end = &copy->next;
    stream->posted++;
    return DRIVER_SUCCESS;
}

unsigned model_copy(const struct driver_rows *rows, void *stream)
{
    if (!rows->from)
        return DRIVER_INVALID_VALUE;
    model_counts[STAND_IN_COPIES]++;
    return post(rows, 0, stream);
}

static bool is_on_device(const void *address)
{
    const struct allocation *allocation = allocation_at(address);
    return allocation && allocation->kind != GPU_HOST_MEMORY;
}

unsigned model_copy_2d(const struct driver_rows *rows, void *stream)
{
    if (rows->to_pitch < rows->width || rows->from_pitch < rows->width ||
        rows->to_pitch > INT_MAX || rows->from_pitch > INT_MAX)
        return DRIVER_INVALID_VALUE;
    /* CUDA may refuse any pitch within a device. Here it refuses the odd ones. */
    if (!vendor_is_hip && is_on_device(rows->to) && is_on_device(rows->from) &&
        (rows->to_pitch | rows->from_pitch) % 2)
        return DRIVER_INVALID_VALUE;
    return model_copy(rows, stream);
}

unsigned model_fill(void *address, int value, size_t size, void *stream)
{
    return post(&(struct driver_rows){.to = address, .width = size, .count = 1}, value, stream);
}

unsigned model_copy_now(void *to, const void *from, size_t size)
{
    if (size)
        model_move(to, from, size, 0);
    return DRIVER_SUCCESS;
}

unsigned model_event_create(void **event, unsigned flags)
{
    if (flags != DRIVER_EVENT_DISABLE_TIMING)
        model_violation("an event with timing is slow");
    struct model_event *made = model_state == STAND_IN_FULL ? NULL : malloc(sizeof *made);
    if (!made)
        return DRIVER_OUT_OF_MEMORY;
    *made = (struct model_event){.next = events, .device = vendor_current_device()};
    *event = events = made;
    model_counts[STAND_IN_EVENTS]++;
    return DRIVER_SUCCESS;
}

unsigned model_event_destroy(void *event)
{
    struct model_event **link = link_of_event(event), *ended = *link;
    *link = ended->next;
    free(ended);
    model_counts[STAND_IN_EVENTS]--;
    return DRIVER_SUCCESS;
}

unsigned model_event_record(void *event, void *stream)
{
    static unsigned records;
    struct model_event *recorded = *link_of_event(event);
    recorded->stream = *link_of_stream(stream);
    recorded->position = recorded->stream->posted;
    /* Mostly fewer than for the record before, so that another stream's copies overtake. */
    recorded->early_queries = MOST_EARLY_QUERIES - records++ % MOST_EARLY_QUERIES;
    return DRIVER_SUCCESS;
}

unsigned model_event_query(void *event)
{
    struct model_event *queried = *link_of_event(event);
    model_counts[STAND_IN_QUERIES]++;
    if (queried->stream && queried->stream->finished < queried->position) {
        if (queried->early_queries > 0) {
            queried->early_queries--;
            return DRIVER_NOT_READY;
        }
        finish(queried->stream, queried->position, true);
    }
    queried->stream = NULL;
    return DRIVER_SUCCESS;
}
