/* minirm key. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rm/base/alloc.h"
#include "rm/base/files.h"
#include "rm/cli/admin/admin.h"
#include "rm/cli/admin/direct.h"
#include "rm/cli/commands.h"
#include "rm/cli/json.h"

static int run_create(const struct args *args)
{
    const char *path = one_operand(args, "FILE");
    struct error error;
    if (!path)
        return EXIT_USAGE;
    return key_create(path, &error) ? EXIT_DONE : complain(EXIT_FAILED, "%s", error.message);
}

static const struct command create_command = {
    .name = "create",
    .operands = "FILE",
    .summary = "Write a new cluster key, which only you can read",
    .details = "It never replaces a file. Whoever holds the key can run anything on every node.",
    .run = run_create,
};

/* The new key is on disk before ZooKeeper hears of it, so no crash can lock the cluster out. */
static bool prepare_key(const char *current, const char *next, struct secret *key,
                        struct error *error)
{
    if (access(next, F_OK) != 0 && !key_create(next, error))
        return false;
    struct stat status;
    if (stat(current, &status) != 0 || chown(next, status.st_uid, status.st_gid) != 0)
        return error_set(error, "cannot give %s the owner of %s: %s", next, current,
                         strerror(errno));
    return key_load(next, key, error);
}

/* Hands over the RMs' store and each service's. `changed` says whether any has been. */
static enum zkha_status hand_over(const struct direct *direct, const struct secret *key,
                                  bool *changed, struct zkha_error *error)
{
    const struct config *config = direct->config;
    struct zkha_bytes secret = key_zkha_cluster(config, key).secret;
    for (size_t i = 0; i <= config->service_count; i++) {
        struct group_id id;
        struct zkha_cluster cluster =
            i == 0 ? direct->cluster
                   : group_cluster(config, &direct->key, &config->services[i - 1], &id);
        enum zkha_status status = zkha_change_secret(&cluster, secret, direct->patience_ms, error);
        if (status != ZKHA_OK && status != ZKHA_NO_STORE)
            return status;
        *changed |= status == ZKHA_OK;
    }
    return *changed ? ZKHA_OK : ZKHA_NO_STORE;
}

static int replace_with(const struct direct *direct, const char *current, const char *next)
{
    bool resuming = access(next, F_OK) == 0;
    struct secret key;
    struct error error;
    if (!prepare_key(current, next, &key, &error))
        return complain(EXIT_FAILED, "%s", error.message);

    struct zkha_error failure;
    bool changed = false;
    enum zkha_status status = hand_over(direct, &key, &changed, &failure);
    if ((status == ZKHA_IN_USE || status == ZKHA_NO_STORE) && !changed && !resuming) {
        unlink(next);
        return complain(direct_status(status, &failure), "the key is unchanged%s",
                        status == ZKHA_IN_USE ? "; stop every RM and sidecar first" : "");
    }
    if (status != ZKHA_OK)
        return complain(direct_status(status, &failure),
                        "keep %s, which ZooKeeper may already ask for, and run this again", next);
    if (!file_rename_durably(next, current))
        return complain(EXIT_FAILED,
                        "ZooKeeper now wants the key in %s, but it cannot become %s: %s", next,
                        current, strerror(errno));
    return EXIT_DONE;
}

static int replace(struct direct *direct)
{
    char *current = realpath(direct->config->cluster.key_file, NULL);
    if (!current)
        return complain(EXIT_FAILED, "%s: %s", direct->config->cluster.key_file, strerror(errno));
    char *next = xasprintf("%s.new", current);
    int status = replace_with(direct, current, next);
    if (status == EXIT_DONE && direct->json)
        json_print(json_pack("{so}", "key_file", json_text(current)));
    if (status == EXIT_DONE)
        complain(status,
                 "%s holds the new key; copy it to every machine, start the RMs and restart the "
                 "agents. No earlier token works any more",
                 current);
    free(next);
    free(current);
    return status;
}

static int run_replace(const struct args *args)
{
    return direct_run(args, replace);
}

static const struct command replace_command = {
    .name = "replace",
    .summary = "Give the cluster a new key, and keep its jobs",
    .details =
        "Stop the RMs first; running tasks do not notice. If it is interrupted, run it again.",
    .options = {direct_options},
    .run = run_replace,
};

const struct command key_command = {
    .name = "key",
    .summary = "Create or replace the cluster key",
    .subcommands = (const struct command *const[]){&create_command, &replace_command, NULL},
};
