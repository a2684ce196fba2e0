/* minirm cluster up, and down. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rm/base/alloc.h"
#include "rm/base/text.h"
#include "rm/cli/cluster/cluster.h"
#include "rm/cli/cluster/plan.h"
#include "rm/cli/cluster/ready.h"
#include "rm/cli/json.h"
#include "rm/cli/session.h"
#include "rm/cli/table.h"
#include "rm/config/locate.h"

/* Members read the configuration once, so a change needs them restarted. Their tasks run on. */
static bool stop_outdated(struct local_cluster *cluster, const struct plan *plan,
                          struct error *error)
{
    bool keeps_zookeeper = plan->counts[MEMBER_ZOOKEEPER] > 0 && !plan->zookeeper_ports[0];
    for (size_t i = 0; i < cluster->member_count; i++) {
        struct member *member = &cluster->members[i];
        member->chosen = member->kind == MEMBER_ZOOKEEPER ? !keeps_zookeeper : plan->is_changed;
    }
    return local_stop(cluster, false, error);
}

static int start_missing(struct local_cluster *cluster, const struct plan *plan,
                         const struct args *args)
{
    static launch_wait_fn *const waits[MEMBER_KINDS] = {ready_store, ready_rms, ready_nodes};
    struct error error;
    for (size_t i = 0; i < cluster->member_count; i++) {
        cluster->members[i].chosen = !cluster->members[i].process.pid;
        process_signal(cluster->members[i].process, SIGCONT, &error);
    }
    int status = EXIT_DONE;
    for (enum member_kind kind = 0; status == EXIT_DONE && kind < MEMBER_KINDS; kind++)
        status = launch(cluster, kind, waits[kind], args);
    /* An older cluster's tasks may have run since before this command. */
    if (status != EXIT_DONE && !local_stop(cluster, plan->is_new, &error))
        complain(EXIT_FAILED, "%s", error.message);
    return status;
}

static void print_json(const struct config *config)
{
    json_t *pages = json_array();
    for (size_t i = 0; i < config->rm_count; i++) {
        if (config->rms[i].http.text)
            json_array_append_new(pages, json_sprintf("http://%s/", config->rms[i].http.text));
    }
    json_print(json_pack("{s:o, s:o, s:o}", "config", json_text(config->path), "zookeeper",
                         json_text(config->zookeeper.servers), "pages", pages));
}

static void print_summary(struct local_cluster *cluster, const struct config *config)
{
    char *names = NULL;
    for (size_t i = 0; i < cluster->member_count; i++)
        text_append(&names, " ", cluster->members[i].name);
    struct table *table = table_new("\t");
    table_cell(table, "running");
    table_cell(table, "%s", names);
    table_cell(table, "config");
    table_cell(table, "%s", config->path);
    for (size_t i = 0; i < config->rm_count; i++) {
        if (config->rms[i].http.text) {
            table_cell(table, "%s's page", config->rms[i].id);
            table_cell(table, "http://%s/", config->rms[i].http.text);
        }
    }
    table_end(table);
    free(names);
}

static int carry_out(struct local_cluster *cluster, const struct plan *plan,
                     const struct args *args)
{
    struct error error;
    launch_hold_interrupts();
    if (!stop_outdated(cluster, plan, &error) || !plan_write(plan, cluster, &error))
        return complain(EXIT_FAILED, "%s", error.message);
    int status = start_missing(cluster, plan, args);
    if (status != EXIT_DONE)
        return status;

    if (args_has(args, "json")) {
        print_json(plan->config);
        return EXIT_DONE;
    }
    print_summary(cluster, plan->config);
    if (ini_file_find(&plan->file, "node", "work-dir"))
        complain(EXIT_DONE, "node.work-dir is for agents that you start; these work in %s",
                 cluster->directory);
    return EXIT_DONE;
}

static int bring_up(struct local_cluster *cluster, const struct args *args)
{
    struct error error;
    struct plan plan;
    int status = plan_make(&plan, cluster, args, &error)
                     ? carry_out(cluster, &plan, args)
                     : complain(EXIT_USAGE, "%s", error.message);
    plan_free(&plan);
    return status;
}

static int run_up(const struct args *args)
{
    uint64_t patience_ms;
    int status = session_patience(args, &patience_ms);
    return status == EXIT_DONE ? local_run(args, LOCAL_CREATE, bring_up) : status;
}

const struct command cluster_up_command = {
    .name = "up",
    .summary = "Start a cluster, or bring it back with its jobs",
    .details = "Starts a private ZooKeeper, the RMs and the agents on free loopback ports, writes "
               "DIR/" CONFIG_FILE_NAME " and the key, and returns when a job can run. Tasks run as "
               "you. With --dir, set MINIRM_CONFIG=DIR/" CONFIG_FILE_NAME " for later commands.\n\n"
               "On a running cluster it starts what is missing. If --set changes the file, the RMs "
               "and agents are restarted, and their tasks run on.",
    .options = {local_options, plan_options, session_options},
    .run = run_up,
};

static int bring_down(struct local_cluster *cluster, const struct args *args)
{
    (void)args;
    struct error error;
    for (size_t i = 0; i < cluster->member_count; i++)
        cluster->members[i].chosen = true;
    launch_hold_interrupts();
    return local_stop(cluster, true, &error) ? EXIT_DONE
                                             : complain(EXIT_FAILED, "%s", error.message);
}

static int run_down(const struct args *args)
{
    return local_run(args, LOCAL_CHANGE, bring_down);
}

const struct command cluster_down_command = {
    .name = "down",
    .summary = "Stop every member and task, and keep the data",
    .options = {local_options},
    .run = run_down,
};
