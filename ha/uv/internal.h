/* The parts of the real host.
 *
 *   host.c     the one queue from other threads to the loop, and timers
 *   session.c  a libzookeeper handle, and the thread that opens and closes it
 *   request.c  requests and replies, in libzookeeper's terms
 */
#ifndef HA_UV_INTERNAL_H
#define HA_UV_INTERNAL_H

#include "ha/host.h"

#include <bsd/sys/queue.h>
#include <uv.h>
#include <zookeeper/zookeeper.h>

/* Something that another thread has for the loop. Embed it as the first member. */
struct letter {
    STAILQ_ENTRY(letter) link;
    void (*deliver)(struct letter *letter);
};

STAILQ_HEAD(letters, letter);
TAILQ_HEAD(timers, ha_timer);

struct uv_host {
    struct ha_host base;
    uv_async_t wake;
    uv_mutex_t mutex; /* guards `letters` */
    struct letters letters;

    uv_prepare_t before_sleep; /* fires `due` */
    uv_idle_t stay_awake;
    struct timers due; /* set with no delay */
    uint64_t turn;

    size_t holds; /* the owner's, and one for each session */
    size_t open_handles;
    void (*freed)(void *arg);
    void *freed_arg;
};

/* The only call that other threads make. Letters are delivered on the loop, in order. */
void host_post(struct uv_host *host, struct letter *letter);
void host_release(struct uv_host *host);

struct zk_session {
    struct letter ended; /* the last letter of a session */
    struct uv_host *host;
    struct zk_session_options options; /* constant */

    /* The loop's. */
    zhandle_t *handle; /* NULL unless connected and logged in */
    size_t logins_added;
    bool closed;
    STAILQ_HEAD(, request) requests; /* oldest first */

    bool has_thread;
    uv_thread_t thread;
    uv_mutex_t mutex; /* guards the rest */
    uv_cond_t changed;
    bool quit;
    int in_flight;
};

struct zk_session *session_open(struct ha_host *host, const struct zk_session_options *options);
void session_close(struct zk_session *session);
/* Any thread. */
void session_count_in_flight(struct zk_session *session, int change);

void request_send(struct zk_session *session, const struct zk_request *what, zk_reply_fn *done,
                  void *arg, uint64_t tag);
void requests_free(struct zk_session *session);

#endif
