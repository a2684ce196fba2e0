/* minirm cluster ps, and the commands on one member: kill, freeze, thaw and start. */
#include <signal.h>
#include <stdio.h>
#include <strings.h>

#include "rm/base/limits.h"
#include "rm/cli/admin/admin.h"
#include "rm/cli/cluster/cluster.h"
#include "rm/cli/cluster/ready.h"
#include "rm/cli/json.h"
#include "rm/cli/session.h"
#include "rm/cli/table.h"

static const char *member_state(const struct member *member)
{
    if (!member->process.pid)
        return "stopped";
    return process_is_stopped(member->process) ? "frozen" : "running";
}

static json_t *member_json(const struct member *member)
{
    pid_t pid = member->process.pid;
    return json_pack("{s:s, s:o, s:b, s:s}", "name", member->name, "pid",
                     pid ? json_integer(pid) : json_null(), "running", pid != 0, "state",
                     member_state(member));
}

static int list_members(struct local_cluster *cluster, const struct args *args)
{
    const struct member *end = cluster->members + cluster->member_count;
    if (args_has(args, "json")) {
        struct json_stream stream = json_stream_begin();
        for (const struct member *member = cluster->members; member < end; member++)
            json_stream_add(&stream, member_json(member));
        json_stream_end(&stream);
        return EXIT_DONE;
    }
    struct table *table = table_new("NAME\tPID\tSTATE");
    for (const struct member *member = cluster->members; member < end; member++) {
        table_cell(table, "%s", member->name);
        table_cell(table, member->process.pid ? "%d" : "-", member->process.pid);
        table_cell(table, "%s", member_state(member));
    }
    table_end(table);
    return EXIT_DONE;
}

/* ---- One member ---- */

static char active_id[MAX_NAME_BYTES + 1];

static int ask_for_active(struct session *session)
{
    Rm__Empty request = RM__EMPTY__INIT;
    Rm__RmStatus *reply;
    int status = session_call(session, &rpc_rm_status, &request, &reply);
    if (status == EXIT_DONE) {
        snprintf(active_id, sizeof active_id, "%s", reply->rm_id);
        reply_free(reply);
    }
    return status;
}

/* Finds the member that the operand names. */
static int find_member(struct local_cluster *cluster, const struct args *args,
                       struct member **member)
{
    const char *name = one_operand(args, "member's name");
    if (!name)
        return EXIT_USAGE;
    bool is_active = strcasecmp(name, "active") == 0;
    int status = is_active ? session_run(args, ask_for_active) : EXIT_DONE;
    if (status != EXIT_DONE)
        return status;
    struct error error;
    *member = local_member(cluster, is_active ? active_id : name, &error);
    if (!*member)
        complain(EXIT_USAGE, "%s", error.message);
    return *member ? EXIT_DONE : EXIT_USAGE;
}

static int report(const struct member *member, const struct args *args)
{
    if (args_has(args, "json"))
        json_print(member_json(member));
    else
        printf("%s is %s\n", member->name, member_state(member));
    return EXIT_DONE;
}

/* Returns once the signal has had its effect. */
static int signal_member(struct local_cluster *cluster, const struct args *args, int signal)
{
    struct member *member;
    int status = find_member(cluster, args, &member);
    if (status != EXIT_DONE)
        return status;
    if (!member->process.pid && signal != SIGKILL)
        return complain(EXIT_FAILED, "%s is not running; start it with `minirm cluster start %s`",
                        member->name, member->name);
    struct error error;
    bool sent = signal == SIGKILL ? process_end_all(&member->process, 1, signal, &error)
                                  : process_signal(member->process, signal, &error);
    if (!sent)
        return complain(EXIT_FAILED, "%s: %s", member->name, error.message);
    if (signal == SIGSTOP)
        process_await_stop(member->process);
    return report(member, args);
}

static int kill_member(struct local_cluster *cluster, const struct args *args)
{
    return signal_member(cluster, args, SIGKILL);
}

static int freeze_member(struct local_cluster *cluster, const struct args *args)
{
    return signal_member(cluster, args, SIGSTOP);
}

static int thaw_member(struct local_cluster *cluster, const struct args *args)
{
    return signal_member(cluster, args, SIGCONT);
}

static int start_member(struct local_cluster *cluster, const struct args *args)
{
    struct member *member;
    int status = find_member(cluster, args, &member);
    if (status != EXIT_DONE)
        return status;
    if (member->process.pid)
        return report(member, args);

    struct error error;
    member->chosen = true;
    launch_hold_interrupts();
    status = launch(cluster, member->kind, ready_member, args);
    if (status == EXIT_DONE)
        return report(member, args);
    if (!local_stop(cluster, false, &error))
        complain(EXIT_FAILED, "%s", error.message);
    return status;
}

/* ---- The commands ---- */

static int run_ps(const struct args *args)
{
    return local_run(args, LOCAL_LOOK, list_members);
}

const struct command cluster_ps_command = {
    .name = "ps",
    .summary = "List the members and their processes",
    .options = {local_options, session_options},
    .run = run_ps,
};

static int run_kill(const struct args *args)
{
    return local_run(args, LOCAL_LOOK, kill_member);
}

const struct command cluster_kill_command = {
    .name = "kill",
    .operands = "NAME",
    .summary = "Kill a member with SIGKILL",
    .options = {local_options, session_options},
    .run = run_kill,
};

static int run_freeze(const struct args *args)
{
    return local_run(args, LOCAL_LOOK, freeze_member);
}

const struct command cluster_freeze_command = {
    .name = "freeze",
    .operands = "NAME",
    .summary = "Freeze a member with SIGSTOP",
    .options = {local_options, session_options},
    .run = run_freeze,
};

static int run_thaw(const struct args *args)
{
    return local_run(args, LOCAL_LOOK, thaw_member);
}

const struct command cluster_thaw_command = {
    .name = "thaw",
    .operands = "NAME",
    .summary = "Let a frozen member run on",
    .options = {local_options, session_options},
    .run = run_thaw,
};

static int run_start(const struct args *args)
{
    return local_run(args, LOCAL_CHANGE, start_member);
}

const struct command cluster_start_command = {
    .name = "start",
    .operands = "NAME",
    .summary = "Start a member that is not running",
    .options = {local_options, session_options},
    .run = run_start,
};
