/* A user of libzkha that does as it is told, for tests/cluster/test_store*.py.
 *
 *     store-puppet SERVERS CLUSTER SECRET ACL SESSION-TIMEOUT-MS
 *
 * Each line of standard input is a JSON object, whose "do" names a command below. Each gets one
 * line of JSON in reply. At the end of its input the puppet closes its member and exits. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

#include "ha/member.h"
#include "ha/support.h"
#include "tests/store/tamper.h"
#include "tests/store/view.h"

static struct zkha_cluster cluster;
static struct zkha *ha;
static struct zkha_map *map;
static json_t *view;
static json_t *story; /* roles, ends of commits and changes, in order, once asked for */
static bool was_active;
static uintptr_t commits_made, commits_ended, commits_stored;

static struct {
    int left, keys, size;
    unsigned seed;
} churn;

static const char *status_name(enum zkha_status status)
{
    static const char *const names[] = {
        "OK",          "INVALID", "NOT_ACTIVE", "DEPOSED", "TOO_LARGE", "STALE",   "UNFIT",
        "UNREACHABLE", "DENIED",  "NO_STORE",   "EXISTS",  "IN_USE",    "DAMAGED",
    };
    return names[status];
}

static int number(const json_t *order, const char *name)
{
    const json_t *value = json_object_get(order, name);
    return json_is_true(value) ? 1 : (int)json_integer_value(value);
}

static const char *text(const json_t *order, const char *name)
{
    return json_string_value(json_object_get(order, name));
}

/* ---- The member ---- */

static void on_state(void *arg, const struct zkha_state *state)
{
    (void)arg;
    bool active = state->role == ZKHA_ACTIVE;
    if (story && active != was_active)
        json_array_append_new(story, json_string(active ? "active" : "standby"));
    was_active = active;
}

static void on_log(void *arg, enum zkha_log_level level, const char *line)
{
    (void)arg, (void)level;
    fprintf(stderr, "%s\n", line);
}

static void on_change(void *arg, const struct zkha_change *change)
{
    view_change(arg, change);
    if (story)
        json_array_append_new(story, json_sprintf("%c%.*s", change->value.data ? '+' : '-',
                                                  (int)change->key.size, (char *)change->key.data));
}

static void churn_once(void);

static void on_committed(void *arg, enum zkha_status status)
{
    if ((uintptr_t)arg != commits_ended++)
        abort(); /* out of order */
    commits_stored += status == ZKHA_OK;
    if (story)
        json_array_append_new(story, json_string(status_name(status)));
    if (churn.left > 0)
        churn_once();
}

static enum zkha_status commit(const struct zkha_change *changes, size_t count)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    enum zkha_status status = zkha_commit(map, changes, count, on_committed, (void *)commits_made);
    commits_made += status == ZKHA_OK;
    return status;
}

/* A random key is put or deleted, and a counter is put beside it. */
static void churn_once(void)
{
    char key[16], count[16];
    char *value =
        memset(ha_alloc((size_t)churn.size, 1), 'a' + churn.left % 26, (size_t)churn.size);
    snprintf(key, sizeof key, "churn%d", rand_r(&churn.seed) % churn.keys);
    snprintf(count, sizeof count, "%d", --churn.left);
    struct zkha_change changes[] = {
        {{key, strlen(key)}, {rand_r(&churn.seed) % 4 ? value : NULL, (size_t)churn.size}},
        {{"left", 4}, {count, strlen(count)}},
    };
    commit(changes, HA_COUNT(changes));
    free(value);
}

static json_t *do_join(json_t *order)
{
    struct zkha_options options = {
        .cluster = cluster,
        .member_id = text(order, "name"),
        .address = text(order, "name"),
        .manual = number(order, "manual"),
        .on_state = on_state,
        .on_log = on_log,
    };
    ha = ha_member_open(tampered_host(uv_default_loop()), &options, NULL);
    map = zkha_map_open(ha, on_change, view);
    return json_null();
}

static json_t *do_state(json_t *order)
{
    (void)order;
    const struct zkha_state *state = zkha_state(ha);
    struct zkha_map_stats stats = zkha_map_stats(map);
    return json_pack(
        "{sb sb ss sI sI sI sI sI sI sI sI sI sI}", "active", state->role == ZKHA_ACTIVE, "fit",
        state->fit, "problem", state->problem, "epoch", (json_int_t)state->epoch, "store_id",
        (json_int_t)stats.store_id, "next_batch", (json_int_t)stats.next_batch, "keys",
        (json_int_t)stats.keys, "live_bytes", (json_int_t)stats.live_bytes, "journal_bytes",
        (json_int_t)stats.journal_bytes, "queued_bytes", (json_int_t)stats.queued_bytes,
        "fenced_writes", (json_int_t)stats.fenced_writes, "pending",
        (json_int_t)(commits_made - commits_ended), "stored", (json_int_t)commits_stored);
}

static json_t *do_view(json_t *order)
{
    (void)order;
    if (!view_matches(view, map))
        abort();
    return json_incref(view);
}

/* Makes each of "commits" in one turn of the loop. */
static json_t *do_commit(json_t *order)
{
    json_t *statuses = json_array(), *each;
    size_t i;
    json_array_foreach(json_object_get(order, "commits"), i, each) {
        struct zkha_change *changes = changes_of(each);
        enum zkha_status status = commit(changes, json_object_size(each));
        json_array_append_new(statuses, json_string(status_name(status)));
        free(changes);
    }
    return statuses;
}

/* Makes "commits" commits, "at_once" at a time, each from the callback of an earlier one. */
static json_t *do_churn(json_t *order)
{
    churn.left = number(order, "commits");
    churn.keys = number(order, "keys");
    churn.size = number(order, "size");
    for (int i = number(order, "at_once"); i > 0 && churn.left > 0; i--)
        churn_once();
    return json_null();
}

/* Returns the story since the last call. */
static json_t *do_story(json_t *order)
{
    (void)order;
    json_t *told = story ? story : json_array();
    story = json_array();
    return told;
}

static json_t *do_take_over(json_t *order)
{
    (void)order;
    return json_string(status_name(zkha_take_over(ha, zkha_state(ha)->epoch)));
}

static json_t *do_resign(json_t *order)
{
    json_decref(do_commit(order));
    return json_string(status_name(zkha_resign(ha, zkha_state(ha)->epoch, "told to")));
}

static json_t *do_tamper(json_t *order)
{
    tampering = (struct tampering){number(order, "deaf"), number(order, "no_epoch_check"),
                                   number(order, "stop_at_read")};
    return json_null();
}

/* ---- Administration ---- */

static struct zkha_error error;

static uint32_t patience_ms(const json_t *order)
{
    return (uint32_t)number(order, "patience_ms");
}

static json_t *outcome(enum zkha_status status)
{
    return json_pack("{ss ss}", "status", status_name(status), "message",
                     status == ZKHA_OK ? "" : error.message);
}

static json_t *do_format(json_t *order)
{
    json_t *object = json_object_get(order, "entries");
    struct zkha_change *entries = changes_of(object);
    enum zkha_status status = zkha_format(&cluster, number(order, "replace"), entries,
                                          json_object_size(object), patience_ms(order), &error);
    free(entries);
    return outcome(status);
}

static void on_znode(void *arg, const char *path, const char *content, const char *acl)
{
    json_object_set_new(json_object_get(arg, "znodes"), path,
                        json_pack("{ss ss}", "content", content, "acl", acl));
}

static void on_entry(void *arg, const struct zkha_change *entry)
{
    view_change(json_object_get(arg, "entries"), entry);
}

static json_t *do_read(json_t *order)
{
    json_t *found = json_pack("{s{} s{}}", "znodes", "entries");
    struct zkha_reader reader = {number(order, "znodes") ? on_znode : NULL, on_entry, found};
    json_object_update_new(found,
                           outcome(zkha_read(&cluster, &reader, patience_ms(order), &error)));
    return found;
}

static json_t *do_check(json_t *order)
{
    return outcome(zkha_check(&cluster, patience_ms(order), &error));
}

static json_t *do_change_secret(json_t *order)
{
    struct zkha_bytes secret = {text(order, "secret"), strlen(text(order, "secret"))};
    return outcome(zkha_change_secret(&cluster, secret, patience_ms(order), &error));
}

/* ---- Taking orders ---- */

static json_t *obey(json_t *order)
{
    static const struct {
        const char *name;
        json_t *(*run)(json_t *order);
    } commands[] = {
        {"join", do_join},
        {"state", do_state},
        {"view", do_view},
        {"commit", do_commit},
        {"churn", do_churn},
        {"story", do_story},
        {"take_over", do_take_over},
        {"resign", do_resign},
        {"tamper", do_tamper},
        {"format", do_format},
        {"read", do_read},
        {"check", do_check},
        {"change_secret", do_change_secret},
    };
    for (size_t i = 0; i < HA_COUNT(commands); i++) {
        if (strcmp(commands[i].name, text(order, "do")) == 0)
            return commands[i].run(order);
    }
    abort();
}

/* The test writes one whole line and then waits, so reading it may block. */
static void on_input(uv_poll_t *input, int status, int events)
{
    (void)status, (void)events;
    char *line = NULL;
    if (getline(&line, &(size_t){0}, stdin) < 0) {
        uv_close((uv_handle_t *)input, NULL);
        if (ha)
            zkha_close(ha, NULL);
    } else {
        json_t *order = json_loads(line, 0, NULL);
        json_t *reply = obey(order);
        json_dumpf(reply, stdout, JSON_ENCODE_ANY);
        putchar('\n');
        fflush(stdout);
        json_decref(reply);
        json_decref(order);
    }
    free(line);
}

int main(int argc, char **argv)
{
    if (argc != 6)
        return 2;
    signal(SIGPIPE, SIG_IGN);
    cluster.servers = argv[1];
    cluster.id = argv[2];
    cluster.secret = (struct zkha_bytes){argv[3], strlen(argv[3])};
    cluster.acl = *argv[4] ? argv[4] : NULL;
    cluster.session_timeout_ms = (uint32_t)strtoul(argv[5], NULL, 10);
    view = json_object();

    uv_poll_t input;
    uv_poll_init(uv_default_loop(), &input, STDIN_FILENO);
    fcntl(STDIN_FILENO, F_SETFL, 0); /* libuv made it non-blocking */
    uv_poll_start(&input, UV_READABLE, on_input);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    json_decref(view);
    json_decref(story);
    return uv_loop_close(uv_default_loop()) == 0 ? 0 : 1;
}
