#include "rm/cli/cluster/ready.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rm/base/text.h"
#include "rm/base/units.h"
#include "rm/cli/admin/direct.h"
#include "rm/cli/admin/survey.h"
#include "rm/cli/cluster/zookeeper.h"

enum {
    POLL_MS = 10,
    SETTLE_MS = 2000, /* for what should follow at once, but need not */
};

/* Each wait has a process to itself. */
static struct local_cluster *awaited;
static uint64_t began_ms;

static uint64_t now_ms(void)
{
    return uv_hrtime() / 1000000;
}

static void begin(struct local_cluster *cluster)
{
    awaited = cluster;
    began_ms = now_ms();
}

static int give_up_on(const struct member *member, uint64_t patience_ms)
{
    return complain(EXIT_FAILED, "%s is not ready after %s (see %s)", member->name,
                    format_duration(patience_ms).text,
                    local_path(awaited, "%s.log", member->name).text);
}

/* ---- ZooKeeper ---- */

static int await_zookeeper(const struct member *server, enum zookeeper_state wanted,
                           const struct args *args)
{
    uint64_t patience_ms;
    int status = session_patience(args, &patience_ms);
    uint16_t port = zookeeper_port(awaited, server);
    while (status == EXIT_DONE && zookeeper_ask(port) < wanted) {
        if (now_ms() - began_ms > patience_ms)
            status = give_up_on(server, patience_ms);
        uv_sleep(POLL_MS);
    }
    return status;
}

static int format_store(struct direct *direct)
{
    struct zkha_error error;
    enum zkha_status status =
        zkha_format(&direct->cluster, false, NULL, 0, direct->patience_ms, &error);
    /* In the cluster's own ZooKeeper, a store is what an interrupted `up` made. */
    if (status == ZKHA_EXISTS && local_count(awaited, MEMBER_ZOOKEEPER) > 0)
        status = ZKHA_OK;
    if (status == ZKHA_EXISTS || status == ZKHA_DENIED || status == ZKHA_IN_USE)
        return complain(EXIT_USAGE,
                        "ZooKeeper at %s has a cluster '%s' already, or lets none be made; choose "
                        "another name with --set cluster.id=NAME",
                        direct->cluster.servers, direct->cluster.id);
    if (status == ZKHA_OK)
        unlink(local_path(awaited, "unformatted").text);
    return direct_status(status, &error);
}

static int check_store(struct direct *direct)
{
    struct zkha_error error;
    enum zkha_status status = zkha_check(&direct->cluster, direct->patience_ms, &error);
    if (status == ZKHA_NO_STORE && local_count(awaited, MEMBER_ZOOKEEPER) > 0)
        return complain(EXIT_FAILED,
                        "%s (start ZooKeeper for that with `minirm cluster start zk1`, or delete "
                        "%s to begin anew)",
                        error.message, awaited->directory);
    return direct_status(status, &error);
}

int ready_store(struct local_cluster *cluster, const struct args *args)
{
    begin(cluster);
    for (unsigned i = 0; i < local_count(cluster, MEMBER_ZOOKEEPER); i++) {
        int status = await_zookeeper(&cluster->members[i], ZOOKEEPER_SERVING, args);
        if (status != EXIT_DONE)
            return status;
    }
    bool is_new = access(local_path(cluster, "unformatted").text, F_OK) == 0;
    return direct_run(args, is_new ? format_store : check_store);
}

/* ---- RMs ---- */

static bool is_ready(const struct surveyed *rm)
{
    return rm->state == RM_ACTIVE || (rm->fit && rm->epoch == rm->survey->epoch);
}

/* The first of our RMs that does not answer, else one that is not ready, else NULL. */
static const struct surveyed *laggard(const struct survey *survey, bool only_chosen)
{
    const struct surveyed *found = NULL;
    for (const struct surveyed *rm = survey->rms; rm < survey->rms + survey->count; rm++) {
        struct error error;
        const struct member *member = local_member(awaited, rm->rm->id, &error);
        if (!member || (only_chosen && !member->chosen) || is_ready(rm))
            continue;
        if (rm->state == RM_UNREACHABLE)
            return rm;
        found = rm;
    }
    return found;
}

/* With manual failover, whoever runs `up` is the operator. */
static void appoint_active(struct survey *survey)
{
    Rm__TransitionRequest request = RM__TRANSITION_REQUEST__INIT;
    request.epoch = survey->epoch;
    for (struct surveyed *rm = survey->rms; rm < survey->rms + survey->count; rm++) {
        if (rm->fit && survey_call(rm, &rpc_to_active, &request))
            return;
    }
}

static int give_up_on_rms(const struct survey *survey)
{
    char *problems = NULL;
    for (const struct surveyed *rm = survey->rms; rm < survey->rms + survey->count; rm++) {
        text_append(&problems, "; ", rm->rm->id);
        text_append(&problems, ": ",
                    *rm->problem.message ? rm->problem.message : rm_state_name(rm->state));
    }
    int status = complain(survey->active ? EXIT_FAILED : EXIT_NO_ACTIVE,
                          "the RMs are not ready after %s (%s)",
                          format_duration(survey->session->patience_ms).text, problems);
    free(problems);
    return status;
}

/* An RM that answers, yet stays unfit, is no reason to fail. */
static int await_rms(struct session *session, bool needs_active)
{
    struct survey *survey = survey_open(session);
    int status = EXIT_DONE;
    for (uint64_t usable_since_ms = now_ms();; survey_repeat(survey)) {
        const struct surveyed *late = laggard(survey, !needs_active);
        bool lacks_active = needs_active && !survey->active;
        if (lacks_active || (late && late->state == RM_UNREACHABLE))
            usable_since_ms = now_ms();
        else if (!late || (now_ms() - usable_since_ms > SETTLE_MS &&
                           (*late->problem.message || !needs_active)))
            break;
        if (now_ms() - began_ms > session->patience_ms) {
            status = give_up_on_rms(survey);
            break;
        }
        if (lacks_active && !session->config->ha.automatic_failover)
            appoint_active(survey);
    }
    survey_close(survey);
    return status;
}

static int await_all_rms(struct session *session)
{
    return await_rms(session, true);
}

static int await_chosen_rm(struct session *session)
{
    return await_rms(session, false);
}

int ready_rms(struct local_cluster *cluster, const struct args *args)
{
    begin(cluster);
    return session_run(args, await_all_rms);
}

/* ---- Agents ---- */

static bool is_in_touch(const Rm__NodesReply *reply, const struct member *member)
{
    for (size_t i = 0; i < reply->n_nodes; i++) {
        if (strcmp(reply->nodes[i]->name, member->name) == 0)
            return reply->nodes[i]->in_touch;
    }
    return false;
}

static int await_node(struct session *session, const struct member *member)
{
    for (;; uv_sleep(POLL_MS)) {
        Rm__Empty request = RM__EMPTY__INIT;
        Rm__NodesReply *reply;
        int status = session_call(session, &rpc_nodes, &request, &reply);
        if (status != EXIT_DONE)
            return status;
        bool arrived = is_in_touch(reply, member);
        reply_free(reply);
        if (arrived)
            return EXIT_DONE;
        if (now_ms() - began_ms > session->patience_ms)
            return give_up_on(member, session->patience_ms);
    }
}

static int await_nodes(struct session *session, bool only_chosen)
{
    int status = EXIT_DONE;
    for (size_t i = 0; status == EXIT_DONE && i < awaited->member_count; i++) {
        const struct member *member = &awaited->members[i];
        if (member->kind == MEMBER_NODE && (member->chosen || !only_chosen))
            status = await_node(session, member);
    }
    return status;
}

static int await_all_nodes(struct session *session)
{
    return await_nodes(session, false);
}

static int await_chosen_node(struct session *session)
{
    struct survey *survey = survey_open(session);
    bool has_active = survey->active;
    survey_close(survey);
    return has_active ? await_nodes(session, true) : EXIT_DONE;
}

int ready_nodes(struct local_cluster *cluster, const struct args *args)
{
    begin(cluster);
    return session_run(args, await_all_nodes);
}

int ready_member(struct local_cluster *cluster, const struct args *args)
{
    begin(cluster);
    const struct member *member = cluster->members;
    while (!member->chosen)
        member++;
    if (member->kind != MEMBER_ZOOKEEPER)
        return session_run(args, member->kind == MEMBER_RM ? await_chosen_rm : await_chosen_node);

    unsigned servers = local_count(cluster, MEMBER_ZOOKEEPER);
    unsigned awake = 0;
    for (unsigned i = 0; i < servers; i++)
        awake +=
            cluster->members[i].process.pid && !process_is_stopped(cluster->members[i].process);
    return await_zookeeper(member, 2 * awake > servers ? ZOOKEEPER_SERVING : ZOOKEEPER_WAITING,
                           args);
}
