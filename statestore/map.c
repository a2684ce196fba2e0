/* The public map: follows the store as a standby, and writes it for the length of a term. */
#include <stdlib.h>
#include <string.h>

#include "ha/support.h"
#include "statestore/follower.h"
#include "statestore/writer.h"

enum {
    UNDO_SLICE = 2000, /* changes */
};

enum mode {
    FOLLOWING,
    CLAIMING, /* won: claiming the root and reading the last of the journal, both at once */
    LEADING,
    UNDOING, /* what a lost term had queued */
};

struct zkha_map {
    struct zkha *ha;
    struct ha_host *host;
    struct layout layout;
    struct journal journal;
    struct follower *follower;
    struct writer *writer;
    struct ha_timer *undo_timer;
    enum mode mode;
    bool root_claimed; /* while claiming */
    bool caught_up;
};

static void lead_if_claimed(struct zkha_map *map)
{
    if (map->mode != CLAIMING || !map->root_claimed || !map->caught_up)
        return;
    map->mode = LEADING;
    ha_member_set_ready(map->ha, true, NULL); /* it may have fallen behind just as it won */
    ha_member_claimed(map->ha);
}

static void on_root_claimed(void *arg)
{
    struct zkha_map *map = arg;
    map->root_claimed = true;
    lead_if_claimed(map);
}

static void on_report(void *arg, enum zkha_status status, const char *problem)
{
    struct zkha_map *map = arg;
    if (map->mode == FOLLOWING) {
        ha_member_set_ready(map->ha, status == ZKHA_OK, problem);
    } else if (status == ZKHA_OK) {
        follower_pause(map->follower);
        map->caught_up = true;
        lead_if_claimed(map);
    } else if (problem) {
        follower_pause(map->follower);
        ha_member_fail(map->ha, problem);
    }
}

static void undo_slice(void *arg)
{
    struct zkha_map *map = arg;
    if (!copy_undo(&map->journal.copy, UNDO_SLICE)) {
        map->host->ops->timer_set(map->undo_timer, 0);
        return;
    }
    /* If the batch in flight was stored after all, the follower now reads it like any other. */
    map->mode = FOLLOWING;
    follower_run(map->follower);
}

static void on_session(void *self, struct zk_session *session, const struct zk_event *event)
{
    struct zkha_map *map = self;
    writer_on_session(map->writer, session, event);
    follower_on_session(map->follower, session, event);
    /* An idle active would otherwise hold the lock of a store that is gone. */
    if (event->kind == ZK_EVENT_WATCH && strcmp(event->path, map->layout.version.text) == 0 &&
        (map->mode == CLAIMING || map->mode == LEADING))
        ha_member_fail(map->ha, "the store was removed or replaced");
}

static void claim(void *self, const struct ha_term *term)
{
    struct zkha_map *map = self;
    if (map->mode != FOLLOWING) {
        ha_member_fail(map->ha, "the last term is still being undone");
        return;
    }
    map->mode = CLAIMING;
    map->root_claimed = map->caught_up = false;
    writer_begin(map->writer, term);
    follower_run(map->follower);
}

static void release(void *self)
{
    struct zkha_map *map = self;
    map->mode = UNDOING;
    follower_pause(map->follower);
    ha_member_set_ready(map->ha, false, NULL);
    writer_end(map->writer);
    map->host->ops->timer_stop(map->undo_timer);
    undo_slice(map);
}

static uint64_t waiting_ms(const void *self)
{
    const struct zkha_map *map = self;
    return writer_waiting_ms(map->writer);
}

static void free_map(void *self)
{
    struct zkha_map *map = self;
    writer_free(map->writer);
    follower_free(map->follower);
    map->host->ops->timer_free(map->undo_timer);
    journal_clear(&map->journal);
    free(map);
}

struct zkha_map *zkha_map_open(struct zkha *ha, zkha_change_fn *on_change, void *arg)
{
    static const struct ha_guarded_ops ops = {on_session, claim, release, waiting_ms, free_map};
    struct zkha_map *map = ha_alloc(1, sizeof *map);
    map->ha = ha;
    map->host = ha_member_host(ha);
    layout_init(&map->layout, ha_member_cluster_id(ha));
    journal_init(&map->journal, on_change, arg);
    map->follower = follower_new(map->host, &map->layout, &map->journal, on_report, map);
    map->writer = writer_new(ha, &map->layout, &map->journal, on_root_claimed, map);
    map->undo_timer = map->host->ops->timer_new(map->host, undo_slice, map);
    follower_run(map->follower);
    ha_member_guard(ha, map->layout.epoch.text, &ops, map);
    return map;
}

enum zkha_status zkha_commit(struct zkha_map *map, const struct zkha_change *changes, size_t count,
                             zkha_commit_fn *done, void *arg)
{
    if (map->mode != LEADING || zkha_state(map->ha)->role != ZKHA_ACTIVE)
        return ZKHA_NOT_ACTIVE;
    if (map->journal.copy.telling)
        return ZKHA_INVALID;
    return writer_commit(map->writer, changes, count, done, arg);
}

struct zkha_bytes zkha_get(const struct zkha_map *map, struct zkha_bytes key)
{
    return key.data ? copy_get(&map->journal.copy, key) : (struct zkha_bytes){0};
}

struct zkha_map_stats zkha_map_stats(const struct zkha_map *map)
{
    const struct journal *journal = &map->journal;
    return (struct zkha_map_stats){
        .store_id = journal->store_id,
        .next_batch = journal->next,
        .keys = journal->copy.stored_keys,
        .live_bytes = journal->copy.stored_bytes,
        .journal_bytes = journal->bytes,
        .queued_bytes = journal->copy.queued_bytes,
        .fenced_writes = writer_fenced_writes(map->writer),
    };
}

void zkha_map_observe(struct zkha_map *map, zkha_write_fn *on_write, void *arg)
{
    writer_observe(map->writer, on_write, arg);
}
