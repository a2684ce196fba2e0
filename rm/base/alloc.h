/* Allocation that cannot fail. A program out of memory aborts, and its standby takes over. */
#ifndef RM_BASE_ALLOC_H
#define RM_BASE_ALLOC_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define ALLOCATOR __attribute__((returns_nonnull, warn_unused_result))

ALLOCATOR void *xmalloc(size_t size);
ALLOCATOR void *xcalloc(size_t count, size_t size);
ALLOCATOR void *xreallocarray(void *memory, size_t count, size_t size);
ALLOCATOR void *xmemdup(const void *memory, size_t size);
ALLOCATOR char *xstrdup(const char *text);
ALLOCATOR __attribute__((format(printf, 1, 2))) char *xasprintf(const char *format, ...);

#endif
