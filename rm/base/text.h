/* Users' text, kept as text. */
#ifndef RM_BASE_TEXT_H
#define RM_BASE_TEXT_H

#include <stddef.h>

#include "rm/base/error.h"

/* A copy that is safe on a terminal or in a log: control characters (C0, C1, and those that
 * reorder text) and bytes that are not UTF-8 are escaped. The caller frees it. */
char *text_printable(const char *text);

/* A copy that is valid UTF-8, for JSON: other bytes become U+FFFD. The caller frees it. */
char *text_utf8(const char *text);

/* The first `length` bytes, without the white space around them. The caller frees it. */
char *text_trimmed(const char *text, size_t length);

/* Adds `item` to the short list *list, which starts as NULL. The caller frees it. */
void text_append(char **list, const char *separator, const char *item);

/* Lists have commas between their items, and perhaps spaces. Items match in any letter case. */

/* Returns the next item, or NULL at the end. The caller frees it. */
char *text_next_item(const char **list);
bool text_list_has(const char *list, const char *item); /* a NULL list is empty */
/* Sets bit n of *chosen if the list has words[n]. Words may be NULL. Any other item is an error. */
bool text_choose(const char *list, const char *const *words, size_t count, unsigned *chosen,
                 struct error *error);

/* Checks the name of a cluster, RM, node or queue: up to MAX_NAME_BYTES letters, digits, '.', '_'
 * and '-', starting with a letter or digit. `what` is the word for it in the message. */
bool text_check_name(const char *what, const char *name, struct error *error);

/* The candidate that `typed` is most likely a slip for, or NULL if none is close. */
const char *text_nearest(const char *typed, const char *const *candidates, size_t count);

#endif
