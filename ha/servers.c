#include "ha/servers.h"

#include "ha/support.h"

#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct server {
    const char *host;
    const char *port;
};

static bool is_port(const char *text)
{
    char *end;
    unsigned long port = strtoul(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && port >= 1 && port <= UINT16_MAX;
}

/* Splits `item` in place. */
static bool split_server(char *item, struct server *server)
{
    bool bracketed = *item == '[';
    char *rest = item + strcspn(item, bracketed ? "]" : ":");
    if (bracketed) {
        if (*rest != ']')
            return false;
        *rest++ = '\0';
    }
    if (*rest && *rest != ':')
        return false;
    *server = (struct server){.host = item + bracketed, .port = *rest ? rest + 1 : "2181"};
    *rest = '\0';
    return *server->host && !strpbrk(server->host, "/ \t") && is_port(server->port);
}

bool ha_servers_check(const char *servers, struct zkha_error *error)
{
    char *copy = ha_strdup(servers ? servers : "");
    char *list = copy;
    bool valid = false;
    struct server server;
    for (char *item; (item = ha_next_item(&list));) {
        valid = split_server(item, &server);
        if (!valid)
            break;
    }
    free(copy);
    return valid ||
           ha_refuse(error,
                     "\"%s\" is not a list of ZooKeeper servers; write host:port,host:port "
                     "with no path, and IPv6 addresses in brackets",
                     servers ? servers : "");
}

struct addresses {
    char *text;
    size_t count;
    char last[NI_MAXHOST + NI_MAXSERV];
};

static void append_last(struct addresses *addresses)
{
    char *before = addresses->text;
    addresses->text =
        before ? ha_format("%s,%s", before, addresses->last) : ha_strdup(addresses->last);
    addresses->count++;
    free(before);
}

static void add_addresses(struct addresses *addresses, const struct server *server)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    if (getaddrinfo(server->host, server->port, &hints, &found) != 0)
        return;
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        char host[NI_MAXHOST];
        if (getnameinfo(each->ai_addr, each->ai_addrlen, host, sizeof host, NULL, 0,
                        NI_NUMERICHOST) != 0)
            continue;
        snprintf(addresses->last, sizeof addresses->last, "%s:%s", host, server->port);
        append_last(addresses);
    }
    freeaddrinfo(found);
}

char *ha_servers_resolve(const char *servers)
{
    struct addresses addresses = {0};
    char *copy = ha_strdup(servers);
    char *list = copy;
    struct server server;
    for (char *item; (item = ha_next_item(&list));) {
        if (split_server(item, &server))
            add_addresses(&addresses, &server);
    }
    free(copy);
    /* libzookeeper moves on by two addresses after a failure, so of an even number it would only
     * ever try half. */
    if (addresses.count && addresses.count % 2 == 0)
        append_last(&addresses);
    return addresses.text;
}
