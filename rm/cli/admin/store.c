/* minirm ha format, backup and restore. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "rm/base/units.h"
#include "rm/cli/admin/admin.h"
#include "rm/cli/admin/backup_file.h"
#include "rm/cli/admin/direct.h"
#include "rm/cli/admin/revive.h"
#include "rm/cli/admin/service.h"
#include "rm/cli/json.h"

static const struct arg_option confirm_options[] = {
    {"confirm", "CLUSTER-ID", "replace this cluster's store, and lose what it holds", 0},
    {0},
};

static int create_store(const struct direct *direct, const struct edit *records)
{
    const char *id = direct->cluster.id;
    const char *confirmed = args_value(direct->args, "confirm");
    if (confirmed && strcmp(confirmed, id) != 0)
        return complain(EXIT_USAGE, "--confirm names %s, but %s is about cluster %s", confirmed,
                        direct->config->path, id);

    struct zkha_error error;
    enum zkha_status status = zkha_format(&direct->cluster, confirmed != NULL, records->changes,
                                          records->count, direct->patience_ms, &error);
    if (status == ZKHA_EXISTS)
        return complain(EXIT_FAILED,
                        "cluster %s has a store already; to replace it, and lose its jobs, stop "
                        "the RMs and add --confirm %s",
                        id, id);
    return direct_status(status, &error);
}

/* ---- format --------------------------------------------------------------------------------- */

static int format(struct direct *direct)
{
    int status = create_store(direct, &(struct edit){0});
    if (status == EXIT_DONE && direct->json)
        json_print(json_pack("{ss}", "cluster", direct->cluster.id));
    else if (status == EXIT_DONE)
        printf("created an empty store for cluster %s\n", direct->cluster.id);
    return status;
}

static int run_format(const struct args *args)
{
    return direct_run(args, format);
}

const struct command ha_format_command = {
    .name = "format",
    .summary = "Create a new cluster's store in ZooKeeper",
    .details = "An existing store is replaced only with --confirm, and only while no RM is active.",
    .options = {confirm_options, service_options, direct_options},
    .run = run_format,
};

/* ---- backup --------------------------------------------------------------------------------- */

struct saving {
    struct backup_writer *writer;
    uint64_t jobs;
};

static void save_entry(void *arg, const struct zkha_change *change)
{
    struct saving *saving = arg;
    Rm__Backup__Entry entry = RM__BACKUP__ENTRY__INIT;
    entry.key = (ProtobufCBinaryData){change->key.size, (uint8_t *)change->key.data};
    entry.value = (ProtobufCBinaryData){change->value.size, (uint8_t *)change->value.data};
    Rm__Backup part = RM__BACKUP__INIT;
    part.entries = (Rm__Backup__Entry *[]){&entry};
    part.n_entries = 1;
    backup_add(saving->writer, &part);

    struct record_buffer buffer;
    struct record_key key;
    saving->jobs += record_decode_key(change->key, &key, &buffer) && key.kind == RECORD_JOB;
}

/* `damage` is NULL if the store was whole. */
static int finish_backup(const struct direct *direct, const struct saving *saving, char *damage)
{
    const char *path = args_operands(direct->args)[0];
    Rm__Backup label = RM__BACKUP__INIT;
    label.cluster_id = direct->config->cluster.id;
    label.taken_ms = wall_clock_ms();
    label.damage = damage;
    backup_add(saving->writer, &label);

    struct error error;
    if (!backup_commit(saving->writer, &error))
        return complain(EXIT_FAILED, "%s", error.message);
    if (direct->json)
        json_print(json_pack("{so sI so}", "file", json_text(path), "jobs",
                             (json_int_t)saving->jobs, "damage", json_text(damage)));
    else
        printf("saved %" PRIu64 " jobs of cluster %s\n", saving->jobs, label.cluster_id);
    if (!damage)
        return EXIT_DONE;
    complain(EXIT_FAILED, "%s", damage);
    return complain(EXIT_FAILED, "%s holds all that precedes the damage, and nothing after it",
                    path);
}

static int backup(struct direct *direct)
{
    const char *path = args_operands(direct->args)[0];
    struct error error;
    struct saving saving = {.writer = backup_begin(path, &error)};
    if (!saving.writer)
        return complain(EXIT_USAGE, "%s", error.message);

    struct zkha_error failure;
    struct zkha_reader reader = {.on_entry = save_entry, .arg = &saving};
    enum zkha_status status = zkha_read(&direct->cluster, &reader, direct->patience_ms, &failure);
    if (status == ZKHA_OK || (status == ZKHA_DAMAGED && access(path, F_OK) != 0))
        return finish_backup(direct, &saving, status == ZKHA_OK ? NULL : failure.message);

    backup_abandon(saving.writer);
    int exit_status = direct_status(status, &failure);
    if (status == ZKHA_DAMAGED)
        complain(exit_status,
                 "%s is left alone, as it may be the better backup; to save what "
                 "precedes the damage, give a new name",
                 path);
    return exit_status;
}

static int run_backup(const struct args *args)
{
    return one_operand(args, "FILE") ? direct_run(args, backup) : EXIT_USAGE;
}

const struct command ha_backup_command = {
    .name = "backup",
    .operands = "FILE",
    .summary = "Save the store, as it is at one moment, while the cluster runs",
    .details =
        "Only you can read the file, as it holds the jobs' environments. Of a damaged store\n"
        "it saves all that precedes the damage, and exits with status 1.",
    .options = {direct_options},
    .run = run_backup,
};

/* ---- restore -------------------------------------------------------------------------------- */

static void note_used_id(void *arg, const struct zkha_change *entry)
{
    uint64_t *used_id = arg;
    *used_id = MAX(*used_id, revive_last_id(entry));
}

/* What is left of the store that is being replaced knows of ids that the backup does not. */
static int find_used_id(const struct direct *direct, uint64_t *used_id)
{
    const char *given = args_value(direct->args, "last-id");
    int64_t id = 0;
    struct error error;
    if (given && !parse_integer(given, 0, INT64_MAX / 2, &id, &error))
        return complain(EXIT_USAGE, "--last-id: %s", error.message);
    *used_id = (uint64_t)id;

    struct zkha_error failure;
    struct zkha_reader reader = {.on_entry = note_used_id, .arg = used_id};
    enum zkha_status status = zkha_read(&direct->cluster, &reader, direct->patience_ms, &failure);
    return status == ZKHA_NO_STORE || status == ZKHA_DAMAGED ? EXIT_DONE
                                                             : direct_status(status, &failure);
}

static void report_revival(const struct direct *direct, const Rm__Backup *backup,
                           const struct revival *revival)
{
    if (direct->json)
        json_print(json_pack("{so sI sI sI sI}", "taken", json_time(backup->taken_ms), "jobs",
                             (json_int_t)revival->jobs, "jobs_failed",
                             (json_int_t)revival->jobs_failed, "tokens_dropped",
                             (json_int_t)revival->tokens_dropped, "next_job_id",
                             (json_int_t)revival->next_job_id));
    else
        printf("restored %" PRIu64 " jobs as of %s; the next job is %" PRIu64 "\n", revival->jobs,
               format_time(backup->taken_ms).text, revival->next_job_id);
    if (*backup->damage)
        complain(EXIT_DONE, "this backup ends where its store was damaged");
    if (revival->records_dropped)
        complain(EXIT_DONE, "left out %" PRIu64 " records that are malformed or lack their job",
                 revival->records_dropped);
    if (revival->jobs_failed)
        complain(EXIT_DONE,
                 "%" PRIu64 " unfinished jobs are now FAILED, as they may have run since; "
                 "`minirm rerun ID` starts one again",
                 revival->jobs_failed);
    if (revival->tokens_dropped)
        complain(EXIT_DONE,
                 "left out %" PRIu64
                 " tokens, as they may have been revoked since; create new ones",
                 revival->tokens_dropped);
}

static int restore_from(const struct direct *direct, Rm__Backup *backup)
{
    const char *id = direct->config->cluster.id;
    if (strcmp(backup->cluster_id, id) != 0 && !args_has(direct->args, "confirm"))
        return complain(EXIT_USAGE,
                        "this is a backup of cluster %s; to restore it into %s, add --confirm %s",
                        backup->cluster_id, id, id);
    uint64_t used_id = 0;
    int status = find_used_id(direct, &used_id);
    if (status != EXIT_DONE)
        return status;

    struct revival revival = revive(backup, used_id, wall_clock_ms());
    status = create_store(direct, &revival.records);
    if (status == EXIT_DONE)
        report_revival(direct, backup, &revival);
    edit_free(&revival.records);
    return status;
}

static int restore(struct direct *direct)
{
    struct error error;
    Rm__Backup *backup = backup_load(args_operands(direct->args)[0], &error);
    if (!backup)
        return complain(EXIT_USAGE, "%s", error.message);
    int status = restore_from(direct, backup);
    rm__backup__free_unpacked(backup, NULL);
    return status;
}

static int run_restore(const struct args *args)
{
    return one_operand(args, "FILE") ? direct_run(args, restore) : EXIT_USAGE;
}

static const struct arg_option restore_options[] = {
    {"last-id", "ID", "the highest job id given out, if over a million came after the backup", 0},
    {0},
};

const struct command ha_restore_command = {
    .name = "restore",
    .operands = "FILE",
    .summary = "Create the store from a backup",
    .details =
        "Jobs that were unfinished become FAILED, job ids skip at least a million ahead, and\n"
        "tokens are left out. An existing store is replaced only with --confirm, and only\n"
        "while no RM is active.",
    .options = {confirm_options, restore_options, direct_options},
    .run = run_restore,
};
