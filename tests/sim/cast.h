/* Who is in a run. RMs and nodes are numbered from 0. */
#ifndef SIM_CAST_H
#define SIM_CAST_H

#include "rm/config/config.h"
#include "tests/sim/world/process.h"

struct cast {
    struct config config;
    int rm_count, node_count;
    struct process *daemons[MACHINES]; /* the latest on each RM's or node's machine */
    uint64_t down_until_us[MACHINES];  /* a dead one is not started again before this */
};

extern struct cast cast;

/* rms.c: minirmd, less its HTTP and Hadoop ports. */
void rms_begin(void);
void rm_main(void);
void rm_sicken(int rm, uint64_t for_us); /* its health command fails */
bool rms_have_active(void);
/* What has yet to come right; NULL if nothing. The same goes for the other two. */
const char *rms_unrest(void);
/* Once they are at rest. */
void rms_check_books(void);

/* nodes.c: minirm-node, with made-up supervisors and disks. */
void nodes_begin(void);
void node_main(void);
void node_reboot(int node);
void node_kill_supervisor(int node);
void node_fill_disk(int node, uint64_t for_us);
const char *nodes_unrest(void);

/* users.c: users, who follow the active, and an operator, who asks whom it is told to. */
void users_begin(void);
void user_act(void);
void user_submit(void);
void operator_ask(int rm); /* as if it were the active */
void operator_promote(int rm);
void operator_demote(int rm);
const char *users_unrest(void);

#endif
