/* All that the library needs of the world: ZooKeeper sessions, a clock, timers and chance.
 *
 * Nothing else in ha/ or statestore/ does I/O or reads a clock, so the same code runs on libuv and
 * libzookeeper (ha/uv/) and in a seeded simulation. Every call and callback is on one thread,
 * and no callback runs inside the call that asked for it.
 */
#ifndef HA_HOST_H
#define HA_HOST_H

#include <zkha.h>

enum zk_code {
    ZK_OK,
    ZK_NO_NODE,
    ZK_NODE_EXISTS,
    ZK_BAD_VERSION,
    ZK_NOT_EMPTY,
    ZK_NO_AUTH,
    ZK_REJECTED, /* any other definite refusal */
    ZK_UNKNOWN,  /* no answer: the request may or may not have taken effect */
};

enum zk_permission {
    ZK_READ = 1,
    ZK_WRITE = 2,
    ZK_CREATE = 4,
    ZK_DELETE = 8,
    ZK_ADMIN = 16,
    ZK_ALL = 31,
};

struct zk_grant {
    unsigned permissions;
    const char *scheme;
    const char *id;
};

struct zk_acl {
    const struct zk_grant *grants;
    size_t count;
};

struct zk_stat {
    int64_t ephemeral_owner;
    int32_t version;
    int32_t acl_version;
    int32_t children;
};

#define ZK_ANY_VERSION (-1)

struct zk_op {
    enum {
        ZK_OP_CHECK,
        ZK_OP_CREATE,
        ZK_OP_SET,
        ZK_OP_DELETE,
    } kind;
    const char *path;
    int32_t version;        /* check, set, delete */
    struct zkha_bytes data; /* create, set */
    struct zk_acl acl;      /* create */
    bool ephemeral;         /* create */
};

struct zk_request {
    enum {
        ZK_GET,
        ZK_EXISTS,
        ZK_CHILDREN,
        ZK_GET_ACL,
        ZK_SET_ACL,
        ZK_MULTI,
    } kind;
    const char *path;        /* all but multi */
    bool watch;              /* get, exists: fires once, as a ZK_EVENT_WATCH */
    struct zk_acl acl;       /* set ACL */
    int32_t acl_version;     /* set ACL */
    const struct zk_op *ops; /* multi */
    size_t op_count;
};

struct zk_reply {
    enum zk_code code;
    size_t failed_op;            /* multi: the op that `code` is about */
    struct zk_stat stat;         /* get, exists, get ACL */
    struct zkha_bytes data;      /* get */
    struct zk_acl acl;           /* get ACL */
    const char *const *children; /* children */
    size_t child_count;
};

struct zk_event {
    enum {
        ZK_EVENT_CONNECTED, /* and logged in; also after each reconnect */
        ZK_EVENT_DISCONNECTED,
        ZK_EVENT_EXPIRED, /* final */
        ZK_EVENT_WATCH,
    } kind;
    int64_t session_id;  /* connected */
    uint32_t timeout_ms; /* connected: as negotiated */
    const char *path;    /* watch */
};

typedef void zk_reply_fn(void *arg, uint64_t tag, const struct zk_reply *reply);
typedef void zk_event_fn(void *arg, const struct zk_event *event);

#define ZK_DEFAULT_TIMEOUT_MS 10000 /* for a timeout_ms of 0 */

struct zk_session_options {
    const char *servers;
    uint32_t timeout_ms;
    const char *const *logins; /* digest "user:password" */
    size_t login_count;
    zk_event_fn *on_event;
    void *arg;
};

struct zk_session;
struct ha_timer;
struct ha_host;

struct ha_host_ops {
    /* Starts connecting, and keeps trying. The options are copied. */
    struct zk_session *(*open)(struct ha_host *host, const struct zk_session_options *options);
    /* Copies and sends the request. `done` runs once, unless the session is closed first. Replies
     * keep the order of requests. While disconnected the reply is ZK_UNKNOWN. A request that is too
     * large for ZooKeeper, or has a bad path, is ZK_REJECTED. */
    void (*send)(struct zk_session *session, const struct zk_request *request, zk_reply_fn *done,
                 void *arg, uint64_t tag);
    /* Returns at once; no callback of the session runs afterwards. An expired session must be
     * closed too. */
    void (*close)(struct zk_session *session);

    struct ha_timer *(*timer_new)(struct ha_host *host, void (*fire)(void *arg), void *arg);
    /* Fires once, in place of any earlier setting. A delay of 0 means at the end of this turn of
     * the loop: after its I/O, timer and idle callbacks, and before it sleeps. Set from a
     * timer that itself had no delay, it lets the loop poll once first. */
    void (*timer_set)(struct ha_timer *timer, uint64_t delay_ms);
    void (*timer_stop)(struct ha_timer *timer);
    void (*timer_free)(struct ha_timer *timer);

    uint64_t (*now_us)(struct ha_host *host); /* monotonic */
    void (*random)(struct ha_host *host, void *bytes, size_t size);

    /* Frees the host once its sessions have finished closing, then calls `freed`, which may be
     * NULL. Close every session and free every timer first. */
    void (*free)(struct ha_host *host, void (*freed)(void *arg), void *arg);
};

struct ha_host {
    const struct ha_host_ops *ops;
};

/* The real host. Returns NULL if the process is out of descriptors. */
struct ha_host *ha_host_uv(struct uv_loop_s *loop);

#endif
