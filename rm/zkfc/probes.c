#include "rm/zkfc/probes.h"

#include <string.h>

static void reply(struct exchange *exchange, unsigned status, const char *text)
{
    exchange->status = status;
    exchange->type = "text/plain; charset=utf-8";
    fputs(text, exchange->body);
    http_send(exchange);
}

/* The statuses are those that an RM gives. */
void probes_answer(struct exchange *exchange, const struct controller *controller, uint64_t now_ms)
{
    if (strcmp(exchange->method, "GET") != 0 && strcmp(exchange->method, "HEAD") != 0) {
        http_add_header(exchange, "Allow", "GET, HEAD");
        reply(exchange, 405, "only GET and HEAD are served\n");
    } else if (strcmp(exchange->path, "/isActive") == 0) {
        bool active = controller_serves(controller, now_ms);
        reply(exchange, active ? 200 : 405, active ? "I am Active!" : "I am not Active!");
    } else if (strcmp(exchange->path, "/health") == 0) {
        bool well = controller->health == HEALTH_ACTIVE || controller->health == HEALTH_FIT;
        reply(exchange, well ? 200 : 503, well ? "healthy\n" : "not healthy\n");
    } else {
        reply(exchange, 404, "there are /isActive and /health\n");
    }
}
