/* The ledger: the one file in which an agent and its supervisors keep what must outlive them.
 *
 * It is an array of sector-sized slots, so a write is all or nothing. Slot 0 says who the agent is
 * and whom it obeys. Each other slot is free, or records one launch from before it starts until an
 * active has stored its result. The first write of a record reserves the room for that result.
 *
 * Records are not synced. Only a crash of the machine can lose a write, and that changes the
 * incarnation, after which no RM sends the same launch here again.
 *
 * Supervisors outlive an upgrade of their agent, so the layout of a record never changes.
 */
#ifndef RM_NODE_LEDGER_H
#define RM_NODE_LEDGER_H

#include <stdint.h>

#include "proto/node.pb-c.h"
#include "rm/base/error.h"

/* One launch of one task, in any store. It has no padding, so it can be hashed. */
struct task_key {
    uint64_t store_id;
    uint64_t job;
    uint32_t index;
    uint32_t launch;
};

enum record_state {
    RECORD_FREE,     /* written by the agent */
    RECORD_ASSIGNED, /* by the agent, before it tells the supervisor */
    RECORD_STARTED,  /* by the supervisor, before it starts the task */
    RECORD_ENDED,    /* by the supervisor, once the task's last process is gone */
};

struct record {
    uint32_t state;
    uint32_t leased; /* it stops if the node is cut off */
    struct task_key key;
    uint64_t incarnation;
    uint64_t supervisor;
    /* The rest is as in a Result, once it has ended. */
    uint32_t outcome;
    int32_t exit_code;
    uint64_t output_bytes[2];
    char reason[440];
};

/* Marks a record as ended, in memory. */
__attribute__((format(printf, 4, 5))) void record_end(struct record *record,
                                                      Rm__Result__Outcome outcome, int exit_code,
                                                      const char *format, ...);

/* These two take any descriptor of the ledger, and set errno. */
bool record_read(int fd, uint32_t slot, struct record *record);
bool record_write(int fd, uint32_t slot, const struct record *record);

struct ledger {
    int fd;
    uint32_t slot_count;  /* when it was opened; records are in slots 1 and up */
    uint64_t id;          /* random, made with the file */
    uint64_t incarnation; /* of `id` and this boot */
    uint64_t store_id;
    uint64_t epoch; /* the highest obeyed in that store */
};

/* Opens or creates the ledger, and locks it against other agents. */
bool ledger_open(struct ledger *ledger, const char *path, struct error *error);
void ledger_close(struct ledger *ledger);

/* Whether the active of this store and epoch may be obeyed. If so, that is now on disk. */
bool ledger_obey(struct ledger *ledger, uint64_t store_id, uint64_t epoch, struct error *error);

#endif
