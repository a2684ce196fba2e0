#include "tests/store/view.h"

#include <string.h>

#include "ha/support.h"

void view_change(void *view, const struct zkha_change *change)
{
    if (change->value.data)
        json_object_setn_new_nocheck(view, change->key.data, change->key.size,
                                     json_stringn_nocheck(change->value.data, change->value.size));
    else
        json_object_deln(view, change->key.data, change->key.size);
}

static struct zkha_change change_of(const char *key, const json_t *value)
{
    return (struct zkha_change){{key, strlen(key)},
                                {json_string_value(value), json_string_length(value)}};
}

bool view_matches(json_t *view, const struct zkha_map *map)
{
    const char *key;
    json_t *value;
    json_object_foreach(view, key, value) {
        struct zkha_change entry = change_of(key, value);
        struct zkha_bytes got = zkha_get(map, entry.key);
        if (!got.data || got.size != entry.value.size ||
            memcmp(got.data, entry.value.data, got.size) != 0)
            return false;
    }
    return true;
}

struct zkha_change *changes_of(json_t *object)
{
    struct zkha_change *changes = ha_alloc(json_object_size(object), sizeof *changes);
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
        changes[count++] = change_of(key, value);
    return changes;
}
