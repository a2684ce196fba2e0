#include "ha/connection.h"

#include "ha/support.h"

#include <stdlib.h>

enum {
    SCOUT_EVERY_MS = 700,
    FOLLOW_MS = 500,
};

struct ha_attempt {
    struct ha_connection *connection;
    struct zk_session *session;
    uint64_t opened_us;
};

static uint64_t age_ms(const struct ha_attempt *attempt)
{
    struct ha_host *host = attempt->connection->host;
    return (host->ops->now_us(host) - attempt->opened_us) / 1000;
}

static void drop(struct ha_attempt **attempt)
{
    if (*attempt)
        (*attempt)->connection->host->ops->close((*attempt)->session);
    free(*attempt);
    *attempt = NULL;
}

static void on_main_event(struct ha_connection *connection, const struct zk_event *event)
{
    const struct ha_host_ops *ops = connection->host->ops;
    if (event->kind == ZK_EVENT_CONNECTED) {
        connection->session = connection->main->session;
        connection->scout_connected = false;
        drop(&connection->scout);
        ops->timer_stop(connection->timer);
    } else if (event->kind == ZK_EVENT_DISCONNECTED) {
        ops->timer_set(connection->timer, SCOUT_EVERY_MS);
    } else if (event->kind == ZK_EVENT_EXPIRED) {
        connection->expired_young = age_ms(connection->main) < SCOUT_EVERY_MS;
    }
    if (connection->session)
        connection->options.on_event(connection->options.arg, event);
}

static void on_scout_connected(struct ha_connection *connection, const struct zk_event *event)
{
    if (connection->session) {
        /* libzookeeper pauses for a sixtieth of the timeout between its rounds of the servers. */
        connection->scout_connected = true;
        connection->host->ops->timer_set(connection->timer, FOLLOW_MS + event->timeout_ms / 60);
        return;
    }
    drop(&connection->main);
    connection->main = connection->scout;
    connection->scout = NULL;
    on_main_event(connection, event);
}

static void on_event(void *arg, const struct zk_event *event)
{
    struct ha_attempt *attempt = arg;
    struct ha_connection *connection = attempt->connection;
    if (attempt == connection->main)
        on_main_event(connection, event);
    else if (event->kind == ZK_EVENT_CONNECTED)
        on_scout_connected(connection, event);
    else
        connection->scout_connected = false;
}

static void start(struct ha_connection *connection, struct ha_attempt **slot)
{
    struct ha_host *host = connection->host;
    struct ha_attempt *attempt = ha_alloc(1, sizeof *attempt);
    struct zk_session_options options = connection->options;
    options.on_event = on_event;
    options.arg = attempt;
    drop(slot);
    *attempt =
        (struct ha_attempt){connection, host->ops->open(host, &options), host->ops->now_us(host)};
    *slot = attempt;
}

static void on_timer(void *arg)
{
    struct ha_connection *connection = arg;
    if (connection->scout_connected) {
        connection->options.on_event(connection->options.arg,
                                     &(struct zk_event){.kind = ZK_EVENT_EXPIRED});
        return;
    }
    /* The main attempt is the patient one, for a ZooKeeper that is slow rather than gone. */
    bool main_has_hope =
        connection->session ||
        (connection->main && age_ms(connection->main) < connection->options.timeout_ms);
    start(connection, main_has_hope ? &connection->scout : &connection->main);
    connection->host->ops->timer_set(connection->timer, SCOUT_EVERY_MS);
}

static void drop_all(struct ha_connection *connection)
{
    drop(&connection->main);
    drop(&connection->scout);
    connection->session = NULL;
    connection->scout_connected = false;
}

void ha_connection_open(struct ha_connection *connection, struct ha_host *host,
                        const struct zk_session_options *options)
{
    *connection = (struct ha_connection){.host = host, .options = *options};
    connection->timer = host->ops->timer_new(host, on_timer, connection);
    host->ops->timer_set(connection->timer, 0);
}

void ha_connection_renew(struct ha_connection *connection)
{
    drop_all(connection);
    /* A server that ends each session as it begins must not make us spin. */
    connection->host->ops->timer_set(connection->timer,
                                     connection->expired_young ? SCOUT_EVERY_MS : 0);
    connection->expired_young = false;
}

void ha_connection_close(struct ha_connection *connection)
{
    drop_all(connection);
    connection->host->ops->timer_free(connection->timer);
}
