#include "rm/cli/admin/revive.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    ID_STRIDE = 1000 * 1000
};

/* Far above any id that counting or --last-id leads to. Skipping ahead of a higher one could wrap.
 */
#define MAX_POSSIBLE_ID ((uint64_t)INT64_MAX / 4 * 3)

static char reason[] = "unfinished in the backup that the store was restored from; it may have run";

struct reviver {
    Rm__Backup__Entry *const *entries; /* in order of key, one for each */
    size_t count;
    Rm__Counters counters;
    uint64_t now_ms;
    struct revival result;
};

static struct zkha_bytes bytes_of(ProtobufCBinaryData data)
{
    return (struct zkha_bytes){data.len ? data.data : (const void *)"", data.len};
}

static int compare_entries(const void *left, const void *right)
{
    struct zkha_bytes a = bytes_of((*(Rm__Backup__Entry *const *)left)->key);
    struct zkha_bytes b = bytes_of((*(Rm__Backup__Entry *const *)right)->key);
    int order = memcmp(a.data, b.data, MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Puts one entry for each key at the front, in order, and returns their count. */
static size_t sort_entries(Rm__Backup__Entry **entries, size_t count)
{
    if (count == 0)
        return 0;
    qsort(entries, count, sizeof(Rm__Backup__Entry *), compare_entries);
    size_t distinct = 1;
    for (size_t i = 1; i < count; i++) {
        Rm__Backup__Entry *entry = entries[i];
        if (compare_entries(&entry, &entries[distinct - 1]) != 0) {
            entries[i] = entries[distinct];
            entries[distinct++] = entry;
        }
    }
    return distinct;
}

static bool has_record(const struct reviver *reviver, enum record_kind kind, uint64_t id)
{
    struct record_buffer buffer;
    struct zkha_bytes key = record_encode_key((struct record_key){.kind = kind, .id = id}, &buffer);
    const Rm__Backup__Entry *sought = &(Rm__Backup__Entry){.key = {key.size, buffer.bytes}};
    Rm__Backup__Entry *const *found = bsearch(&sought, reviver->entries, reviver->count,
                                              sizeof(Rm__Backup__Entry *), compare_entries);
    void *record = found ? record_unpack(kind, bytes_of((*found)->value)) : NULL;
    bool whole = record != NULL;
    record_free(record);
    return whole;
}

static uint64_t stated_id(const struct zkha_change *entry)
{
    struct record_buffer buffer;
    struct record_key key;
    if (!record_decode_key(entry->key, &key, &buffer))
        return 0;
    if (key.kind != RECORD_COUNTERS)
        return key.kind == RECORD_FAILOVER ? 0 : key.id;
    Rm__Counters *counters = record_unpack(key.kind, entry->value);
    uint64_t id = counters ? counters->last_job_id : 0;
    record_free(counters);
    return id;
}

uint64_t revive_last_id(const struct zkha_change *entry)
{
    uint64_t id = stated_id(entry);
    return id <= MAX_POSSIBLE_ID ? id : 0;
}

/* Ends sort before jobs, so those in the backup have been counted by now. */
static void revive_job(struct reviver *reviver, struct record_key key, const Rm__Job *job)
{
    reviver->result.jobs++;
    edit_put(&reviver->result.records, key, job);
    if (has_record(reviver, RECORD_END, key.id))
        return;
    Rm__JobEnd end = RM__JOB_END__INIT;
    end.state = RM__STATE__FAILED;
    end.reason = reason;
    end.finished_ms = reviver->now_ms;
    end.order = ++reviver->counters.jobs_ended;
    key.kind = RECORD_END;
    edit_put(&reviver->result.records, key, &end);
    reviver->result.jobs_failed++;
}

static void revive_task(struct reviver *reviver, struct record_key key, Rm__Task task)
{
    if (task.state == RM__STATE__RUNNING) {
        task.state = RM__STATE__FAILED;
        task.exit_code = -1;
        task.reason = reason;
        task.finished_ms = reviver->now_ms;
    }
    edit_put(&reviver->result.records, key, &task);
}

static void revive_record(struct reviver *reviver, struct record_key key, const void *record)
{
    Rm__Counters *counters = &reviver->counters;
    switch (key.kind) {
    case RECORD_COUNTERS:
        counters->jobs_ended = ((const Rm__Counters *)record)->jobs_ended;
        counters->jobs_dropped = ((const Rm__Counters *)record)->jobs_dropped;
        break;
    case RECORD_END:
        counters->jobs_ended = MAX(counters->jobs_ended, ((const Rm__JobEnd *)record)->order);
        edit_put(&reviver->result.records, key, record);
        break;
    case RECORD_JOB:
        revive_job(reviver, key, record);
        break;
    case RECORD_TASK:
        revive_task(reviver, key, *(const Rm__Task *)record);
        break;
    case RECORD_NODE:
        edit_put(&reviver->result.records, key, record);
        break;
    case RECORD_TOKEN:
        reviver->result.tokens_dropped++;
        break;
    case RECORD_AFTER:
    case RECORD_UNFIT:
    case RECORD_FAILOVER:
        break;
    }
}

static void revive_entry(struct reviver *reviver, const Rm__Backup__Entry *packed)
{
    struct zkha_change entry = {bytes_of(packed->key), bytes_of(packed->value)};
    reviver->counters.last_job_id = MAX(reviver->counters.last_job_id, revive_last_id(&entry));

    struct record_buffer buffer;
    struct record_key key;
    void *record =
        record_decode_key(entry.key, &key, &buffer) ? record_unpack(key.kind, entry.value) : NULL;
    if (record && stated_id(&entry) <= MAX_POSSIBLE_ID &&
        ((key.kind != RECORD_END && key.kind != RECORD_TASK) ||
         has_record(reviver, RECORD_JOB, key.id)))
        revive_record(reviver, key, record);
    else
        reviver->result.records_dropped++;
    record_free(record);
}

struct revival revive(Rm__Backup *backup, uint64_t used_id, uint64_t now_ms)
{
    struct reviver reviver = {.entries = backup->entries,
                              .count = sort_entries(backup->entries, backup->n_entries),
                              .counters = RM__COUNTERS__INIT,
                              .now_ms = now_ms};
    Rm__Counters *counters = &reviver.counters;
    counters->last_job_id = used_id;
    reviver.result.records_dropped = backup->n_entries - reviver.count;
    for (size_t i = 0; i < reviver.count; i++)
        revive_entry(&reviver, backup->entries[i]);

    /* At least a stride ahead, and round, so that people can tell the new ids from the old. */
    counters->last_job_id = (counters->last_job_id / ID_STRIDE + 2) * ID_STRIDE;
    counters->highest_dropped_id = counters->last_job_id;
    edit_put(&reviver.result.records, (struct record_key){.kind = RECORD_COUNTERS}, counters);
    reviver.result.next_job_id = counters->last_job_id + 1;
    return reviver.result;
}
