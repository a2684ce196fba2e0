/* flood RM METHOD CONNECTIONS CALLS <REQUEST: a client with no manners. It keeps CALLS copies of
 * the packed request in flight on each connection until it is killed. Each run of 16 '#' in the
 * request becomes a new number each time, for keys and ids.
 *
 * It prints each outcome when it first sees it: "ok", or the refusal. It also prints "connected"
 * once all connections have been, and "N answers" at each power of ten. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "rm/base/alloc.h"
#include "rm/rpc/alarm.h"
#include "rm/rpc/link_send.h"
#include "rm/rpc/methods.h"

enum {
    MAX_OUTCOMES = 100,
    OPENED_AT_ONCE = 100,
    BLANK_CHARS = 16,
};

static struct {
    const struct address *address;
    struct credential credential;
    struct link_request request;
    size_t connections, calls;
    size_t opened, connected, answers, next_milestone;
    char **blanks; /* in the request */
    size_t blank_count, last_number;
    char *outcomes[MAX_OUTCOMES];
} flood;

struct caller {
    struct rpc_link *link;
    bool has_connected;
};

static void tell(const char *outcome)
{
    for (size_t i = 0; i < MAX_OUTCOMES; i++) {
        if (!flood.outcomes[i])
            puts(flood.outcomes[i] = xstrdup(outcome));
        if (strcmp(flood.outcomes[i], outcome) == 0)
            return;
    }
}

static rpc_done_fn on_answer;

static void call(struct rpc_link *link)
{
    for (size_t i = 0; i < flood.blank_count; i++) {
        char number[BLANK_CHARS + 1];
        snprintf(number, sizeof number, "%016zx", ++flood.last_number);
        memcpy(flood.blanks[i], number, BLANK_CHARS);
    }
    link_send(link, &flood.request, on_answer, link);
}

static void on_answer(void *link, const struct rpc_result *result)
{
    tell(result->code == RPC_OK ? "ok" : result->message);
    if (++flood.answers == flood.next_milestone) {
        printf("%zu answers\n", flood.answers);
        flood.next_milestone *= 10;
    }
    call(link);
}

static void open_next(void);

static void on_change(void *arg, enum rpc_code code, const char *message)
{
    struct caller *caller = arg;
    if (code != RPC_OK)
        tell(message);
    if (code != RPC_OK || caller->has_connected)
        return;
    caller->has_connected = true;
    for (size_t i = 0; i < flood.calls; i++)
        call(caller->link);
    if (++flood.connected == flood.connections)
        tell("connected");
    open_next();
}

static void open_next(void)
{
    if (flood.opened == flood.connections)
        return;
    flood.opened++;
    struct caller *caller = xcalloc(1, sizeof *caller);
    caller->link =
        rpc_link_open(uv_default_loop(), flood.address, &flood.credential, on_change, caller);
}

static const struct rpc_method *find_method(const char *name)
{
#define POINT_AT(protocol, name, request, reply) &rpc_##name,
    static const struct rpc_method *const methods[] = {RPC_METHODS(POINT_AT)};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strcmp(methods[i]->name, name) == 0)
            return methods[i];
    return NULL;
}

static struct slice read_request(void)
{
    static struct buffer request;
    char piece[BUFSIZ];
    while (!feof(stdin) && !ferror(stdin))
        buffer_append(&request, piece, fread(piece, 1, sizeof piece, stdin));

    char *start = (char *)request.memory;
    flood.blanks = xcalloc(request.size / BLANK_CHARS, sizeof *flood.blanks);
    for (char *at = start;
         at && (at = memmem(at, request.size - (at - start), "################", BLANK_CHARS));
         at += BLANK_CHARS)
        flood.blanks[flood.blank_count++] = at;
    return buffer_bytes(&request);
}

int main(int argc, char **argv)
{
    struct error error = {"usage: flood RM METHOD CONNECTIONS CALLS <REQUEST"};
    const struct config *config;
    const struct config_rm *rm;
    if (argc != 5 || !find_method(argv[2]) || !(config = config_load(NULL, &error)) ||
        !(rm = config_find_rm(config, argv[1], &error)) ||
        !credential_load(config, &flood.credential, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_USAGE;
    }
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    setvbuf(stdout, NULL, _IOLBF, 0);

    flood.address = &rm->address;
    flood.request = (struct link_request){
        .method = find_method(argv[2]), .body = read_request(), .deadline_ms = NEVER};
    flood.next_milestone = 10;
    flood.connections = strtoul(argv[3], NULL, 10);
    flood.calls = strtoul(argv[4], NULL, 10);
    for (int i = 0; i < OPENED_AT_ONCE; i++)
        open_next();
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
