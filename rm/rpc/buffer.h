/* A queue of bytes. It holds no memory while it is empty, so an idle connection costs little. */
#ifndef RM_RPC_BUFFER_H
#define RM_RPC_BUFFER_H

#include <stddef.h>
#include <stdint.h>

/* Bytes that belong to someone else. */
struct slice {
    const uint8_t *data;
    size_t size;
};

/* All zeros is an empty one. */
struct buffer {
    uint8_t *memory;
    size_t start;
    size_t size;
    size_t capacity;
};

/* Valid until the buffer next changes. */
struct slice buffer_bytes(const struct buffer *buffer);

/* Adds `size` bytes at the end, for the caller to fill. */
uint8_t *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
/* Drops `size` bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_clear(struct buffer *buffer);

#endif
