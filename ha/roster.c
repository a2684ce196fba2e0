#include "ha/roster.h"

#include "ha/support.h"

#include <stdlib.h>
#include <string.h>

enum {
    RETRY_PAUSE_MS = 200
};

struct ha_roster {
    struct ha_host *host;
    const struct ha_access *access;
    const struct zkha_options *options;
    struct ha_timer *timer;
    char *directory;
    char *own_path;

    struct zk_session *session; /* NULL unless connected */
    int64_t session_id;
    bool seated;
    struct zkha_bytes wanted; /* data is NULL until there is one */

    size_t replies_owed;
    bool failed; /* one of the present requests */
    bool stale;

    /* The last reading, or the one in progress. A note that vanished meanwhile has no data. */
    struct zkha_note *notes;
    size_t count;
    bool has_directory;
    const struct zkha_note *own;
    int64_t own_session;
};

static void wake(struct ha_roster *roster, uint64_t delay_ms)
{
    roster->host->ops->timer_set(roster->timer, delay_ms);
}

static void send_request(struct ha_roster *roster, struct zk_request request, zk_reply_fn *done,
                         uint64_t tag)
{
    roster->replies_owed++;
    roster->host->ops->send(roster->session, &request, done, roster, tag);
}

/* Returns true after the last reply of a round in which none failed. */
static bool count_reply(struct ha_roster *roster, bool good)
{
    roster->failed |= !good;
    if (--roster->replies_owed > 0)
        return false;
    roster->stale |= roster->failed;
    wake(roster, roster->failed ? RETRY_PAUSE_MS : 0);
    return !roster->failed;
}

/* ---- Reading -------------------------------------------------------------------------------- */

static void forget_notes(struct ha_roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        free((char *)roster->notes[i].member_id);
        free((void *)roster->notes[i].content.data);
    }
    free(roster->notes);
    roster->notes = NULL;
    roster->own = NULL;
    roster->count = 0;
}

static int compare_notes(const void *a, const void *b)
{
    return strcmp(((const struct zkha_note *)a)->member_id,
                  ((const struct zkha_note *)b)->member_id);
}

static void tell_user(const struct ha_roster *roster)
{
    struct zkha_note *present = ha_alloc(roster->count + 1, sizeof *present);
    size_t count = 0;
    for (size_t i = 0; i < roster->count; i++)
        if (roster->notes[i].content.data)
            present[count++] = roster->notes[i];
    qsort(present, count, sizeof *present, compare_notes);
    roster->options->on_notes(roster->options->arg, present, count);
    free(present);
}

static void count_read(struct ha_roster *roster, enum zk_code code)
{
    if (count_reply(roster, code == ZK_OK || code == ZK_NO_NODE))
        tell_user(roster);
}

static void on_note(void *arg, uint64_t index, const struct zk_reply *reply)
{
    struct ha_roster *roster = arg;
    struct zkha_note *note = &roster->notes[index];
    if (reply->code == ZK_OK) {
        size_t size = reply->data.size;
        note->content = (struct zkha_bytes){ha_copy(reply->data.data, size), size};
        if (strcmp(note->member_id, roster->options->member_id) == 0) {
            roster->own = note;
            roster->own_session = reply->stat.ephemeral_owner;
        }
    }
    count_read(roster, reply->code);
}

static void on_listed(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    (void)tag;
    struct ha_roster *roster = arg;
    roster->has_directory = reply->code == ZK_OK;
    roster->notes = ha_alloc(reply->child_count + 1, sizeof *roster->notes);
    roster->failed |= !roster->session;
    for (size_t i = 0; roster->session && i < reply->child_count; i++) {
        roster->notes[roster->count++].member_id = ha_strdup(reply->children[i]);
        char *path = ha_format("%s/%s", roster->directory, reply->children[i]);
        send_request(roster, (struct zk_request){ZK_GET, path, .watch = true}, on_note, i);
        free(path);
    }
    count_read(roster, reply->code);
}

static void on_watching(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    (void)tag;
    count_read(arg, reply->code);
}

/* Whoever adds a note also sets the directory's data, which is what this watch waits for. */
static void read_notes(struct ha_roster *roster)
{
    roster->stale = false;
    forget_notes(roster);
    send_request(roster, (struct zk_request){ZK_EXISTS, roster->directory, .watch = true},
                 on_watching, 0);
    send_request(roster, (struct zk_request){.kind = ZK_CHILDREN, .path = roster->directory},
                 on_listed, 0);
}

/* ---- Writing -------------------------------------------------------------------------------- */

static void on_written(void *arg, uint64_t tag, const struct zk_reply *reply)
{
    (void)tag;
    struct ha_roster *roster = arg;
    roster->stale = true;
    count_reply(roster, reply->code == ZK_OK || reply->code == ZK_NODE_EXISTS);
}

static bool owns_note(const struct ha_roster *roster)
{
    return roster->own && roster->own_session == roster->session_id;
}

static bool is_published(const struct ha_roster *roster)
{
    return owns_note(roster) && roster->own->content.size == roster->wanted.size &&
           memcmp(roster->own->content.data, roster->wanted.data, roster->wanted.size) == 0;
}

static void write_note(struct ha_roster *roster)
{
    struct zk_acl acl = roster->access->shared;
    const char *path = roster->own_path;
    struct zk_op ops[4];
    size_t count = 0;
    if (owns_note(roster)) {
        ops[count++] = (struct zk_op){ZK_OP_SET, path, ZK_ANY_VERSION, .data = roster->wanted};
    } else {
        if (!roster->has_directory)
            ops[count++] = (struct zk_op){ZK_OP_CREATE, roster->directory, .acl = acl};
        if (roster->own)
            ops[count++] = (struct zk_op){ZK_OP_DELETE, path, .version = ZK_ANY_VERSION};
        ops[count++] = (struct zk_op){ZK_OP_CREATE, path, .data = roster->wanted, .acl = acl,
                                      .ephemeral = true};
        ops[count++] = (struct zk_op){ZK_OP_SET, roster->directory, .version = ZK_ANY_VERSION};
    }
    send_request(roster, (struct zk_request){ZK_MULTI, .ops = ops, .op_count = count}, on_written,
                 0);
}

static void advance(void *arg)
{
    struct ha_roster *roster = arg;
    if (!roster->session || roster->replies_owed > 0)
        return;
    roster->failed = false;
    if (roster->stale)
        read_notes(roster);
    else if (roster->seated && roster->wanted.data && !is_published(roster))
        write_note(roster);
}

/* ---- The member's calls --------------------------------------------------------------------- */

struct ha_roster *ha_roster_new(const struct ha_znodes *znodes, const struct zkha_options *options)
{
    struct ha_roster *roster = ha_alloc(1, sizeof *roster);
    roster->host = znodes->host;
    roster->access = znodes->access;
    roster->options = options;
    roster->timer = roster->host->ops->timer_new(roster->host, advance, roster);
    roster->directory = ha_format("%s/Notes", znodes->directory);
    roster->own_path = ha_format("%s/%s", roster->directory, options->member_id);
    return roster;
}

void ha_roster_free(struct ha_roster *roster)
{
    roster->host->ops->timer_free(roster->timer);
    forget_notes(roster);
    free((void *)roster->wanted.data);
    free(roster->own_path);
    free(roster->directory);
    free(roster);
}

void ha_roster_on_session(struct ha_roster *roster, struct zk_session *session,
                          const struct zk_event *event)
{
    switch (event->kind) {
    case ZK_EVENT_CONNECTED:
        roster->session = session;
        roster->session_id = event->session_id;
        break;
    case ZK_EVENT_DISCONNECTED:
        roster->session = NULL;
        break;
    case ZK_EVENT_EXPIRED:
        roster->session = NULL;
        roster->replies_owed = 0;
        break;
    case ZK_EVENT_WATCH:
        if (strncmp(event->path, roster->directory, strlen(roster->directory)) != 0)
            return;
        break;
    }
    roster->stale = true;
    wake(roster, 0);
}

void ha_roster_set_seated(struct ha_roster *roster, bool seated)
{
    if (seated && !roster->seated)
        wake(roster, 0);
    roster->seated = seated;
}

void ha_roster_publish(struct ha_roster *roster, struct zkha_bytes note)
{
    free((void *)roster->wanted.data);
    roster->wanted = (struct zkha_bytes){ha_copy(note.data, note.size), note.size};
    wake(roster, 0);
}
