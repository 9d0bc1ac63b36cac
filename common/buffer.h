/* A growing byte buffer: bytes are added at the end and taken from the front. All zeros is an empty
 * buffer. */
#ifndef FARSIDE_BUFFER_H
#define FARSIDE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

struct buffer {
    char *bytes; /* the first that has not been taken */
    size_t size;
    char *memory;
    size_t capacity;
};

/* How much can be added without moving the bytes. */
static inline size_t buffer_room(const struct buffer *buffer)
{
    return buffer->memory
               ? buffer->capacity - (size_t)(buffer->bytes - buffer->memory) - buffer->size
               : 0;
}

/* Without memory these two fail, and the contents stay as they were. Given a `purpose`, they first
 * wait for memory as await_memory does; given NULL, they never wait. */
char *buffer_extend(struct buffer *buffer, size_t size, const char *purpose); /* the new bytes */
bool buffer_add(struct buffer *buffer, const void *bytes, size_t size, const char *purpose);

/* The bytes that are taken stay readable until the next addition. */
void buffer_take(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);

#endif
