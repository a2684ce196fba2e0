/* What can be wrong with a store, in words that name the remedy.
 *
 * Each function fills `error` and returns the status that goes with it. */
#ifndef STATESTORE_PROBLEM_H
#define STATESTORE_PROBLEM_H

#include "statestore/layout.h"

/* ZKHA_OK, and no message, if this version can serve the store. */
enum zkha_status problem_of_version(const struct layout *layout, const struct version *version,
                                    struct zkha_error *error);
enum zkha_status problem_denied(const char *path, struct zkha_error *error);
enum zkha_status problem_damaged(const char *path, const char *flaw, struct zkha_error *error);
enum zkha_status problem_rewound(const struct layout *layout, uint64_t lost_batch,
                                 struct zkha_error *error);

#endif
