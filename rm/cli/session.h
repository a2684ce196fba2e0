/* What a command needs to ask the active RM: the configuration, a loop and the failover client.
 *
 * A function here that returns int returns an exit status, and has reported any but EXIT_DONE.
 */
#ifndef RM_CLI_SESSION_H
#define RM_CLI_SESSION_H

#include "rm/base/args.h"
#include "rm/rpc/client.h"
#include "rm/rpc/methods.h"

extern const struct arg_option session_options[]; /* --json and --patience */

struct session {
    const struct args *args;
    struct config *config;
    struct credential credential;
    uv_loop_t loop;
    struct rpc_client *client;
    uint64_t patience_ms; /* 0: sit out any outage */
    bool json;
};

/* For a command that takes session_options. */
int session_patience(const struct args *args, uint64_t *patience_ms);

/* Opens a session, runs `body` and closes the session. Handles that `body` opened on the loop are
 * for it to close; their close callbacks run before this returns. */
int session_run(const struct args *args, int (*body)(struct session *session));

/* Runs the loop until *done. The callback that sets it also calls uv_stop(). */
void session_wait(struct session *session, const bool *done);

/* One call, start to end. On EXIT_DONE, *reply (a pointer to the method's reply type) is the
 * caller's, to give to reply_free(). With `reply` NULL, the answer is dropped. */
int session_call(struct session *session, const struct rpc_method *method, const void *request,
                 void *reply);
/* The same, for a request that the RM may hold for hold_ms. */
int session_poll(struct session *session, const struct rpc_method *method, const void *request,
                 uint64_t hold_ms, void *reply);

/* A message that outlives the callback that it was given to. */
void *reply_copy(const void *message);
void reply_free(void *reply); /* NULL is fine */

/* The exit status for a call's result. */
int result_status(const struct rpc_result *result);

#endif
