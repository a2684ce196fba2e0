/* Memory and error messages, for all of the library.
 *
 * No allocation returns NULL. A member that cannot allocate cannot even step down in good order, so
 * it aborts, and its peers take over as after any crash. */
#ifndef HA_SUPPORT_H
#define HA_SUPPORT_H

#include <zkha.h>

#define HA_COUNT(array) (sizeof(array) / sizeof((array)[0]))

void *ha_alloc(size_t count, size_t size);    /* zeroed */
void *ha_copy(const void *data, size_t size); /* with a NUL after it */
char *ha_strdup(const char *text);
__attribute__((format(printf, 1, 2))) char *ha_format(const char *format, ...);

/* Fills `error`, which may be NULL. Returns false, so that a check can end with it. */
__attribute__((format(printf, 2, 3))) bool ha_refuse(struct zkha_error *error, const char *format,
                                                     ...);

/* Copies as much of `text`, which may be NULL, as fits. Control characters become '?', so that
 * the copy is safe in a log line. */
void ha_copy_line(char *line, size_t size, const char *text);

/* Cuts the next item off a comma-separated list, and trims its spaces. Skips empty items, and
 * returns NULL at the end. */
char *ha_next_item(char **list);

#endif
