/* Opening a handle looks names up, and closing one waits for the server: either can block for
 * seconds. So both happen on a StandByTransition thread. Each session has its own, so that a close
 * that hangs never delays the session that takes its place. */
#include "ha/servers.h"
#include "ha/support.h"
#include "ha/uv/internal.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

enum {
    RESOLVE_AGAIN_MS = 500,
    DRAIN_MS = 250,
};

/* ---- Events --------------------------------------------------------------------------------- */

struct notice {
    struct letter letter;
    struct zk_session *session;
    zhandle_t *handle;
    struct zk_event event;
};

/* libzookeeper keeps a login, and sends it first on each later connection. Between connections it
 * drops the login instead, so the next connection must try again. */
static bool log_in(struct zk_session *session, zhandle_t *handle)
{
    for (; session->logins_added < session->options.login_count; session->logins_added++) {
        const char *login = session->options.logins[session->logins_added];
        if (zoo_add_auth(handle, "digest", login, (int)strlen(login), NULL, NULL) == ZINVALIDSTATE)
            return false;
    }
    return true;
}

/* Returns whether the event is news to the session's owner. */
static bool track_connection(struct zk_session *session, const struct notice *notice)
{
    bool was_connected = session->handle;
    if (notice->event.kind == ZK_EVENT_WATCH)
        return true;
    if (notice->event.kind == ZK_EVENT_CONNECTED) {
        session->handle = log_in(session, notice->handle) ? notice->handle : NULL;
        return session->handle;
    }
    session->handle = NULL;
    return was_connected || notice->event.kind == ZK_EVENT_EXPIRED;
}

static void deliver_notice(struct letter *letter)
{
    struct notice *notice = (struct notice *)letter;
    struct zk_session *session = notice->session;
    if (!session->closed && track_connection(session, notice))
        session->options.on_event(session->options.arg, &notice->event);
    free((char *)notice->event.path);
    free(notice);
}

static void post_notice(struct zk_session *session, zhandle_t *handle, struct zk_event event)
{
    struct notice *notice = ha_alloc(1, sizeof *notice);
    *notice = (struct notice){{.deliver = deliver_notice}, session, handle, event};
    host_post(session->host, &notice->letter);
}

/* On libzookeeper's completion thread. */
static void on_watch(zhandle_t *handle, int type, int state, const char *path, void *session)
{
    struct zk_event event = {.kind = ZK_EVENT_DISCONNECTED};
    if (type != ZOO_SESSION_EVENT) {
        event.kind = ZK_EVENT_WATCH;
        event.path = ha_strdup(path ? path : "");
    } else if (state == ZOO_CONNECTED_STATE) {
        event.kind = ZK_EVENT_CONNECTED;
        event.session_id = zoo_client_id(handle)->client_id;
        event.timeout_ms = (uint32_t)zoo_recv_timeout(handle);
    } else if (state < 0) {
        event.kind = ZK_EVENT_EXPIRED;
    }
    post_notice(session, handle, event);
}

/* ---- The StandByTransition thread ----------------------------------------------------------- */

static void discard_log_line(const char *line)
{
    (void)line;
}

static zhandle_t *open_handle(struct zk_session *session)
{
    char *addresses = ha_servers_resolve(session->options.servers);
    if (!addresses)
        return NULL;
    prctl(PR_SET_NAME, "ZooKeeperClient"); /* for the handle's own threads to inherit */
    zhandle_t *handle = zookeeper_init2(addresses, on_watch, (int)session->options.timeout_ms, NULL,
                                        session, ZOO_NO_LOG_CLIENTENV, discard_log_line);
    if (handle)
        zoo_set_servers_resolution_delay(handle, -1);
    free(addresses);
    return handle;
}

static bool must_quit(const struct zk_session *session)
{
    return session->quit;
}

static bool is_drained(const struct zk_session *session)
{
    return session->in_flight == 0;
}

/* Returns whether the condition came true. A `limit_ms` of 0 means no limit. */
static bool await(struct zk_session *session, bool (*condition)(const struct zk_session *),
                  uint64_t limit_ms)
{
    uv_mutex_lock(&session->mutex);
    while (!condition(session)) {
        if (limit_ms == 0)
            uv_cond_wait(&session->changed, &session->mutex);
        else if (uv_cond_timedwait(&session->changed, &session->mutex, limit_ms * 1000000) != 0)
            break;
    }
    bool met = condition(session);
    uv_mutex_unlock(&session->mutex);
    return met;
}

static void run_thread(void *arg)
{
    struct zk_session *session = arg;
    zhandle_t *handle;
    do {
        handle = open_handle(session);
        prctl(PR_SET_NAME, "StandByTransition"); /* Linux keeps 15 characters */
    } while (!await(session, must_quit, handle ? 0 : RESOLVE_AGAIN_MS));

    if (handle) {
        /* A reply that crosses the close is taken for the close's own, and the server may then
         * keep the session, and its lock, until it expires. */
        await(session, is_drained, DRAIN_MS);
        zookeeper_close(handle);
    }
    host_post(session->host, &session->ended);
}

/* Signals are the application's, so none may land on our threads. */
static bool start_thread(struct zk_session *session)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failed = uv_thread_create(&session->thread, run_thread, session);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return !failed;
}

void session_count_in_flight(struct zk_session *session, int change)
{
    uv_mutex_lock(&session->mutex);
    session->in_flight += change;
    if (session->quit && is_drained(session))
        uv_cond_signal(&session->changed);
    uv_mutex_unlock(&session->mutex);
}

/* ---- Opening and closing -------------------------------------------------------------------- */

static struct zk_session_options copy_options(const struct zk_session_options *options)
{
    const char **logins = ha_alloc(options->login_count, sizeof *logins);
    for (size_t i = 0; i < options->login_count; i++)
        logins[i] = ha_strdup(options->logins[i]);
    struct zk_session_options copy = *options;
    copy.servers = ha_strdup(options->servers);
    copy.timeout_ms = options->timeout_ms ? options->timeout_ms : ZK_DEFAULT_TIMEOUT_MS;
    copy.logins = logins;
    return copy;
}

static void free_session(struct letter *ended)
{
    struct zk_session *session = (struct zk_session *)ended;
    if (session->has_thread)
        uv_thread_join(&session->thread);
    requests_free(session);
    for (size_t i = 0; i < session->options.login_count; i++)
        free((char *)session->options.logins[i]);
    free((void *)session->options.logins);
    free((char *)session->options.servers);
    uv_cond_destroy(&session->changed);
    uv_mutex_destroy(&session->mutex);
    host_release(session->host);
    free(session);
}

struct zk_session *session_open(struct ha_host *host, const struct zk_session_options *options)
{
    struct zk_session *session = ha_alloc(1, sizeof *session);
    session->ended.deliver = free_session;
    session->host = (struct uv_host *)host;
    session->host->holds++;
    session->options = copy_options(options);
    STAILQ_INIT(&session->requests);
    uv_mutex_init(&session->mutex);
    uv_cond_init(&session->changed);
    session->has_thread = start_thread(session);
    if (!session->has_thread)
        post_notice(session, NULL, (struct zk_event){.kind = ZK_EVENT_EXPIRED});
    return session;
}

void session_close(struct zk_session *session)
{
    session->closed = true;
    session->handle = NULL;
    uv_mutex_lock(&session->mutex);
    session->quit = true;
    uv_cond_signal(&session->changed);
    uv_mutex_unlock(&session->mutex);
    if (!session->has_thread)
        host_post(session->host, &session->ended);
}
