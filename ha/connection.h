/* A member's ZooKeeper session, and the quickest way back to one after an outage.
 *
 * A handle can spend two thirds of a session timeout on an address that drops its packets, and for
 * ever on a server that has lost its data. So while the session is not connected, short-lived scout
 * sessions try beside it. A scout that gets through stands in for a session that never connected.
 * An established session gets a moment to follow, and is then reported as expired.
 */
#ifndef HA_CONNECTION_H
#define HA_CONNECTION_H

#include "ha/host.h"

struct ha_attempt;

struct ha_connection {
    struct ha_host *host;
    struct zk_session_options options; /* borrowed. Events come only from an established session */
    struct zk_session *session;        /* NULL unless established */

    struct ha_attempt *main, *scout;
    bool scout_connected;
    bool expired_young;
    struct ha_timer *timer;
};

/* Starts connecting once the loop runs. */
void ha_connection_open(struct ha_connection *connection, struct ha_host *host,
                        const struct zk_session_options *options);
/* Drops the session, and opens another. Call it after ZK_EVENT_EXPIRED too. */
void ha_connection_renew(struct ha_connection *connection);
void ha_connection_close(struct ha_connection *connection);

#endif
