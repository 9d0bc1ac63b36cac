#include "common/buffer.h"

#include <stdlib.h>
#include <string.h>

#include "common/common.h"
#include "common/shortage.h"

/* Leaves as much room to spare as it had to move, so that additions take amortised constant time.
 */
static bool make_room(struct buffer *buffer, size_t size)
{
    if (buffer->memory)
        buffer->bytes = memmove(buffer->memory, buffer->bytes, buffer->size);
    size_t capacity = larger(2 * buffer->size + size, 1);
    if (capacity <= buffer->capacity)
        return true;
    char *memory = realloc(buffer->memory, capacity);
    if (memory)
        *buffer = (struct buffer){memory, buffer->size, memory, capacity};
    return memory != NULL;
}

char *buffer_extend(struct buffer *buffer, size_t size, const char *purpose)
{
    if (size > SIZE_MAX / 4)
        return NULL;
    if (!buffer->memory || size > buffer_room(buffer))
        for (unsigned pauses = 0; !make_room(buffer, size);)
            if (!purpose || !await_memory(&pauses, purpose))
                return NULL;
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

bool buffer_add(struct buffer *buffer, const void *bytes, size_t size, const char *purpose)
{
    if (size == 0)
        return true;
    char *place = buffer_extend(buffer, size, purpose);
    if (place)
        memcpy(place, bytes, size);
    return place != NULL;
}

void buffer_take(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->bytes = buffer->size > 0 ? buffer->bytes + size : buffer->memory;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
