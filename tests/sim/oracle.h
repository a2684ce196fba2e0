/* The judge of promises 1 to 4. It sees each write, answer and task as it happens, and holds it
 * against the truth (truth.h). scenario.c judges promise 5. */
#ifndef SIM_ORACLE_H
#define SIM_ORACLE_H

#include "ha/host.h"
#include "proto/node.pb-c.h"
#include "tests/sim/world/process.h"

struct rpc_call;

/* `on_win` runs as each winning multi is applied. */
void oracle_begin(const char *cluster_id, uint64_t lost_after_ms, void (*on_win)(void));

/* Who won the latest epoch, whatever anyone believes; NULL if nobody has. */
struct process *oracle_leader(void);
uint64_t oracle_epoch(void);

/* ZooKeeper. */
void oracle_on_write(struct process *writer, int64_t session, const struct zk_request *request,
                     const struct zk_reply *reply);
void oracle_on_lost_reply(const struct zk_request *applied);
void oracle_on_read_of_deleted(const char *path);

/* The RM that is running. */
void oracle_on_activation(const struct zkha_state *state, const struct zkha_map *map);
void oracle_on_call_held(const struct rpc_call *call);
void oracle_on_answer(const struct rpc_call *call);
/* An RM that has caught up, and has nothing queued, must hold just what is stored. */
void oracle_check_copy(const char *name, const struct zkha_map *map);

/* Nodes, numbered from 0. */
void oracle_on_task_start(const Rm__TaskId *id);
void oracle_on_task_exit(const Rm__TaskId *id, int exit_code);
void oracle_on_task_stop(const Rm__TaskId *id);
/* It was rebooted, or a supervisor was killed, so its tasks may rightly be lost. */
void oracle_excuse_node(int node);

#endif
