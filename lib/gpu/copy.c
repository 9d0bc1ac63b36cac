/* Streams, their copies, and the events that say when those are over. */
#include "lib/gpu/call.h"

#include <limits.h>

#define COPYING "copy GPU memory"

enum gpu_result gpu_stream_create(const struct gpu_device *device, struct gpu_stream *stream)
{
    struct driver_call call;
    void *handle = NULL;
    if (driver_call_begin(&call, device))
        call.status = call.driver->create_stream(&handle);
    *stream = (struct gpu_stream){*device, call.status ? NULL : handle};
    return driver_call_end(&call, "create a stream");
}

void gpu_stream_destroy(struct gpu_stream *stream)
{
    if (!stream->handle)
        return;
    struct driver_call call;
    if (driver_call_begin(&call, &stream->device))
        call.status = call.driver->destroy_stream(stream->handle);
    driver_call_end(&call, "destroy a stream");
    stream->handle = NULL;
}

enum gpu_result gpu_stream_wait(const struct gpu_stream *stream)
{
    struct driver_call call;
    if (driver_call_begin(&call, &stream->device))
        call.status = call.driver->await_stream(stream->handle);
    return driver_call_end(&call, COPYING);
}

enum gpu_result gpu_copy(const struct gpu_stream *stream, void *to, const void *from, size_t size)
{
    if (size == 0)
        return GPU_OK;
    struct driver_call call;
    if (driver_call_begin(&call, &stream->device))
        call.status = call.driver->copy(to, from, size, stream->handle);
    return driver_call_end(&call, COPYING);
}

static bool is_pitch(size_t pitch, size_t width)
{
    return pitch >= width && pitch <= INT_MAX;
}

static unsigned copy_rows(const struct gpu_driver *driver, const struct driver_rows *rows,
                          void *stream)
{
    unsigned status = DRIVER_INVALID_VALUE;
    if (is_pitch(rows->to_pitch, rows->width) && is_pitch(rows->from_pitch, rows->width))
        status = driver->copy_rows(rows, stream);
    /* Within a device, CUDA may also refuse a pitch that it has not chosen itself. */
    if (status != DRIVER_INVALID_VALUE)
        return status;
    status = DRIVER_SUCCESS;
    for (size_t row = 0; !status && row < rows->count; row++)
        status =
            driver->copy((char *)rows->to + row * rows->to_pitch,
                         (const char *)rows->from + row * rows->from_pitch, rows->width, stream);
    return status;
}

enum gpu_result gpu_copy_2d(const struct gpu_stream *stream, void *to, size_t to_pitch,
                            const void *from, size_t from_pitch, size_t width, size_t rows)
{
    if (width == 0 || rows <= 1 || (to_pitch == width && from_pitch == width))
        return gpu_copy(stream, to, from, width * rows);
    struct driver_rows request = {to, from, to_pitch, from_pitch, width, rows};
    struct driver_call call;
    if (driver_call_begin(&call, &stream->device))
        call.status = copy_rows(call.driver, &request, stream->handle);
    return driver_call_end(&call, COPYING);
}

enum gpu_result gpu_event_create(const struct gpu_device *device, struct gpu_event *event)
{
    struct driver_call call;
    void *handle = NULL;
    if (driver_call_begin(&call, device))
        call.status = call.driver->create_event(&handle);
    *event = (struct gpu_event){*device, call.status ? NULL : handle};
    return driver_call_end(&call, "create an event");
}

void gpu_event_destroy(struct gpu_event *event)
{
    if (!event->handle)
        return;
    struct driver_call call;
    if (driver_call_begin(&call, &event->device))
        call.status = call.driver->destroy_event(event->handle);
    driver_call_end(&call, "destroy an event");
    event->handle = NULL;
}

enum gpu_result gpu_event_record(const struct gpu_event *event, const struct gpu_stream *stream)
{
    if (!gpu_same_device(&event->device, &stream->device))
        return GPU_INVALID;
    struct driver_call call;
    if (driver_call_begin(&call, &stream->device))
        call.status = call.driver->record_event(event->handle, stream->handle);
    return driver_call_end(&call, COPYING);
}

enum gpu_result gpu_event_query(const struct gpu_event *event)
{
    struct driver_call call;
    if (driver_call_begin(&call, &event->device))
        call.status = call.driver->query_event(event->handle);
    return driver_call_end(&call, COPYING);
}
