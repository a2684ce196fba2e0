/* minirm check. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "rm/cli/admin/direct.h"
#include "rm/cli/admin/survey.h"
#include "rm/cli/commands.h"
#include "rm/cli/json.h"
#include "rm/cli/table.h"

/* Results are printed at the end, in one piece, whichever check was the last that could be made. */
struct checkup {
    json_t *results;
    int status;
};

/* `status` is the exit status that this result calls for. Returns whether that is EXIT_DONE. */
__attribute__((format(printf, 4, 5))) static bool note(struct checkup *checkup, int status,
                                                       const char *what, const char *format, ...)
{
    struct error detail;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail.message, sizeof detail.message, format, arguments);
    va_end(arguments);
    json_array_append_new(checkup->results,
                          json_pack("{ss sb so}", "check", what, "ok", status == EXIT_DONE,
                                    "detail", json_text(detail.message)));
    if (status > checkup->status)
        checkup->status = status;
    return status == EXIT_DONE;
}

static void check_zookeeper(struct checkup *checkup, const struct config *config,
                            const struct secret *key, uint32_t patience_ms)
{
    struct zkha_cluster cluster = key_zkha_cluster(config, key);
    struct zkha_error error;
    enum zkha_status status = zkha_check(&cluster, patience_ms, &error);
    if (status == ZKHA_OK)
        status = zkha_check_acl(&cluster, patience_ms, &error);
    if (status == ZKHA_OK)
        note(checkup, EXIT_DONE, "zookeeper", "%s holds the store", config->zookeeper.servers);
    else
        note(checkup, EXIT_FAILED, "zookeeper", "%s%s", error.message,
             status == ZKHA_STALE
                 ? "; add that to zookeeper.acl, or end it with `minirm key replace`"
                 : "");
}

static bool check_credential(struct checkup *checkup, struct session *session)
{
    const struct config *config = session->config;
    struct error error;
    if (!credential_load(config, &session->credential, &error))
        return note(checkup, EXIT_USAGE, "key", "%s", error.message);
    if (*session->credential.token_id)
        return note(checkup, EXIT_DONE, "key", "token %s, so ZooKeeper itself is not checked",
                    session->credential.token_id);
    struct secret key;
    if (!key_load(config->cluster.key_file, &key, &error))
        return note(checkup, EXIT_USAGE, "key", "%s", error.message);
    note(checkup, EXIT_DONE, "key", "%s", config->cluster.key_file);
    check_zookeeper(checkup, config, &key, (uint32_t)session->patience_ms);
    return true;
}

static void check_rm(struct checkup *checkup, const struct surveyed *rm)
{
    const char *id = rm->rm->id;
    if (rm->code == RPC_REFUSED)
        note(checkup, EXIT_FAILED, id, "nothing listens at %s; start `minirmd --id %s` there",
             rm->rm->address.text, id);
    else if (*rm->problem.message)
        note(checkup, rm->code == RPC_WRONG_KEY ? EXIT_USAGE : EXIT_FAILED, id, "%s",
             rm->problem.message);
    else
        note(checkup, EXIT_DONE, id, "%s at %s", rm_state_name(rm->state), rm->rm->address.text);
}

static void check_failover(struct checkup *checkup, const struct survey *survey)
{
    bool automatic = survey->session->config->ha.automatic_failover;
    size_t standbys = 0;
    for (size_t i = 0; i < survey->count; i++)
        standbys += survey->rms[i].state == RM_STANDBY;

    if (!survey->active)
        note(checkup, EXIT_FAILED, "failover", "no RM answers as the active; %s",
             automatic || !standbys ? "mend what is wrong above"
                                    : "run `minirm ha transition-to-active RM`");
    else if (!standbys && survey->count > 1)
        note(checkup, EXIT_FAILED, "failover", "no RM could take over; mend what is wrong above");
    else
        note(checkup, EXIT_DONE, "failover", "%s, epoch %" PRIu64 ", %zu standing by",
             automatic ? "automatic" : "manual", survey->epoch, standbys);
}

static void check_rms(struct checkup *checkup, struct session *session)
{
    int failure = uv_loop_init(&session->loop);
    if (failure) {
        note(checkup, EXIT_FAILED, "rms", "cannot start the event loop: %s", uv_strerror(failure));
        return;
    }
    struct survey *survey = survey_open(session);
    for (size_t i = 0; i < survey->count; i++)
        check_rm(checkup, &survey->rms[i]);
    check_failover(checkup, survey);
    survey_close(survey);
    uv_run(&session->loop, UV_RUN_DEFAULT);
    uv_loop_close(&session->loop);
}

static void check_all(struct checkup *checkup, const struct args *args, uint32_t patience_ms)
{
    struct error error;
    struct session session = {.args = args, .patience_ms = patience_ms};
    session.config = config_load(args_value(args, "config"), &error);
    if (!session.config || !config_require_rms(session.config, &error)) {
        note(checkup, EXIT_USAGE, "configuration", "%s", error.message);
    } else {
        note(checkup, EXIT_DONE, "configuration", "%s", session.config->path);
        if (check_credential(checkup, &session))
            check_rms(checkup, &session);
    }
    config_free(session.config);
}

static void print_table(json_t *results)
{
    struct table *table = table_new("\t\t");
    size_t i;
    json_t *result;
    json_array_foreach(results, i, result) {
        table_cell(table, "%s", json_is_true(json_object_get(result, "ok")) ? "ok" : "FAIL");
        table_cell(table, "%s", json_string_value(json_object_get(result, "check")));
        table_cell(table, "%s", json_string_value(json_object_get(result, "detail")));
    }
    table_end(table);
    json_decref(results);
}

static int run_check(const struct args *args)
{
    uint32_t patience_ms;
    int status = direct_patience(args, &patience_ms);
    if (status != EXIT_DONE)
        return status;
    struct checkup checkup = {.results = json_array()};
    check_all(&checkup, args, patience_ms);
    if (args_has(args, "json"))
        json_print(checkup.results);
    else
        print_table(checkup.results);
    return checkup.status;
}

const struct command check_command = {
    .name = "check",
    .summary = "Check the configuration, the key, ZooKeeper and each RM, and name the remedies",
    .options = {direct_options},
    .run = run_check,
};
