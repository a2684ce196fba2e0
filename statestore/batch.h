/* A journal batch as bytes. Pure: no I/O and no state. */
#ifndef STATESTORE_BATCH_H
#define STATESTORE_BATCH_H

#include <zkha.h>

enum {
    BATCH_CHECKSUM_BYTES = 8,
    /* No change takes more than this on top of its key and value. */
    CHANGE_OVERHEAD_BYTES = 16,
    /* Commits share a batch up to this size. A standby applies it in a few milliseconds, and
     * ZooKeeper keeps its last 500 writes in its heap, several times over. */
    BATCH_TARGET_BYTES = 128 * 1024,
};

struct batch_header {
    uint64_t store_id;
    uint64_t number;
    uint64_t epoch;
    uint64_t first;    /* the first live batch, once this one is stored */
    uint64_t previous; /* the checksum of batch number - 1 */
};

struct batch {
    struct batch_header header;
    struct zkha_change *changes; /* applied in order */
    size_t count;
    struct Journal__Batch *message; /* decoded only: owns the keys and values */
};

/* What a change counts for against every limit. */
size_t change_size(const struct zkha_change *change);

/* Whether `changes` may be stored as one unit: ZKHA_OK, ZKHA_INVALID or ZKHA_TOO_LARGE. On
 * ZKHA_OK, `size` is the sum of their sizes. */
enum zkha_status changes_check(const struct zkha_change *changes, size_t count, size_t *size);

/* Free the result with batch_free_bytes(). */
struct zkha_bytes batch_encode(const struct batch *batch);
void batch_free_bytes(struct zkha_bytes *bytes);

/* Accepts any bytes. Returns NULL, and then `batch` needs batch_free(), or what is wrong. */
const char *batch_decode(struct zkha_bytes bytes, struct batch *batch);
void batch_free(struct batch *batch);

/* The checksum that `bytes` carry, right or not; 0 if they are too short to carry one. */
uint64_t batch_checksum(struct zkha_bytes bytes);

#endif
