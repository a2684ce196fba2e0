/* Job ids as users type them. */
#ifndef RM_CLI_JOBS_IDS_H
#define RM_CLI_JOBS_IDS_H

#include <stddef.h>
#include <stdint.h>

#include "rm/base/error.h"

struct ids {
    uint64_t *items; /* ascending, each once; the caller frees it */
    size_t count;
};

/* Each word, up to a NULL, holds one id or several between commas or spaces. */
bool ids_parse(char *const *words, struct ids *ids, struct error *error);
bool ids_parse_one(const char *word, uint64_t *id, struct error *error);

/* How many of the ids from `first` on fit in one call. */
size_t ids_in_call(const struct ids *ids, size_t first);

#endif
