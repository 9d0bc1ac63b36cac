#include "launcher/io/lines.h"

#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "common/common.h"
#include "launcher/util/fatal.h"

/* How long an unfinished line waits for its rest before it is shown. */
#define SHOW_DELAY (50 * MILLISECOND)
/* How long the lines of others then wait, so that a rank that was preempted can finish its own. */
#define RESERVATION SECOND

/* No stdio buffer is smaller. A full one ends anywhere in a line, and was not flushed on purpose.
 */
enum { FULL_BUFFER_MIN = 1024 };

/* An unfinished line gets a newline only if another stream's text would continue it. */
static void emit(struct line_sink *sink, const struct line_source *author, int fd,
                 const char *bytes, size_t size)
{
    if (sink->open_line && sink->open_line != author)
        sink->write(fd, "\n", 1);
    sink->write(fd, bytes, size);
    bool is_finished = bytes[size - 1] == '\n';
    if (sink->open_line && (is_finished || sink->open_line != author))
        sink->reserved_until = sink->time = 0;
    sink->open_line = is_finished ? NULL : author;
}

static void print(struct line_sink *sink, const struct line_source *source, const char *bytes,
                  size_t size)
{
    if (!sink->has_tags) {
        if (size > 0)
            emit(sink, source, source->fd, bytes, size);
        return;
    }
    char tag[16];
    size_t tag_size = (size_t)snprintf(tag, sizeof tag, "[%u] ", source->rank);
    struct buffer tagged = {0};
    for (size_t done = 0, length; done < size; done += length) {
        const char *newline = memchr(bytes + done, '\n', size - done);
        length = newline ? (size_t)(newline + 1 - bytes) - done : size - done;
        if (done > 0 || sink->open_line != source)
            must_add(&tagged, tag, tag_size);
        must_add(&tagged, bytes + done, length);
        if (tagged.size >= 1 << 16 || done + length == size) {
            emit(sink, source, source->fd, tagged.bytes, tagged.size);
            buffer_take(&tagged, tagged.size);
        }
    }
    buffer_free(&tagged);
}

static void hold(struct line_sink *sink, struct line_source *source, const char *bytes, size_t size)
{
    if (size == 0)
        return;
    if (source->held.size == 0) {
        source->previous = sink->last;
        source->next = NULL;
        *(sink->last ? &sink->last->next : &sink->first) = source;
        sink->last = source;
    }
    must_add(&source->held, bytes, size);
    sink->held += size;
}

/* Prints the first `size` held bytes, which include all whole lines. */
static void release(struct line_sink *sink, struct line_source *source, size_t size)
{
    if (size == 0)
        return;
    struct buffer held = source->held;
    print(sink, source, held.bytes, size);
    *(source->previous ? &source->previous->next : &sink->first) = source->next;
    *(source->next ? &source->next->previous : &sink->last) = source->previous;
    sink->held -= held.size;
    source->held = (struct buffer){0};
    source->whole = 0;
    hold(sink, source, held.bytes + size, held.size - size);
    buffer_free(&held);
}

void lines_flush(struct line_sink *sink, struct line_source *source)
{
    release(sink, source, source->held.size);
}

static void keep_bounds(struct line_sink *sink, struct line_source *source)
{
    if (source->held.size > LINE_HELD_MAX)
        release(sink, source, source->whole > 0 ? source->whole : source->held.size);
    while (sink->held > SINK_HELD_MAX) {
        struct line_source *largest = source;
        for (struct line_source *other = sink->first; other; other = other->next)
            if (other->held.size > largest->held.size)
                largest = other;
        release(sink, largest, largest->whole > 0 ? largest->whole : largest->held.size);
    }
}

static bool must_wait(const struct line_sink *sink, const struct line_source *source, uint64_t now)
{
    return sink->open_line != source && now < sink->reserved_until;
}

void lines_add(struct line_sink *sink, struct line_source *source, const char *bytes, size_t size,
               uint64_t now)
{
    const char *newline = memrchr(bytes, '\n', size);
    size_t whole = newline ? (size_t)(newline + 1 - bytes) : 0;
    if (newline || source->held.size == source->whole)
        source->time = now + SHOW_DELAY;
    if (source->held.size == 0 && !must_wait(sink, source, now)) {
        print(sink, source, bytes, whole);
    } else if (newline) {
        hold(sink, source, bytes, whole);
        source->whole = source->held.size;
        if (must_wait(sink, source, now))
            sink->time = smaller(sink->time, sink->reserved_until);
        else
            lines_flush(sink, source);
    }
    hold(sink, source, bytes + whole, size - whole);
    if (!sink->is_prompt && larger(size, source->held.size - source->whole) >= FULL_BUFFER_MIN)
        source->time = NEVER;
    if (whole < size)
        sink->time = smaller(sink->time, source->time);
    keep_bounds(sink, source);
}

void lines_end(struct line_sink *sink, struct line_source *source)
{
    source->has_ended = true;
    if (sink->open_line == source)
        sink->reserved_until = sink->time = 0;
    if (sink->reserved_until == 0) {
        lines_flush(sink, source);
    } else {
        source->whole = source->held.size;
        sink->time = smaller(sink->time, sink->reserved_until);
    }
}

void lines_insert(struct line_sink *sink, int fd, const char *line, size_t size)
{
    emit(sink, NULL, fd, line, size);
}

/* Where whole lines matter more, one unfinished line does not cut another short. */
static bool may_show(const struct line_sink *sink, const struct line_source *source)
{
    return sink->is_prompt || !sink->open_line || sink->open_line == source ||
           sink->open_line->has_ended;
}

uint64_t lines_work(struct line_sink *sink, uint64_t now)
{
    if (now < sink->time)
        return sink->time;
    if (now >= sink->reserved_until)
        sink->reserved_until = 0;
    uint64_t time = NEVER;
    for (struct line_source *source = sink->first, *next; source; source = next) {
        next = source->next;
        if (!must_wait(sink, source, now))
            release(sink, source, source->whole);
        else if (source->whole > 0)
            time = sink->reserved_until;
    }
    for (struct line_source *source = sink->first, *next; source; source = next) {
        next = source->next;
        if (!may_show(sink, source))
            continue;
        if (source->time > now) {
            time = smaller(time, source->time);
            continue;
        }
        bool is_new_line = sink->open_line != source;
        lines_flush(sink, source);
        if (is_new_line && !sink->is_prompt)
            sink->reserved_until = now + RESERVATION;
    }
    return sink->time = time;
}
