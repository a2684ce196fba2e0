/* A host and a port, as written. Nothing here looks a name up. */
#ifndef RM_CONFIG_ADDRESS_H
#define RM_CONFIG_ADDRESS_H

#include <stdint.h>

#include "rm/base/error.h"

struct address {
    char *text; /* "host:port" or "[::1]:port"; NULL if not set */
    char *host;
    uint16_t port;
};

/* Fills a zeroed address, with the host in lower case. With `default_port` 0, the text must have a
 * port. Free the address whatever the result. */
bool address_parse(const char *text, uint16_t default_port, struct address *address,
                   struct error *error);
void address_free(struct address *address);

#endif
