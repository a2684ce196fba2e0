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
extern const struct arg_option patience_option[]; /* for a command that reports nothing */

struct session {
    const struct args *args;
    struct config *config;
    struct credential credential;
    uv_loop_t loop;
    struct rpc_client *client; /* NULL once an interrupt has cancelled the session */
    uint64_t patience_ms;      /* 0: sit out any outage */
    bool json;
    bool in_doubt; /* the last call failed, yet may have taken effect */
    struct {
        uv_signal_t handles[3];
        size_t count;
        int signal; /* the first one caught; 0: none */
        uint64_t at_ms;
        bool (*wind_up)(void *arg);
        void *arg;
    } interrupt;
};

/* A call in flight. */
struct pending_call {
    struct session *session;
    void *reply;
    int status;
    bool done;
};

/* For a command that takes session_options. */
int session_patience(const struct args *args, uint64_t *patience_ms);

/* Opens a session, runs `body` and closes the session. Handles that `body` opened on the loop are
 * for it to close; their close callbacks run before this returns. */
int session_run(const struct args *args, int (*body)(struct session *session));

/* Runs the loop until *done. The callback that sets it also calls uv_stop(). */
void session_wait(struct session *session, const bool *done);

/* Runs the loop until a blocking descriptor has one of poll()'s `events`. False if cancelled. */
bool session_wait_fd(struct session *session, int fd, short events);

/* From now on Ctrl-C, SIGTERM and SIGHUP cancel the session: every call, in flight or later, ends
 * silently with 128 + the signal. `wind_up`, unless NULL, is asked first; if it returns true, only
 * a second signal cancels. */
void session_catch_interrupts(struct session *session, bool (*wind_up)(void *arg), void *arg);

/* One call, start to end. On EXIT_DONE, *reply (a pointer to the method's reply type) is the
 * caller's, to give to reply_free(). With `reply` NULL, the answer is dropped. */
int session_call(struct session *session, const struct rpc_method *method, const void *request,
                 void *reply);
/* The same, for a request that the RM may hold for hold_ms. */
int session_poll(struct session *session, const struct rpc_method *method, const void *request,
                 uint64_t hold_ms, void *reply);

/* The same in two halves, for a caller with work to do in between. Each start needs its finish. */
void session_start(struct session *session, struct pending_call *call,
                   const struct rpc_method *method, const void *request, uint64_t hold_ms);
int session_finish(struct pending_call *call, void *reply);

/* A message that outlives the callback that it was given to. */
void *reply_copy(const void *message);
void reply_free(void *reply); /* NULL is fine */

/* The exit status for a call's result. */
int result_status(const struct rpc_result *result);

#endif
