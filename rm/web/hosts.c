#include "rm/web/hosts.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/rpc/resolver.h"

enum {
    HTTP_PORT = 80
};

static bool is_number(const struct address *address)
{
    struct endpoints endpoints;
    return resolve_number(address, &endpoints);
}

static bool is_loopback(const struct address *address)
{
    return strcmp(address->host, "localhost") == 0 || strcmp(address->host, "::1") == 0 ||
           (strncmp(address->host, "127.", strlen("127.")) == 0 && is_number(address));
}

static bool is_wildcard(const struct address *address)
{
    return strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
}

static bool is_name_of(const struct config_rm *rm, const char *host)
{
    return strcmp(host, rm->http.host) == 0 || strcmp(host, rm->address.host) == 0;
}

static bool is_machine_name(const char *host)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    return strcasecmp(host, name) == 0;
}

bool host_is_ours(const struct config *config, const struct config_rm *self, const char *header)
{
    struct address host = {0};
    struct error error;
    bool ours = address_parse(header, HTTP_PORT, &host, &error) &&
                (is_number(&host) || is_loopback(&host) || is_name_of(self, host.host) ||
                 is_machine_name(host.host) || text_list_has(config->http.hosts, host.host));
    address_free(&host);
    return ours;
}

static bool serves(const struct config_rm *rm, const struct address *origin)
{
    if (!rm->http.text || rm->http.port != origin->port)
        return false;
    bool on_loopback = is_loopback(&rm->http) || is_wildcard(&rm->http);
    return is_name_of(rm, origin->host) || (on_loopback && is_loopback(origin));
}

bool origin_is_ours(const struct config *config, const char *header)
{
    static const char scheme[] = "http://";
    struct address origin = {0};
    struct error error;
    bool valid = strncmp(header, scheme, strlen(scheme)) == 0 &&
                 address_parse(header + strlen(scheme), HTTP_PORT, &origin, &error);
    bool ours = false;
    for (size_t i = 0; valid && i < config->rm_count; i++)
        ours |= serves(&config->rms[i], &origin);
    address_free(&origin);
    return ours;
}

char *http_url_of(const struct config_rm *rm, const struct config_rm *self)
{
    if (!rm->http.text)
        return NULL;
    if (is_wildcard(&rm->http)) {
        int host_length = (int)(strrchr(rm->address.text, ':') - rm->address.text);
        return xasprintf("http://%.*s:%u", host_length, rm->address.text, rm->http.port);
    }
    bool is_near = is_loopback(&rm->address) || strcmp(rm->address.host, self->address.host) == 0;
    return is_loopback(&rm->http) && !is_near ? NULL : xasprintf("http://%s", rm->http.text);
}
