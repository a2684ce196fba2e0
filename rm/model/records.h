/* The keys of the RM's records in the state store. The values are in proto/records.proto. */
#ifndef RM_MODEL_RECORDS_H
#define RM_MODEL_RECORDS_H

#include <zkha.h>

#include "proto/records.pb-c.h"
#include "rm/base/limits.h"

/* A key is this letter, then the fields named here: numbers as 8 bytes big-endian, a name as is. */
enum record_kind {
    RECORD_COUNTERS = 'c',
    RECORD_JOB = 'j',      /* id */
    RECORD_END = 'e',      /* id */
    RECORD_TASK = 't',     /* id, number: the task's index */
    RECORD_AFTER = 'a',    /* id, number: the job that it waits for */
    RECORD_UNFIT = 'u',    /* id, name: the node */
    RECORD_NODE = 'n',     /* name */
    RECORD_TOKEN = 'k',    /* name: the token's id */
    RECORD_FAILOVER = 'f', /* id: the epoch */
};

struct record_key {
    enum record_kind kind;
    uint64_t id;
    uint64_t number;
    const char *name;
};

/* Room for an encoded key, or for the name of a decoded one. */
struct record_buffer {
    uint8_t bytes[1 + 8 + 8 + MAX_NAME_BYTES + 1];
};

/* Both results point into `buffer`. Decoding fails on anything that encoding cannot give. */
struct zkha_bytes record_encode_key(struct record_key key, struct record_buffer *buffer);
bool record_decode_key(struct zkha_bytes bytes, struct record_key *key,
                       struct record_buffer *buffer);

/* The message that a value of this kind holds, or NULL if there is no value or it is malformed.
 * A job always has its spec, and a task its placement. */
void *record_unpack(enum record_kind kind, struct zkha_bytes value);
/* Frees what record_unpack() gave, NULL included. */
void record_free(void *record);

#endif
