/* minirm kill. */
#include <inttypes.h>
#include <stdlib.h>

#include "rm/cli/commands.h"
#include "rm/cli/jobs/operands.h"
#include "rm/cli/jobs/show.h"
#include "rm/cli/session.h"

static int kill_some(struct session *session, uint64_t *ids, size_t count, json_t *already_ended)
{
    Rm__KillRequest request = RM__KILL_REQUEST__INIT;
    Rm__KillReply *reply;

    request.ids = ids;
    request.n_ids = count;
    int status = session_call(session, &rpc_kill, &request, &reply);
    if (status != EXIT_DONE)
        return status;
    for (size_t i = 0; i < reply->n_already_ended; i++) {
        const Rm__JobInfo *job = reply->already_ended[i];
        if (session->json)
            json_array_append_new(already_ended, show_job_json(job));
        else
            complain(EXIT_DONE, "job %" PRIu64 " had already ended: %s", job->id,
                     show_state(job->state));
    }
    reply_free(reply);
    return EXIT_DONE;
}

static int kill_jobs(struct session *session)
{
    struct ids ids;

    int status = operands_ids(session->args, &ids);
    if (status != EXIT_DONE)
        return status;

    json_t *already_ended = json_array();
    for (size_t first = 0; first < ids.count && status == EXIT_DONE;) {
        size_t count = ids_in_call(&ids, first);
        status = kill_some(session, &ids.items[first], count, already_ended);
        if (status != EXIT_DONE && first > 0)
            complain(status, "those up to job %" PRIu64 " were killed", ids.items[first - 1]);
        first += count;
    }
    if (status == EXIT_DONE && session->json)
        json_print(json_pack("{sO}", "already_ended", already_ended));
    json_decref(already_ended);
    free(ids.items);
    return status;
}

static int kill_main(const struct args *args)
{
    return session_run(args, kill_jobs);
}

const struct command kill_command = {
    .name = "kill",
    .operands = "ID...",
    .summary = "Kill jobs",
    .details = "A job is KILLED at once. Its tasks get SIGTERM, and SIGKILL after the node's "
               "kill-grace; `minirm wait` returns when they have stopped.",
    .options = {session_options},
    .run = kill_main,
};
