#include "rm/config/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/base/units.h"

enum {
    MAX_HOST_BYTES = 253,
};

static bool is_ipv6(const char *host)
{
    char *bare = text_trimmed(host, strcspn(host, "%")); /* fe80::1%eth0 */
    struct in6_addr address;
    bool valid = inet_pton(AF_INET6, bare, &address) == 1;
    free(bare);
    return valid;
}

static bool is_host_name(const char *host)
{
    size_t length = 0;
    while (isalnum((unsigned char)host[length]) || (host[length] && strchr("._-", host[length])))
        length++;
    return length > 0 && length <= MAX_HOST_BYTES && !host[length];
}

void address_free(struct address *address)
{
    free(address->text);
    free(address->host);
    *address = (struct address){0};
}

bool address_parse(const char *text, uint16_t default_port, struct address *address,
                   struct error *error)
{
    bool bracketed = text[0] == '[' && strchr(text, ']');
    size_t length = strcspn(text + bracketed, bracketed ? "]" : ":");
    const char *rest = text + length + (bracketed ? 2 : 0);
    int64_t port = default_port;
    address->host = text_trimmed(text + bracketed, length);
    for (char *c = address->host; *c && *c != '%'; c++)
        *c = (char)tolower((unsigned char)*c);

    bool valid = bracketed ? is_ipv6(address->host) : is_host_name(address->host);
    if (!valid || (*rest ? *rest != ':' || strpbrk(rest + 1, ":/") : !default_port))
        return error_set(error, "'%.300s' is not HOST:PORT or [IPV6]:PORT", text);
    if (*rest && !parse_integer(rest + 1, 1, UINT16_MAX, &port, error))
        return error_wrap(error, "the port of %s", address->host);
    address->port = (uint16_t)port;
    address->text = xasprintf(bracketed ? "[%s]:%u" : "%s:%u", address->host, address->port);
    return true;
}
