/* Stand-in RMs behind the real server, on loopback sockets and one loop. */
#ifndef TESTS_UNIT_RPC_FIXTURE_H
#define TESTS_UNIT_RPC_FIXTURE_H

#include <check.h>

#include "rm/base/alloc.h"
#include "rm/base/limits.h"
#include "rm/rpc/frame.h"
#include "rm/rpc/link.h"
#include "rm/rpc/methods.h"
#include "rm/rpc/server.h"

enum {
    LONG_MS = 100 * 1000,
    MAX_HELD = 4 * MAX_CALLS_IN_FLIGHT
};

extern uv_loop_t loop;
extern const struct secret cluster_key;
extern const struct secret other_key;
extern struct credential key_holder;
/* Answered with the id that it was given. It has the protocol of the RMs' pings. */
extern const struct rpc_method echo_method;

/* A case whose tests fail if they leave a handle open. */
TCase *case_with_loop(Suite *suite);

/* Check's own timeout is the deadline. */
#define RUN_UNTIL(condition)                                                                       \
    while (!(condition))                                                                           \
    uv_run(&loop, UV_RUN_ONCE)
/* For showing that something does not happen. */
void run_for(uint64_t ms);

/* A loopback port that stays reserved, and refuses connections while nothing listens on it. */
struct port {
    struct address address;
    char text[32];
    int fd;
};

void port_reserve(struct port *port);
/* A blocking socket. */
int port_connect(const struct port *port);
/* Runs the loop until the peer has closed `fd`, and adds what it sent to `received`. */
void read_to_end(int fd, struct buffer *received);

enum mood {
    ANSWERS,
    HOLDS,  /* every call but WatchActive, until rm_release() */
    FROZEN, /* WatchActive too */
    STANDS_BY,
    IS_BUSY,
};

/* It echoes an id, gives Submit the next job id, and answers Output with as many bytes as
 * its stdout_offset says. */
struct fake_rm {
    struct port port;
    struct rpc_server_options options;
    struct rpc_server *server;
    enum mood mood;
    Rm__ActiveHint hint;
    struct rpc_call *watch;
    size_t watches;

    size_t calls; /* all but WatchActive */
    size_t resends;
    uint64_t seen[MAX_HELD]; /* each echoed id */
    Rm__Floor floor;         /* of the last Submit */
    char token_id[TOKEN_ID_CHARS + 1];
    char user[32];
    struct rpc_call *held[MAX_HELD];
    size_t held_count;
    size_t disconnects;
};

void rm_init(struct fake_rm *rm);
/* A NULL key makes the port plain. */
void rm_start(struct fake_rm *rm, const struct secret *key);
void rm_stop(struct fake_rm *rm);
void rm_announce(struct fake_rm *rm, bool active, uint64_t epoch);
void rm_release(struct fake_rm *rm);

/* How calls ended. `record` is an rpc_done_fn. */
struct outcome {
    size_t count;
    size_t succeeded;
    enum rpc_code code; /* this and the rest: of the last */
    char message[1024];
    uint64_t epoch;
    bool sent;
    uint64_t value; /* the echoed id, or the size of Output's data */
};

void record(void *arg, const struct rpc_result *result);
void link_echo(struct rpc_link *link, uint64_t value, struct outcome *outcome);
/* Makes one call, and waits for its end. */
struct outcome link_round_trip(struct rpc_link *link);

#define assert_contains(text, part)                                                                \
    ck_assert_msg(strstr(text, part), "no \"%s\" in \"%s\"", part, text)

#endif
