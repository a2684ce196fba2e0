/* minirm's own calls. The messages are in proto/, with what each call means. */
#ifndef RM_RPC_METHODS_H
#define RM_RPC_METHODS_H

#include "proto/admin.pb-c.h"
#include "proto/client.pb-c.h"
#include "proto/node.pb-c.h"
#include "rm/rpc/rpc.h"

/* X(protocol, name, request, reply) declares `rpc_<name>`. */
#define RPC_METHODS(X)                                                                             \
    X("minirm.Client", watch_active, watch_active_request, active_hint)                            \
    X("minirm.Client", submit, submit_request, submit_reply)                                       \
    X("minirm.Client", rerun, rerun_request, accepted)                                             \
    X("minirm.Client", status, status_request, status_reply)                                       \
    X("minirm.Client", list, list_request, list_reply)                                             \
    X("minirm.Client", wait, wait_request, wait_reply)                                             \
    X("minirm.Client", kill, kill_request, kill_reply)                                             \
    X("minirm.Client", output, output_request, output_reply)                                       \
    X("minirm.Client", nodes, empty, nodes_reply)                                                  \
    X("minirm.Client", change_node, change_node_request, node_info)                                \
    X("minirm.Client", summary, empty, summary_reply)                                              \
    X("minirm.Client", history, empty, history_reply)                                              \
    X("minirm.Client", create_token, token_request, token_info)                                    \
    X("minirm.Client", renew_token, token_request, token_info)                                     \
    X("minirm.Client", revoke_token, token_request, token_info)                                    \
    X("minirm.Client", tokens, empty, tokens_reply)                                                \
    X("minirm.Node", register, register_request, register_reply)                                   \
    X("minirm.Node", poll, poll_request, orders)                                                   \
    X("minirm.Node", report, report_request, empty)                                                \
    X("minirm.Node", output_data, output_data, empty)                                              \
    X("minirm.Node", prune, prune_request, prune_reply)                                            \
    X("minirm.Admin", ping, ping_request, ping_reply)                                              \
    X("minirm.Admin", rm_status, empty, rm_status)                                                 \
    X("minirm.Admin", to_active, transition_request, rm_status)                                    \
    X("minirm.Admin", to_standby, transition_request, rm_status)

#define RPC_DECLARE(protocol, name, request, reply) extern const struct rpc_method rpc_##name;
RPC_METHODS(RPC_DECLARE)
#undef RPC_DECLARE

#endif
