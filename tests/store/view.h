/* A plain map, built only from change callbacks, as a user of the library keeps one. */
#ifndef TESTS_STORE_VIEW_H
#define TESTS_STORE_VIEW_H

#include <jansson.h>
#include <zkha.h>

/* A view is a JSON object. This is a zkha_change_fn, whose `arg` is the view. */
void view_change(void *view, const struct zkha_change *change);
/* Whether zkha_get() agrees with every entry. */
bool view_matches(json_t *view, const struct zkha_map *map);

/* The changes that a JSON object stands for; null deletes. They point into it. Free the array. */
struct zkha_change *changes_of(json_t *object);

#endif
