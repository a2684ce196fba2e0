/* Backups with a right checksum and any records: read, restored, and loaded by an active. */
#include <openssl/sha.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/cli/admin/backup_file.h"
#include "rm/cli/admin/revive.h"
#include "rm/model/describe.h"
#include "rm/model/walk.h"
#include "rm/rpc/frame.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/model/fixture.h"

enum {
    USED_ID = 5
};

static const struct {
    enum record_kind kind;
    const ProtobufCMessageDescriptor *type;
} kinds[] = {
    {RECORD_JOB, &rm__job__descriptor},           {RECORD_END, &rm__job_end__descriptor},
    {RECORD_TASK, &rm__task__descriptor},         {RECORD_AFTER, &rm__after__descriptor},
    {RECORD_UNFIT, &rm__unfit__descriptor},       {RECORD_NODE, &rm__node__descriptor},
    {RECORD_TOKEN, &rm__token__descriptor},       {RECORD_FAILOVER, &rm__failover__descriptor},
    {RECORD_COUNTERS, &rm__counters__descriptor},
};

static void add_record(struct choices *choices, size_t kind, struct buffer *file)
{
    struct record_key key = {.kind = kinds[kind].kind, .id = choose_number(choices)};
    key.number = choose_number(choices);
    key.name = key.number % 2 ? "node1" : "node2";
    struct record_buffer room;
    struct buffer value = {0};
    choose_message(choices, kinds[kind].type, &value);

    Rm__Backup__Entry entry = RM__BACKUP__ENTRY__INIT, *entries = &entry;
    entry.key = (ProtobufCBinaryData){record_encode_key(key, &room).size, room.bytes};
    entry.value = (ProtobufCBinaryData){value.size, value.memory};
    Rm__Backup part = RM__BACKUP__INIT;
    part.entries = &entries;
    part.n_entries = 1;
    message_pack(file, &part);
    buffer_clear(&value);
}

static struct buffer choose_file(struct choices *choices, bool *only_records)
{
    static const char first_line[] = "minirm backup 1\n";
    struct buffer file = {0};
    buffer_append(&file, first_line, strlen(first_line));
    *only_records = true;
    while (choices->rest.size > 0) {
        size_t kind = choose_byte(choices) % (COUNT_OF(kinds) + 1);
        if (kind < COUNT_OF(kinds)) {
            add_record(choices, kind, &file);
        } else {
            choose_message(choices, &rm__backup__descriptor, &file);
            *only_records = false;
        }
    }
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(file.memory, file.size, digest);
    buffer_append(&file, digest, sizeof digest);
    return file;
}

/* No restored job runs, no token survives, and no id is given out again. */
static void check_restored(Rm__Backup *backup)
{
    struct revival revival = revive(backup, USED_ID, 1);
    fixture_set_up();
    for (size_t i = 0; i < revival.records.count; i++)
        map_apply(model->map, &revival.records.changes[i]);
    REQUIRE(model->token_count == 0);
    add_node("node1", 4);

    uint64_t count = 0;
    struct job_walk walk = walk_start(model, ~0U, 0, false);
    for (struct job *job; (job = walk_next(&walk)); count++) {
        struct job_view view;
        const Rm__JobInfo *info = describe_job(model, job, &view);
        REQUIRE(job->ended && info->tasks->running == 0 && job->id < revival.next_job_id);
    }
    REQUIRE(count == revival.jobs);
    advance();
    REQUIRE(orders.launches == 0);

    Rm__JobSpec spec = small_spec();
    REQUIRE(submit(&spec) == revival.next_job_id);
    REQUIRE(revival.next_job_id > USED_ID && revival.next_job_id <= INT64_MAX);
    fixture_tear_down();
    edit_free(&revival.records);
}

static bool is_refused(const uint8_t *data, size_t size)
{
    struct error error = {""};
    return !backup_parse((struct zkha_bytes){data, size}, &error) && *error.message;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    REQUIRE(is_refused(data, size));
    struct choices choices = {.rest = {data, size}};
    uint64_t place = choose_number(&choices);
    bool only_records;
    struct buffer file = choose_file(&choices, &only_records);

    struct error error;
    Rm__Backup *backup = backup_parse((struct zkha_bytes){file.memory, file.size}, &error);
    REQUIRE(backup || !only_records);
    if (backup)
        check_restored(backup);
    message_free(backup);

    REQUIRE(is_refused(file.memory, place % file.size));
    file.memory[place / 8 % file.size] ^= 1 << place % 8;
    REQUIRE(is_refused(file.memory, file.size));
    buffer_clear(&file);
    return 0;
}
