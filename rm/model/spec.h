/* What makes a job's spec acceptable. The CLI checks before it sends, and the RM before it stores.
 */
#ifndef RM_MODEL_SPEC_H
#define RM_MODEL_SPEC_H

#include "proto/records.pb-c.h"
#include "rm/base/error.h"

bool spec_check(const Rm__JobSpec *spec, struct error *error);
bool spec_check_key(const char *key, struct error *error);

/* Whether a job whose `only` field is this runs the task. */
static inline bool spec_selects(ProtobufCBinaryData only, uint32_t index)
{
    return only.len == 0 || (index / 8 < only.len && (only.data[index / 8] >> index % 8 & 1));
}

/* How many tasks the job runs: fewer than `tasks` for a rerun. */
uint32_t spec_task_count(const Rm__JobSpec *spec);

/* Tells a key that was used again by mistake from a job that was sent again. */
uint64_t spec_command_hash(const Rm__JobSpec *spec);

#endif
