/* The stated limits. Input past one is refused with a message that names it. */
#ifndef RM_BASE_LIMITS_H
#define RM_BASE_LIMITS_H

enum {
    MAX_NAME_BYTES = 128, /* of a cluster, RM, node, queue or user */
    MAX_JOB_NAME_BYTES = 256,
    MAX_JOB_KEY_BYTES = 256,
    MAX_JOB_BYTES = 256 * 1024,           /* command, environment and paths together, as stored */
    MAX_JOB_LINE_BYTES = 2 * 1024 * 1024, /* in a job file, where escapes take room */
    MAX_JOB_TASKS = 1000 * 1000,
    MAX_KEPT_TASKS = 5 * 1000 * 1000, /* of finished jobs; past it the oldest are dropped early */
    MAX_JOB_RETRIES = 100,
    MAX_JOB_AFTER = 1000,
    MAX_VCORES = 1000 * 1000,
    MAX_REASON_BYTES = 512, /* longer ones are cut */
    MAX_NODES = 20 * 1000,
    MAX_TOKENS = 10 * 1000,
    MAX_TOKEN_DAYS = 3650,
    MAX_RMS = 9,
    MAX_SERVICES = 100, /* [zkfc.NAME] sections */
    MAX_QUEUES = 1000,
    MAX_CONFIG_BYTES = 1024 * 1024,
    MAX_CONFIG_LINE_BYTES = 128 * 1024,
    MAX_BATCH_JOBS = 1000,    /* in one submit call */
    MAX_CALL_IDS = 10 * 1000, /* job ids or results in one call */
    MAX_OUTPUT_PIECE_BYTES = 512 * 1024,
    MAX_FRAME_BYTES = 4 * 1024 * 1024,
    MAX_UNPACKED_BYTES = 32 * 1024 * 1024, /* of memory, to decode one request */
    MAX_REPLY_BYTES = 64 * 1024 * 1024,
    MAX_CALLS_IN_FLIGHT = 1024,         /* on a connection; further ones wait unread */
    MAX_UNSENT_BYTES = 4 * 1024 * 1024, /* of replies on a connection; further calls wait unread */
    MAX_TOKEN_CONNECTIONS = 256,        /* to one RM, with one token */
    MAX_HANDSHAKE_MS = 5000,
};

#endif
