#include "rm/rpc/buffer.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "rm/base/alloc.h"

struct slice buffer_bytes(const struct buffer *buffer)
{
    return (struct slice){buffer->memory ? buffer->memory + buffer->start : NULL, buffer->size};
}

static void make_room(struct buffer *buffer, size_t size)
{
    /* Moving no more than was consumed keeps the cost of a byte constant. */
    if (buffer->memory && buffer->start >= buffer->size) {
        memmove(buffer->memory, buffer->memory + buffer->start, buffer->size);
        buffer->start = 0;
    }
    size_t needed = buffer->start + buffer->size + size;
    if (!buffer->memory || needed > buffer->capacity) {
        buffer->capacity = MAX(MAX(needed, 2 * buffer->capacity), 128);
        buffer->memory = xreallocarray(buffer->memory, buffer->capacity, 1);
    }
}

uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    if (!buffer->memory || buffer->start + buffer->size + size > buffer->capacity)
        make_room(buffer, size);
    uint8_t *end = buffer->memory + buffer->start + buffer->size;
    buffer->size += size;
    return end;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size > 0)
        memcpy(buffer_extend(buffer, size), data, size);
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    assert(size <= buffer->size);
    buffer->start += size;
    buffer->size -= size;
    if (buffer->size == 0)
        buffer_clear(buffer);
}

void buffer_clear(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
