/* Three sessions, each with its own login, take turns. The first part tells a story; the second is
 * seeded, and crowds a few znodes so that most requests have more than one thing wrong. */
#include "tests/sim/zookeeper/cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ha/support.h"
#include "tests/sim/words.h"

#define ROOT "/cases"
#define OPS(...)                                                                                   \
    (struct zk_request)                                                                            \
    {                                                                                              \
        ZK_MULTI, .ops = (struct zk_op[]){__VA_ARGS__},                                            \
                  .op_count = HA_COUNT(((struct zk_op[]){__VA_ARGS__}))                            \
    }
#define WATCH(kind, path)                                                                          \
    (struct zk_request)                                                                            \
    {                                                                                              \
        kind, ROOT path, .watch = true                                                             \
    }

enum {
    DRAWN_REQUESTS = 3000,
    MOST_OPS = 3,
};

struct party {
    const char *name, *login;
    struct zk_session *session;
    int64_t id;
    bool connected, expired;
    unsigned waiting; /* for replies */
    /* Sessions race each other, so what one hears is printed only when it is asked for. */
    char heard[4096];
};

static struct party parties[] = {
    {"ann", .login = "ann:one"}, {"bob", .login = "bob:two"}, {"eve", .login = "eve:three"}};
static struct party *const ann = &parties[0], *const bob = &parties[1], *const eve = &parties[2];

#define ANN "ann:grDcJ7OS1jCu/cG2TyJHw/I9L8o="
#define BOB "bob:yqVrLFrvoaI9z9fohteaNPJvRu8="

/* The last two have the form of the store's root, once it is claimed. */
static const struct zk_acl acls[] = {
    {(struct zk_grant[]){{ZK_ALL, "world", "anyone"}}, 1},
    {(struct zk_grant[]){{ZK_ALL, "digest", ANN}}, 1},
    {(struct zk_grant[]){{ZK_READ | ZK_ADMIN, "world", "anyone"}}, 1},
    {(struct zk_grant[]){{ZK_WRITE | ZK_CREATE | ZK_ADMIN, "digest", BOB}}, 1},
    {(struct zk_grant[]){{ZK_READ | ZK_WRITE | ZK_ADMIN, "world", "anyone"},
                         {ZK_CREATE | ZK_DELETE, "digest", ANN}},
     2},
    {(struct zk_grant[]){{ZK_READ | ZK_WRITE | ZK_ADMIN, "world", "anyone"},
                         {ZK_CREATE | ZK_DELETE, "digest", BOB}},
     2},
};

static struct {
    uv_loop_t *loop;
    struct ha_host *host;
    const struct cases_stage *stage;
} cases;

/* ---- Hearing -------------------------------------------------------------------------------- */

static FILE *ear(struct party *party)
{
    return fmemopen(party->heard, sizeof party->heard, "a");
}

static void on_event(void *arg, const struct zk_event *event)
{
    static const char *const kinds[] = {"connected", "disconnected", "expired", "watch"};
    struct party *party = arg;
    bool resumed = event->kind == ZK_EVENT_CONNECTED && event->session_id == party->id;
    if (event->kind == ZK_EVENT_CONNECTED)
        party->id = event->session_id;
    if (event->kind != ZK_EVENT_WATCH)
        party->connected = event->kind == ZK_EVENT_CONNECTED;
    party->expired = event->kind == ZK_EVENT_EXPIRED;
    FILE *out = ear(party);
    fprintf(out, "%s: %s%s%s\n", party->name, kinds[event->kind], resumed ? " again" : "",
            event->kind == ZK_EVENT_WATCH ? strrchr(event->path, '/') : "");
    fclose(out);
}

static const char *owner_name(int64_t session)
{
    for (size_t i = 0; i < HA_COUNT(parties); i++)
        if (session == parties[i].id)
            return parties[i].name;
    return session ? "another" : "nobody";
}

static void put_content(FILE *out, const struct zk_request *request, const struct zk_reply *reply)
{
    const struct zk_stat *stat = &reply->stat;
    if (request->kind == ZK_CHILDREN) {
        unsigned letters = 0; /* they come in any order */
        for (size_t i = 0; i < reply->child_count; i++)
            letters |= 1U << (*reply->children[i] - 'a');
        fprintf(out, ", children %#x", letters);
    } else if (request->kind <= ZK_GET_ACL) {
        fprintf(out, ", version %d, ACL version %d, %d children, owned by %s", stat->version,
                stat->acl_version, stat->children, owner_name(stat->ephemeral_owner));
    }
    if (reply->data.size)
        fprintf(out, ", data %.*s", (int)reply->data.size, (const char *)reply->data.data);
    for (size_t i = 0; i < reply->acl.count; i++)
        fprintf(out, ", %s %u", reply->acl.grants[i].scheme, reply->acl.grants[i].permissions);
}

static void on_reply(void *request, uint64_t number, const struct zk_reply *reply)
{
    struct party *party = &parties[number];
    party->waiting--;
    FILE *out = ear(party);
    fprintf(out, "%s: %s", party->name, zk_words(request, reply));
    if (reply->code == ZK_OK)
        put_content(out, request, reply);
    fputc('\n', out);
    fclose(out);
}

/* ---- Asking --------------------------------------------------------------------------------- */

static void print_heard(struct party *party)
{
    fputs(party->heard, stdout);
    party->heard[0] = '\0';
}

static void await(struct party *party, const bool *state, bool wanted)
{
    while (party->waiting || (state && *state != wanted))
        uv_run(cases.loop, UV_RUN_ONCE);
}

static void send_request(struct party *party, struct zk_request *request)
{
    party->waiting++;
    cases.host->ops->send(party->session, request, on_reply, request, (uint64_t)(party - parties));
}

static void ask(struct party *party, struct zk_request request)
{
    send_request(party, &request);
    await(party, NULL, false);
    print_heard(party);
}

/* After a write of its own, a session has seen all that went before, and its watches have fired. */
static void catch_up(struct party *party)
{
    ask(party, OPS({ZK_OP_CHECK, "/", .version = ZK_ANY_VERSION}));
}

static void join(struct party *party)
{
    struct zk_session_options options = {
        party == eve ? cases.stage->eves_servers : cases.stage->servers,
        party == eve ? CASES_EVES_TIMEOUT_MS : 6 * CASES_EVES_TIMEOUT_MS,
        &party->login,
        1,
        on_event,
        party};
    party->session = cases.host->ops->open(cases.host, &options);
    party->connected = party->expired = false;
    await(party, &party->connected, true);
    print_heard(party);
}

static struct zk_op create(const char *path, bool ephemeral)
{
    return (struct zk_op){ZK_OP_CREATE, path, .acl = acls[0], .ephemeral = ephemeral};
}

static struct zk_op set(const char *path)
{
    return (struct zk_op){ZK_OP_SET, path, ZK_ANY_VERSION, .data = {"new", 3}};
}

static struct zk_op erase(const char *path)
{
    return (struct zk_op){ZK_OP_DELETE, path, .version = ZK_ANY_VERSION};
}

/* ---- The story ------------------------------------------------------------------------------ */

static void replies_keep_their_order(void)
{
    struct zk_request requests[] = {WATCH(ZK_GET, "/a"),
                                    OPS(set(ROOT "/a")),
                                    WATCH(ZK_GET, "/a"),
                                    OPS(erase(ROOT "/a"), create(ROOT "/a", false)),
                                    {ZK_GET, .path = ROOT "/a"}};
    ask(ann, OPS(create(ROOT "/a", false)));
    for (size_t i = 0; i < HA_COUNT(requests); i++)
        send_request(ann, &requests[i]);
    catch_up(ann);
}

static void a_lost_reply_is_unknown_and_the_session_goes_on(void)
{
    ask(eve, OPS(create(ROOT "/e", true)));
    cases.stage->direct("lose-reply");
    ask(eve, OPS(set(ROOT "/e")));
    await(eve, &eve->connected, true);
    catch_up(eve);
    ask(eve, (struct zk_request){ZK_GET, .path = ROOT "/e"});
}

static void watches_outlive_a_connection(void)
{
    ask(eve, WATCH(ZK_GET, "/a"));
    ask(eve, WATCH(ZK_GET, "/e"));
    ask(eve, WATCH(ZK_EXISTS, "/came-and-went"));
    cases.stage->direct("cut");
    await(eve, &eve->connected, false);
    ask(eve, OPS(set(ROOT "/a")));
    ask(ann, OPS(set(ROOT "/a"), create(ROOT "/came-and-went", false)));
    ask(ann, OPS(erase(ROOT "/came-and-went")));
    cases.stage->direct("heal");
    await(eve, &eve->connected, true);
    catch_up(eve);
    ask(ann, OPS(set(ROOT "/e")));
    catch_up(eve);
}

static void await_watch(struct party *party)
{
    while (!*party->heard)
        uv_run(cases.loop, UV_RUN_ONCE);
    print_heard(party);
}

static void an_ephemeral_goes_with_its_session(void)
{
    ask(ann, WATCH(ZK_GET, "/e"));
    cases.stage->direct("cut");
    await_watch(ann);
    cases.stage->direct("heal");
    await(eve, &eve->expired, true);
    ask(eve, OPS(set(ROOT "/a")));
    cases.host->ops->close(eve->session);

    join(eve);
    ask(eve, OPS(create(ROOT "/e", true)));
    catch_up(ann);
    ask(ann, WATCH(ZK_GET, "/e"));
    cases.host->ops->close(eve->session);
    await_watch(ann);
    ask(ann, (struct zk_request){ZK_GET, .path = ROOT "/e"});
}

/* ---- Drawn requests ------------------------------------------------------------------------- */

static unsigned draw(unsigned sides)
{
    static unsigned short state[3] = {1, 2, 3};
    return (unsigned)nrand48(state) % sides;
}

static const char *draw_path(void)
{
    static const char *const paths[] = {ROOT "/a", ROOT "/b", ROOT "/c", ROOT "/a/a", ROOT "/a/b"};
    return paths[draw(HA_COUNT(paths))];
}

static int32_t draw_version(void)
{
    return draw(2) ? ZK_ANY_VERSION : (int32_t)draw(3);
}

static struct zk_op draw_op(void)
{
    struct zk_op op = {.kind = draw(4)};
    op.path = draw_path();
    op.version = draw_version();
    op.data = (struct zkha_bytes){"xyz", draw(4)};
    op.acl = acls[draw(2) ? 0 : draw(HA_COUNT(acls))];
    op.ephemeral = draw(4) == 0;
    return op;
}

static void ask_drawn(struct party *party)
{
    struct zk_op ops[MOST_OPS];
    struct zk_request request = {.kind = draw(2) ? ZK_MULTI : draw(ZK_MULTI), .ops = ops};
    request.path = draw_path();
    request.watch = request.kind <= ZK_EXISTS && draw(2);
    request.acl = acls[draw(HA_COUNT(acls))];
    request.acl_version = draw_version();
    if (request.kind == ZK_MULTI)
        request.op_count = 1 + draw(MOST_OPS);
    for (size_t i = 0; i < request.op_count; i++)
        ops[i] = draw_op();
    ask(party, request);
}

void zookeeper_cases(uv_loop_t *loop, const struct cases_stage *stage)
{
    cases.loop = loop;
    cases.host = ha_host_uv(loop);
    cases.stage = stage;
    for (size_t i = 0; i < HA_COUNT(parties); i++)
        join(&parties[i]);
    ask(ann, OPS(create(ROOT, false)));
    replies_keep_their_order();
    a_lost_reply_is_unknown_and_the_session_goes_on();
    watches_outlive_a_connection();
    an_ephemeral_goes_with_its_session();

    for (int i = 0; i < DRAWN_REQUESTS; i++) {
        struct party *party = i / 5 % 2 ? bob : ann;
        if (i % 5 == 0)
            catch_up(party);
        ask_drawn(party);
    }
    cases.host->ops->close(ann->session);
    cases.host->ops->close(bob->session);
    cases.host->ops->free(cases.host, NULL, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
}
