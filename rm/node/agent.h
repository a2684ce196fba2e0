/* The agent: it polls the active for orders, and hands each to the part that carries it out. */
#ifndef RM_NODE_AGENT_H
#define RM_NODE_AGENT_H

#include "rm/config/key.h"
#include "rm/node/ledger.h"
#include "rm/node/supervisor/start.h"

struct agent_options {
    const struct config *config;
    struct credential credential;
    struct ledger *ledger;
    struct supervisor_options supervisors;
    uint32_t vcores;
    uint64_t memory_bytes;
    bool tasks_can_read_key;
};

/* Runs in the work directory until SIGTERM or SIGINT, and leaves tasks running. Returns the exit
 * status, and sets `error` unless that is EXIT_DONE. */
enum exit_status agent_run(const struct agent_options *options, struct error *error);

#endif
