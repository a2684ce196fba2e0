#include "rm/zkfc/group.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"

static const struct zkha_bytes primary_key = {"primary", sizeof "primary" - 1};

struct zkha_cluster group_cluster(const struct config *config, const struct secret *key,
                                  const struct config_zkfc *service, struct group_id *id)
{
    snprintf(id->text, sizeof id->text, "%s.zkfc.%s", config->cluster.id, service->name);
    struct zkha_cluster cluster = key_zkha_cluster(config, key);
    cluster.id = id->text;
    return cluster;
}

static void set_primary(struct group *group, Rm__Primary *primary)
{
    if (group->primary)
        rm__primary__free_unpacked(group->primary, NULL);
    group->primary = primary;
}

static void on_entry(void *arg, const struct zkha_change *change)
{
    struct group *group = arg;
    struct zkha_bytes value = change->value;
    set_primary(group, value.data ? rm__primary__unpack(NULL, value.size, value.data) : NULL);
    group->on_change(group);
}

static void forget_notes(struct group *group)
{
    for (size_t i = 0; i < group->note_count; i++) {
        free(group->notes[i].id);
        rm__note__free_unpacked(group->notes[i].note, NULL);
    }
    free(group->notes);
    group->note_count = 0;
}

static void on_notes(void *arg, const struct zkha_note *notes, size_t count)
{
    struct group *group = arg;
    forget_notes(group);
    group->notes = xcalloc(count, sizeof *group->notes);
    for (size_t i = 0; i < count; i++) {
        Rm__Note *note = rm__note__unpack(NULL, notes[i].content.size, notes[i].content.data);
        if (note)
            group->notes[group->note_count++] =
                (struct group_note){xstrdup(notes[i].member_id), note};
    }
    group->has_notes = true;
    group->on_change(group);
}

static void on_state(void *arg, const struct zkha_state *state)
{
    (void)state;
    struct group *group = arg;
    group->on_change(group);
}

bool group_join(struct group *group, uv_loop_t *loop, const struct zkha_cluster *cluster,
                const char *id, const char *address, struct error *error)
{
    /* No epoch fences a service, so suspect_ms stays 0 and nobody takes a held lock. */
    struct zkha_options options = {.cluster = *cluster,
                                   .member_id = id,
                                   .address = address,
                                   .manual = !address,
                                   .on_state = on_state,
                                   .on_notes = on_notes,
                                   .on_log = group->on_log,
                                   .arg = group};
    struct zkha_error problem;
    group->ha = zkha_open(loop, &options, &problem);
    if (!group->ha)
        return error_set(error, "%s", problem.message);
    group->map = zkha_map_open(group->ha, on_entry, group);
    return true;
}

static void on_closed(void *arg)
{
    forget_notes(arg);
    set_primary(arg, NULL);
}

void group_leave(struct group *group)
{
    zkha_close(group->ha, on_closed);
}

const Rm__Note *group_note(const struct group *group, const char *id)
{
    for (size_t i = 0; i < group->note_count; i++)
        if (strcmp(group->notes[i].id, id) == 0)
            return group->notes[i].note;
    return NULL;
}

const Rm__Wish *group_wish(const struct group *group)
{
    for (size_t i = 0; i < group->note_count; i++) {
        const Rm__Wish *wish = group->notes[i].note->wish;
        if (wish && wish->primary_epoch == (group->primary ? group->primary->epoch : 0))
            return wish;
    }
    return NULL;
}

static struct zkha_bytes pack(const ProtobufCMessage *message)
{
    uint8_t *packed = xmalloc(protobuf_c_message_get_packed_size(message));
    return (struct zkha_bytes){packed, protobuf_c_message_pack(message, packed)};
}

void group_publish(struct group *group, const Rm__Note *note)
{
    struct zkha_bytes packed = pack(&note->base);
    zkha_publish(group->ha, packed);
    free((void *)packed.data);
}

enum zkha_status group_store(struct group *group, const Rm__Primary *primary, zkha_commit_fn *done,
                             void *arg)
{
    if (!primary)
        return zkha_commit(group->map, NULL, 0, done, arg);
    struct zkha_change change = {primary_key, pack(&primary->base)};
    enum zkha_status status = zkha_commit(group->map, &change, 1, done, arg);
    free((void *)change.value.data);
    return status;
}
