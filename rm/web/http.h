/* libmicrohttpd on a libuv loop, which it never holds for long.
 *
 * Requests queue for the loop's spare time, and an answer is made in slices. So however many
 * requests there are, and however large, a turn of the loop spends a few milliseconds on them.
 */
#ifndef RM_WEB_HTTP_H
#define RM_WEB_HTTP_H

#include <bsd/sys/queue.h>
#include <stdio.h>
#include <uv.h>

#include "rm/base/limits.h"
#include "rm/config/config.h"

struct http;

/* A request and its answer. */
struct exchange {
    const char *method;
    const char *path;   /* decoded, without the query */
    const char *target; /* path and query, as they were sent */

    /* For the handler to fill. The status and the type are those of the first slice. */
    unsigned status;
    const char *type;
    FILE *body;
    bool more;     /* another slice follows this one */
    size_t slices; /* sent so far */

    /* The handler's own, and zero at first. */
    TAILQ_ENTRY(exchange) link;
    uint64_t waiting_since_ms;
    bool doubted;
    struct {
        uint64_t count;
        uint64_t id;
        char name[MAX_NAME_BYTES + 1];
    } cursor;
};

/* Makes the next slice. Then, now or later, it must call http_send(), http_redo() or http_abort(),
 * once; the exchange lives until then. */
typedef void http_handler_fn(void *arg, struct exchange *exchange);

struct http *http_open(uv_loop_t *loop, const struct address *address, http_handler_fn *handler,
                       void *arg, struct error *error);
/* Drops every exchange, those that the handler holds too. */
void http_close(struct http *http);

/* NULL if the request has none. */
const char *http_header(const struct exchange *exchange, const char *name);
const char *http_parameter(const struct exchange *exchange, const char *name);

/* Copies the value. For the first slice only. */
void http_add_header(struct exchange *exchange, const char *name, const char *value);
/* The slice should end now. */
bool http_out_of_time(const struct exchange *exchange);

void http_send(struct exchange *exchange);
/* Throws the first slice away, to be made again. */
void http_redo(struct exchange *exchange);
/* Breaks the connection, so that a part cannot pass for the whole. */
void http_abort(struct exchange *exchange);

#endif
