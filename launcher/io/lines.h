/* Merges the ranks' streams into one of our own, so that their lines stay whole. A sink belongs to
 * one thread. */
#ifndef FARSIDE_LAUNCHER_LINES_H
#define FARSIDE_LAUNCHER_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/buffer.h"

/* What one stream may hold back, and what all streams of a sink may. */
enum { LINE_HELD_MAX = 16 << 20, SINK_HELD_MAX = 32 << 20 };

/* The standard output or error of one rank. */
struct line_source {
    unsigned rank;
    int fd; /* for the sink's `write` */
    bool has_ended;
    struct buffer held;
    size_t whole;  /* of the held bytes, those up to the last newline */
    uint64_t time; /* when the rest is to be shown, or NEVER */
    struct line_source *previous, *next;
};

struct line_sink {
    void (*write)(int fd, const char *bytes, size_t size);
    bool has_tags;
    bool is_prompt; /* showing text soon matters more than whole lines */

    const struct line_source *open_line; /* who has left the last line unfinished */
    uint64_t reserved_until;             /* others wait so long for the rest of that line */
    struct line_source *first, *last;    /* those that hold something back, oldest first */
    size_t held;
    uint64_t time; /* lines_work has nothing to do before */
};

void lines_add(struct line_sink *sink, struct line_source *source, const char *bytes, size_t size,
               uint64_t now);
/* Writes all that the source holds back. */
void lines_flush(struct line_sink *sink, struct line_source *source);
/* The same for a source that has ended. */
void lines_end(struct line_sink *sink, struct line_source *source);
/* Writes a whole line at once, without a tag. */
void lines_insert(struct line_sink *sink, int fd, const char *line, size_t size);
/* Writes what has waited long enough. Returns when to call again, unless another call comes. */
uint64_t lines_work(struct line_sink *sink, uint64_t now);

#endif
