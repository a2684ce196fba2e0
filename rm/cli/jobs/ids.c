#include "rm/cli/jobs/ids.h"

#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/base/units.h"

static const char separators[] = ", \t\r\n";

bool ids_parse_one(const char *word, uint64_t *id, struct error *error)
{
    int64_t value;

    if (!parse_integer(word, 1, INT64_MAX, &value, error))
        return error_set(error, "'%.40s' is not a job id; give the number that submit printed",
                         word);
    *id = (uint64_t)value;
    return true;
}

static bool add_ids(const char *word, struct ids *ids, struct error *error)
{
    char *copy = xstrdup(word), *rest;
    char *part = strtok_r(copy, separators, &rest);
    bool ok;

    do {
        ok = ids_parse_one(part ? part : word, &ids->items[ids->count++], error);
        part = strtok_r(NULL, separators, &rest);
    } while (ok && part);
    free(copy);
    return ok;
}

static int compare_ids(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static void sort_unique(struct ids *ids)
{
    size_t kept = 0;

    qsort(ids->items, ids->count, sizeof *ids->items, compare_ids);
    for (size_t i = 0; i < ids->count; i++)
        if (kept == 0 || ids->items[i] != ids->items[kept - 1])
            ids->items[kept++] = ids->items[i];
    ids->count = kept;
}

bool ids_parse(char *const *words, struct ids *ids, struct error *error)
{
    size_t at_most = 0;

    for (char *const *word = words; *word; word++)
        at_most += strlen(*word) / 2 + 1;
    *ids = (struct ids){.items = xcalloc(at_most, sizeof *ids->items)};
    for (; *words; words++) {
        if (!add_ids(*words, ids, error)) {
            free(ids->items);
            return false;
        }
    }
    sort_unique(ids);
    return true;
}

size_t ids_in_call(const struct ids *ids, size_t first)
{
    return ids->count - first < MAX_CALL_IDS ? ids->count - first : MAX_CALL_IDS;
}
