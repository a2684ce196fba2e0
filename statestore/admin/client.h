/* A blocking ZooKeeper client on a loop of its own, for the administration calls.
 *
 * Every function that returns a status other than ZKHA_OK has filled the client's error.
 */
#ifndef STATESTORE_ADMIN_CLIENT_H
#define STATESTORE_ADMIN_CLIENT_H

#include <uv.h>

#include "statestore/follower.h"

struct client {
    struct ha_host *host;
    struct ha_access *access;
    struct layout layout;
    struct zkha_error *error;
    const char *logins[2];     /* the cluster's, and perhaps one more; set before the first call */
    struct follower *follower; /* if set, it is given the session's events */
    struct zk_stat stat;       /* of the last reply */
    bool out_of_patience;      /* final */

    uv_loop_t loop;
    const struct zkha_cluster *cluster;
    uint32_t patience_ms;
    struct ha_timer *patience;
    struct zk_session *session;
    bool connected;
    bool expired;
};

/* Checks the cluster, and connects only when first used. Close the client unless this fails. */
enum zkha_status client_open(struct client *client, const struct zkha_cluster *cluster,
                             uint32_t patience_ms, struct zkha_error *error);
void client_close(struct client *client);

/* Runs the loop once. Returns false once ZooKeeper has been silent for the whole patience. */
bool client_turn(struct client *client);
/* ZooKeeper answered, so the patience starts again. */
void client_heard(struct client *client);

typedef void client_reply_fn(void *arg, const struct zk_reply *reply);

/* Sends a request and waits. `on_ok`, which may be NULL, sees the reply if it is ZK_OK. All but a
 * multi is sent again while its outcome is unknown. */
enum zk_code client_call(struct client *client, struct zk_request request, client_reply_fn *on_ok,
                         void *arg);
enum zk_code client_exists(struct client *client, const char *path);
enum zk_code client_multi(struct client *client, const struct zk_op *ops, size_t count);
/* Gives `path` this ACL, whatever it had. */
enum zk_code client_set_acl(struct client *client, const char *path, struct zk_acl acl);

/* Turns the code of a request about `path` into a status. */
enum zkha_status client_status(struct client *client, enum zk_code code, const char *path);

/* Reads the version node, leaving its stat in the client. A missing one gives ZK_NO_NODE. */
enum zk_code client_read_version(struct client *client, struct version *version);
/* ZKHA_OK if there is a store that this version reads. */
enum zkha_status client_check_store(struct client *client);
/* ZKHA_IN_USE if a member holds the election's lock. */
enum zkha_status client_check_idle(struct client *client);

#endif
