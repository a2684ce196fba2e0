/* A counter that survives kill -9. Run two or more; one counts, and the others are ready to.
 *
 *   cc counter.c -o counter $(pkg-config --cflags --libs zkha)
 *   ZKHA_SECRET=swordfish ./counter 127.0.0.1:2181 a
 *
 * A number is printed once it is stored, so none is ever printed twice. This is C and C++ alike. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>
#include <zkha.h>

static const struct zkha_bytes key = {"count", 5};

static struct zkha *ha;
static struct zkha_map *map;
static uint64_t count;
static bool storing;

/* The only place where `count` changes, on the active and on a standby. */
static void on_change(void *arg, const struct zkha_change *change)
{
    (void)arg;
    count = 0;
    if (change->value.size == sizeof count)
        memcpy(&count, change->value.data, sizeof count);
    zkha_peer_alive(ha, zkha_state(ha)->epoch); /* while it writes, the active needs no challenge */
}

static void on_stored(void *arg, enum zkha_status status)
{
    (void)arg;
    storing = false;
    if (status == ZKHA_OK) /* else the successor knows whether it was stored */
        printf("%" PRIu64 "\n", count);
}

static void on_tick(uv_timer_t *timer)
{
    (void)timer;
    uint64_t next = count + 1;
    struct zkha_change change = {key, {&next, sizeof next}};
    if (!storing) /* a standby is told ZKHA_NOT_ACTIVE */
        storing = zkha_commit(map, &change, 1, on_stored, NULL) == ZKHA_OK;
}

static void on_state(void *arg, const struct zkha_state *state)
{
    if (state->refused) {
        fprintf(stderr, "counter: %s\n", state->problem);
        uv_stop((uv_loop_t *)arg);
    }
}

static void on_log(void *arg, enum zkha_log_level level, const char *line)
{
    (void)arg;
    if (level >= ZKHA_LOG_INFO)
        fprintf(stderr, "%s\n", line);
}

int main(int argc, char **argv)
{
    const char *secret = getenv("ZKHA_SECRET");
    if (argc != 3 || !secret) {
        fputs("usage: ZKHA_SECRET=TEXT counter SERVERS ID\n", stderr);
        return 2;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    uv_loop_t *loop = uv_default_loop();

    static struct zkha_options options; /* zero means the default */
    options.cluster.servers = argv[1];
    options.cluster.id = "counter";
    options.cluster.secret.data = secret;
    options.cluster.secret.size = strlen(secret);
    options.member_id = argv[2];
    options.suspect_ms = 300; /* safe, as all that the active does goes through the map */
    options.on_state = on_state;
    options.on_log = on_log;
    options.arg = loop;

    /* A real service formats once, by an operator's command, so that it notices a lost store. */
    struct zkha_error error;
    enum zkha_status status = zkha_format(&options.cluster, false, NULL, 0, 30000, &error);
    bool has_store = status == ZKHA_OK || status == ZKHA_EXISTS || status == ZKHA_STALE;
    ha = has_store ? zkha_open(loop, &options, &error) : NULL;
    if (!ha) {
        fprintf(stderr, "counter: %s\n", error.message);
        return 1;
    }
    map = zkha_map_open(ha, on_change, NULL);

    uv_timer_t timer;
    uv_timer_init(loop, &timer);
    uv_timer_start(&timer, on_tick, 100, 100);
    uv_run(loop, UV_RUN_DEFAULT);
    return 1;
}
